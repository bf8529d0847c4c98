//! One eval, and the turns of its conversation.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::expectations::{Expectations, Limits};
use super::function::Function;
use super::one_or_many::OneOrMany;
use super::settings::{DEFAULT_MAX_STEPS, Execute, Isolation, Settings};
use super::step::{Call, Step};
use super::stub::Stub;
use super::tool_pattern::OtherCalls;

/// Takes one of `prompt`, `turns` and `call`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Eval {
    /// A second eval of one name is numbered.
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// For --tag and --skip-tag.
    #[serde(default, skip_serializing)]
    #[schemars(!skip_serializing)]
    pub tags: OneOrMany<String>,
    /// true, or the reason why it is not run.
    #[serde(skip_serializing)]
    #[schemars(!skip_serializing)]
    pub skip: Option<Skip>,
    /// Makes one eval of each row of a CSV, JSONL, JSON or YAML file, or of a list. A cell is {{row.COLUMN}}.
    #[serde(skip_serializing)]
    #[schemars(!skip_serializing)]
    pub rows: Option<Rows>,
    /// In an eval that was made of a row.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub row: Option<Row>,
    /// Steps that run before the prompt. One that fails makes the eval an error.
    #[serde(default)]
    pub setup: Vec<Step>,
    /// By tool: what the agent gets in place of the server's result. The server is not called.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub stubs: BTreeMap<String, Stub>,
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
    /// A JavaScript function, as file#export, that gets { name, answer, calls, row }. False, text or a failed assertion fails.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub check: OneOrMany<Function>,
    /// From the top of the suite.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub common_expectations: Vec<Expectations>,
    /// Those of `stubs` that are from the top of the suite.
    #[serde(skip)]
    pub common_stubs: Vec<String>,
    /// It names a server in place of the suite's.
    #[serde(skip)]
    pub has_own_server: bool,
    /// It has an `elicitation` of its own, so the server must ask.
    #[serde(skip)]
    pub expects_form: bool,
    /// As against one from the top of the suite.
    #[serde(skip)]
    pub has_own_min_score: bool,
    /// Steps that test the state that the agent left. One that fails, fails the eval.
    #[serde(default)]
    pub verify: Vec<Step>,
    /// Steps that run last, whatever happened.
    #[serde(default)]
    pub cleanup: Vec<Step>,
    /// In place of the suite's. Neighbours that are `shared` get one process, which stops before a `fresh` eval.
    #[serde(skip_serializing)]
    #[schemars(!skip_serializing)]
    pub isolation: Option<Isolation>,
    /// false leaves the eval to its checks.
    pub judge: Option<bool>,
    #[serde(flatten)]
    pub settings: Settings,
}

pub type Row = Map<String, Value>;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Rows {
    File(String),
    List(Vec<Row>),
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Skip {
    Flag(bool),
    Reason(String),
}

impl Eval {
    /// Why it is not to be run; empty where no reason is given.
    pub fn skip_reason(&self) -> Option<&str> {
        match self.skip.as_ref()? {
            Skip::Flag(is_skipped) => is_skipped.then_some(""),
            Skip::Reason(reason) => Some(reason),
        }
    }

    pub fn prompts(&self) -> impl Iterator<Item = &str> {
        self.prompt.as_deref().into_iter().chain(self.turns.iter().map(Turn::prompt))
    }

    /// Each turn's expectations with its number from 1, then the whole eval's.
    pub fn all_expectations(&self) -> impl Iterator<Item = (Option<usize>, &Expectations)> {
        let numbered = self.turns.iter().zip(1..);
        let of_turns = numbered.filter_map(|(turn, number)| Some((Some(number), turn.expectations()?)));
        of_turns.chain([(None, &self.expectations)])
    }

    /// With no `expected_tools` of its own, the eval's `other_calls` is for each turn that does not say.
    pub fn other_calls_of_turns(&self) -> Option<OtherCalls> {
        self.expectations.other_calls.filter(|_| !self.turns.is_empty() && self.expectations.expected_tools.is_none())
    }

    pub fn expects_some_error(&self) -> bool {
        self.own_and_common_expectations().any(|expected| expected.wants_tool_error() || expected.wants_error_result())
    }

    /// Its own and its turns'.
    pub fn expectations_mut(&mut self) -> impl Iterator<Item = &mut Expectations> {
        let of_turns = self.turns.iter_mut().filter_map(|turn| match turn {
            Turn::Checked { expectations, .. } => Some(&mut **expectations),
            Turn::Prompt(_) => None,
        });
        of_turns.chain([&mut self.expectations])
    }

    /// Those that must be listed. A suite may stub a tool of its own server in an eval that has another.
    pub fn stubbed_tools(&self) -> impl Iterator<Item = &String> {
        self.stubs.keys().filter(|tool| !(self.has_own_server && self.common_stubs.contains(tool)))
    }

    pub fn has_steps(&self) -> bool {
        !(self.setup.is_empty() && self.verify.is_empty() && self.cleanup.is_empty())
    }

    /// The template of the suite's `system`; empty if it has none.
    pub fn system(&self) -> &str {
        self.settings.system.as_deref().unwrap_or_default()
    }

    /// Its turns', its own and the suite's.
    pub fn own_and_common_expectations(&self) -> impl Iterator<Item = &Expectations> {
        self.all_expectations().map(|(_, expected)| expected).chain(&self.common_expectations)
    }

    pub fn all_limits(&self) -> impl Iterator<Item = Limits> {
        self.own_and_common_expectations().filter_map(|expected| expected.limits)
    }

    /// A `call` is no choice of an agent's, so it always runs.
    pub fn execute(&self) -> Execute {
        self.settings.execute.filter(|_| self.call.is_none()).unwrap_or_default()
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
