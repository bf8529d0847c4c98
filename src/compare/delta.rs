//! How paired evals moved on each measure.

use serde::{Deserialize, Serialize};

use super::pairing::Pair;
use crate::record::Tally;
use crate::stats::{self, EvalStats, by_eval, math};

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
    /// The share of first picks that were right. `before` and `after` are over picks, as in a summary.
    pub first_picks: Option<PairedDelta>,
    /// The agent's tool calls in a trial. Shown, but no part of a verdict.
    pub calls: Option<PairedDelta>,
    /// The same for calls with bad arguments.
    pub bad_arguments: Option<PairedDelta>,
    /// The agent's tokens in a trial. Shown, but no part of a verdict.
    pub tokens: Option<PairedDelta>,
    /// A trial's milliseconds. Shown, but no part of a verdict.
    pub latency: Option<PairedDelta>,
}

/// One eval's value of a measure, on each side.
struct Values {
    before: f64,
    after: f64,
}

#[derive(Clone, Copy)]
enum Better {
    More,
    Less,
}

impl PairedDeltas {
    pub(super) fn of(pairs: &[&Pair]) -> Self {
        Self {
            passes: PairedDelta::of(pairs, pass_shares, Better::More),
            passes_include_scored: pairs.iter().any(|pair| has_scored_trials(pair) && pass_shares(pair).is_some()),
            scores: PairedDelta::of(pairs, lowest_scores, Better::More),
            first_picks: first_picks(pairs),
            calls: PairedDelta::of(pairs, |pair| both(pair, |stats| stats.mean_calls), Better::Less),
            bad_arguments: PairedDelta::of(pairs, |pair| both(pair, |stats| stats.mean_bad_arguments), Better::Less),
            tokens: PairedDelta::of(pairs, |pair| both(pair, |stats| stats.mean_tokens), Better::Less),
            latency: PairedDelta::of(pairs, |pair| both(pair, |stats| stats.mean_duration_ms), Better::Less),
        }
    }
}

impl PairedDelta {
    fn of(pairs: &[&Pair], measure: fn(&Pair) -> Option<Values>, better: Better) -> Option<Self> {
        let mut named_before = Vec::new();
        let mut named_after = Vec::new();
        for pair in pairs {
            if let Some(values) = measure(pair) {
                let name = pair.after.eval.name.as_str();
                named_before.push((name, values.before));
                named_after.push((name, values.after));
            }
        }
        let before = by_eval(named_before.into_iter());
        let after = by_eval(named_after.into_iter());
        let mut gains = Vec::new();
        for (before, after) in before.iter().zip(&after) {
            gains.push(match better {
                Better::More => after - before,
                Better::Less => before - after,
            });
        }
        let tails = math::sign_flip(&gains);
        Some(Self {
            pairs: gains.len(),
            before: math::mean(before)?,
            after: math::mean(after)?,
            worse: gains.iter().filter(|&&gain| gain < -math::EPSILON).count(),
            better: gains.iter().filter(|&&gain| gain > math::EPSILON).count(),
            p_worse: tails.low,
            p_better: tails.high,
        })
    }
}

fn first_picks(pairs: &[&Pair]) -> Option<PairedDelta> {
    let shares = |pair: &Pair| both(pair, |stats| stats.first_picks);
    let with_picks = || pairs.iter().filter(|pair| shares(pair).is_some());
    Some(PairedDelta {
        before: stats::right_share(with_picks().flat_map(|pair| stats::first_picks(pair.before.eval)))?,
        after: stats::right_share(with_picks().flat_map(|pair| stats::first_picks(pair.after.eval)))?,
        ..PairedDelta::of(pairs, shares, Better::More)?
    })
}

/// An eval that is only scored has a pass rate once it has failed on either side.
fn pass_shares(pair: &Pair) -> Option<Values> {
    let before = pair.history.as_ref()?.total();
    if pair.after.stats.pass_rate.is_none() && before.failed == 0 {
        return None;
    }
    let after = Tally::of(&pair.after.eval.trials);
    Some(Values { before: before.passes().share(), after: after.passes().share() })
}

fn has_scored_trials(pair: &Pair) -> bool {
    pair.after.stats.scored > 0 || pair.earlier_runs().iter().any(|run| run.scored > 0)
}

fn lowest_scores(pair: &Pair) -> Option<Values> {
    Some(Values { before: pair.history.as_ref()?.total().lowest_score()?, after: pair.after.stats.lowest_score? })
}

fn both(pair: &Pair, value: fn(&EvalStats) -> Option<f64>) -> Option<Values> {
    Some(Values { before: value(pair.before.stats)?, after: value(pair.after.stats)? })
}
