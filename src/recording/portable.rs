//! Stands placeholders in for paths, the trial's id, marks and `volatile` matches, so that a recording works elsewhere.

use crate::support::secrets::mark;
use crate::support::varying::{DISTINCTIVE_LENGTH, replace_words};

const VOLATILE: &str = "{{volatile}}";

#[derive(Default)]
pub struct Portable {
    /// Live values and their placeholders.
    fixed: Vec<(String, String)>,
    /// Each match of a `volatile` pattern so far, in order, and its placeholder.
    seen: Vec<(String, String)>,
    /// The same for each mark of a secret, whose variable may have another name on another machine.
    marks: Vec<(String, String)>,
}

impl Portable {
    pub fn fix(&mut self, name: &str, value: &str) {
        // A root folder's path would match everywhere.
        if value.len() >= DISTINCTIVE_LENGTH {
            self.fixed.push((value.into(), format!("{{{{{name}}}}}")));
            let in_json = value.replace('\\', "\\\\");
            self.fixed.extend((in_json != value).then(|| (in_json, format!("{{{{{name}.escaped}}}}"))));
            self.fixed.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        }
    }

    pub fn hide_fixed(&self, text: &str) -> String {
        self.fixed.iter().fold(text.to_owned(), |text, (value, placeholder)| replace_fixed(&text, value, placeholder))
    }

    /// For text that the model is given.
    pub fn hide_input(&mut self, text: &str, patterns: &[fancy_regex::Regex]) -> String {
        for span in mark::spans(text) {
            self.marks.push((text[span].into(), format!("{{{{redacted{}}}}}", self.marks.len() + 1)));
        }
        let text = self.hide_fixed(&mark::without_names(text));
        let matches = patterns.iter().flat_map(|pattern| pattern.find_iter(&text).map_while(Result::ok));
        let mut spans: Vec<_> = matches.map(|found| found.range()).filter(|span| !span.is_empty()).collect();
        spans.sort_by_key(|span| (span.start, std::cmp::Reverse(span.end)));
        let (mut hidden, mut done) = (String::new(), 0);
        for span in spans {
            if span.start >= done {
                hidden = hidden + &text[done..span.start] + VOLATILE;
                done = span.end;
                // No dot before the number, or it could be taken for a saved value.
                self.seen.push((text[span].into(), format!("{{{{volatile{}}}}}", self.seen.len() + 1)));
            }
        }
        hidden + &text[done..]
    }

    /// For text that the model wrote, where a volatile value is one that it was given.
    pub fn hide_output(&self, text: &str) -> String {
        let latest_first = self.seen.iter().chain(&self.marks).rev();
        let pairs = latest_first.map(|(value, placeholder)| (value.as_str(), placeholder.as_str()));
        replace_words(&self.hide_fixed(text), pairs)
    }

    pub fn reveal(&self, text: &str) -> String {
        let all = self.seen.iter().chain(&self.marks).chain(&self.fixed);
        all.fold(text.to_owned(), |text, (value, placeholder)| match text.contains(placeholder) {
            true => text.replace(placeholder, value),
            false => text,
        })
    }
}

/// A short folder such as `/app` also occurs within `/apple` and `example.com/app`.
fn replace_fixed(text: &str, value: &str, placeholder: &str) -> String {
    const UNMISTAKABLE_LENGTH: usize = 12;
    let (mut replaced, mut done) = (String::with_capacity(text.len()), 0);
    for (at, _) in text.match_indices(value) {
        let (before, after) = (&text[..at], &text[at + value.len()..]);
        let joins = |letter: char| letter.is_ascii_alphanumeric();
        let is_joined = before.ends_with(joins) || after.starts_with(joins);
        if value.len() >= UNMISTAKABLE_LENGTH || !is_joined {
            replaced = replaced + &text[done..at] + placeholder;
            done = at + value.len();
        }
    }
    replaced + &text[done..]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_short_folder_is_hidden_only_where_it_stands_alone() {
        let mut portable = Portable::default();
        portable.fix("cwd", "/app");
        assert_eq!(portable.hide_fixed("/app/a /apple example.com/app"), "{{cwd}}/a /apple example.com/app");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_reply_gets_the_live_value_of_what_it_quoted(ids in prop::collection::btree_set("id-[0-9]{1,6}", 4), filler in "[ ,é{}]{1,4}") {
            let ids: Vec<_> = ids.into_iter().collect();
            let patterns = [fancy_regex::Regex::new(r"id-\d+").unwrap()];
            let (mut then, mut now) = (Portable::default(), Portable::default());
            then.fix("workspace", "/tmp/then");
            now.fix("workspace", "/var/now");
            let recorded = then.hide_input(&format!("/tmp/then {}{filler}{}", ids[0], ids[1]), &patterns);
            prop_assert_eq!(recorded, now.hide_input(&format!("/var/now {}{filler}{}", ids[2], ids[3]), &patterns));
            let reply = then.hide_output(&format!("{}{filler}/tmp/then/a", ids[1]));
            prop_assert_eq!(now.reveal(&reply), format!("{}{filler}/var/now/a", ids[3]));
        }
    }
}
