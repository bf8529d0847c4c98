//! Combines the trials of one eval.

use serde::Serialize;

use super::math::{self, Rate};
use super::picks::{first_picks, right_share};
use crate::record::{EvalKind, EvalOutcome, Replay, Scores, Status, Trial, Usage, number};

/// The figures of one eval under one model.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct EvalStats {
    /// Trials that passed.
    pub passed: usize,
    /// Trials that failed.
    pub failed: usize,
    /// Trials that were only scored.
    #[serde(skip_serializing_if = "number::is_zero")]
    pub scored: usize,
    /// Trials that errored.
    pub errored: usize,
    /// Of the trials that had a result; none where no trial passed or failed.
    pub pass_rate: Option<Rate>,
    /// pass^k at index k - 1: the estimated chance that k trials in a row all pass.
    pub pass_k: Vec<f64>,
    /// Some trials passed and some failed.
    pub flaky: bool,
    /// The server crashed or hung in a trial.
    pub crashed: bool,
    /// `Stale` if any trial was; `Replayed` if all were.
    pub replay: Option<Replay>,
    /// The mean of each score over the judged trials.
    pub scores: Option<Scores>,
    /// The mean, over the judged trials, of the lowest of the five scores.
    pub lowest_score: Option<f64>,
    /// The agent's tokens in a trial: the mean of those that ended and were not replayed.
    pub mean_tokens: Option<f64>,
    /// The same for a trial's duration.
    pub mean_duration_ms: Option<f64>,
    /// The share of its first picks that were right; none without `expected_tools`.
    pub first_picks: Option<f64>,
    /// The agent's tool calls in a trial: the mean of those that had a result. None for a `call`.
    pub mean_calls: Option<f64>,
    /// The same for the calls whose arguments break the tool's `inputSchema`.
    pub mean_bad_arguments: Option<f64>,
    /// The agent's tokens in all trials, extra ones, an audit's and discarded calls included.
    pub usage: Usage,
    /// The same for the judge.
    pub judge_usage: Usage,
    /// US dollars for the same; none where a price is unknown.
    pub cost: Option<f64>,
}

impl EvalStats {
    pub fn of(eval: &EvalOutcome) -> Self {
        let passed = eval.passes();
        let failed = eval.count(Status::Failed);
        let live: Vec<_> = eval.trials.iter().filter(|trial| trial.has_result() && trial.replay.is_none()).collect();
        let paid: Vec<_> = eval.all_trials().chain(eval.mutants.iter().map(|mutant| &mutant.trial)).collect();
        let by_agent = || eval.trials.iter().filter(|trial| trial.has_result() && eval.kind != EvalKind::Call);
        let bad_arguments = |trial: &Trial| trial.calls.iter().filter(|call| call.bad_arguments.is_some()).count();
        Self {
            first_picks: right_share(first_picks(eval)),
            mean_calls: math::mean(by_agent().map(|trial| trial.calls.len() as f64)),
            mean_bad_arguments: math::mean(by_agent().map(|trial| bad_arguments(trial) as f64)),
            passed,
            failed,
            scored: eval.count(Status::Scored),
            errored: eval.count(Status::Errored),
            pass_rate: Rate::new(passed as f64, eval.rated_trials()),
            pass_k: math::all_pass_chances(passed, eval.rated_trials()),
            flaky: passed > 0 && failed > 0,
            crashed: eval.trials.iter().any(Trial::has_crashed),
            replay: replay_of(eval),
            scores: eval.scores(),
            lowest_score: math::mean(eval.trials.iter().filter_map(Trial::lowest_score)),
            mean_tokens: math::mean(live.iter().map(|trial| trial.usage.total() as f64)),
            mean_duration_ms: math::mean(live.iter().map(|trial| trial.duration_ms)),
            usage: paid.iter().map(|trial| trial.usage + trial.discarded_usage).sum(),
            judge_usage: paid.iter().map(|trial| trial.judge_usage).sum(),
            cost: math::sum_if_all_known(paid.iter().map(|trial| cost_of(trial))),
        }
    }

    pub fn is_stale(&self) -> bool {
        self.replay == Some(Replay::Stale)
    }

    pub fn pass_share(&self) -> Option<f64> {
        self.pass_rate.map(|rate| rate.value)
    }

    /// Of the same trials as `pass_share`.
    pub fn failure_share(&self) -> Option<f64> {
        self.pass_rate.map(|rate| self.failed as f64 / rate.of as f64)
    }
}

/// The calls that had bad arguments, or got an error from the server that the eval does not expect.
pub fn erring_calls(trial: &Trial) -> usize {
    trial.calls.iter().filter(|call| call.error.is_some() || call.bad_arguments.is_some()).count()
}

fn replay_of(eval: &EvalOutcome) -> Option<Replay> {
    if eval.is_stale() {
        Some(Replay::Stale)
    } else if !eval.trials.is_empty() && eval.trials.iter().all(|trial| trial.replay.is_some()) {
        Some(Replay::Replayed)
    } else {
        None
    }
}

/// A trial that never got as far as a model cost nothing, whatever the price.
fn cost_of(trial: &Trial) -> Option<f64> {
    let has_used_no_model = !trial.has_result() && (trial.usage + trial.judge_usage).total() == 0;
    if trial.cost.is_none() && has_used_no_model { Some(0.0) } else { trial.cost }
}

/// An outcome with its figures.
#[derive(Clone, Copy)]
pub struct Measured<'a> {
    pub eval: &'a EvalOutcome,
    pub stats: &'a EvalStats,
}

pub fn measured<'a>(evals: &'a [EvalOutcome], stats: &'a [EvalStats]) -> Vec<Measured<'a>> {
    evals.iter().zip(stats).map(|(eval, stats)| Measured { eval, stats }).collect()
}
