//! Reasoning that a model wrote into its text. Servers for open models often leave it there, and it is no answer.

use super::message::Reply;

const THINK: (&str, &str) = ("<think>", "</think>");
/// These mean reasoning only at the start of a reply.
const LEADING_TAGS: [(&str, &str); 7] = [
    THINK,
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
];

impl Reply {
    /// Moves tagged reasoning from `text` to `reasoning`.
    pub fn with_reasoning_apart(mut self) -> Self {
        let (thoughts, answer) = split(&self.text);
        if !thoughts.is_empty() {
            let all = [self.reasoning.as_str()].into_iter().chain(thoughts).map(str::trim);
            self.reasoning = all.filter(|thought| !thought.is_empty()).collect::<Vec<_>>().join("\n\n");
            self.text = answer.trim().to_owned();
        }
        self
    }
}

/// Gives the thoughts, and the text without them.
fn split(text: &str) -> (Vec<&str>, String) {
    let (open, close) = THINK;
    let mut thoughts = Vec::new();
    let mut rest = text;
    // Some chat templates put the opening tag into the prompt. JSON, as a judge writes it, may merely quote the tag.
    if let Some((thought, after)) = rest.split_once(close)
        && !thought.contains(open)
        && !thought.trim_start().starts_with(['{', '`'])
    {
        thoughts.push(thought);
        rest = after;
    }
    while let Some((thought, after)) = leading_thought(rest) {
        thoughts.push(thought);
        rest = after;
    }
    let mut answer = String::new();
    while let Some((before, within)) = rest.split_once(open)
        && let Some((thought, after)) = within.split_once(close)
    {
        answer.push_str(before);
        thoughts.push(thought);
        rest = after;
    }
    (thoughts, answer + rest)
}

/// A thought that is never closed was cut off, and takes the rest of the text.
fn leading_thought(text: &str) -> Option<(&str, &str)> {
    LEADING_TAGS.iter().find_map(|(open, close)| {
        let within = text.trim_start().strip_prefix(open)?;
        Some(within.split_once(close).unwrap_or((within, "")))
    })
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
            (r#"{"findings":"It wrote </think>."}"#, r#"{"findings":"It wrote </think>."}"#, ""),
        ] {
            let reply = Reply { text: written.into(), ..Reply::default() }.with_reasoning_apart();
            assert_eq!(reply.text, text, "{written}");
            assert_eq!(reply.reasoning, reasoning, "{written}");
        }
    }
}
