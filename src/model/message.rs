//! A conversation, in no provider's terms.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::record::{Catalog, Image, Usage};

/// Its text is already redacted and cut.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub catalog: Option<&'a Catalog>,
    /// Enforced where the model can do that, so the prompt must ask for JSON too. Each object in it is a `closed_object`.
    pub reply_schema: Option<&'a Value>,
}

impl Request<'_> {
    pub(super) fn has_images(&self) -> bool {
        self.messages.iter().any(|message| match message {
            Message::Results(results) => results.iter().any(|result| !result.images.is_empty()),
            _ => false,
        })
    }
}

/// The only kind of object that structured output takes: every property is required, and no other is allowed.
pub fn closed_object(properties: impl Into<Value>) -> Value {
    let properties = properties.into();
    let required: Vec<_> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

#[derive(Debug, Clone, PartialEq)]
pub enum Message {
    User(String),
    Assistant(Reply),
    /// One for each call of the reply before it.
    Results(Vec<CallResult>),
}

impl Message {
    /// A chat template may leave out the text beside a call.
    pub(super) fn texts(&self) -> Vec<&str> {
        match self {
            Self::User(text) => vec![text],
            Self::Assistant(reply) if reply.calls.is_empty() => vec![&reply.text],
            Self::Assistant(reply) => reply.calls.iter().map(|call| call.arguments.as_str()).collect(),
            Self::Results(results) => results.iter().map(|result| result.text.as_str()).collect(),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct CallResult {
    pub id: String,
    pub tool: String,
    /// Where `tool` is a dispatcher. No model is told this.
    pub inner_tool: Option<String>,
    pub text: String,
    pub images: Vec<Image>,
    pub is_error: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<RequestedCall>,
    pub stop: Stop,
    pub usage: Usage,
    /// The attempt that worked.
    pub duration_ms: f64,
    /// The provider's own form of this reply, which carries its signatures back. When it is null, or from another wire
    /// format, the message is rebuilt from `text` and `calls`.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub native: Value,
    /// A fingerprint of what the model was sent, where its thinking is bound to that. A recorded reply has none.
    #[serde(skip)]
    pub prefix: Option<u64>,
}

impl Reply {
    /// It neither says nor calls anything.
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.text.trim().is_empty()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct RequestedCall {
    pub id: String,
    /// The server's name for the tool, or the one that the model invented.
    pub tool: String,
    /// As the model wrote them.
    pub arguments: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    #[default]
    Done,
    Length,
    Refused,
    Other(String),
}

/// Starts the reason of a `Stop::Other`, which recordings store.
const BAD_CALL: &str = "malformed tool call: ";

impl Stop {
    pub(super) fn bad_call(reason: &str) -> Self {
        Self::Other(format!("{BAD_CALL}{reason}"))
    }

    /// The provider refused the model's tool call in place of a reply, and so counted no tokens.
    pub fn is_bad_call(&self) -> bool {
        matches!(self, Self::Other(reason) if reason.starts_with(BAD_CALL))
    }

    /// Reads any provider's word for why a reply ended.
    pub fn named(reason: &str) -> Self {
        const FILTERED: [&str; 9] =
            ["filter", "refus", "safety", "block", "prohibit", "recitation", "spii", "sensitive", "guardrail"];
        const CUT_OFF: [&str; 3] = ["length", "max_", "exceed"];
        const FAILED: [&str; 11] = [
            "error",
            "fail",
            "malformed",
            "unexpected",
            "too_many",
            "abort",
            "cancel",
            "timeout",
            "pause",
            "insufficient",
            "incomplete",
        ];
        if let Some(reason) = reason.strip_prefix(BAD_CALL) {
            return Self::bad_call(reason);
        }
        let reason = reason.to_lowercase().replace('-', "_");
        let mentions = |words: &[&str]| words.iter().any(|word| reason.contains(word));
        if mentions(&FILTERED) {
            Self::Refused
        } else if mentions(&CUT_OFF) {
            Self::Length
        } else if mentions(&FAILED) {
            Self::Other(reason)
        } else {
            // Compatible servers have many words of their own for an ordinary end, such as `eos`.
            Self::Done
        }
    }
}
