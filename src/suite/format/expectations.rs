//! The checks of an eval or a turn.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::one_or_many::OneOrMany;
use super::tool_pattern::{Alternative, IsError, OtherCalls, ToolPattern};
use crate::record::number;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Expectations {
    /// What a good outcome looks like. Shown to the judge, never to the agent.
    #[serde(default)]
    #[schemars(with = "String")]
    pub expected_result: Value,
    /// The judge answers each, and all must hold.
    #[serde(default)]
    pub success_criteria: OneOrMany<String>,
    /// Calls that the agent must make, and that must work, among any others. An empty list means that it must call no tool.
    pub expected_tools: Option<OneOrMany<ToolPattern>>,
    /// Holds `expected_tools` to their order.
    #[serde(default)]
    pub ordered: bool,
    /// What the agent may call besides `expected_tools`; `any` by default.
    pub other_calls: Option<OtherCalls>,
    /// Calls that the agent must not make.
    #[serde(default)]
    pub forbidden_tools: OneOrMany<ToolPattern>,
    /// Checks on the answer, or on the result of a `call`.
    pub output: Option<TextCheck>,
    /// Checks on the tool results: some result must meet each, and none may hold `not_contains`.
    pub tool_output: Option<TextCheck>,
    pub limits: Option<Limits>,
}

impl Expectations {
    /// Whether any check tests facts, as against the judge's opinion.
    pub fn has_checks(&self) -> bool {
        let on_tools = self.expected_tools.is_some()
            || !self.forbidden_tools.is_empty()
            || self.other_calls == Some(OtherCalls::ReadOnly);
        on_tools || self.output.is_some() || self.tool_output.is_some() || self.limits.is_some()
    }

    /// The ways to fit `expected_tools` that ask for an error, or allow one.
    pub fn failing_calls(&self) -> impl Iterator<Item = Alternative<'_>> {
        let patterns = self.expected_tools.as_deref().unwrap_or_default();
        patterns.iter().flat_map(ToolPattern::alternatives).filter(Alternative::may_end_in_error)
    }

    /// An item of `expected_tools` asks for an error, and does not just allow one.
    pub fn requires_failing_call(&self) -> bool {
        let required = self.expected_tools.iter().flat_map(|all| all.iter()).filter(|pattern| pattern.is_required());
        required.flat_map(ToolPattern::alternatives).any(|each| each.is_error == Some(IsError::Is(true)))
    }

    /// An item of `expected_tools` asks for an error, or allows one.
    pub fn lists_failing_call(&self) -> bool {
        self.failing_calls().next().is_some()
    }

    /// `tool_output` asks for an error.
    pub fn wants_tool_error(&self) -> bool {
        self.tool_output.as_ref().is_some_and(|check| check.is_error == Some(true))
    }

    pub fn wants_answer(&self) -> bool {
        self.output.as_ref().is_some_and(TextCheck::asks_for_content)
    }

    /// `output` asks for a `call` to end in an error.
    pub fn wants_error_result(&self) -> bool {
        self.output.as_ref().is_some_and(|check| check.is_error == Some(true))
    }

    /// An agent's call is to end in an error, and no check says which.
    pub fn takes_any_tool_error(&self) -> bool {
        let is_pinned = self.tool_output.as_ref().is_some_and(TextCheck::asks_for_content);
        (self.wants_tool_error() || self.requires_failing_call()) && !is_pinned
    }

    /// `output` asks for an error, and no check says which.
    pub fn takes_any_error(&self) -> bool {
        let is_pinned = self.tool_output.as_ref().is_some_and(TextCheck::asks_for_content);
        self.output.as_ref().is_some_and(TextCheck::takes_any_error) && !is_pinned
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TextCheck {
    /// Text that must be there, in the same case.
    #[serde(default)]
    pub contains: OneOrMany<String>,
    #[serde(default)]
    pub not_contains: OneOrMany<String>,
    /// Text or a number that must be there, whatever its case, typography, Markdown emphasis or digit grouping.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub mentions: OneOrMany<String>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub not_mentions: OneOrMany<String>,
    /// The whole text, spaces around it aside; or a JSON value.
    pub equals: Option<Value>,
    /// Matched as a subset of the structured content, or of the text read as JSON. A value may be a matcher.
    #[schemars(with = "Option<super::Matchable>")]
    pub json: Option<Value>,
    /// The JSON has no keys but those in `json`, at any depth.
    pub exact: Option<bool>,
    /// A regular expression. Start it with (?i) to ignore case.
    #[serde(default)]
    pub matches: OneOrMany<String>,
    /// A JSON Schema for the structured content, or for the text read as JSON.
    pub schema: Option<Map<String, Value>>,
    /// Whether the result must be an error.
    pub is_error: Option<bool>,
    /// The result of a `call` or a step must equal its file in __snapshots__, which -u writes.
    pub snapshot: Option<bool>,
}

impl TextCheck {
    pub fn has_snapshot(&self) -> bool {
        self.snapshot == Some(true)
    }

    pub fn texts(&self) -> impl Iterator<Item = &String> {
        [&self.contains, &self.not_contains, &self.mentions, &self.not_mentions, &self.matches]
            .into_iter()
            .flat_map(|list| list.iter())
    }

    pub fn is_empty(&self) -> bool {
        !self.asks_for_content() && self.texts().next().is_none() && self.is_error.is_none() && !self.has_snapshot()
    }

    /// It asks for an error, and does not say which.
    pub fn takes_any_error(&self) -> bool {
        self.is_error == Some(true) && !self.asks_for_content()
    }

    fn asks_for_content(&self) -> bool {
        let asks_for_json = self.json.is_some() || self.schema.is_some();
        let asks_for_text = !(self.contains.is_empty() && self.mentions.is_empty() && self.matches.is_empty());
        asks_for_text || self.equals.is_some() || asks_for_json
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    /// The most tool calls.
    pub calls: Option<u32>,
    /// The most calls that end in an error.
    pub tool_errors: Option<u32>,
    /// The most tokens for the agent, in and out.
    pub tokens: Option<u32>,
    /// The most time in the agent's model and tool calls.
    #[schemars(range(min = 0))]
    #[serde(default, deserialize_with = "number::optional_float")]
    pub seconds: Option<f64>,
}

impl Limits {
    pub fn is_empty(self) -> bool {
        self.calls.is_none() && self.tool_errors.is_none() && self.tokens.is_none() && self.seconds.is_none()
    }

    /// Leaves out the limits that `other` sets.
    pub(super) fn without(self, other: Self) -> Self {
        fn unless<T>(limit: Option<T>, replacement: Option<T>) -> Option<T> {
            if replacement.is_some() { None } else { limit }
        }
        Self {
            calls: unless(self.calls, other.calls),
            tool_errors: unless(self.tool_errors, other.tool_errors),
            tokens: unless(self.tokens, other.tokens),
            seconds: unless(self.seconds, other.seconds),
        }
    }
}
