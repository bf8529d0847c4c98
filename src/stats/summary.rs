//! Totals over a set of evals.

use indexmap::IndexMap;
use serde::Serialize;

use super::eval::{EvalStats, Measured};
use super::math::{self, Rate};
use super::picks::{first_picks, right_share};
use crate::record::{Replay, Scores, Status, Usage};

/// Outcomes by status.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub scored: usize,
    pub errored: usize,
    pub skipped: usize,
}

impl Counts {
    fn of(all: &[Measured]) -> Self {
        let count = |status| all.iter().filter(|one| one.eval.status == status).count();
        Self {
            passed: count(Status::Passed),
            failed: count(Status::Failed),
            scored: count(Status::Scored),
            errored: count(Status::Errored),
            skipped: count(Status::Skipped),
        }
    }

    /// Every status with its count, in the order in which reports show them.
    pub fn by_status(self) -> [(Status, usize); 5] {
        [
            (Status::Passed, self.passed),
            (Status::Failed, self.failed),
            (Status::Scored, self.scored),
            (Status::Errored, self.errored),
            (Status::Skipped, self.skipped),
        ]
    }
}

/// Rates, scores and means leave out stale replays, which say nothing about the model. Counts leave out nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Summary {
    /// Outcomes: an eval counts once for each model.
    pub total: usize,
    pub counts: Counts,
    /// Trials of all evals, without extra ones and an audit's.
    pub trials: usize,
    /// Trials that were added to confirm or clear a fall from the baseline.
    pub extra_trials: usize,
    /// How often the calls of a trial were sent again with no model.
    #[serde(skip_serializing_if = "crate::record::number::is_zero")]
    pub repeats: usize,
    /// Trials that an error cut short, also those within an eval that failed.
    pub incomplete_trials: usize,
    /// Outcomes with both passing and failing trials.
    pub flaky: usize,
    /// Outcomes whose model replies all came from a recording that still fits.
    pub replayed: usize,
    /// Outcomes that were replayed although the tool list has changed.
    pub stale: usize,
    /// The mean of the evals' pass rates; `of` is the number of evals with a trial that passed or failed.
    pub pass_rate: Option<Rate>,
    /// The mean pass^k at index k - 1, up to the usual number of trials. Empty where no eval was repeated.
    pub pass_k: Vec<f64>,
    /// The mean of the evals' mean scores.
    pub scores: Option<Scores>,
    /// The agent's tokens in one trial, as a mean over evals.
    pub mean_tokens: Option<f64>,
    /// One trial's duration, as a mean over evals.
    pub mean_duration_ms: Option<f64>,
    /// The share of all first picks that were right.
    pub first_picks: Option<f64>,
    /// The agent's tool calls in one trial, as a mean over evals.
    pub mean_calls: Option<f64>,
    /// The same for calls with bad arguments.
    pub mean_bad_arguments: Option<f64>,
    /// All the agent's tokens, an audit's included.
    pub usage: Usage,
    /// All the judge's tokens.
    pub judge_usage: Usage,
    /// US dollars; none where any price is unknown.
    pub cost: Option<f64>,
}

impl Summary {
    pub fn of(all: &[Measured]) -> Self {
        let stats = || all.iter().map(|one| one.stats);
        let fresh = || all.iter().filter(|one| !one.stats.is_stale());
        let all_trials = all.iter().flat_map(|one| one.eval.all_trials());
        let shares = by_eval(fresh().filter_map(|one| Some((one.eval.name.as_str(), one.stats.pass_share()?))));
        Self {
            total: all.len(),
            counts: Counts::of(all),
            trials: all.iter().map(|one| one.eval.trials.len()).sum(),
            extra_trials: all.iter().map(|one| one.eval.extra_model_trials()).sum(),
            repeats: all.iter().map(|one| one.eval.extra_trials.len() - one.eval.extra_model_trials()).sum(),
            incomplete_trials: all_trials.filter(|trial| trial.is_incomplete()).count(),
            flaky: stats().filter(|stats| stats.flaky).count(),
            replayed: stats().filter(|stats| stats.replay == Some(Replay::Replayed)).count(),
            stale: stats().filter(|stats| stats.is_stale()).count(),
            pass_rate: Rate::new(shares.iter().sum(), shares.len()),
            pass_k: mean_pass_k(fresh().map(|one| one.stats)),
            scores: Scores::mean(fresh().filter_map(|one| one.stats.scores)),
            mean_tokens: math::mean(stats().filter_map(|stats| stats.mean_tokens)),
            mean_duration_ms: math::mean(stats().filter_map(|stats| stats.mean_duration_ms)),
            first_picks: right_share(all.iter().flat_map(|one| first_picks(one.eval))),
            mean_calls: math::mean(fresh().filter_map(|one| one.stats.mean_calls)),
            mean_bad_arguments: math::mean(fresh().filter_map(|one| one.stats.mean_bad_arguments)),
            usage: stats().map(|stats| stats.usage).sum(),
            judge_usage: stats().map(|stats| stats.judge_usage).sum(),
            cost: math::sum_if_all_known(stats().map(|stats| stats.cost)),
        }
    }
}

/// One mean for each name: the same eval under several models is not several pieces of evidence.
pub fn by_eval<'a>(values: impl Iterator<Item = (&'a str, f64)>) -> Vec<f64> {
    let mut groups = IndexMap::<&str, Vec<f64>>::new();
    for (name, value) in values {
        groups.entry(name).or_default().push(value);
    }
    groups.into_values().filter_map(math::mean).collect()
}

/// Every k is a mean over the same evals, those with at least the median number of trials, so the series only falls.
fn mean_pass_k<'a>(stats: impl Iterator<Item = &'a EvalStats>) -> Vec<f64> {
    let mut series: Vec<_> = stats.map(|stats| &stats.pass_k).filter(|series| series.len() > 1).collect();
    series.sort_by_key(|series| series.len());
    let depth = series.get(series.len() / 2).map_or(0, |series| series.len());
    series.retain(|series| series.len() >= depth);
    (0..depth).filter_map(|k| math::mean(series.iter().map(|series| series[k]))).collect()
}
