//! Whether one eval did clearly worse than its history, and whether further trials confirm that.
//! docs/statistics.md gives the rules in words, with their error rates.

use crate::record::{EvalKind, EvalOutcome, History, Run, Tally, Trial};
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

/// For the exact tests of all single evals together, and for any one of them.
const ALL_EVALS_ALPHA: f64 = 0.01;
const ONE_EVAL_ALPHA: f64 = 0.005;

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
    /// Further trials would decide.
    Open,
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
}

/// An eval's trials so far.
#[derive(Clone)]
struct Now {
    tally: Tally,
    best_score: f64,
}

/// It goes by the baseline's size, which is known before the first eval ends and is the same for every shard.
pub fn alpha_against(baseline: &Run) -> f64 {
    let evals = baseline.evals.iter().filter(|eval| eval.kind != EvalKind::Call).count();
    ONE_EVAL_ALPHA.min(ALL_EVALS_ALPHA / evals as f64)
}

/// What made an eval a suspect, where that was not its passes as a whole.
pub fn suspect_checks(eval: &EvalOutcome, history: &History) -> Vec<String> {
    let regular = Tally::of(&eval.trials);
    let suspect = Earlier::of(history).map(|earlier| earlier.suspect_measures(&regular)).unwrap_or_default();
    let name = |measure| match measure {
        Measure::Passes => None,
        Measure::Check(name) => Some(name.to_owned()),
        Measure::LowestScore => Some("lowest score".to_owned()),
    };
    suspect.into_iter().map_while(name).collect()
}

/// A fall of any size is also confirmed if chance explains it with a probability of at most `alpha`.
pub fn assess(eval: &EvalOutcome, history: &History, alpha: f64) -> Fall {
    let Some(earlier) = Earlier::of(history) else { return Fall::None };
    let regular = Tally::of(&eval.trials);
    let suspect = earlier.suspect_measures(&regular);
    if suspect.is_empty() {
        return Fall::None;
    }

    let best_score = eval.all_trials().filter_map(Trial::lowest_score).fold(f64::NEG_INFINITY, f64::max);
    let now = Now { tally: Tally::of(eval.all_trials()), best_score };
    let remaining = DECIDING_TRIALS.saturating_sub(now.tally.trials);
    let is_confirmed_with = |good: usize| {
        let whole = now.with_further(good, remaining - good);
        suspect.iter().any(|&measure| earlier.is_confirmed(measure, &whole, alpha))
    };
    if is_confirmed_with(remaining) {
        Fall::Confirmed
    } else if is_confirmed_with(0) {
        Fall::Open
    } else {
        Fall::Cleared
    }
}

impl<'a> Earlier<'a> {
    fn of(history: &'a History) -> Option<Self> {
        Some(Self { total: history.total(), single_runs: [history.runs.first()?, history.runs.last()?] })
    }

    /// `Passes` comes first.
    fn suspect_measures<'m>(&self, regular: &'m Tally) -> Vec<Measure<'m>> {
        let checks = regular.failed_checks.keys().map(|name| Measure::Check(name));
        let measures = [Measure::Passes, Measure::LowestScore].into_iter().chain(checks);
        measures.filter(|&measure| self.is_suspect(measure, regular)).collect()
    }

    fn all(&self) -> impl Iterator<Item = &Tally> {
        [&self.total].into_iter().chain(self.single_runs)
    }

    fn is_suspect(&self, measure: Measure, now: &Tally) -> bool {
        self.all().any(|before| has_fallen(measure, before, now, SUSPECT_FALL))
            || is_unlikely(measure, &self.total, now, SUSPECT_ALPHA)
    }

    fn is_confirmed(&self, measure: Measure, now: &Now, alpha: f64) -> bool {
        let is_always_lower = |before: &Tally| {
            before.lowest_score().is_some_and(|score| score - now.best_score + EPSILON >= UNBROKEN_SCORE_FALL)
        };
        has_fallen(measure, &self.total, &now.tally, CONFIRMED_FALL)
            || self.single_runs.iter().any(|run| has_fallen(measure, run, &now.tally, CONFIRMED_FALL_FROM_ONE_RUN))
            || is_unlikely(measure, &self.total, &now.tally, alpha)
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
