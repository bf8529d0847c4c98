//! Pieces that several wire formats share.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::model::message::{CallResult, Reply, RequestedCall, Stop};

pub const SCHEMA_NAME: &str = "reply";
/// Stands for an empty earlier reply, which providers refuse.
pub const NO_ANSWER: &str = "(no answer)";

impl RequestedCall {
    /// The arguments if they are a JSON object, else an empty one.
    pub(super) fn sound_arguments(&self) -> &str {
        let is_object = self.arguments.trim_start().starts_with('{');
        if is_object && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok() { &self.arguments } else { "{}" }
    }

    pub(super) fn input(&self) -> Value {
        serde_json::from_str(self.sound_arguments()).unwrap_or_else(|_| json!({}))
    }
}

impl Reply {
    /// The provider's own parts, if they are in `format` and say something.
    pub(super) fn native_in(&self, format: &str) -> Option<&Value> {
        self.native.get(format).filter(|_| !self.calls.is_empty() || !self.text.trim().is_empty())
    }

    /// The text of a rebuilt message; none where it has only calls.
    pub(super) fn rebuilt_text(&self) -> Option<&str> {
        if self.text.trim().is_empty() { self.calls.is_empty().then_some(NO_ANSWER) } else { Some(&self.text) }
    }
}

impl CallResult {
    /// For formats with no error flag.
    pub(super) fn marked_text(&self) -> Cow<'_, str> {
        let says_so = self.text.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("error"));
        if self.is_error && !says_so { format!("Error: {}", self.text).into() } else { self.text.as_str().into() }
    }
}

pub fn stop(reason: &Value) -> Stop {
    Stop::named(reason.as_str().unwrap_or_default())
}

pub fn tokens(count: &Value) -> u64 {
    count.as_f64().map_or(0, |count| count as u64)
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The `field` of every part of type `kind`.
pub fn texts<'a>(parts: &'a [Value], kind: &'a str, field: &'a str) -> impl Iterator<Item = &'a str> {
    parts.iter().filter(move |part| part["type"] == kind).filter_map(move |part| part[field].as_str())
}

pub fn text_part(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

/// Marks the end of a prefix for Anthropic's prompt cache.
pub fn cache_mark() -> Value {
    json!({ "type": "ephemeral" })
}

/// `object` with more fields.
pub fn with<const N: usize>(mut object: Value, fields: [(&str, Value); N]) -> Value {
    fields.into_iter().for_each(|(key, value)| object[key] = value);
    object
}
