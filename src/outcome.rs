//! What a run yields. These types are the JSON report: a change to them needs a new `REPORT_VERSION` and a migration.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::catalog::Catalog;
use crate::fault::{Blame, Fault};
use crate::finding::Finding;
use crate::redact::redact_fields;
use crate::transcript::{Transcript, Usage};

pub const REPORT_VERSION: u32 = 1;
pub const SCORE_NAMES: [&str; 5] = ["accuracy", "completeness", "relevance", "clarity", "reasoning"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    Usage = 2,
    Incomplete = 3,
    Interrupted = 130,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    /// Judged, with no pass mark or check to hold it to.
    Scored,
    Errored,
    #[default]
    Skipped,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Scored => "scored",
            Self::Errored => "errored",
            Self::Skipped => "skipped",
        }
    }
}

/// The judge gives whole numbers from 1 to 5; a `run` function may return others.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    pub accuracy: f64,
    pub completeness: f64,
    pub relevance: f64,
    pub clarity: f64,
    pub reasoning: f64,
}

impl Scores {
    pub fn from_values([accuracy, completeness, relevance, clarity, reasoning]: [f64; 5]) -> Self {
        Self { accuracy, completeness, relevance, clarity, reasoning }
    }

    /// In the order of `SCORE_NAMES`.
    pub fn values(self) -> [f64; 5] {
        [self.accuracy, self.completeness, self.relevance, self.clarity, self.reasoning]
    }

    pub fn lowest(self) -> f64 {
        self.values().into_iter().fold(f64::INFINITY, f64::min)
    }

    pub fn mean(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        let all: Vec<_> = all.into_iter().map(Self::values).collect();
        let mean = |at: usize| all.iter().map(|values| values[at]).sum::<f64>() / all.len() as f64;
        (!all.is_empty()).then(|| Self::from_values(std::array::from_fn(mean)))
    }

    /// The `EvalResult` of the JavaScript API, to two decimal places.
    pub fn eval_result(self, overall_comments: &str) -> Value {
        let number = |score: f64| match (score * 100.0).round() / 100.0 {
            whole if whole.fract() == 0.0 => Value::from(whole as i64),
            fraction => Value::from(fraction),
        };
        let scores = SCORE_NAMES.into_iter().zip(self.values().map(number));
        scores.chain([("overall_comments", overall_comments.into())]).collect()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    pub criterion: String,
    pub met: bool,
    pub reason: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub scores: Scores,
    pub overall_comments: String,
    /// What the judge noted before it scored.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub findings: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<Criterion>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// The suite key, such as `output.contains` or `turn 2: expected_tools`.
    pub name: String,
    pub passed: bool,
    pub expected: String,
    pub actual: String,
    /// It rests on the judge's opinion: `min_score` or `success_criteria`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_judge: bool,
}

/// One tool call in brief. The scorecard is made of these, so that it needs no transcript.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallFacts {
    pub tool: String,
    pub duration_ms: f64,
    pub result_bytes: usize,
    pub is_error: bool,
    /// How the arguments break the tool's `inputSchema`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bad_arguments: Option<String>,
    /// How the result breaks the tool's `outputSchema`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bad_result: Option<String>,
}

