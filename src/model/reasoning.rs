//! Reasoning that a model wrote into its text. Servers for open models often leave it there, and it is no answer.

use super::message::Reply;

struct Tags {
    open: &'static str,
    close: &'static str,
}

const THINK: Tags = Tags { open: "<think>", close: "</think>" };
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
    /// Moves tagged reasoning from `text` to `reasoning`.
    pub fn with_reasoning_apart(mut self) -> Self {
        let (thoughts, answer) = split(&self.text);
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
fn split(text: &str) -> (Vec<&str>, String) {
    let mut thoughts = Vec::new();
    let mut rest = text;
    if let Some((thought, after)) = unopened_thought(rest) {
        thoughts.push(thought);
        rest = after;
    }
    while let Some((thought, after)) = leading_thought(rest) {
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
/// tag. In a code fence, that tag is only quoted.
fn unopened_thought(text: &str) -> Option<(&str, &str)> {
    let mut open_fence: Option<&str> = None;
    let mut line_start = 0;
    for line in text.split_inclusive('\n') {
        if line.contains(THINK.open) {
            return None;
        }
        match open_fence {
            Some(fence) if closes_fence(line, fence) => open_fence = None,
            Some(_) => {}
            None if let Some(at) = closing_tag_in(line) => {
                return Some((&text[..line_start + at], &text[line_start + at + THINK.close.len()..]));
            }
            None => open_fence = fence_opened_by(line),
        }
        line_start += line.len();
    }
    None
}

/// A model closes its reasoning at the end of a line, right after its last word, or after a sentence. Prose that
/// names the tag has a space or a quote before it, and a judge's verdict has it in a JSON string.
fn closing_tag_in(line: &str) -> Option<usize> {
    line.match_indices(THINK.close).map(|(at, _)| at).find(|&at| {
        let (before, after) = (&line[..at], &line[at + THINK.close.len()..]);
        if after.trim().is_empty() {
            let is_indented_code = before.starts_with("    ") && before.trim().is_empty();
            return !is_indented_code;
        }
        let is_open = |quote: char| before.replace("\\\"", "").matches(quote).count() % 2 == 1;
        let follows_word = before.ends_with(|last: char| !last.is_whitespace() && !"'(“‘".contains(last));
        let follows_sentence = before.trim_end().ends_with(['.', '?', '!']);
        (follows_word || follows_sentence) && !is_open('`') && !is_open('"')
    })
}

/// The three or more backticks or tildes with which `line` opens a Markdown code fence.
fn fence_opened_by(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let after = line.trim_start_matches(mark);
    let fence = &line[..line.len() - after.len()];
    let is_inline_code = mark == '`' && after.contains('`');
    (fence.len() >= 3 && !is_inline_code).then_some(fence)
}

fn closes_fence(line: &str, fence: &str) -> bool {
    let line = line.trim();
    line.starts_with(fence) && line.chars().all(|mark| fence.starts_with(mark))
}

/// A thought that is never closed was cut off, and takes the rest of the text.
fn leading_thought(text: &str) -> Option<(&str, &str)> {
    LEADING_TAGS.iter().find_map(|tags| {
        let within = text.trim_start().strip_prefix(tags.open)?;
        Some(within.split_once(tags.close).unwrap_or((within, "")))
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

    #[test]
    fn an_unopened_tag_ends_reasoning() {
        for (written, reasoning) in [
            ("</think>\n\n7", ""),
            ("Maybe 12? No.</think>\n7", "Maybe 12? No."),
            ("Maybe 12? No. </think>\n7", "Maybe 12? No."),
            ("Is it \"12\"?\nNo.</think>7", "Is it \"12\"?\nNo."),
            ("Maybe 12. </think> 7", "Maybe 12."),
            ("12?\r\n</think> \r\n7", "12?"),
            ("`stock` says 12?\n</think>\n7", "`stock` says 12?"),
            ("I end with </think>. 12?\n</think>\n7", "I end with </think>. 12?"),
            ("```json\n12\n```\n</think>\n7", "```json\n12\n```"),
            ("```12``` is code\n</think>\n7", "```12``` is code"),
            ("~~~\n</think>\n~~~~\n</think>\n7", "~~~\n</think>\n~~~~"),
        ] {
            let reply = Reply { text: written.into(), ..Reply::default() }.with_reasoning_apart();
            assert_eq!(reply.text, "7", "{written}");
            assert_eq!(reply.reasoning, reasoning, "{written}");
        }
    }

    #[test]
    fn a_quoted_closing_tag_is_part_of_the_answer() {
        for written in [
            "There are 12. The file ends with the tag `</think>` as asked.",
            "There are 12, then </think> and no more.",
            "There are 12, then `No.</think>`.",
            r#"{"findings":"It wrote \"No.</think>7\"."}"#,
            "There are 12.\n</think> is the last line.",
            "There are 12:\n\n    </think>\n",
            "There are 12:\n```xml\n</think>\n```",
            "There are 12:\n~~~\n```\n</think>\n~~~",
            "There are 12:\n````\n```\n</think>\n```\n````",
            "There are 12:\n```\n```xml\n</think>",
        ] {
            let reply = Reply { text: written.into(), ..Reply::default() };
            assert_eq!(reply.clone().with_reasoning_apart(), reply);
        }
    }
}
