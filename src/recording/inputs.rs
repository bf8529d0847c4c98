//! What was new to a model in one call, and how that differs from a recording.

use std::borrow::Cow;

use super::file::Input;
use crate::model::{Message, Request};
use crate::record::{Blame, digest};
use crate::support::structured;

const PROMPT: &str = "the prompt";
/// The server changed its tools during the conversation. The input's text is their digest.
pub const NEW_TOOLS: &str = "a new tool list";

/// The tool whose result an input is, unless it is an error.
pub fn tool_of(input: &Input) -> Option<&str> {
    input.source.strip_prefix("the result of ")
}

/// Why the recording has no reply to give.
#[derive(Debug, Clone)]
pub struct Mismatch {
    pub blame: Blame,
    pub reason: String,
}

impl Mismatch {
    pub fn of_suite(reason: impl Into<String>) -> Self {
        Self { blame: Blame::Suite, reason: reason.into() }
    }

    /// The offsets say where each text begins to differ. `line` is a `volatile` line under which they would not.
    pub fn between(
        recorded: &Input,
        live: &Input,
        (recorded_at, live_at): (usize, usize),
        line: Option<String>,
        stubbed_tools: &[String],
    ) -> Self {
        let change = if recorded.source == live.source {
            format!("{} has changed", recorded.source)
        } else {
            format!("{} has become {}", recorded.source, live.source)
        };
        let then = excerpt_around(&recorded.text, recorded_at);
        let now = excerpt_around(&live.text, live_at);
        let hint = line.map(|line| format!("\nIf that differs on every run, put this in the suite: {line}"));
        let hint = hint.unwrap_or_default();
        let is_stubbed =
            live.source.split_once(" of ").is_some_and(|(_, tool)| stubbed_tools.iter().any(|each| each == tool));
        Self {
            blame: if live.source == PROMPT || is_stubbed { Blame::Suite } else { Blame::Server },
            reason: format!("Since the recording, {change}.\n  recorded: {then}\n  now:      {now}{hint}"),
        }
    }
}

fn excerpt_around(text: &str, at: usize) -> String {
    let start = text.floor_char_boundary(at.saturating_sub(40));
    let end = text.floor_char_boundary(at + 80);
    let before = if start > 0 { "…" } else { "" };
    let after = if end < text.len() { "…" } else { "" };
    format!("{before}{}{after}", text[start..end].replace('\n', "\\n"))
}

/// A result's text without its structured content, which is one line before the images.
pub fn without_structured(text: &str) -> Cow<'_, str> {
    let Some((own, rest)) = text.rsplit_once(structured::HEADING) else { return text.into() };
    let images = rest.find("\n[image ").map_or("", |at| &rest[at..]);
    format!("{own}{images}").into()
}

/// What follows the model's last reply.
pub fn unseen(request: &Request) -> Vec<Input> {
    let mut inputs = Vec::new();
    let last_reply = request.messages.iter().rposition(|message| matches!(message, Message::Assistant(_)));
    for message in &request.messages[last_reply.map_or(0, |at| at + 1)..] {
        match message {
            Message::User(prompt) => inputs.push(Input { source: PROMPT.into(), text: prompt.clone() }),
            Message::Assistant(_) => {}
            Message::Results(results) => {
                for result in results {
                    let kind = if result.is_error { "error" } else { "result" };
                    let mut text = result.text.clone();
                    for image in &result.images {
                        text += &format!("\n[image {}]", digest(&image.base64));
                    }
                    inputs.push(Input {
                        source: format!("the {kind} of {}", result.inner_tool.as_ref().unwrap_or(&result.tool)),
                        text,
                    });
                }
            }
        }
    }
    inputs
}
