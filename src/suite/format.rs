//! The suite format. Its doc comments become the editor help of the JSON Schema, and `conform` checks files against
//! that schema, so the untagged enums here never have to explain a mistake.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::spec::{ModelSpec, Price, ServerSpec};
use crate::record::number;

pub const DEFAULT_MAX_STEPS: u32 = 10;
pub const MAX_STEPS: u32 = 1000;
pub const MAX_TRIALS: u32 = 1000;
pub const MAX_CONCURRENCY: u32 = 1024;
/// One day.
pub const MAX_TIMEOUT_MS: u32 = 86_400_000;

/// A suite of evals for an MCP server.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[schemars(title = "mcp-evals suite")]
pub struct Suite {
    /// The agent's model.
    pub model: Option<ModelSpec>,
    /// The judge's model, by default the agent's; or false for no judge.
    pub judge: Option<Judge>,
    /// Prices by model, where the built-in table lacks them or is out of date.
    #[serde(default)]
    pub prices: BTreeMap<String, Price>,
    /// Patterns for values that differ between runs, so that they do not spoil a recording.
    #[serde(default)]
    pub volatile: OneOrMany<String>,
    /// Further variables whose values are secret.
    #[serde(default)]
    pub redact: OneOrMany<String>,
    /// Variables whose values are not secret, whatever their names suggest.
    #[serde(default)]
    pub not_secret: OneOrMany<String>,
    /// Declares the evals independent, and runs this many at once.
    #[schemars(range(min = 1, max = MAX_CONCURRENCY))]
    pub concurrency: Option<u32>,
    pub isolation: Option<Isolation>,
    /// Milliseconds for each tool call and shell step; progress renews it.
    #[schemars(range(min = 1, max = MAX_TIMEOUT_MS))]
    pub timeout: Option<u32>,
    #[serde(flatten)]
    pub defaults: Settings,
    #[serde(flatten)]
    pub common: Common,
    pub evals: Vec<Eval>,
}

/// The checks and steps that a suite adds to those of each eval.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Common {
    /// Calls that the agent must not make in any eval.
    #[serde(default)]
    pub forbidden_tools: OneOrMany<ToolPattern>,
    /// Checks on the tool results of each eval.
    pub tool_output: Option<TextCheck>,
    /// Limits for each eval. One that an eval sets for itself wins.
    pub limits: Option<Limits>,
    /// Steps that run before each eval's own.
    #[serde(default)]
    pub setup: Vec<Step>,
    /// Steps that run after each eval's own.
    #[serde(default)]
    pub verify: Vec<Step>,
    /// Steps that run after each eval's own.
    #[serde(default)]
    pub cleanup: Vec<Step>,
}

impl Common {
    pub fn expectations(&self) -> Expectations {
        Expectations {
            forbidden_tools: self.forbidden_tools.clone(),
            tool_output: self.tool_output.clone(),
            limits: self.limits,
            ..Expectations::default()
        }
    }

    pub fn add_to(&self, eval: &mut Eval) {
        let as_common = |step: &Step| Step { is_common: true, ..step.clone() };
        eval.setup.splice(..0, self.setup.iter().map(as_common));
        eval.verify.extend(self.verify.iter().map(as_common));
        eval.cleanup.extend(self.cleanup.iter().map(as_common));
        let mut expectations = self.expectations();
        if let (Some(common), Some(own)) = (expectations.limits, eval.expectations.limits) {
            expectations.limits = Some(common.without(own));
        }
        if expectations.has_checks() {
            eval.common_expectations.push(expectations);
        }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Judge {
    Enabled(bool),
    Model(ModelSpec),
}

/// `fresh` starts a server for each trial; `shared` declares that one process may serve them all.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    Fresh,
    Shared,
}

/// What a suite sets for all its evals, and an eval for itself.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    /// The server under test.
    pub server: Option<ServerSpec>,
    /// A folder that is copied afresh for each trial. The copy's path is {{workspace}}.
    pub workspace: Option<String>,
    /// Added to the agent's instructions.
    pub system: Option<String>,
    /// How many times to run an eval.
    #[schemars(range(min = 1, max = MAX_TRIALS))]
    pub trials: Option<u32>,
    /// The share of trials that must pass, above 0; 1 by default. No baseline excuses an eval that misses it.
    #[schemars(range(min = 0, max = 1))]
    #[serde(default, deserialize_with = "number::optional_float")]
    pub pass_rate: Option<f64>,
    /// The pass mark for the lowest of the five scores, or for each by name.
    pub min_score: Option<MinScore>,
    /// The most model calls for one prompt; 10 by default.
    #[schemars(range(min = 1, max = MAX_STEPS))]
    pub max_steps: Option<u32>,
}

