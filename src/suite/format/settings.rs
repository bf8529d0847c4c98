//! The settings that an eval takes from its suite, unless it has its own.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::elicitation::Elicitation;
use crate::record::{Case, Tool, number};
use crate::suite::spec::ServerSpec;

pub const DEFAULT_MAX_STEPS: u32 = 10;
pub const MAX_STEPS: u32 = 1000;
pub const MAX_TRIALS: u32 = 1000;
/// The rubric gives less only where the job is not done, or an important claim is false.
pub const RECOMMENDED_MIN_SCORE: u8 = 3;

/// What a suite sets for all its evals, and an eval for itself.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    /// The server under test.
    pub server: Option<ServerSpec>,
    /// Servers whose tools the agent is offered too, each as KEY__TOOL. They are not under test.
    pub other_servers: Option<BTreeMap<String, ServerSpec>>,
    /// A folder that is copied afresh for each trial. The copy's path is {{workspace}}.
    pub workspace: Option<String>,
    /// Added to the agent's instructions.
    pub system: Option<String>,
    /// The answer when the server asks its user to confirm a call or to fill in a form.
    pub elicitation: Option<Elicitation>,
    /// Which of the agent's calls run. The conversation ends at the first reply with one that may not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execute: Option<Execute>,
    /// How many times to run an eval.
    #[schemars(range(min = 1, max = MAX_TRIALS))]
    pub trials: Option<u32>,
    /// The share of trials that must pass, above 0; 1 by default. No baseline excuses an eval that misses it.
    #[schemars(range(min = 0, max = 1))]
    #[serde(default, deserialize_with = "number::optional_float")]
    pub pass_rate: Option<f64>,
    /// The threshold for the lowest of the five scores, or for each by name. 3 is recommended.
    pub min_score: Option<MinScore>,
    /// The most model calls for one prompt; 10 by default.
    #[schemars(range(min = 1, max = MAX_STEPS))]
    pub max_steps: Option<u32>,
}

impl Settings {
    pub fn or(self, defaults: &Self) -> Self {
        Self {
            server: self.server.or_else(|| defaults.server.clone()),
            other_servers: self.other_servers.or_else(|| defaults.other_servers.clone()),
            workspace: self.workspace.or_else(|| defaults.workspace.clone()),
            system: self.system.or_else(|| defaults.system.clone()),
            elicitation: self.elicitation.or_else(|| defaults.elicitation.clone()),
            execute: self.execute.or(defaults.execute),
            trials: self.trials.or(defaults.trials),
            pass_rate: self.pass_rate.or(defaults.pass_rate),
            min_score: self.min_score.or(defaults.min_score),
            max_steps: self.max_steps.or(defaults.max_steps),
        }
    }
}

/// `none` tests only the choice of a tool, with no judge. `read_only` goes by a tool's readOnlyHint.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Execute {
    None,
    ReadOnly,
    #[default]
    All,
}

impl Execute {
    /// `tool` is none for one that the server does not list.
    pub fn lets_run(self, tool: Option<&Tool>) -> bool {
        match self {
            Self::None => tool.is_some_and(Tool::is_search),
            Self::ReadOnly => tool.is_some_and(Tool::is_read_only),
            Self::All => true,
        }
    }

    /// As a suite has it.
    pub fn line(self) -> &'static str {
        match self {
            Self::None => "`execute: none`",
            Self::ReadOnly => "`execute: read_only`",
            Self::All => "`execute: all`",
        }
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum MinScore {
    Lowest(Mark),
    ByName(Marks),
}

impl MinScore {
    pub fn of_case(case: &Case) -> Option<Self> {
        Self::deserialize(&case.min_score).ok()
    }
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

/// `fresh` starts a server for each trial; `shared` declares that one process may serve them all.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    Fresh,
    Shared,
}
