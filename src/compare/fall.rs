//! Whether one eval did clearly worse than its history, and whether further trials confirm that.
//! docs/statistics.md gives the rules in words, with their error rates.

use crate::record::{EvalOutcome, History, Tally, Trial};
use crate::stats::math::{self, EPSILON, Passes};

/// A suspect is decided over this many trials, its first ones included.
const DECIDING_TRIALS: usize = 20;

/// Falls in the share of passes: one that makes a suspect, and one that confirms it.
const SUSPECT_FALL: f64 = 0.4;
const CONFIRMED_FALL: f64 = 0.6;
/// From the first or the latest run alone, which may have been lucky.
const CONFIRMED_FALL_FROM_ONE_RUN: f64 = 0.75;
/// A smaller fall makes a suspect where the history is long enough for it to be this unlikely.
const SUSPECT_ALPHA: f64 = 0.05;

const LOWEST_SCORE: f64 = 1.0;
const HIGHEST_SCORE: f64 = 5.0;
/// A fall of so many points is confirmed if it shows in every single trial.
const UNBROKEN_SCORE_FALL: f64 = 2.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fall {
    /// It did not do clearly worse.
    None,
    /// No further trial could confirm it.
    Cleared,
    Confirmed,
    /// It cannot be decided in fewer than this many further trials.
    Open(usize),
}

/// What an eval is compared on. Each check is, so that an eval which already fails cannot hide a new failure.
#[derive(Clone, Copy)]
enum Measure<'a> {
    Passes,
    Check(&'a str),
    LowestScore,
}

/// What an eval is compared with.
struct Earlier<'a> {
    total: Tally,
    /// The first run and the latest.
    single_runs: [&'a Tally; 2],
    alpha: f64,
}

/// An eval's trials so far.
#[derive(Clone)]
struct Now {
    tally: Tally,
    best_score: f64,
}

/// A fall of any size is also confirmed if chance explains it with a probability of at most `alpha`.
pub fn assess(eval: &EvalOutcome, history: &History, alpha: f64) -> Fall {
    let Some(first) = history.runs.first() else { return Fall::None };
    let latest = history.runs.last().unwrap_or(first);
    let earlier = Earlier { total: history.total(), single_runs: [first, latest], alpha };
    let regular = Tally::of(&eval.trials);
    let checks = regular.failed_checks.keys().map(|name| Measure::Check(name));
    let measures = [Measure::Passes, Measure::LowestScore].into_iter().chain(checks);
    let suspect: Vec<_> = measures.filter(|&measure| earlier.is_suspect(measure, &regular)).collect();
    if suspect.is_empty() {
        return Fall::None;
    }

    let best_score = eval.all_trials().filter_map(Trial::lowest_score).fold(f64::NEG_INFINITY, f64::max);
    let now = Now { tally: Tally::of(eval.all_trials()), best_score };
    let remaining = DECIDING_TRIALS.saturating_sub(now.tally.trials);
    let is_confirmed_with = |good: usize| {
        let whole = now.with_further(good, remaining - good);
        suspect.iter().any(|&measure| earlier.is_confirmed(measure, &whole))
    };
    let good_trials_that_clear = (0..=remaining).find(|&good| !is_confirmed_with(good));
    match good_trials_that_clear {
        None => Fall::Confirmed,
        Some(0) => Fall::Cleared,
        Some(to_clear) => {
            let to_confirm = remaining + 1 - to_clear;
            Fall::Open(to_clear.min(to_confirm))
        }
    }
}

impl Earlier<'_> {
    fn all(&self) -> impl Iterator<Item = &Tally> {
        [&self.total].into_iter().chain(self.single_runs)
    }

    fn is_suspect(&self, measure: Measure, now: &Tally) -> bool {
        self.all().any(|before| has_fallen(measure, before, now, SUSPECT_FALL))
            || is_unlikely(measure, &self.total, now, SUSPECT_ALPHA)
    }

    fn is_confirmed(&self, measure: Measure, now: &Now) -> bool {
        let is_always_lower = |before: &Tally| {
            before.lowest_score().is_some_and(|score| score - now.best_score + EPSILON >= UNBROKEN_SCORE_FALL)
        };
        has_fallen(measure, &self.total, &now.tally, CONFIRMED_FALL)
            || self.single_runs.iter().any(|run| has_fallen(measure, run, &now.tally, CONFIRMED_FALL_FROM_ONE_RUN))
            || is_unlikely(measure, &self.total, &now.tally, self.alpha)
            || (matches!(measure, Measure::LowestScore) && self.all().any(is_always_lower))
    }
}

impl Now {
    /// As if `good` further trials went as well as they can, and `bad` ones as badly.
    fn with_further(&self, good: usize, bad: usize) -> Self {
        let mut whole = self.clone();
        whole.tally.trials += good + bad;
        whole.tally.failed += bad;
        for failed in whole.tally.failed_checks.values_mut() {
            *failed += bad;
        }
        whole.tally.judged += good + bad;
        whole.tally.lowest_scores += good as f64 * HIGHEST_SCORE + bad as f64 * LOWEST_SCORE;
        if good > 0 {
            whole.best_score = whole.best_score.max(HIGHEST_SCORE);
        }
        whole
    }
}

impl Measure<'_> {
    fn passes(self, tally: &Tally) -> Option<Passes> {
        match self {
            Self::Passes => Some(tally.passes()),
            Self::Check(name) => Some(tally.passes_of(name)),
            Self::LowestScore => None,
        }
    }

    /// From 0 to 1.
    fn value(self, tally: &Tally) -> Option<f64> {
        match self.passes(tally) {
            Some(passes) => Some(passes.share()),
            None => Some((tally.lowest_score()? - LOWEST_SCORE) / (HIGHEST_SCORE - LOWEST_SCORE)),
        }
    }
}

fn has_fallen(measure: Measure, before: &Tally, now: &Tally, by: f64) -> bool {
    let Some(before) = measure.value(before) else { return false };
    let Some(now) = measure.value(now) else { return false };
    before - now + EPSILON >= by
}

fn is_unlikely(measure: Measure, before: &Tally, now: &Tally, alpha: f64) -> bool {
    let Some(before) = measure.passes(before) else { return false };
    let Some(now) = measure.passes(now) else { return false };
    now.share() < before.share() && math::fisher_test(now, before) <= alpha
}
