//! How paired evals moved on each measure.

use serde::{Deserialize, Serialize};

use super::pairing::Pair;
use crate::record::Tally;
use crate::stats::{by_eval, math};

/// One measure over the evals that have it on both sides.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct PairedDelta {
    /// The number of evals.
    pub pairs: usize,
    /// The mean over those evals in the baseline; for passes and scores, in its whole history.
    pub before: f64,
    /// The mean over the same evals now.
    pub after: f64,
    /// How many of them got worse: fewer passes, lower scores, more tokens or more time.
    pub worse: usize,
    pub better: usize,
    /// The exact one-sided p-value of a change for the worse.
    pub p_worse: f64,
    /// The same for the better.
    pub p_better: f64,
}

/// A measure is none where no eval has it on both sides.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PairedDeltas {
    /// The share of trials that pass, from 0 to 1.
    pub passes: Option<PairedDelta>,
    /// `passes` takes in trials that were only scored, so it is the share that did not fail.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub passes_include_scored: bool,
    /// The lowest of the five scores, where the judge is the same.
    pub scores: Option<PairedDelta>,
    /// The agent's tokens in a trial. Shown, but no part of a verdict.
    pub tokens: Option<PairedDelta>,
    /// A trial's milliseconds. Shown, but no part of a verdict.
    pub latency: Option<PairedDelta>,
}

impl PairedDeltas {
    pub(super) fn of(pairs: &[&Pair]) -> Self {
        const MORE_IS_BETTER: f64 = 1.0;
        const LESS_IS_BETTER: f64 = -1.0;
        Self {
            passes: paired_delta(pairs, pass_shares, MORE_IS_BETTER),
            passes_include_scored: pairs.iter().any(|pair| pass_shares(pair).is_some() && has_scored_trials(pair)),
            scores: paired_delta(pairs, lowest_scores, MORE_IS_BETTER),
            tokens: paired_delta(
                pairs,
                |pair| pair.before.stats.mean_tokens.zip(pair.after.stats.mean_tokens),
                LESS_IS_BETTER,
            ),
            latency: paired_delta(pairs, durations, LESS_IS_BETTER),
        }
    }
}

/// An eval that is only scored has a pass rate once it has failed on either side.
fn pass_shares(pair: &Pair) -> Option<(f64, f64)> {
    let before = pair.history.as_ref()?.total();
    if pair.after.stats.pass_rate.is_none() && before.failed == 0 {
        return None;
    }
    Some((before.passes().share(), Tally::of(&pair.after.eval.trials).passes().share()))
}

fn has_scored_trials(pair: &Pair) -> bool {
    pair.after.stats.scored > 0 || pair.history.iter().flat_map(|history| &history.runs).any(|run| run.scored > 0)
}

fn lowest_scores(pair: &Pair) -> Option<(f64, f64)> {
    pair.history.as_ref()?.total().lowest_score().zip(pair.after.stats.lowest_score)
}

fn durations(pair: &Pair) -> Option<(f64, f64)> {
    pair.before.stats.mean_duration_ms.zip(pair.after.stats.mean_duration_ms)
}

/// `measure` gives a pair's value before and after.
fn paired_delta(pairs: &[&Pair], measure: fn(&Pair) -> Option<(f64, f64)>, sign: f64) -> Option<PairedDelta> {
    let mut rows = Vec::new();
    for pair in pairs {
        if let Some((before, after)) = measure(pair) {
            rows.push((pair.after.eval.name.as_str(), before, after));
        }
    }
    let before = by_eval(rows.iter().map(|&(name, before, _)| (name, before)));
    let after = by_eval(rows.iter().map(|&(name, _, after)| (name, after)));
    let gains: Vec<_> = before.iter().zip(&after).map(|(before, after)| sign * (after - before)).collect();
    let (p_worse, p_better) = math::sign_flip(&gains);
    Some(PairedDelta {
        pairs: gains.len(),
        before: math::mean(before)?,
        after: math::mean(after)?,
        worse: gains.iter().filter(|&&gain| gain < -math::EPSILON).count(),
        better: gains.iter().filter(|&&gain| gain > math::EPSILON).count(),
        p_worse,
        p_better,
    })
}
