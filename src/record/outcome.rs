//! All the trials of one eval under one model.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::check::Check;
use super::number;
use super::trial::{Replay, Status, Trial};
use super::verdict::Scores;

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
    /// Only in a run of several suites. `name` then starts with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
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
    /// The rates of `suite_pass_rate` that it counts in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suite_rates: Vec<SuiteRate>,
    pub trials: Vec<Trial>,
    /// Made for the comparison with a baseline, repeats of calls among them. They are no part of its status or of any rate.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extra_trials: Vec<Trial>,
    /// It has a `workspace` or a `cleanup`, so later evals are taken not to see what it wrote.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cleans_up: bool,
    /// It needed extra trials, and they might have repeated a write.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unrepeatable: bool,
    /// What a later run is held to when this report is its baseline. Without it, that is this run's own trials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
    /// It failed under a baseline that held no history for it, and has not passed since. So its trials start none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_unaccepted_failure: bool,
    /// Only in an audit, and only for an eval that passed or was scored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mutants: Vec<Mutant>,
}

/// The share of a suite's evals, or of those with a tag, that must pass.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SuiteRate {
    /// Only in a run of several suites, or in a merge of separate runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    pub rate: f64,
}

/// The runs of an unchanged eval that the gate let through.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub fingerprint: String,
    pub judge: Option<String>,
    /// As `EvalOutcome::rubric` gives it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rubric: String,
    /// Oldest first.
    pub runs: Vec<Tally>,
    /// Digests of the errors, and of the failed checks on results or state, in the run that started this history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted_errors: Option<BTreeSet<String>>,
    /// Digests of calls and checks that worked in earlier runs, for when the baseline's own trials do not show that.
    /// Each has the tools that had been called before it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub worked: BTreeMap<String, BTreeSet<String>>,
    /// The tools that have worked in some earlier run.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub working_tools: BTreeSet<String>,
}

/// Some trials that had a result, in figures.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub trials: usize,
    pub failed: usize,
    #[serde(skip_serializing_if = "number::is_zero")]
    pub scored: usize,
    /// How many trials failed each check, or failed with a `crash`, with `no answer` or where `no call worked`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub failed_checks: BTreeMap<String, usize>,
    pub judged: usize,
    /// The sum of each judged trial's lowest score.
    pub lowest_scores: f64,
}

/// Such as `codex (gpt-5.5)`. `label` stays as it is where it names the one model already.
pub fn with_host_models(label: &str, models: &[String]) -> String {
    let named = label.split_once(':').map(|(_, model)| model);
    if models.iter().all(|model| Some(model.as_str()) == named) {
        return label.to_owned();
    }
    format!("{label} ({})", models.join(", "))
}

/// An eval's name in a run. Among several suites it starts with the eval's file, so that no two are the same.
pub fn name_in_run(file: Option<&str>, name: &str) -> String {
    file.map_or_else(|| name.to_owned(), |file| format!("{file} › {name}"))
}

impl EvalOutcome {
    /// The name that its suite gives it.
    pub fn own_name(&self) -> &str {
        self.name.strip_prefix(&name_in_run(self.file.as_deref(), "")).unwrap_or(&self.name)
    }

    pub fn count(&self, status: Status) -> usize {
        self.trials.iter().filter(|trial| trial.status == status).count()
    }

    /// The regular trials, then the extra ones.
    pub fn all_trials(&self) -> impl Iterator<Item = &Trial> {
        self.trials.iter().chain(&self.extra_trials)
    }

    /// The extra trials that a model made.
    pub fn extra_model_trials(&self) -> usize {
        self.extra_trials.iter().filter(|trial| trial.repeat_of.is_none()).count()
    }

    /// Those of an audit too.
    pub fn every_trial_mut(&mut self) -> impl Iterator<Item = &mut Trial> {
        let planted = self.mutants.iter_mut().map(|mutant| &mut mutant.trial);
        self.trials.iter_mut().chain(&mut self.extra_trials).chain(planted)
    }

    /// It passed, and yet the judge says of a trial that passed that the job was not done.
    pub fn is_disputed(&self) -> bool {
        self.status == Status::Passed
            && self.trials.iter().any(|trial| trial.status == Status::Passed && trial.is_disputed())
    }

    /// It did not fail, and yet a trial that did not fail has poor scores, or a job that was not done.
    pub fn has_low_scores(&self) -> bool {
        self.has_standing_trial(|trial| trial.has_other_poor_verdict || trial.verdict.iter().any(|one| one.is_poor()))
    }

    /// It did not fail, and yet a result contradicts the answer of a trial that did not fail.
    pub fn has_false_claim(&self) -> bool {
        self.has_standing_trial(|trial| trial.verdict.iter().any(|verdict| !verdict.contradicted.is_empty()))
    }

