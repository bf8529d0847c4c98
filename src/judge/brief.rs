//! The text that the judge is given: everything the agent saw, as plain text.

use std::fmt::Write;

use crate::record::{Catalog, Entry, MAX_SHOWN_BYTES, transcript};
use crate::support::secrets::Secrets;
use crate::support::text;

pub const RUBRIC: &str = include_str!("rubric.txt");
/// For all results together: about 75,000 tokens, which current models have room for.
const MAX_RESULT_BYTES: usize = 300_000;
const MAX_DESCRIPTION_CHARS: usize = 160;

pub struct Case<'a> {
    pub catalog: &'a Catalog,
    /// The suite's addition to the agent's instructions.
    pub system: &'a str,
    pub entries: &'a [Entry],
    pub expected_results: &'a [String],
    pub criteria: &'a [String],
}

impl Case<'_> {
    pub fn brief(&self, secrets: &Secrets) -> String {
        let mut brief = format!("Today is {}.\n", chrono::Utc::now().date_naive());
        let mut section = |title: &str, body: &str| {
            if !body.trim().is_empty() {
                // No text can close its own section and pose as another.
                let body = body.trim_end().replace("</record", "<\\/record");
                let _ = write!(brief, "\n<record part=\"{title}\">\n{body}\n</record>\n");
            }
        };
        let tools = self.catalog.tools.iter();
        let tools =
            tools.map(|tool| format!("{}: {}\n", tool.name, text::excerpt(&tool.description, MAX_DESCRIPTION_CHARS)));
        section("tools that the agent had", &tools.collect::<String>());
        section("the server's instructions", &self.catalog.instructions);
        section("the agent's instructions", self.system);

        let limit = result_limit(transcript::calls(self.entries).map(|call| call.result.text.len()).collect());
        let mut number = 0;
        for turn in self.entries.chunk_by(|_, next| !matches!(next, Entry::Prompt { .. })) {
            let Some(Entry::Prompt { text: prompt }) = turn.first() else { continue };
            section("the user's request", prompt);
            let last = turn.iter().rposition(|entry| matches!(entry, Entry::Reply { .. } | Entry::Call(_)));
            let mut answer = "";
            for (at, entry) in turn.iter().enumerate() {
                match entry {
                    Entry::Reply { text, .. } if Some(at) == last => answer = text,
                    Entry::Reply { text, .. } => section("the agent, on the way", text),
                    Entry::Call(call) => {
                        number += 1;
                        section(
                            &format!("call {number}"),
                            &format!("{} {}", call.tool, text::of_json(&call.arguments)),
                        );
                        let kind = if call.result.is_error { "error" } else { "result" };
                        section(
                            &format!("{kind} of call {number}"),
                            or_nothing(&crate::support::redact::shown(&call.result, secrets, limit)),
                        );
                    }
                    _ => {}
                }
            }
            section("the agent's answer", or_nothing(answer));
        }
        section("the expected result, which the agent did not see", &self.expected_results.join("\n"));
        let criteria =
            self.criteria.iter().zip(1..).map(|(criterion, number)| format!("Criterion {number}: {criterion}\n"));
        section("criteria to answer", &criteria.collect::<String>());
        // After a long record, a small model has lost sight of what it was asked.
        brief.push_str("\nThe record ends here. Judge it, and reply with the JSON object only.");
        secrets.redact(&brief).into_owned()
    }
}

fn or_nothing(text: &str) -> &str {
    if text.trim().is_empty() { "(nothing)" } else { text }
}

/// The longest that a result may be for all to fit. Only the largest are cut.
fn result_limit(mut sizes: Vec<usize>) -> usize {
    sizes.sort_unstable();
    let mut room = MAX_RESULT_BYTES;
    for (done, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - done);
        if *size > share {
            return share.min(MAX_SHOWN_BYTES);
        }
        room -= size;
    }
    MAX_SHOWN_BYTES
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn results_fit_and_are_cut_no_more_than_needed(sizes in prop::collection::vec(0usize..150_000, 1..12)) {
            let limit = result_limit(sizes.clone());
            let total = |limit: usize| sizes.iter().map(|size| limit.min(*size)).sum::<usize>();
            prop_assert!(total(limit) <= MAX_RESULT_BYTES);
            prop_assert!(limit == MAX_SHOWN_BYTES || total(limit + 1) > MAX_RESULT_BYTES);
        }
    }
}
