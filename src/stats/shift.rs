//! How paired evals moved on each measure.

use serde::Serialize;

use super::eval::EvalStats;
use super::math;
use super::pairing::Pair;
use super::summary::by_eval;

/// One measure over the evals that have it on both sides.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Shift {
    /// The number of evals.
    pub pairs: usize,
    /// The mean over those evals in the baseline.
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
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Shifts {
    /// The share of trials that pass, from 0 to 1.
    pub passes: Option<Shift>,
    /// The lowest of the five scores, where the judge is the same.
    pub scores: Option<Shift>,
    /// The agent's tokens in a trial. Shown, but no part of a verdict.
    pub tokens: Option<Shift>,
    /// A trial's milliseconds. Shown, but no part of a verdict.
    pub latency: Option<Shift>,
}

impl Shifts {
    pub(super) fn of(pairs: &[Pair]) -> Self {
        let (more_is_better, less_is_better) = (1.0, -1.0);
        let same_judge: Vec<_> = pairs.iter().filter(|pair| !pair.judge_changed()).copied().collect();
        Self {
            passes: shift(pairs, EvalStats::pass_share, more_is_better),
            scores: shift(&same_judge, |stats| stats.lowest_score, more_is_better),
            tokens: shift(pairs, |stats| stats.mean_tokens, less_is_better),
            latency: shift(pairs, |stats| stats.mean_duration_ms, less_is_better),
        }
    }
}

fn shift(pairs: &[Pair], measure: fn(&EvalStats) -> Option<f64>, sign: f64) -> Option<Shift> {
    let rows: Vec<_> = pairs
        .iter()
        .filter_map(|pair| Some((&*pair.after.eval.name, measure(pair.before.stats)?, measure(pair.after.stats)?)))
        .collect();
    let before = by_eval(rows.iter().map(|&(name, before, _)| (name, before)));
    let after = by_eval(rows.iter().map(|&(name, _, after)| (name, after)));
    let gains: Vec<_> = before.iter().zip(&after).map(|(before, after)| sign * (after - before)).collect();
    let (p_worse, p_better) = math::sign_flip(&gains);
    Some(Shift {
        pairs: gains.len(),
        before: math::mean(before)?,
        after: math::mean(after)?,
        worse: gains.iter().filter(|&&gain| gain < -math::EPSILON).count(),
        better: gains.iter().filter(|&&gain| gain > math::EPSILON).count(),
        p_worse,
        p_better,
    })
}
