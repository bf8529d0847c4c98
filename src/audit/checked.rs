//! The values that an eval checks. One run plants all the bugs, so they must reach those values.

use serde_json::Value;

use crate::suite::{Eval, Expectations, ToolPattern, Variables};
use crate::support::text;

/// A shorter word of a pattern is more likely its syntax, as in `[A-Za-z]`.
const MIN_PATTERN_WORD: usize = 3;

/// All in ASCII lower case, which keeps a text's offsets.
#[derive(Default)]
pub struct Checked {
    /// What a check looks for, or the judge is told to expect.
    texts: Vec<String>,
    /// Code does the checking, so any value may matter.
    pub is_everything: bool,
}

impl Checked {
    pub fn everything() -> Self {
        Self { texts: Vec::new(), is_everything: true }
    }

    pub fn by(eval: &Eval, variables: &Variables) -> Self {
        let mut texts = Vec::new();
        for expected in eval.own_and_common_expectations() {
            texts.extend(in_results(expected));
            // An argument that no prompt gives must come from an earlier result.
            let patterns = expected.expected_tools.as_deref().unwrap_or_default();
            let arguments = patterns.iter().flat_map(ToolPattern::alternatives).filter_map(|each| each.args);
            let values = arguments.flat_map(|arguments| arguments.values()).flat_map(strings);
            texts.extend(values.filter(|value| !eval.prompts().any(|prompt| prompt.contains(value))));
        }
        let filled = texts.into_iter().map(|text| variables.text(&text).unwrap_or(text).to_ascii_lowercase());
        // Figures change wherever they stand.
        let texts = filled.filter(|text| text.contains(char::is_alphabetic)).collect();
        Self { texts, is_everything: !eval.check.is_empty() }
    }

    /// `value` without what the eval checks in it.
    pub fn remove_from(&self, value: &str) -> String {
        let lower = value.trim().to_ascii_lowercase();
        let has_figures = lower.contains(|letter: char| letter.is_ascii_digit());
        if !has_figures && (self.is_everything || self.texts.iter().any(|text| has_whole(text, &lower))) {
            return String::new();
        }
        let mut rest = value.to_owned();
        for checked in &self.texts {
            let spans =
                rest.to_ascii_lowercase().match_indices(checked).map(|(at, _)| at..at + checked.len()).collect();
            rest = text::replace_spans(&rest, spans, |_| String::new());
        }
        rest
    }

    pub fn is_in(&self, item: &Value) -> bool {
        strings(item).iter().any(|value| self.remove_from(value) != *value)
    }
}

fn in_results(expected: &Expectations) -> Vec<String> {
    let mut texts = strings(&expected.expected_result);
    texts.extend(expected.success_criteria.iter().cloned());
    for check in expected.output.iter().chain(&expected.tool_output) {
        texts.extend(check.contains.iter().chain(check.mentions.iter()).cloned());
        texts.extend(check.equals.iter().chain(&check.json).flat_map(strings));
        texts.extend(check.matches.iter().flat_map(|pattern| words_of_pattern(pattern)));
    }
    texts
}

/// Its plain words. What a class such as `\w+` matches is no particular value.
fn words_of_pattern(pattern: &str) -> Vec<String> {
    let pieces = pattern.split('\\').enumerate();
    let plain = pieces.map(|(at, piece)| if at == 0 { piece } else { piece.get(1..).unwrap_or_default() });
    let words = plain.flat_map(|piece| piece.split(|letter: char| !letter.is_alphabetic()));
    words.filter(|word| word.len() >= MIN_PATTERN_WORD).map(str::to_owned).collect()
}

fn strings(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// Whether `part` stands in `text` other than inside a longer word.
fn has_whole(text: &str, part: &str) -> bool {
    let is_letter = |letter: char| letter.is_ascii_alphanumeric();
    let is_whole = |at: usize| !text[..at].ends_with(is_letter) && !text[at + part.len()..].starts_with(is_letter);
    !part.is_empty() && text.match_indices(part).any(|(at, _)| is_whole(at))
}
