//! Compares a number that each trial has, such as its calls, between two runs of the same evals.

use super::math::{self, EPSILON, Passes};

/// One eval's trials. Neither side is empty.
pub struct TrialValues {
    pub before: Vec<f64>,
    pub after: Vec<f64>,
}

impl TrialValues {
    fn all(&self) -> impl Iterator<Item = f64> {
        self.before.iter().chain(&self.after).copied()
    }
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    math::mean(values).unwrap_or_default()
}

/// The p-value of a rise: the stratified Fisher test of the trials that are above their eval's mean. That mean is over
/// both sides, so it does not depend on how the trials are dealt, and the test stays exact.
pub fn rise_test(evals: &[TrialValues]) -> f64 {
    let high_trials = |eval: &TrialValues| {
        let middle = mean(eval.all()) + EPSILON;
        let high =
            |side: &[f64]| Passes { passed: side.iter().filter(|value| **value > middle).count(), trials: side.len() };
        (high(&eval.before), high(&eval.after))
    };
    math::stratified_fisher_test(&Vec::from_iter(evals.iter().map(high_trials)))
}

/// How far the mean over evals rose, in the standard errors that it has if each eval's trials are dealt to the two
/// sides at random. Unlike `rise_test`, it weighs a large rise more than a small one.
pub fn standard_rise(evals: &[TrialValues]) -> f64 {
    let (mut rise, mut variance) = (0.0, 0.0);
    for eval in evals {
        let (before, after) = (eval.before.len() as f64, eval.after.len() as f64);
        let middle = mean(eval.all());
        let squares: f64 = eval.all().map(|value| (value - middle).powi(2)).sum();
        rise += mean(eval.after.iter().copied()) - mean(eval.before.iter().copied());
        variance += squares / (before + after - 1.0) * (1.0 / before + 1.0 / after);
    }
    if variance < EPSILON { 0.0 } else { rise / variance.sqrt() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::math::assert_close;

    fn eval(before: &[u8], after: &[u8]) -> TrialValues {
        let values = |side: &[u8]| side.iter().copied().map(f64::from).collect();
        TrialValues { before: values(before), after: values(after) }
    }

    #[test]
    fn a_rise_in_every_trial_is_as_rare_as_that_one_deal() {
        assert_close(rise_test(&[eval(&[1, 1, 1], &[3, 4, 3])]), 1.0 / 20.0);
        assert_close(rise_test(&[eval(&[3, 4, 3], &[1, 1, 1])]), 1.0);
        assert_close(rise_test(&[eval(&[2, 2], &[2, 2])]), 1.0);
    }

    #[test]
    fn one_odd_trial_is_one_standard_error_however_odd() {
        assert_close(standard_rise(&[eval(&[1, 1, 1], &[1, 1, 20]), eval(&[2], &[2])]), 1.0);
        assert_close(standard_rise(&[eval(&[2], &[1]), eval(&[2], &[1])]), -(2.0_f64.sqrt()));
        assert_close(standard_rise(&[eval(&[2], &[2])]), 0.0);
    }
}
