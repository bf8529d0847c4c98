//! Compares and rewrites text across two runs in which some values, such as a saved id, differ.
//!
//! A value such as `1` also occurs by chance, so it cannot simply be masked: two texts agree where the old value
//! stands in one and the new value at the same place in the other.

use std::collections::BTreeMap;

use serde_json::Value;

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
        let change = |(path, old): (&String, &String)| {
            let new = live.get(path).filter(|new| *new != old && !new.is_empty() && !old.is_empty())?;
            Some(Change { path: path.to_lowercase(), old: old.clone(), new: new.clone() })
        };
        let mut changes: Vec<_> = recorded.iter().filter_map(change).collect();
        changes.sort_by_key(|change| std::cmp::Reverse(change.old.len()));
        Self { changes, formerly_hidden: Vec::new() }
    }

    /// Lets a recorded mark agree with any of these live values.
    pub fn with_formerly_hidden(mut self, mut values: Vec<String>) -> Self {
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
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
        live_rest.starts_with(letter).then_some((letter.len_utf8(), letter.len_utf8()))
    }

    pub fn text(&self, recorded: &str) -> String {
        replace_words(recorded, self.changes.iter().map(|change| (change.old.as_str(), change.new.as_str())))
    }

    /// With an id of 1, `{"order_id": 1, "quantity": 1}` holds the saved value once. So a short value is renewed
    /// only in the arguments that are named like it, if there are any.
    pub fn arguments(&self, recorded: &str) -> String {
        let (Ok(Value::Object(mut fields)), false) = (serde_json::from_str(recorded), self.changes.is_empty()) else {
            return self.text(recorded);
        };
        let likeness = |key: &str, change: &Change| {
            change.path.split('.').filter(|part| key.to_lowercase().contains(part)).count()
        };
        let best = |change: &Change| {
            let holders = fields.iter().filter(|(_, value)| text::of_json(value) == change.old);
            holders.map(|(key, _)| likeness(key, change)).max().unwrap_or(0)
        };
        let bars: Vec<_> = self
            .changes
            .iter()
            .map(|change| if change.old.len() < DISTINCTIVE_LENGTH { best(change) } else { 0 })
            .collect();
        for (key, value) in &mut fields {
            let mut apt: Vec<_> =
                self.changes.iter().zip(&bars).filter(|(change, bar)| likeness(key, change) >= **bar).collect();
            apt.sort_by_key(|(change, _)| std::cmp::Reverse(likeness(key, change)));
            let pairs: Vec<_> = apt.iter().map(|(change, _)| (change.old.as_str(), change.new.as_str())).collect();
            renew_json(value, &pairs);
        }
        Value::from(fields).to_string()
    }
}

fn renew_json(value: &mut Value, pairs: &[(&str, &str)]) {
    match value {
        Value::String(text) => *text = replace_words(text, pairs.iter().copied()),
        Value::Array(items) => items.iter_mut().for_each(|item| renew_json(item, pairs)),
        Value::Object(fields) => fields.values_mut().for_each(|field| renew_json(field, pairs)),
        Value::Number(number) => {
            if let Some((_, new)) = pairs.iter().find(|(old, _)| number.to_string() == *old) {
                *value = serde_json::from_str(new).unwrap_or_else(|_| (*new).into());
            }
        }
        _ => {}
    }
}

/// Whether `word` stands at `at`, and not as a part of a longer word or number.
fn word_at(text: &str, at: usize, word: &str) -> bool {
    fn joins(edge: Option<char>, mut beyond: impl Iterator<Item = char>) -> bool {
        match (edge, beyond.next()) {
            (Some(edge), Some('.')) => edge.is_ascii_digit() && beyond.next().is_some_and(|next| next.is_ascii_digit()),
            (Some(edge), Some(next)) => edge.is_ascii_alphanumeric() && next.is_ascii_alphanumeric(),
            _ => false,
        }
    }
    text[at..].starts_with(word)
        && (word.len() >= 2 * DISTINCTIVE_LENGTH
            || !joins(word.chars().next(), text[..at].chars().rev())
                && !joins(word.chars().last(), text[at + word.len()..].chars()))
}

/// Replaces in one pass, so that one pair's result is never another's input. The longest word wins, then the first.
pub fn replace_words<'a>(text: &str, pairs: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let mut present: Vec<_> = pairs.filter(|(old, _)| text.contains(old)).collect();
    present.sort_by_key(|(old, _)| std::cmp::Reverse(old.len()));
    let (mut replaced, mut at) = (String::with_capacity(text.len()), 0);
    while let Some(letter) = text[at..].chars().next() {
        let unchanged = &text[at..at + letter.len_utf8()];
        let (old, new) =
            present.iter().copied().find(|(old, _)| word_at(text, at, old)).unwrap_or((unchanged, unchanged));
        replaced.push_str(new);
        at += old.len();
    }
    replaced
}

#[cfg(test)]
mod tests {
    use super::*;

    fn renewed(changes: &[(&str, &str, &str)]) -> VaryingValues {
        let recorded = changes.iter().map(|(path, old, _)| (path.to_string(), old.to_string())).collect();
        VaryingValues::between(
            &recorded,
            &changes.iter().map(|(path, _, new)| (path.to_string(), new.to_string())).collect(),
        )
    }

    #[test]
    fn a_short_saved_value_is_told_from_its_twins() {
        let renewed = renewed(&[("order.id", "1", "2"), ("user.id", "1", "9")]);
        let arguments = renewed.arguments(r#"{"order_id":1,"user_id":"1","quantity":1,"price":1.5}"#);
        assert_eq!(arguments, r#"{"order_id":2,"user_id":"9","quantity":1,"price":1.5}"#);
        assert_eq!(renewed.first_difference("order 1: 1 mug at 11.1", "order 2: 1 mug at 11.1"), None);
        assert_eq!(renewed.first_difference("order 1 costs 1.50", "order 2 costs 2.50"), Some((14, 14)));
    }

    #[test]
    fn marks_agree_whatever_they_name() {
        let renewed = VaryingValues::default().with_formerly_hidden(vec!["customer_number".into()]);
        assert_eq!(renewed.first_difference("a [redacted] [redacted:A]", "a [redacted:LONGER] [redacted:B]"), None);
        assert_eq!(renewed.first_difference("by [redacted].", "by customer_number."), None);
        assert_eq!(renewed.first_difference("key [redacted]", "key unset"), Some((4, 4)));
    }
}
