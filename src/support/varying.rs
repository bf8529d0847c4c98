//! Compares and rewrites text across two runs in which some values, such as a saved id, differ.
//!
//! A value such as `1` also occurs by chance, so it cannot simply be masked: two texts agree where the old value
//! stands in one and the new value at the same place in the other.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::support::secrets::mark;
use crate::support::text;

/// A value shorter than this may well occur by chance.
pub const DISTINCTIVE_LENGTH: usize = 4;

/// The named values that differ between a recorded run and a live one.
#[derive(Default)]
pub struct VaryingValues {
    changes: Vec<Change>,
    /// Live values that the recorded run may have hidden as secrets.
    formerly_hidden: Vec<String>,
}

struct Change {
    path: String,
    old: String,
    new: String,
}

impl VaryingValues {
    pub fn between(recorded: &BTreeMap<String, String>, live: &BTreeMap<String, String>) -> Self {
        let mut changes = Vec::new();
        for (path, old) in recorded {
            let Some(new) = live.get(path) else { continue };
            if new != old && !new.is_empty() && !old.is_empty() {
                changes.push(Change { path: path.to_lowercase(), old: old.clone(), new: new.clone() });
            }
        }
        changes.sort_by_key(|change| Reverse(change.old.len()));
        Self { changes, formerly_hidden: Vec::new() }
    }

    /// From each saved value to its placeholder.
    pub fn to_names(values: &BTreeMap<String, String>) -> Self {
        // The others matched the `volatile` lines of their day, and today's lines mask those.
        let saved = values.keys().filter(|name| !name.starts_with("volatile."));
        Self::between(values, &saved.map(|name| (name.clone(), format!("{{{{{name}}}}}"))).collect())
    }

    /// Whether `value` is a piece of a recorded value, such as a short hash, that the live one lacks.
    pub fn is_outdated_piece(&self, value: &str) -> bool {
        let holds = |text: &str| match value.len() {
            DISTINCTIVE_LENGTH.. => text.contains(value),
            _ => words(text).any(|word| word == value),
        };
        self.changes.iter().any(|change| holds(&change.old) && !holds(&change.new))
    }

    /// Lets a recorded mark agree with any of these live values.
    pub fn with_formerly_hidden(mut self, mut values: Vec<String>) -> Self {
        values.sort_by_key(|value| Reverse(value.len()));
        self.formerly_hidden = values;
        self
    }

    /// Where the two texts first differ other than by a saved value or the name in a mark, as an offset into each.
    pub fn first_difference(&self, recorded: &str, live: &str) -> Option<(usize, usize)> {
        if recorded == live {
            return None;
        }
        let mut old_at = 0;
        let mut new_at = 0;
        while old_at < recorded.len() || new_at < live.len() {
            let Some((old_length, new_length)) = self.agreeing_lengths(recorded, old_at, live, new_at) else {
                return Some((old_at, new_at));
            };
            old_at += old_length;
            new_at += new_length;
        }
        None
    }

    /// The lengths of the two pieces that stand at these offsets, if they agree.
    fn agreeing_lengths(&self, recorded: &str, old_at: usize, live: &str, new_at: usize) -> Option<(usize, usize)> {
        let stands_here =
            |change: &&Change| word_at(recorded, old_at, &change.old) && word_at(live, new_at, &change.new);
        if let Some(change) = self.changes.iter().find(stands_here) {
            return Some((change.old.len(), change.new.len()));
        }
        let live_rest = &live[new_at..];
        if let Some(old_length) = mark::length_at_start(&recorded[old_at..]) {
            let shown = self.formerly_hidden.iter().find(|value| live_rest.starts_with(*value));
            let new_length = mark::length_at_start(live_rest).or(shown.map(String::len))?;
            return Some((old_length, new_length));
        }
        let letter = recorded[old_at..].chars().next()?;
        let length = letter.len_utf8();
        live_rest.starts_with(letter).then_some((length, length))
    }

    pub fn text(&self, recorded: &str) -> String {
        replace_words(recorded, self.changes.iter().map(Change::pair))
    }

    /// With an id of 1, `{"order_id": 1, "quantity": 1}` holds the saved value once. So a short value is replaced
    /// only in the arguments that are named like it, if there are any.
    pub fn arguments(&self, recorded: &str) -> String {
        if self.changes.is_empty() {
            return recorded.to_owned();
        }
        let Ok(Value::Object(mut fields)) = serde_json::from_str(recorded) else { return self.text(recorded) };
        let min_likenesses: Vec<_> = self.changes.iter().map(|change| change.min_likeness(&fields)).collect();
        for (key, value) in &mut fields {
            let mut applicable = Vec::new();
            for (change, &min_likeness) in self.changes.iter().zip(&min_likenesses) {
                if change.likeness(key) >= min_likeness {
                    applicable.push(change);
                }
            }
            applicable.sort_by_key(|change| Reverse(change.likeness(key)));
            replace_in_json(value, &applicable);
        }
        Value::from(fields).to_string()
    }
}

