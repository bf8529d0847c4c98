//! What a run yields. These types are the JSON report: a field with a default may be added, and any other change needs
//! a new `REPORT_VERSION` and a migration.

use std::collections::BTreeMap;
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
/// The rubric gives this or less only where the main part of the work is wrong or missing.
pub const POOR_SCORE: f64 = 2.0;

/// Starts what a check found where the suite names a tool that the server does not list.
pub const NO_SUCH_TOOL: &str = "the server has no tool named";
/// The names of the checks that every eval has. They are listed only where they fail.
pub const VALID_RESULT: &str = "valid_result";
pub const ONLY_ERRORS: &str = "working_call";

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

    pub fn are_poor(self) -> bool {
        self.lowest() <= POOR_SCORE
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

/// A failure that a model's chance cannot excuse, however seldom it happens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    Crash,
    MissingTool,
    InvalidResult,
    ForbiddenCall,
}

impl Check {
    pub fn failed(name: &str, expected: impl Into<String>, actual: impl Into<String>) -> Self {
        Self { name: name.into(), passed: false, expected: expected.into(), actual: actual.into(), by_judge: false }
    }

    /// Read from the stored fields, so that it holds for a report of any release.
    pub fn breach(&self) -> Option<Breach> {
        if self.passed {
            None
        } else if self.actual.starts_with(NO_SUCH_TOOL) {
            Some(Breach::MissingTool)
        } else if self.name.ends_with("forbidden_tools") {
            Some(Breach::ForbiddenCall)
        } else if self.name.ends_with(VALID_RESULT) {
            Some(Breach::InvalidResult)
        } else {
            None
        }
    }

    /// It only rules something out, so an agent that does nothing meets it.
    pub fn is_guard(&self) -> bool {
        self.name.ends_with("forbidden_tools") || self.name.ends_with(".not_contains") || self.name.contains("limits.")
    }

    pub fn describe(&self) -> String {
        format!("{}: expected {}, but got {}", self.name, self.expected, self.actual)
    }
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
    /// How the result breaks the protocol or the tool's `outputSchema`.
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
    /// Why it errored; or, in a failed trial, the server's crash, the agent's lack of an answer, or an error that
    /// followed a failed check.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    pub checks: Vec<Check>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// What a `run` function returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub returned: Option<Value>,
    /// Things to know that are not faults, such as a `cleanup` step that failed.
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

    /// It passed, failed or was scored.
    pub fn has_result(&self) -> bool {
        !matches!(self.status, Status::Errored | Status::Skipped)
    }

    pub fn has_crashed(&self) -> bool {
        self.status == Status::Failed && self.fault.as_ref().is_some_and(|fault| fault.blame == Blame::Server)
    }

    pub fn breaches(&self) -> impl Iterator<Item = Breach> {
        self.has_crashed().then_some(Breach::Crash).into_iter().chain(self.checks.iter().filter_map(Check::breach))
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
    /// The suite wrote `pass_rate` down.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_pass_rate: bool,
    pub trials: Vec<Trial>,
    /// Made because the eval did clearly worse than its baseline. They are no part of its status or of any rate.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extra_trials: Vec<Trial>,
    /// What a later run is held to when this report is its baseline. Without it, that is this run's own trials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
    /// Only in an audit, and only for an eval that passed or was scored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mutants: Vec<Mutant>,
}

/// The runs of an unchanged eval that the gate let through.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub fingerprint: String,
    pub judge: Option<String>,
    /// Oldest first.
    pub runs: Vec<Tally>,
}

/// Some trials that had a result, in figures.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub trials: usize,
    pub failed: usize,
    /// How many trials failed each check.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub failed_checks: BTreeMap<String, usize>,
    pub judged: usize,
    /// The sum of each judged trial's lowest score.
    pub lowest_scores: f64,
}

impl EvalOutcome {
    pub fn count(&self, status: Status) -> usize {
        self.trials.iter().filter(|trial| trial.status == status).count()
    }

