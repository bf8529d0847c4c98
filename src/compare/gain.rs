//! The evidence that a run did better than another.

use super::pairing::{self, Pair};
use crate::record::{EvalOutcome, Run, Tally};
use crate::stats::math::{self, Passes};

/// For each measure, the chance of so large a gain if nothing had changed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Gain {
    pub p_passes: f64,
    pub p_first_picks: f64,
}

impl Gain {
    pub(super) fn of(pairs: &[&Pair]) -> Self {
        let passes =
            |pair: &&Pair| Some((pair.history.as_ref()?.total().passes(), Tally::of(&pair.after.eval.trials).passes()));
        let first_picks = |pair: &&Pair| right_picks(pair.before.eval).zip(right_picks(pair.after.eval));
        Self {
            p_passes: math::stratified_fisher_test(&Vec::from_iter(pairs.iter().filter_map(passes))),
            p_first_picks: math::stratified_fisher_test(&Vec::from_iter(pairs.iter().filter_map(first_picks))),
        }
    }

    /// Over the evals that both runs have, and that `counts`.
    pub fn between(before: &Run, after: &Run, counts: impl Fn(&EvalOutcome) -> bool) -> Self {
        pairing::with_pairs(after, before, |pairs| {
            Self::of(&Vec::from_iter(pairs.iter().filter(|pair| pair.is_tested() && counts(pair.after.eval))))
        })
    }
}

fn right_picks(eval: &EvalOutcome) -> Option<Passes> {
    let picks: Vec<_> = eval.trials.iter().filter_map(|trial| trial.picks_rightly()).collect();
    let passed = picks.iter().filter(|is_right| **is_right).count();
    (!picks.is_empty()).then_some(Passes { passed, trials: picks.len() })
}