    fn has_standing_trial(&self, is_meant: fn(&Trial) -> bool) -> bool {
        self.status.is_passed_or_scored()
            && self.trials.iter().any(|trial| trial.status.is_passed_or_scored() && is_meant(trial))
    }

    pub fn passes(&self) -> usize {
        self.count(Status::Passed)
    }

    /// The trials that its pass rate is a share of: all that had a result, or none where all of those were only scored.
    pub fn rated_trials(&self) -> usize {
        let decided = self.passes() + self.count(Status::Failed);
        if decided == 0 { 0 } else { decided + self.count(Status::Scored) }
    }

    pub fn is_stale(&self) -> bool {
        self.trials.iter().any(|trial| trial.replay == Some(Replay::Stale))
    }

    pub fn scores(&self) -> Option<Scores> {
        Scores::mean(self.trials.iter().filter_map(|trial| Some(trial.verdict.as_ref()?.scores)))
    }

    /// Names the rubric behind its scores: empty for the first one, and several where replays and live verdicts mix.
    /// None where it has no scores.
    pub fn rubric(&self) -> Option<String> {
        let verdicts = self.trials.iter().filter_map(|trial| trial.verdict.as_ref());
        let digests: BTreeSet<_> = verdicts.map(|verdict| verdict.rubric.as_deref().unwrap_or_default()).collect();
        if digests.is_empty() { None } else { Some(Vec::from_iter(digests).join("+")) }
    }

    /// The trial that best explains the eval's status.
    pub fn telling_trial(&self) -> Option<&Trial> {
        let with_hard_failure = self.trials.iter().find(|trial| trial.has_hard_failure());
        let with_same_status = self.trials.iter().find(|trial| trial.status == self.status);
        with_hard_failure.or(with_same_status).or(self.trials.first())
    }

    /// What the results block and `runAllEvals` give for this eval. It has `error` unless it passed or was scored.
    pub fn result(&self) -> Value {
        if self.status == Status::Skipped {
            return json!({ "error": "Skipped: the run stopped first." });
        }
        let trial = self.telling_trial();
        if let Some(fault) = trial.and_then(|trial| trial.fault.as_ref()) {
            return json!({ "error": fault.message });
        }
        if self.status != Status::Failed
            && let Some(value) = self.returned_value()
        {
            return value.clone();
        }
        let comments = trial.and_then(|trial| trial.verdict.as_ref()).map_or("", |verdict| &verdict.overall_comments);
        let mut result = match self.scores() {
            Some(scores) => scores.eval_result(comments),
            None => json!({ "status": self.status }),
        };
        if self.status == Status::Failed {
            let checks = trial.into_iter().flat_map(|trial| &trial.checks);
            let failures: Vec<_> = checks.filter(|check| !check.passed).map(Check::describe).collect();
            result["status"] = self.status.as_str().into();
            result["error"] = failures.join("\n").into();
        }
        result
    }

    /// What its `run` function returned, where that ran just once.
    fn returned_value(&self) -> Option<&Value> {
        let [only] = self.trials.as_slice() else { return None };
        only.returned.as_ref().filter(|value| !value.is_null())
    }

    /// The audit emptied or changed its results and it noticed neither, nor does a `verify` step test the server's work.
    pub fn ignores_results(&self) -> bool {
        let mut has_missed_a_result = false;
        for mutant in &self.mutants {
            let is_in_results = matches!(mutant.mutation, Mutation::EmptyResults | Mutation::ChangedValues);
            let is_relevant = is_in_results || mutant.mutation == Mutation::NoAgent;
            if is_relevant && !mutant.went_unnoticed() {
                return false;
            }
            if is_in_results && mutant.noticed == Noticed::Missed {
                has_missed_a_result = true;
            }
        }
        has_missed_a_result && !self.is_hollow()
    }

    /// The audit planted faults, every run ended, and the eval noticed none.
    pub fn is_hollow(&self) -> bool {
        let has_missed_a_fault = self.mutants.iter().any(|mutant| mutant.noticed == Noticed::Missed);
        has_missed_a_fault && self.mutants.iter().all(Mutant::went_unnoticed)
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

impl Mutant {
    /// The eval missed the fault, or there was nothing to notice.
    fn went_unnoticed(&self) -> bool {
        matches!(self.noticed, Noticed::Missed | Noticed::NotApplicable)
    }
}

/// Names one outcome.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EvalId {
    pub name: String,
    /// Only where the run compares models.
    pub model: Option<String>,
}

impl EvalId {
    pub fn of(eval: &EvalOutcome, with_model: bool) -> Self {
        let model = if with_model { eval.model.clone() } else { None };
        Self { name: eval.name.clone(), model }
    }
}

impl std::fmt::Display for EvalId {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.model {
            Some(model) => write!(out, "{} ({model})", self.name),
            None => out.write_str(&self.name),
        }
    }
}