/// The agent left out an expected tool and called one that was not expected.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MixUp {
    pub expected: String,
    pub picked: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Replay {
    /// Every model reply came from a recording.
    Replayed,
    /// Replayed although the tool list has changed, so it says nothing about the model.
    Stale,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trial {
    pub status: Status,
    /// Why it errored; or, in a failed trial, the server's crash or an error that followed a failed check.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    pub checks: Vec<Check>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// What a `run` function returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub returned: Option<Value>,
    /// Things to know that are not faults, such as `max_steps` cutting the agent short.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
    /// The `id` of the server's catalog.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The agent's model and tool calls, without start-up, queueing and judging.
    pub duration_ms: f64,
    pub usage: Usage,
    pub judge_usage: Usage,
    /// US dollars for the agent and the judge; null where a price is unknown.
    pub cost: Option<f64>,
    pub calls: Vec<CallFacts>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mix_ups: Vec<MixUp>,
    /// One, or one for each `grade` call of a `run` function. Dropped from passing trials when no report needs them.
    pub transcripts: Vec<Transcript>,
}

redact_fields!(Trial: fault, checks, verdict, returned, notes, calls, mix_ups, transcripts;
    except status, replay, server, duration_ms, usage, judge_usage, cost);
redact_fields!(Check: name, expected, actual; except passed, by_judge);
redact_fields!(Verdict: overall_comments, findings, criteria; except scores);
redact_fields!(Criterion: criterion, reason; except met);
redact_fields!(CallFacts: tool, bad_arguments, bad_result; except duration_ms, result_bytes, is_error);
redact_fields!(MixUp: expected, picked);

impl Trial {
    /// Something other than the server's or the agent's behaviour kept this trial from a full result.
    pub fn is_incomplete(&self) -> bool {
        let outside = |fault: &Fault| !matches!(fault.blame, Blame::Server | Blame::Agent);
        self.status == Status::Errored || self.fault.as_ref().is_some_and(outside)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EvalKind {
    #[default]
    Prompt,
    /// A direct call, with no model.
    Call,
    /// A `run` function.
    Function,
}

/// One eval under one model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct EvalOutcome {
    pub name: String,
    pub status: Status,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    pub kind: EvalKind,
    /// Its place in the suite, from 0.
    pub index: usize,
    /// A digest of the eval's definition, which tells an edited eval from its baseline.
    pub fingerprint: String,
    /// `provider/name`; null where no model was used.
    pub model: Option<String>,
    pub judge: Option<String>,
    /// The share of trials that must pass.
    pub pass_rate: f64,
    pub trials: Vec<Trial>,
    /// Only in an audit, and only for an eval that passed or was scored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mutants: Vec<Mutant>,
}

impl EvalOutcome {
    pub fn count(&self, status: Status) -> usize {
        self.trials.iter().filter(|trial| trial.status == status).count()
    }

    pub fn scores(&self) -> Option<Scores> {
        Scores::mean(self.trials.iter().filter_map(|trial| Some(trial.verdict.as_ref()?.scores)))
    }

    /// The trial that best explains the eval's status.
    pub fn telling_trial(&self) -> Option<&Trial> {
        self.trials.iter().find(|trial| trial.status == self.status).or(self.trials.first())
    }

    /// What the results block and `runAllEvals` give for this eval.
    pub fn result(&self) -> Value {
        let trial = self.telling_trial();
        if let Some(fault) = trial.and_then(|trial| trial.fault.as_ref()) {
            return serde_json::json!({ "error": fault.message });
        }
        if let [Trial { returned: Some(value), .. }] = self.trials.as_slice() {
            return value.clone();
        }
        let comments = trial.and_then(|trial| trial.verdict.as_ref()).map_or("", |verdict| &verdict.overall_comments);
        match self.scores() {
            _ if self.status == Status::Skipped => serde_json::json!({ "error": "Skipped: the run stopped first." }),
            Some(scores) => scores.eval_result(comments),
            None => serde_json::json!({ "status": self.status }),
        }
    }

    /// The audit planted faults, every run ended, and the eval noticed none.
    pub fn is_hollow(&self) -> bool {
        let all = |allowed: &[Noticed]| self.mutants.iter().all(|mutant| allowed.contains(&mutant.noticed));
        all(&[Noticed::Missed, Noticed::NotApplicable]) && !all(&[Noticed::NotApplicable])
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mutation {
    NoTools,
    EmptyResults,
    ErrorResults,
    ChangedValues,
}

impl Mutation {
    pub const ALL: [Self; 4] = [Self::NoTools, Self::EmptyResults, Self::ErrorResults, Self::ChangedValues];

    pub fn label(self) -> &'static str {
        match self {
            Self::NoTools => "no tools",
            Self::EmptyResults => "results emptied",
            Self::ErrorResults => "results turned to errors",
            Self::ChangedValues => "values changed",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Noticed {
    ByCheck,
    ByJudge,
    ByBoth,
    Missed,
    /// The fault would change nothing that this eval saw.
    NotApplicable,
    Errored,
}

/// An eval run again with a planted fault.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mutant {
    pub mutation: Mutation,
    pub noticed: Noticed,
    pub trial: Trial,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    #[default]
    Run,
    Check,
    Audit,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub count: usize,
    /// A digest of the evals selected before sharding, equal in all shards of one run.
    pub selection: String,
}

/// A tool's estimated share of the model's context.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSize {
    pub tool: String,
    pub tokens: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub version: u32,
    /// The version of mcp-evals.
    pub generator: String,
    pub command: Command,
    /// The suite's path as it was given; under `check`, the server's.
    pub subject: String,
    /// RFC 3339, in UTC.
    pub started_at: String,
    pub duration_ms: f64,
    #[serde(default)]
    pub interrupted: bool,
    /// What ended the run early, such as a wrong key or `--max-cost`; under `check`, why the server did not start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Fault>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// `--filter` left evals out, so one that is missing here was not removed.
    #[serde(default)]
    pub filtered: bool,
    /// The models that `--model` named; with two or more, each eval has an outcome for each.
    #[serde(default)]
    pub models: Vec<String>,
    /// Each distinct tool list that was seen.
    pub servers: Vec<Arc<Catalog>>,
    pub findings: Vec<Finding>,
    /// Only under `check`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<ToolSize>,
    /// In suite order, then in the order of `models`.
    pub evals: Vec<EvalOutcome>,
}

impl Run {
    pub fn compares_models(&self) -> bool {
        self.models.len() > 1
    }

    pub fn begin(command: Command, subject: impl Into<String>) -> Self {
        let started_at = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
        let (generator, subject) = (crate::VERSION.to_owned(), subject.into());
        Self { version: REPORT_VERSION, generator, command, subject, started_at, ..Self::default() }
    }
}

/// The one stream from the runner to whatever shows progress.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// `outcomes` counts each eval once for each model.
    RunStarted {
        outcomes: usize,
        compares_models: bool,
    },
    EvalStarted {
        name: &'a str,
    },
    EvalFinished(&'a EvalOutcome),
}
