//! The keys at the top of a suite.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::eval::Eval;
use super::expectations::{Expectations, Limits, TextCheck};
use super::function::Function;
use super::one_or_many::OneOrMany;
use super::settings::{Execute, Isolation, Settings};
use super::step::Step;
use super::stub::Stub;
use super::suite_pass_rate::SuitePassRate;
use super::tool_pattern::{OtherCalls, ToolPattern};
use crate::record::VolatileRule;
use crate::suite::spec::{ModelSpec, Price};

pub const MAX_CONCURRENCY: u32 = 1024;
/// One day.
pub const MAX_TIMEOUT_MS: u32 = 86_400_000;

/// A suite of evals for an MCP server.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[schemars(title = "mcp-evals suite")]
pub struct Suite {
    /// What answers the prompts: mcp-evals' own tool loop, or an MCP host that you have installed.
    pub agent: Option<AgentName>,
    /// The agent's model.
    pub model: Option<ModelSpec>,
    /// The judge's model, by default the agent's; or false for no judge.
    pub judge: Option<Judge>,
    /// Prices by model, where the built-in table lacks them or is out of date.
    #[serde(default)]
    pub prices: BTreeMap<String, Price>,
    /// What differs between runs, and is no change to a snapshot, a baseline or a recording.
    #[serde(default)]
    pub volatile: OneOrMany<VolatileRule>,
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
    /// The time for each tool call and shell step, in milliseconds or as in "2m"; progress renews it.
    #[schemars(range(min = 1, max = MAX_TIMEOUT_MS), extend("type" = ["integer", "string", "null"]))]
    pub timeout: Option<u32>,
    /// The folder that paths start from and servers run in, relative to this file. It is usually found by itself.
    pub directory: Option<String>,
    /// Added to the tags of each eval.
    #[serde(default)]
    pub tags: OneOrMany<String>,
    /// The share of evals that must pass, above 0; or a share for each tag. It allows no hard failure.
    pub suite_pass_rate: Option<SuitePassRate>,
    /// Steps that run once, before the first eval. What they save is there for every eval.
    #[serde(default)]
    pub before_all: Vec<Step>,
    /// Steps that run once, after the last eval, whatever happened.
    #[serde(default)]
    pub after_all: Vec<Step>,
    #[serde(flatten)]
    pub defaults: Settings,
    #[serde(flatten)]
    pub common: Common,
    pub evals: Vec<Eval>,
    /// An eval has `isolation: shared` or `execute: none`. This is still known once the evals have been taken out.
    #[serde(skip)]
    pub has_shared_eval: bool,
    /// The file that it was read from.
    #[serde(skip)]
    pub path: Option<PathBuf>,
}

/// The checks and steps that a suite adds to those of each eval.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Common {
    /// Calls that the agent must not make in any eval.
    #[serde(default)]
    pub forbidden_tools: OneOrMany<ToolPattern>,
    /// What the agent may call besides `expected_tools`, in each eval that has those and does not say.
    pub other_calls: Option<OtherCalls>,
    /// By tool: what the agent gets in place of the server's result, unless an eval has its own stub.
    #[serde(default)]
    pub stubs: BTreeMap<String, Stub>,
    /// A JavaScript function, as file#export, that checks each eval.
    #[serde(default)]
    pub check: OneOrMany<Function>,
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

impl Suite {
    pub fn execute_of(&self, eval: &Eval) -> Execute {
        eval.settings.execute.or(self.defaults.execute).filter(|_| eval.call.is_none()).unwrap_or_default()
    }

    pub fn has_judge_for(&self, eval: &Eval) -> bool {
        eval.judge.unwrap_or(!matches!(self.judge, Some(Judge::Enabled(false))))
            && self.execute_of(eval) != Execute::None
    }

    /// Each `check` and stub function, after the name of its eval, if it has one, and its key.
    pub fn functions_mut(&mut self) -> impl Iterator<Item = (Option<&str>, &str, &mut Function)> {
        let of_evals = self.evals.iter_mut().map(|eval| (Some(eval.name.as_str()), &mut eval.check, &mut eval.stubs));
        let owners = [(None, &mut self.common.check, &mut self.common.stubs)].into_iter().chain(of_evals);
        owners.flat_map(|(eval, checks, stubs)| {
            let of_stubs = stubs.iter_mut().filter_map(move |(tool, stub)| match stub {
                Stub::Function(function) => Some((eval, tool.as_str(), function)),
                _ => None,
            });
            checks.iter_mut().map(move |function| (eval, "check", function)).chain(of_stubs)
        })
    }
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
        if !self.check.is_empty() {
            eval.check = OneOrMany::Many([&eval.check[..], &self.check].concat());
        }
        if eval.call.is_none() {
            self.add_stubs_to(eval);
        }
        eval.expectations.other_calls = self.other_calls_of(eval);
        let mut expectations = self.expectations();
        if let (Some(common), Some(own)) = (expectations.limits, eval.expectations.limits) {
            expectations.limits = Some(common.without(own));
        }
        if expectations.has_checks() {
            eval.common_expectations.push(expectations);
        }
    }

    /// A `run` function may have no agent, so each `grade` or `evaluate` in it takes the suite's for itself.
    pub fn other_calls_of(&self, eval: &Eval) -> Option<OtherCalls> {
        let has_agent = eval.call.is_none() && eval.run.is_none();
        eval.expectations.other_calls.or(self.other_calls.filter(|_| has_agent))
    }

    fn add_stubs_to(&self, eval: &mut Eval) {
        for (tool, stub) in &self.stubs {
            if !eval.stubs.contains_key(tool) {
                eval.stubs.insert(tool.clone(), stub.clone());
                eval.common_stubs.push(tool.clone());
            }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AgentName {
    Builtin,
    ClaudeCode,
    Codex,
    Gemini,
    Opencode,
    Copilot,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Judge {
    Enabled(bool),
    Model(ModelSpec),
}
