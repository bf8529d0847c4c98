//! Stands placeholders in for paths, the trial's id, marks and `volatile` matches, so that a recording works elsewhere.

use std::cmp::Reverse;
use std::ops::Range;

use crate::support::secrets::mark;
use crate::support::text;
use crate::support::varying::{DISTINCTIVE_LENGTH, replace_words};

const VOLATILE: &str = "{{volatile}}";

#[derive(Default)]
pub struct Placeholders {
    /// Live values and their placeholders.
    fixed: Vec<(String, String)>,
    /// Each match of a `volatile` pattern so far, in order, and its placeholder.
    seen: Vec<(String, String)>,
    /// The same for each mark of a secret, whose variable may have another name on another machine.
    marks: Vec<(String, String)>,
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
    pub fn hide_input(&mut self, text: &str, patterns: &[fancy_regex::Regex]) -> String {
        for span in mark::spans(text) {
            self.marks.push((text[span].into(), format!("{{{{redacted{}}}}}", self.marks.len() + 1)));
        }
        let text = self.hide_fixed(&mark::without_names(text));
        text::replace_spans(&text, volatile_spans(&text, patterns), |value| {
            // No dot before the number, or it could be taken for a saved value.
            self.seen.push((value.into(), format!("{{{{volatile{}}}}}", self.seen.len() + 1)));
            VOLATILE.into()
        })
    }

    /// For text that the model wrote, where a volatile value is one that it was given.
    pub fn hide_output(&self, text: &str) -> String {
        let latest_first = self.seen.iter().chain(&self.marks).rev();
        let pairs = latest_first.map(|(value, placeholder)| (value.as_str(), placeholder.as_str()));
        replace_words(&self.hide_fixed(text), pairs)
    }

    pub fn reveal(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (value, placeholder) in self.seen.iter().chain(&self.marks).chain(&self.fixed) {
            if text.contains(placeholder) {
                text = text.replace(placeholder, value);
            }
        }
        text
    }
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

/// Of matches that overlap, the earliest counts, and then the longest.
fn volatile_spans(text: &str, patterns: &[fancy_regex::Regex]) -> Vec<Range<usize>> {
    let mut spans: Vec<_> = text::matches_of(patterns, text).map(|found| found.range()).collect();
    spans.retain(|span| !span.is_empty());
    spans.sort_by_key(|span| (span.start, Reverse(span.end)));
    spans.dedup_by(|later, earlier| later.start < earlier.end);
    spans
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_short_folder_is_hidden_only_where_it_stands_alone() {
        let mut placeholders = Placeholders::default();
        placeholders.fix("cwd", "/app");
        assert_eq!(placeholders.hide_fixed("/app/a /apple example.com/app"), "{{cwd}}/a /apple example.com/app");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_reply_gets_the_live_value_of_what_it_quoted(ids in prop::collection::btree_set("id-[0-9]{1,6}", 4), filler in "[ ,é{}]{1,4}") {
            let ids: Vec<_> = ids.into_iter().collect();
            let patterns = [fancy_regex::Regex::new(r"id-\d+").unwrap()];
            let mut then = Placeholders::default();
            let mut now = Placeholders::default();
            then.fix("workspace", "/tmp/then");
            now.fix("workspace", "/var/now");
            let recorded = then.hide_input(&format!("/tmp/then {}{filler}{}", ids[0], ids[1]), &patterns);
            prop_assert_eq!(recorded, now.hide_input(&format!("/var/now {}{filler}{}", ids[2], ids[3]), &patterns));
            let reply = then.hide_output(&format!("{}{filler}/tmp/then/a", ids[1]));
            prop_assert_eq!(now.reveal(&reply), format!("{}{filler}/var/now/a", ids[3]));
        }
    }
}
