//! Keeps in brief each error that the agent got unasked, so that a report can group them with no transcript.

use std::collections::HashMap;

use serde_json::Value;

use super::checker::Checker;
use crate::record::{CallFacts, ToolCall, digest};
use crate::suite::Eval;
use crate::support::text::{replace_spans, whole_words};

/// Later words would differ with the place where the text was cut.
const WORDS_OF_KIND: usize = 30;

impl Checker<'_> {
    /// `facts` has one entry for each of `calls`. A direct call's error is either expected or fails its eval.
    pub fn note_errors(&self, eval: &Eval, calls: &[&ToolCall], facts: &mut [CallFacts]) {
        let mut next_working = HashMap::new();
        for (call, facts) in calls.iter().zip(facts).rev() {
            if eval.call.is_some() || call.rejected || call.result.origin.is_some() {
                continue;
            }
            if !call.result.is_error {
                next_working.insert(&call.tool, &call.arguments);
                continue;
            }
            if self.expects_error(eval, call) {
                continue;
            }
            let error = self.quote(&call.result.text);
            facts.error_kind = Some(kind_of(&error, &call.arguments));
            facts.error_argument = self.likely_argument(&error, call, next_working.get(&call.tool).copied());
            facts.error = Some(error);
        }
    }

    pub fn expects_error(&self, eval: &Eval, call: &ToolCall) -> bool {
        eval.own_and_common_expectations().any(|expected| self.asks_for_error(expected, call).unwrap_or(false))
    }

    /// The only argument whose value the error quotes, or that a later call mended, or that the error names.
    fn likely_argument(&self, error: &str, call: &ToolCall, working: Option<&Value>) -> Option<String> {
        let names = self.catalog.tool(&call.tool)?.input_schema["properties"].as_object()?;
        let only = |fits: &dyn Fn(&str) -> bool| match names.keys().filter(|name| fits(name)).collect::<Vec<_>>()[..] {
            [name] => Some(name.clone()),
            _ => None,
        };
        let has = |part: &str| without(error, part) != error;
        only(&|name| call.arguments[name].as_str().is_some_and(has))
            .or_else(|| only(&|name| working.is_some_and(|working| working[name] != call.arguments[name])))
            .or_else(|| only(&has))
    }
}

/// Equal for errors that differ only in the call's arguments, in paths, and in numbers other than an HTTP status.
fn kind_of(error: &str, arguments: &Value) -> String {
    let given = arguments.as_object().into_iter().flat_map(|fields| fields.values()).filter_map(Value::as_str);
    let rest = given.fold(error.to_owned(), |rest, value| without(&rest, value));
    let varies = |letter: char| letter.is_ascii_digit() || matches!(letter, '/' | '\\');
    let is_http_error = |word: &str| {
        word.trim_matches(['(', ')', ':', ',', '.']).parse().is_ok_and(|code: u16| (400..600).contains(&code))
    };
    let words = rest
        .split(' ')
        .filter(|word| is_http_error(word) || (word.contains(char::is_alphabetic) && !word.contains(varies)));
    digest(&words.take(WORDS_OF_KIND).collect::<Vec<_>>().join(" "))
}

/// Leaves `part` where it is a piece of a longer word.
fn without(text: &str, part: &str) -> String {
    replace_spans(text, whole_words(text, part).collect(), |_| String::new())
}
