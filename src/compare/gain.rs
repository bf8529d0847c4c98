//! The evidence that a run did better than another.

use super::pairing::{self, Pair};
use crate::record::{EvalOutcome, Run, Tally, Trial};
use crate::stats::{self, TrialValues, math};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Gain {
    /// The chance of so large a gain if nothing had changed.
    pub p_passes: f64,
    pub p_first_picks: f64,
    pub p_errors: f64,
    /// In standard errors; below 0 for a fall.
    pub rise_in_first_picks: f64,
    pub rise_in_calls: f64,
    pub rise_in_errors: f64,
}

impl Gain {
    pub(super) fn of(pairs: &[&Pair]) -> Self {
        let passes =
            |pair: &&Pair| Some((pair.history.as_ref()?.total().passes(), Tally::of(&pair.after.eval.trials).passes()));
        // The picks of one conversation depend on each other, so the tests take them together.
        let first_picks = values(pairs, |trial| stats::right_share(&trial.first_picks));
        let calls = values(pairs, |trial| Some(trial.calls.len() as f64));
        let errors_negated = values(pairs, |trial| Some(-(stats::erring_calls(trial) as f64)));
        Self {
            p_passes: math::stratified_fisher_test(&Vec::from_iter(pairs.iter().filter_map(passes))),
            p_first_picks: stats::rise_test(&first_picks),
            p_errors: stats::rise_test(&errors_negated),
            rise_in_first_picks: stats::standard_rise(&first_picks),
            rise_in_calls: stats::standard_rise(&calls),
            rise_in_errors: -stats::standard_rise(&errors_negated),
        }
    }

    /// Over the evals that both runs have, and that `counts`.
    pub fn between(before: &Run, after: &Run, counts: impl Fn(&EvalOutcome) -> bool) -> Self {
        pairing::with_pairs(after, before, |pairs| {
            Self::of(&Vec::from_iter(pairs.iter().filter(|pair| pair.is_tested() && counts(pair.after.eval))))
        })
    }
}

/// Of the evals that have the measure on both sides.
fn values(pairs: &[&Pair], measure: fn(&Trial) -> Option<f64>) -> Vec<TrialValues> {
    let side = |eval| stats::model_trials(eval).filter_map(measure).collect();
    let all = pairs.iter().map(|pair| TrialValues { before: side(pair.before.eval), after: side(pair.after.eval) });
    all.filter(|eval| !eval.before.is_empty() && !eval.after.is_empty()).collect()
}
