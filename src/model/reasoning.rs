//! Reasoning that a model wrote into its text. Servers for open models often leave it there, and it is no answer.

use serde::de::IgnoredAny;

use super::message::Reply;

struct Tags {
    open: &'static str,
    close: &'static str,
}

const THINK: Tags = Tags { open: "<think>", close: "</think>" };
const FENCE: &str = "```";
/// These mean reasoning only at the start of a reply.
const LEADING_TAGS: [Tags; 7] = [
    THINK,
    Tags { open: "<thinking>", close: "</thinking>" },
    Tags { open: "<thought>", close: "</thought>" },
    Tags { open: "<reasoning>", close: "</reasoning>" },
    Tags { open: "<seed:think>", close: "</seed:think>" },
    Tags { open: "[THINK]", close: "[/THINK]" },
    Tags { open: "◁think▷", close: "◁/think▷" },
];

impl Reply {
    /// Moves tagged reasoning from `text` to `reasoning`. `given` are the texts that the model may be quoting.
    pub fn with_reasoning_apart<'a>(mut self, mut given: impl Iterator<Item = &'a str>) -> Self {
        let may_quote = self.text.contains(THINK.close) && given.any(|text| text.contains(THINK.close));
        let (thoughts, answer) = split(&self.text, may_quote);
        if thoughts.is_empty() {
            return self;
        }
        let mut all = vec![self.reasoning.trim()];
        all.extend(thoughts.into_iter().map(str::trim));
        all.retain(|thought| !thought.is_empty());
        self.reasoning = all.join("\n\n");
        self.text = answer.trim().to_owned();
        self
    }
}

/// Gives the thoughts, and the text without them.
fn split(text: &str, may_quote: bool) -> (Vec<&str>, String) {
    let mut thoughts = Vec::new();
    let mut rest = text;
    while let Some((thought, after)) = leading_thought(rest).or_else(|| unopened_thought(rest, may_quote)) {
        thoughts.push(thought);
        rest = after;
    }
    let mut answer = String::new();
    let mut is_in_code = false;
    while let Some((before, within)) = rest.split_once(THINK.open) {
        is_in_code ^= before.matches('`').count() % 2 == 1;
        if is_in_code {
            answer.extend([before, THINK.open]);
            rest = within;
            continue;
        }
        let Some((thought, after)) = within.split_once(THINK.close) else { break };
        answer.push_str(before);
        thoughts.push(thought);
        rest = after;
    }
    (thoughts, answer + rest)
}

/// The chat templates of DeepSeek-R1 and Qwen3 put the opening tag into the prompt, so the reply has only the closing
/// tag. It is quoted in Markdown code, in a reply that is all JSON, and within a line where the model was given that tag.
fn unopened_thought(text: &str, may_quote: bool) -> Option<(&str, &str)> {
    let opened_at = text.find(THINK.open).unwrap_or(text.len());
    let mut splits = splits_at(text, THINK.close).filter(|(before, _)| before.len() < opened_at);
    let found = splits.find(|(before, after)| {
        let ends_line = after.lines().next().is_none_or(|rest| rest.trim().is_empty());
        let is_in_fence = before.matches(FENCE).count() % 2 == 1 && after.contains(FENCE);
        !is_in_fence && (ends_line || !may_quote)
    });
    found.filter(|_| serde_json::from_str::<IgnoredAny>(text).is_err())
}

/// A thought that is never closed was cut off, and takes the rest of the text.
fn leading_thought(text: &str) -> Option<(&str, &str)> {
    LEADING_TAGS.iter().find_map(|tags| {
        let within = text.trim_start().strip_prefix(tags.open)?;
        Some(splits_at(within, tags.close).next().unwrap_or((within, "")))
    })
}

/// What stands before and after each `tag` that is not between backticks.
fn splits_at<'a>(text: &'a str, tag: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let splits = text.match_indices(tag).map(|(at, tag)| (&text[..at], &text[at + tag.len()..]));
    splits.filter(|(before, after)| !(before.ends_with('`') && after.starts_with('`')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_no_part_of_the_text() {
        for (written, text, reasoning) in [
            ("<think>12? No.</think>\nThere are 7.", "There are 7.", "12? No."),
            ("12? No.\n</think>\n\nThere are 7.", "There are 7.", "12? No."),
            ("<think>12, I suppose, or", "", "12, I suppose, or"),
            (" [THINK]a[/THINK]<thought>b</thought>7 <think>c</think>mugs", "7 mugs", "a\n\nb\n\nc"),
            ("<think>\n\n</think>7", "7", ""),
            ("Use the <thought> tag, or <think>.", "Use the <thought> tag, or <think>.", ""),
        ] {
            let reply = Reply { text: written.into(), ..Reply::default() }.with_reasoning_apart(std::iter::empty());
            assert_eq!(reply.text, text, "{written}");
            assert_eq!(reply.reasoning, reasoning, "{written}");
        }
    }

    #[test]
    fn an_unopened_tag_ends_reasoning_unless_it_is_quoted() {
        for (given, written, text) in [
            ("", "</think>\n\n7", "7"),
            ("", "Maybe 12? No.</think>\n7", "7"),
            ("", "Is it \"12, or </think> 7", "7"),
            ("", "```json\n12\n</think>\n`7`", "`7`"),
            ("", "```\n12\n```</think>7", "7"),
            ("", "Hm.\n</think>\n12?\n</think>\n7", "7"),
            ("", "<think>Hm.</think>12?\n</think>\n7", "7"),
            ("", "<think>`</think>` 12?</think>7", "7"),
            ("", r#"{"findings":"No </think>."}"#, r#"{"findings":"No </think>."}"#),
            ("", "It is `</think>`.", "It is `</think>`."),
            ("a </think>", "It ends with </think>. 12?\r\n</think> \r\n7", "7"),
            ("a </think>", "```json\n12\n</think>\n7", "7"),
            ("a </think>", "12, then </think> and no more.", "12, then </think> and no more."),
            ("a </think>", r#"{"findings":"It wrote </think>."}"#, r#"{"findings":"It wrote </think>."}"#),
            ("a </think>", "12:\n```xml\n</think>\n```", "12:\n```xml\n</think>\n```"),
        ] {
            let reply = Reply { text: written.into(), ..Reply::default() }.with_reasoning_apart([given].into_iter());
            assert_eq!(reply.text, text, "{written}");
        }
    }
}