    /// A scored trial counts as a pass beside others that passed or failed, since nothing failed in it.
    pub fn passes(&self) -> usize {
        let passed = self.count(Status::Passed);
        if passed + self.count(Status::Failed) == 0 { 0 } else { passed + self.count(Status::Scored) }
    }

    pub fn is_stale(&self) -> bool {
        self.trials.iter().any(|trial| trial.replay == Some(Replay::Stale))
    }

    pub fn scores(&self) -> Option<Scores> {
        Scores::mean(self.trials.iter().filter_map(|trial| Some(trial.verdict.as_ref()?.scores)))
    }

    /// The trial that best explains the eval's status.
    pub fn telling_trial(&self) -> Option<&Trial> {
        let with_breach = self.trials.iter().find(|trial| trial.breaches().next().is_some());
        with_breach.or_else(|| self.trials.iter().find(|trial| trial.status == self.status)).or(self.trials.first())
    }

    /// What the results block and `runAllEvals` give for this eval. It has `error` unless it passed or was scored.
    pub fn result(&self) -> Value {
        let trial = self.telling_trial();
        if self.status == Status::Skipped {
            return serde_json::json!({ "error": "Skipped: the run stopped first." });
        }
        if let Some(fault) = trial.and_then(|trial| trial.fault.as_ref()) {
            return serde_json::json!({ "error": fault.message });
        }
        let comments = trial.and_then(|trial| trial.verdict.as_ref()).map_or("", |verdict| &verdict.overall_comments);
        let mut result = match (self.trials.as_slice(), self.scores()) {
            ([Trial { returned: Some(value), .. }], _) if self.status != Status::Failed && !value.is_null() => {
                value.clone()
            }
            (_, Some(scores)) => scores.eval_result(comments),
            (_, None) => serde_json::json!({ "status": self.status }),
        };
        if self.status == Status::Failed {
            let failed = trial.into_iter().flat_map(|trial| &trial.checks).filter(|check| !check.passed);
            result["status"] = self.status.as_str().into();
            result["error"] = failed.map(Check::describe).collect::<Vec<_>>().join("\n").into();
        }
        result
    }

    /// The audit emptied or changed its results and it noticed neither, nor does a `verify` step test the server's work.
    pub fn ignores_results(&self) -> bool {
        let on_results = [Mutation::EmptyResults, Mutation::ChangedValues, Mutation::NoAgent];
        let relevant = || self.mutants.iter().filter(|mutant| on_results.contains(&mutant.mutation));
        let missed_a_result =
            relevant().any(|mutant| mutant.mutation != Mutation::NoAgent && mutant.noticed == Noticed::Missed);
        let noticed_none = relevant().all(|mutant| matches!(mutant.noticed, Noticed::Missed | Noticed::NotApplicable));
        missed_a_result && noticed_none && !self.is_hollow()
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
    /// Nothing happens between `setup` and `verify`.
    NoAgent,
}

impl Mutation {
    /// Those that change what the agent is given.
    pub const OF_TOOLS: [Self; 4] = [Self::NoTools, Self::EmptyResults, Self::ErrorResults, Self::ChangedValues];
    pub const ALL: [Self; 5] =
        [Self::NoTools, Self::EmptyResults, Self::ErrorResults, Self::ChangedValues, Self::NoAgent];

    pub fn label(self) -> &'static str {
        match self {
            Self::NoTools => "no tools",
            Self::EmptyResults => "results emptied",
            Self::ErrorResults => "results turned to errors",
            Self::ChangedValues => "values changed",
            Self::NoAgent => "no agent",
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
    /// `--allow-stale` was given. Without it, a stale replay makes the run incomplete.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allows_stale: bool,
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
    /// So many evals did clearly worse than their baseline, and get extra trials.
    ExtraTrialsStarted {
        evals: usize,
    },
}
