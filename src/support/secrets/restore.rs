//! Puts secrets back where a model repeats their marks, so that the server and the checks get what they would have
//! got without redaction.
//!
//! Only a secret that was taken out of this conversation comes back. A server that makes up a mark gets the mark.

use std::borrow::Cow;

use super::mark;
use super::matcher::Matcher;

/// How much of the text around a mark is looked at.
const CONTEXT_BYTES: usize = 200;

/// `given` is what the model was given, as it was before redaction.
pub fn in_argument(matcher: &Matcher, argument: &str, given: &[&str]) -> String {
    restore(matcher, argument, given, |_, _, _| true)
}

/// A plain-word password comes back only where it would be hidden again, since an answer goes into reports.
pub fn in_answer(matcher: &Matcher, answer: &str, given: &[&str]) -> String {
    restore(matcher, answer, given, |before, value, after| {
        let found = matcher.find(&format!("{before}{value}{after}"));
        found.iter().any(|found| found.span.start <= before.len() && found.span.end >= before.len() + value.len())
    })
}

/// A secret that was taken out of a text.
struct Taken<'a> {
    mark: Cow<'a, str>,
    before: &'a str,
    text: &'a str,
}

/// `may_stand` is asked with the text before a secret, the secret and the text after it.
fn restore(matcher: &Matcher, written: &str, given: &[&str], may_stand: impl Fn(&str, &str, &str) -> bool) -> String {
    let marks: Vec<_> = mark::spans(written).collect();
    if marks.is_empty() {
        return written.into();
    }
    let taken = taken_from(matcher, given);
    // Not `replace_spans`: what a mark stands for depends on the text before it, with earlier secrets put back.
    let mut restored = String::new();
    let mut done = 0;
    for span in marks {
        restored.push_str(&written[done..span.start]);
        done = span.end;
        let mark = &written[span];
        // A secret may have stood in several forms, such as percent-encoded in a URL. The text before the mark tells which.
        let candidates = taken.iter().filter(|taken| taken.mark == mark);
        let likeliest = candidates.max_by_key(|taken| common_ending(taken.before, &restored));
        let before = &restored[restored.floor_char_boundary(restored.len().saturating_sub(CONTEXT_BYTES))..];
        let after = &written[done..written.floor_char_boundary(done + CONTEXT_BYTES)];
        let value = likeliest.map(|taken| unescaped(matcher, taken.text));
        match value.filter(|value| may_stand(before, value, after)) {
            Some(value) => restored.push_str(&value),
            None => restored.push_str(mark),
        }
    }
    restored + &written[done..]
}

fn taken_from<'a>(matcher: &'a Matcher, given: &[&'a str]) -> Vec<Taken<'a>> {
    let mut taken = Vec::new();
    for text in given {
        for found in matcher.find(text) {
            taken.push(Taken { mark: found.mark, before: &text[..found.span.start], text: &text[found.span] });
        }
    }
    taken
}

fn common_ending(one: &str, other: &str) -> usize {
    one.bytes().rev().zip(other.bytes().rev()).take(CONTEXT_BYTES).take_while(|(one, other)| one == other).count()
}

/// A model that reads a value in JSON text passes it on without the escapes.
fn unescaped(matcher: &Matcher, text: &str) -> String {
    let mut value = text.to_owned();
    while value.contains('\\') && !matcher.is_secret(&value) {
        let Ok(plainer) = serde_json::from_str(&format!("\"{value}\"")) else { break };
        value = plainer;
    }
    value
}