impl Settings {
    pub fn or(self, defaults: &Self) -> Self {
        Self {
            server: self.server.or_else(|| defaults.server.clone()),
            workspace: self.workspace.or_else(|| defaults.workspace.clone()),
            system: self.system.or_else(|| defaults.system.clone()),
            trials: self.trials.or(defaults.trials),
            pass_rate: self.pass_rate.or(defaults.pass_rate),
            min_score: self.min_score.or(defaults.min_score),
            max_steps: self.max_steps.or(defaults.max_steps),
        }
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum MinScore {
    Lowest(Mark),
    ByName(Marks),
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Mark(
    #[serde(deserialize_with = "number::float")]
    #[schemars(range(min = 1, max = 5))]
    pub f64,
);

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Marks {
    pub accuracy: Option<Mark>,
    pub completeness: Option<Mark>,
    pub relevance: Option<Mark>,
    pub clarity: Option<Mark>,
    pub reasoning: Option<Mark>,
}

/// Takes one of `prompt`, `turns` and `call`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Eval {
    /// A second eval of one name is numbered.
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// Steps that run before the prompt. One that fails makes the eval an error.
    #[serde(default)]
    pub setup: Vec<Step>,
    /// What the user asks the agent.
    pub prompt: Option<String>,
    /// A conversation: prompts in order, each with its own checks.
    #[serde(default)]
    pub turns: Vec<Turn>,
    /// A direct call, with no model.
    pub call: Option<Call>,
    /// The id of a JavaScript `run` function.
    #[serde(rename = "$run", skip_serializing)]
    #[schemars(skip)]
    pub run: Option<u64>,
    #[serde(flatten)]
    pub expectations: Expectations,
    /// From the top of the suite.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub common_expectations: Vec<Expectations>,
    /// It names a server in place of the suite's.
    #[serde(skip)]
    pub has_own_server: bool,
    /// Steps that test the state that the agent left. One that fails, fails the eval.
    #[serde(default)]
    pub verify: Vec<Step>,
    /// Steps that run last, whatever happened.
    #[serde(default)]
    pub cleanup: Vec<Step>,
    /// false leaves the eval to its checks.
    pub judge: Option<bool>,
    #[serde(flatten)]
    pub settings: Settings,
}

impl Eval {
    pub fn prompts(&self) -> impl Iterator<Item = &str> {
        self.prompt.as_deref().into_iter().chain(self.turns.iter().map(Turn::prompt))
    }

    /// Each turn's expectations with its number from 1, then the whole eval's.
    pub fn all_expectations(&self) -> impl Iterator<Item = (Option<usize>, &Expectations)> {
        let of_turns = self.turns.iter().zip(1..).filter_map(|(turn, number)| match turn {
            Turn::Prompt(_) => None,
            Turn::Checked { expectations, .. } => Some((Some(number), &**expectations)),
        });
        of_turns.chain([(None, &self.expectations)])
    }

    /// A `limits.tool_errors` above 0 says that errors are part of the eval.
    pub fn allows_tool_errors(&self) -> bool {
        self.all_expectations().any(|(_, expected)| expected.limits.is_some_and(Limits::allows_errors))
    }

    pub fn has_steps(&self) -> bool {
        !(self.setup.is_empty() && self.verify.is_empty() && self.cleanup.is_empty())
    }

    pub fn max_steps(&self) -> u32 {
        self.settings.max_steps.unwrap_or(DEFAULT_MAX_STEPS)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Turn {
    Prompt(String),
    Checked {
        prompt: String,
        #[serde(flatten)]
        expectations: Box<Expectations>,
    },
}

impl Turn {
    pub fn prompt(&self) -> &str {
        let (Self::Prompt(prompt) | Self::Checked { prompt, .. }) = self;
        prompt
    }

    pub fn expectations(&self) -> Option<&Expectations> {
        match self {
            Self::Prompt(_) => None,
            Self::Checked { expectations, .. } => Some(expectations),
        }
    }
}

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
        let on_tools = self.expected_tools.is_some() || !self.forbidden_tools.is_empty();
        on_tools || self.output.is_some() || self.tool_output.is_some() || self.limits.is_some()
    }

    /// An item of `expected_tools` asks for an error.
    pub fn lists_failing_call(&self) -> bool {
        let patterns = self.expected_tools.as_deref().unwrap_or_default();
        patterns.iter().flat_map(ToolPattern::alternatives).any(|each| each.is_error == Some(true))
    }

    /// `tool_output` asks for an error.
    pub fn wants_tool_error(&self) -> bool {
        self.tool_output.as_ref().is_some_and(|check| check.is_error == Some(true))
    }

    /// `output` asks for a `call` to end in an error.
    pub fn wants_error_result(&self) -> bool {
        self.output.as_ref().is_some_and(|check| check.is_error == Some(true))
    }

    /// `output` asks for an error, and no check says which.
    pub fn takes_any_error(&self) -> bool {
        let is_pinned = self.tool_output.as_ref().is_some_and(TextCheck::asks_for_content);
        self.output.as_ref().is_some_and(TextCheck::takes_any_error) && !is_pinned
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum ToolPattern {
    Name(String),
    Detailed {
        name: Option<String>,
        /// Matched as a subset of the call's arguments. A value may be { matches: regex }.
        args: Option<Map<String, Value>>,
        /// true fits only a call that ended in an error, and false only one that worked.
        is_error: Option<bool>,
        /// One of these is enough.
        #[serde(default)]
        any_of: Vec<ToolPattern>,
    },
}

/// One way to fit a `ToolPattern`.
#[derive(Clone, Copy)]
pub struct Alternative<'a> {
    pub name: &'a str,
    pub args: Option<&'a Map<String, Value>>,
    pub is_error: Option<bool>,
}

impl ToolPattern {
    /// A call must match one of these.
    pub fn alternatives(&self) -> Vec<Alternative<'_>> {
        match self {
            Self::Name(name) => vec![Alternative { name, args: None, is_error: None }],
            Self::Detailed { name: Some(name), args, is_error, .. } => {
                vec![Alternative { name, args: args.as_ref(), is_error: *is_error }]
            }
            Self::Detailed { name: None, args, is_error, any_of } => any_of
                .iter()
                .flat_map(Self::alternatives)
                .map(|own| Alternative {
                    args: own.args.or(args.as_ref()),
                    is_error: own.is_error.or(*is_error),
                    ..own
                })
                .collect(),
        }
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
    /// The whole text, spaces around it aside; or a JSON value.
    pub equals: Option<Value>,
    /// A regular expression. Start it with (?i) to ignore case.
    #[serde(default)]
    pub matches: OneOrMany<String>,
    /// A JSON Schema for the structured content, or for the text read as JSON.
    pub schema: Option<Map<String, Value>>,
    /// Whether the result must be an error.
    pub is_error: Option<bool>,
}

impl TextCheck {
    /// It asks for an error, and does not say which.
    pub fn takes_any_error(&self) -> bool {
        self.is_error == Some(true) && !self.asks_for_content()
    }

    pub(super) fn asks_for_content(&self) -> bool {
        !self.contains.is_empty() || !self.matches.is_empty() || self.equals.is_some() || self.schema.is_some()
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

    pub fn allows_errors(self) -> bool {
        self.tool_errors.is_some_and(|allowed| allowed > 0)
    }

    /// Leaves out the limits that `other` sets.
    fn without(self, other: Self) -> Self {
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

/// Takes one of `tool`, `resource` and `prompt`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub tool: Option<String>,
    /// A resource's URI.
    pub resource: Option<String>,
    /// The name of one of the server's prompts.
    pub prompt: Option<String>,
    #[serde(default)]
    pub args: Map<String, Value>,
}

/// Takes one of `tool` and `run`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub tool: Option<String>,
    #[serde(default)]
    pub args: Map<String, Value>,
    /// A shell command.
    pub run: Option<String>,
    /// A name for the result, to use later as {{name}} or {{name.field}}.
    pub save: Option<String>,
    pub output: Option<TextCheck>,
    /// It is from the top of the suite.
    #[serde(skip)]
    pub is_common: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum OneOrMany<T> {
    Many(Vec<T>),
    One(T),
}

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl<T> std::ops::Deref for OneOrMany<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Many(items) => items,
            Self::One(item) => std::slice::from_ref(item),
        }
    }
}

/// The pattern of an argument that is written `{ matches: regex }`.
pub fn argument_regex(value: &Value) -> Option<&str> {
    value.as_object().filter(|fields| fields.len() == 1)?.get("matches")?.as_str()
}
