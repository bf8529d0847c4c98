//! The record of one conversation between an agent and a server.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::number;

/// How much of one result a model is shown: about 25,000 tokens.
pub const MAX_SHOWN_BYTES: usize = 100_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// All input tokens, cached ones included.
    pub input: u64,
    /// All output tokens, reasoning included.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Usage {
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }

    pub fn is_zero(&self) -> bool {
        self.total() == 0
    }

    /// What a running total has grown by.
    pub fn since(self, earlier: Self) -> Self {
        Self {
            input: self.input.saturating_sub(earlier.input),
            output: self.output.saturating_sub(earlier.output),
            cache_read: self.cache_read.saturating_sub(earlier.cache_read),
            cache_write: self.cache_write.saturating_sub(earlier.cache_write),
        }
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
        }
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), std::ops::Add::add)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub mime_type: String,
    pub base64: String,
}

impl Image {
    /// Once it is decoded.
    pub fn bytes(&self) -> usize {
        self.base64.len() * 3 / 4
    }

    /// One of the formats that OpenAI and Anthropic both take. None of them can hold a script or fetch anything.
    pub fn is_common_format(&self) -> bool {
        ["image/png", "image/jpeg", "image/gif", "image/webp"].contains(&self.mime_type.as_str())
    }
}

/// What gave a result in place of the server under test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Stub,
    OtherServer,
    /// `execute` did not let the call run, and the conversation ended with its reply.
    HeldBack,
}

/// What became of a call that got an error, and was sent again at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SentAgain {
    Worked,
    Erred,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    /// Every block as plain text, uncut. Binary content stands as a short note such as `[image: image/png, 4 KB]`.
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub structured: Option<Value>,
    /// What the other fields do not show: each resource's URI, digests of other binary content, or an empty `content`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub other_content: String,
    #[serde(default)]
    pub is_error: bool,
    /// The server asked its user during the call, and we declined because the suite gave no answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_declined: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent_again: Option<SentAgain>,
    /// Why it is no proper result, whatever it says: clients refuse it, or what was asked for never ran.
    #[serde(skip)]
    pub flaw: Option<String>,
    /// The flaw is that it breaks the protocol.
    #[serde(skip)]
    pub is_off_spec: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// What a host kept from its model, which then got less than this result holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_note: Option<String>,
    /// As the server sent it, unless that was just `text` as one block, with `structured` and `is_error`.
    #[serde(skip)]
    pub raw: Option<Arc<Value>>,
}

impl ToolResult {
    pub fn error(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_error: true, ..Self::default() }
    }

    pub fn is_held_back(&self) -> bool {
        self.origin == Some(Origin::HeldBack)
    }

    pub fn is_stubbed_error(&self) -> bool {
        self.is_error && self.origin == Some(Origin::Stub)
    }

    pub fn text_and_structured(&self) -> String {
        format!("{}\n{}", self.text, self.structured.as_ref().unwrap_or_default())
    }

    /// The text as JSON, if it is an object or a list. A bare number or word stays text.
    pub fn json_text(&self) -> Option<Value> {
        serde_json::from_str(&self.text).ok().filter(|json: &Value| json.is_object() || json.is_array())
    }
}

/// The call of a dispatcher, as it was made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OuterCall {
    pub tool: String,
    pub arguments: Value,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The server's name for the tool. A `call` eval may hold `resources/read` or `prompts/get` here.
    pub tool: String,
    /// A string where the model sent something that is not a JSON object.
    pub arguments: Value,
    pub result: ToolResult,
    #[serde(deserialize_with = "number::float")]
    pub duration_ms: f64,
    /// The agent's own mistake, an invented tool or broken arguments, so the server never saw the call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rejected: bool,
    /// Where it went through a dispatcher.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<OuterCall>,
}

impl ToolCall {
    /// The one that a client knows, and whose `outputSchema` it holds the result to.
    pub fn listed_tool(&self) -> &str {
        self.via.as_ref().map_or(&self.tool, |outer| &outer.tool)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Setup,
    Verify,
    Cleanup,
}

impl Phase {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Setup => "setup",
            Self::Verify => "verify",
            Self::Cleanup => "cleanup",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    Prompt {
        text: String,
    },
    /// One model call. The tool calls that it asked for follow it.
    Reply {
        text: String,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        reasoning: String,
        usage: Usage,
        #[serde(deserialize_with = "number::float")]
        duration_ms: f64,
    },
    /// A call by the agent, or the call of a `call` eval. Reports and the judge number these from 1.
    Call(ToolCall),
    /// A step of the suite, which the agent does not see. A shell command has the tool `run`.
    Step {
        phase: Phase,
        call: ToolCall,
    },
    /// The server asked for sampling, roots or elicitation.
    ServerRequest {
        method: String,
        params: Value,
        answer: Value,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Transcript {
    /// The agent's instructions, the server's own included.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub system: String,
    pub entries: Vec<Entry>,
    /// What is expected to differ in another run, by name: the workspace, saved values and `volatile` matches.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub varying: BTreeMap<String, String>,
}

impl Transcript {
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        calls(&self.entries)
    }

    pub fn calls_and_verify_steps(&self) -> impl Iterator<Item = &ToolCall> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Call(call) | Entry::Step { phase: Phase::Verify, call } => Some(call),
            _ => None,
        })
    }
}

pub fn calls(entries: &[Entry]) -> impl Iterator<Item = &ToolCall> {
    entries.iter().filter_map(|entry| match entry {
        Entry::Call(call) => Some(call),
        _ => None,
    })
}

/// The first call that `execute` did not let run.
pub fn held_back(entries: &[Entry]) -> Option<&ToolCall> {
    calls(entries).find(|call| call.result.is_held_back())
}

/// What follows each prompt.
pub fn turns(entries: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    entries.split(|entry| matches!(entry, Entry::Prompt { .. })).skip(1)
}

/// The last thing that the agent said.
pub fn answer(entries: &[Entry]) -> &str {
    for entry in entries.iter().rev() {
        match entry {
            Entry::Reply { text, .. } => return text,
            Entry::Prompt { .. } => break,
            _ => {}
        }
    }
    ""
}

pub fn usage(entries: &[Entry]) -> Usage {
    let mut total = Usage::default();
    for entry in entries {
        if let Entry::Reply { usage, .. } = entry {
            total = total + *usage;
        }
    }
    total
}

/// The time spent in the agent's model and tool calls. Queueing is left out, so that a schedule cannot change it.
pub fn duration_ms(entries: &[Entry]) -> f64 {
    let mut total = 0.0;
    for entry in entries {
        match entry {
            Entry::Reply { duration_ms, .. } => total += duration_ms,
            Entry::Call(call) => total += call.duration_ms,
            _ => {}
        }
    }
    total
}

/// Milliseconds to one decimal place.
pub fn millis(duration: std::time::Duration) -> f64 {
    (duration.as_secs_f64() * 1e4).round() / 10.0
}