impl Change {
    fn pair(&self) -> (&str, &str) {
        (&self.old, &self.new)
    }

    /// How many parts of the path, such as `order` and `id`, an argument's name holds.
    fn likeness(&self, key: &str) -> usize {
        let key = key.to_lowercase();
        self.path.split('.').filter(|part| key.contains(part)).count()
    }

    /// The likeness that an argument's name needs for this change to apply to it.
    fn min_likeness(&self, arguments: &Map<String, Value>) -> usize {
        if self.old.len() >= DISTINCTIVE_LENGTH {
            return 0;
        }
        let holders = arguments.iter().filter(|(_, value)| text::of_json(value) == self.old);
        holders.map(|(key, _)| self.likeness(key)).max().unwrap_or(0)
    }
}

fn replace_in_json(value: &mut Value, changes: &[&Change]) {
    match value {
        Value::String(text) => *text = replace_words(text, changes.iter().map(|change| change.pair())),
        Value::Array(items) => {
            for item in items {
                replace_in_json(item, changes);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                replace_in_json(field, changes);
            }
        }
        Value::Number(number) => {
            if let Some(change) = changes.iter().find(|change| number.as_str() == change.old) {
                *value = serde_json::from_str(&change.new).unwrap_or_else(|_| change.new.as_str().into());
            }
        }
        _ => {}
    }
}

/// A time, a date or a decimal number is one word.
fn words(text: &str) -> impl Iterator<Item = &str> {
    const JOINING: [char; 3] = ['-', ':', '.'];
    text.split(|letter: char| !letter.is_alphanumeric() && !JOINING.contains(&letter))
        .map(|word| word.trim_matches(JOINING))
}

/// Whether `word` stands at `at`, and not as a part of a longer word or number.
fn word_at(text: &str, at: usize, word: &str) -> bool {
    let Some(after) = text[at..].strip_prefix(word) else { return false };
    if word.len() >= 2 * DISTINCTIVE_LENGTH {
        return true;
    }
    let continues_before = continues(word.chars().next(), text[..at].chars().rev());
    let continues_after = continues(word.chars().last(), after.chars());
    !continues_before && !continues_after
}

/// Whether a word or number goes on past its character `edge`, into the characters `beyond`.
fn continues(edge: Option<char>, mut beyond: impl Iterator<Item = char>) -> bool {
    match (edge, beyond.next()) {
        (Some(edge), Some('.')) => edge.is_ascii_digit() && beyond.next().is_some_and(|next| next.is_ascii_digit()),
        (Some(edge), Some(next)) => edge.is_ascii_alphanumeric() && next.is_ascii_alphanumeric(),
        _ => false,
    }
}

/// Replaces in one pass, so that one pair's result is never another's input. The longest word wins, then the first.
pub fn replace_words<'a>(text: &str, pairs: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let mut present: Vec<_> = pairs.filter(|(old, _)| text.contains(old)).collect();
    present.sort_by_key(|(old, _)| Reverse(old.len()));
    let mut replaced = String::with_capacity(text.len());
    let mut at = 0;
    while let Some(letter) = text[at..].chars().next() {
        if let Some((old, new)) = present.iter().find(|(old, _)| word_at(text, at, old)) {
            replaced.push_str(new);
            at += old.len();
        } else {
            replaced.push(letter);
            at += letter.len_utf8();
        }
    }
    replaced
}

#[cfg(test)]
mod tests {
    use super::*;

    fn varying(changes: &[(&str, &str, &str)]) -> VaryingValues {
        let recorded = changes.iter().map(|(path, old, _)| (path.to_string(), old.to_string())).collect();
        let live = changes.iter().map(|(path, _, new)| (path.to_string(), new.to_string())).collect();
        VaryingValues::between(&recorded, &live)
    }

    #[test]
    fn a_short_saved_value_is_told_from_equal_values() {
        let varying = varying(&[("order.id", "1", "2"), ("user.id", "1", "9")]);
        let arguments = varying.arguments(r#"{"order_id":1,"user_id":"1","quantity":1,"price":1.5}"#);
        assert_eq!(arguments, r#"{"order_id":2,"user_id":"9","quantity":1,"price":1.5}"#);
        assert_eq!(varying.first_difference("order 1: 1 mug at 11.1", "order 2: 1 mug at 11.1"), None);
        assert_eq!(varying.first_difference("order 1 costs 1.50", "order 2 costs 2.50"), Some((14, 14)));
    }

    #[test]
    fn marks_agree_whatever_they_name() {
        let varying = VaryingValues::default().with_formerly_hidden(vec!["customer_number".into()]);
        assert_eq!(varying.first_difference("a [redacted] [redacted:A]", "a [redacted:LONGER] [redacted:B]"), None);
        assert_eq!(varying.first_difference("by [redacted].", "by customer_number."), None);
        assert_eq!(varying.first_difference("key [redacted]", "key unset"), Some((4, 4)));
    }
}
