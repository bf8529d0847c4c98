//! Stands placeholders in for paths, the trial's id, marks and `volatile` matches, so that a recording works elsewhere.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::support::secrets::mark;
use crate::support::text;
use crate::support::varying::{DISTINCTIVE_LENGTH, replace_words};
use crate::support::volatile::{MASK, Volatile};

#[derive(Default)]
pub struct Placeholders {
    /// Live values and their placeholders.
    fixed: Vec<(String, String)>,
    /// From each volatile value so far, in order, to its placeholder.
    seen: Vec<Swap>,
    /// From each volatile value in the recording so far, or its placeholder there, to the live value in its place.
    recorded: Vec<Swap>,
    /// How many placeholders for volatile values the recording has had so far.
    recorded_masks: usize,
    /// Each mark of a secret and its placeholder, since its variable may have another name on another machine.
    marks: Vec<(String, String)>,
}

struct Swap {
    from: String,
    to: String,
    /// Set for a field's value that is short enough to occur by chance. It is swapped only in a field of a like name.
    field: Option<String>,
}

/// A text that the model is given, with its volatile values taken out.
pub struct Hidden {
    pub text: String,
    values: Vec<String>,
}

impl Placeholders {
    pub fn fix(&mut self, name: &str, value: &str) {
        // A root folder's path would match everywhere.
        if value.len() < DISTINCTIVE_LENGTH {
            return;
        }
        self.fixed.push((value.into(), format!("{{{{{name}}}}}")));
        let in_json = value.replace('\\', "\\\\");
        if in_json != value {
            self.fixed.push((in_json, format!("{{{{{name}.escaped}}}}")));
        }
        self.fixed.sort_by_key(|(value, _)| Reverse(value.len()));
    }

    pub fn hide_fixed(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (value, placeholder) in &self.fixed {
            text = text::replace_spans(&text, fixed_spans(&text, value), |_| placeholder.clone());
        }
        text
    }

    /// For text that the model is given.
    pub fn hide_input(&mut self, text: &str, volatile: &Volatile) -> Hidden {
        for span in mark::spans(text) {
            self.marks.push((text[span].into(), format!("{{{{redacted{}}}}}", self.marks.len() + 1)));
        }
        let text = self.hide_fixed(&mark::without_names(text));
        let mut values = Vec::new();
        for found in volatile.find(&text) {
            self.seen.push(Swap::new(&text[found.span.clone()], numbered(self.seen.len() + 1), found.field));
            values.push(text[found.span].to_owned());
        }
        Hidden { text: volatile.mask_text(&text), values }
    }

    /// Masks a recorded input with today's rules, and notes which value of `live` has taken the place of each.
    pub fn follow(&mut self, recorded: &str, live: &Hidden, volatile: &Volatile) -> String {
        let masks = recorded.match_indices(MASK).map(|(at, _)| at..at + MASK.len()).collect();
        let recorded = text::replace_spans(recorded, masks, |_| {
            self.recorded_masks += 1;
            numbered(self.recorded_masks)
        });
        for (found, value) in volatile.find(&recorded).into_iter().zip(&live.values) {
            self.recorded.push(Swap::new(&recorded[found.span], value.clone(), found.field));
        }
        volatile.mask_text(&recorded)
    }

    /// For text that the model wrote, where a volatile value is one that it was given.
    pub fn hide_output(&self, text: &str) -> String {
        let marks = self.marks.iter().rev().map(|(value, placeholder)| (value.as_str(), placeholder.as_str()));
        replace_words(&swapped(&self.hide_fixed(text), &self.seen), marks)
    }

    /// For text that the model wrote in the recording.
    pub fn reveal(&self, text: &str) -> String {
        let mut text = swapped(text, &self.recorded);
        for (value, placeholder) in self.marks.iter().chain(&self.fixed) {
            if text.contains(placeholder) {
                text = text.replace(placeholder, value);
            }
        }
        text
    }
}

impl Swap {
    fn new(from: &str, to: String, field: Option<&str>) -> Self {
        let field = field.filter(|_| from.len() < DISTINCTIVE_LENGTH).map(str::to_lowercase);
        Self { from: from.into(), to, field }
    }
}

/// No dot before the number, or it could be taken for a saved value.
fn numbered(number: usize) -> String {
    format!("{{{{volatile{number}}}}}")
}

/// Where a value was seen twice, the latest counts.
fn swapped(text: &str, swaps: &[Swap]) -> String {
    static FIELD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"("[^"]*"\s*:\s*"?)([^\s",}\]\[{]+)"#).expect("a fixed pattern"));
    let anywhere = swaps.iter().rev().filter(|swap| swap.field.is_none());
    let text = replace_words(text, anywhere.map(|swap| (swap.from.as_str(), swap.to.as_str())));
    let in_fields = FIELD.replace_all(&text, |found: &Captures| {
        let (key, value) = (&found[1], &found[2]);
        let is_named = |swap: &Swap| swap.field.as_ref().is_some_and(|field| key.to_lowercase().contains(field));
        let swap = swaps.iter().rfind(|swap| swap.from == value && is_named(swap));
        format!("{key}{}", swap.map_or(value, |swap| &swap.to))
    });
    in_fields.into_owned()
}

/// A short folder such as `/app` also occurs within `/apple` and `example.com/app`.
fn fixed_spans(text: &str, value: &str) -> Vec<Range<usize>> {
    const UNMISTAKABLE_LENGTH: usize = 12;
    let joins = |letter: char| letter.is_ascii_alphanumeric();
    let mut spans = Vec::new();
    for (start, _) in text.match_indices(value) {
        let end = start + value.len();
        let is_joined = text[..start].ends_with(joins) || text[end..].starts_with(joins);
        if value.len() >= UNMISTAKABLE_LENGTH || !is_joined {
            spans.push(start..end);
        }
    }
    spans
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::record::VolatileRule;

    #[test]
    fn a_short_folder_is_hidden_only_where_it_stands_alone() {
        let mut placeholders = Placeholders::default();
        placeholders.fix("cwd", "/app");
        assert_eq!(placeholders.hide_fixed("/app/a /apple example.com/app"), "{{cwd}}/a /apple example.com/app");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_reply_gets_the_live_value_of_what_it_quoted(ids in prop::collection::btree_set("id-[0-9]{1,6}", 4), filler in "[ ,é{}]{1,4}", rules_then in 0..=1_usize) {
            let ids: Vec<_> = ids.into_iter().collect();
            let rules = [VolatileRule::Pattern(r"id-\d+".into())];
            let volatile = Volatile::new(&rules);
            let mut then = Placeholders::default();
            let mut now = Placeholders::default();
            then.fix("workspace", "/tmp/then");
            now.fix("workspace", "/var/now");
            let given = format!("/tmp/then {}{filler}{}", ids[0], ids[1]);
            let recorded = then.hide_input(&given, &Volatile::new(&rules[..rules_then]));
            let live = now.hide_input(&format!("/var/now {}{filler}{}", ids[2], ids[3]), &volatile);
            prop_assert_eq!(&now.follow(&recorded.text, &live, &volatile), &live.text);
            let reply = then.hide_output(&format!("{}{filler}/tmp/then/a", ids[1]));
            prop_assert_eq!(now.reveal(&reply), format!("{}{filler}/var/now/a", ids[3]));
        }
    }
}
