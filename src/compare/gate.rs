//! Decides which failures a baseline excuses, and whether a run is worse than it. A failure counts unless it is shown
//! to be the eval's own noise. docs/statistics.md gives the reasoning and the error rates.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::delta::PairedDeltas;
use super::fall::Fall;
use super::pairing::{self, Pair};
use super::ruling::{Cause, Ruling};
use crate::record::{Run, Status, Tally};
use crate::support::text::count;

/// For the sign-flip test on passes. Six evals that all fall reach it: 2^-6 is 0.0156.
const PASSES_ALPHA: f64 = 0.02;
/// The same against a history of several runs, which shows a real fall more clearly, and so can ask for more.
const PASSES_ALPHA_WITH_HISTORY: f64 = 0.008;
/// For the test on scores, which are an opinion.
const SCORES_ALPHA: f64 = 0.005;
/// For a rise. History starts again after one, and a lucky run would be a poor start.
const RISE_ALPHA: f64 = 0.002;
/// For the exact tests of all single evals together, and for any one of them.
const ALL_EVALS_ALPHA: f64 = 0.01;
const ONE_EVAL_ALPHA: f64 = 0.005;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Regressed,
    NoEvidenceOfChange,
    /// No eval could be compared, so each gates as it would with no baseline.
    TooLittleData,
}

impl Conclusion {
    pub fn label(self) -> &'static str {
        match self {
            Self::Regressed => "regressed",
            Self::NoEvidenceOfChange => "no evidence of change",
            Self::TooLittleData => "too little data",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Excuse {
    KnownFlaky,
    StillFailing,
}

impl Excuse {
    pub fn label(self) -> &'static str {
        match self {
            Self::KnownFlaky => "known flaky",
            Self::StillFailing => "still failing",
        }
    }
}

pub(super) struct Gate<'a> {
    /// On the evals that can be compared, `call` evals among them.
    pub rulings: Vec<Ruling<'a>>,
    pub deltas: PairedDeltas,
    passes_alpha: f64,
}

pub(super) struct Decision {
    pub conclusion: Conclusion,
    /// In a sentence or two.
    pub reason: String,
}

impl<'a> Gate<'a> {
    pub fn new(pairs: &'a [Pair<'a>]) -> Self {
        let tested: Vec<_> = pairs.iter().filter(|pair| pair.is_tested()).collect();
        let alpha = ONE_EVAL_ALPHA.min(ALL_EVALS_ALPHA / tested.len() as f64);
        let mut rulings = Vec::new();
        for pair in pairs {
            if let Some(history) = pair.comparable_history() {
                rulings.push(Ruling::new(pair, history, alpha));
            }
        }
        let with_several_runs = tested.iter().filter(|pair| pair.earlier_runs().len() > 1).count();
        let passes_alpha = if with_several_runs * 2 > tested.len() { PASSES_ALPHA_WITH_HISTORY } else { PASSES_ALPHA };
        Self { rulings, deltas: PairedDeltas::of(&tested), passes_alpha }
    }

    /// Says so if many evals got worse together.
    pub fn suite_fall(&self) -> Option<String> {
        if let Some(passes) = self.deltas.passes
            && passes.p_worse <= self.passes_alpha
        {
            return Some(beyond_chance("pass rate fell", passes.p_worse));
        }
        let scores = self.deltas.scores?;
        (scores.p_worse <= SCORES_ALPHA).then(|| beyond_chance("lowest score fell", scores.p_worse))
    }

    /// Says so if many evals got better together.
    pub fn suite_rise(&self) -> Option<String> {
        if let Some(passes) = self.deltas.passes
            && passes.p_better <= RISE_ALPHA
        {
            return Some(beyond_chance("pass rate rose", passes.p_better));
        }
        let scores = self.deltas.scores?;
        (scores.p_better <= RISE_ALPHA).then(|| beyond_chance("lowest score rose", scores.p_better))
    }

    /// Why an eval's failure does not set the exit code. Where the whole suite fell, no failure is shown to be noise.
    pub fn excuse(&self, ruling: &Ruling) -> Option<Excuse> {
        let eval = ruling.pair.after.eval;
        if eval.status != Status::Failed || ruling.cause.is_some() || self.suite_fall().is_some() {
            return None;
        }
        let tally = Tally::of(eval.all_trials());
        Some(if tally.failed < tally.trials { Excuse::KnownFlaky } else { Excuse::StillFailing })
    }

    pub fn decide(&self) -> Decision {
        if self.rulings.is_empty() {
            let reason = "No eval could be compared. Failures count as with no baseline.".to_owned();
            return Decision { conclusion: Conclusion::TooLittleData, reason };
        }
        let regressions = self.regressions();
        if !regressions.is_empty() {
            return Decision { conclusion: Conclusion::Regressed, reason: regressions.join(" ") };
        }
        let reason = match self.suite_rise() {
            Some(rise) => format!("Nothing fell by more than chance explains. {rise}"),
            None => "Neither passes nor scores fell by more than chance explains.".to_owned(),
        };
        Decision { conclusion: Conclusion::NoEvidenceOfChange, reason }
    }

    /// A sentence for each way in which the run got worse.
    fn regressions(&self) -> Vec<String> {
        let mut evals_by_cause = BTreeMap::<Cause, usize>::new();
        for cause in self.rulings.iter().filter(|ruling| ruling.is_regression).filter_map(|ruling| ruling.cause) {
            *evals_by_cause.entry(cause).or_default() += 1;
        }
        let mut sentences = Vec::new();
        if let Some(fall) = self.suite_fall() {
            sentences.push(fall);
            // After such a fall no suspect is run again, so it is no news that none was cleared.
            evals_by_cause.remove(&Cause::UnconfirmedFall);
        }
        for (cause, evals) in evals_by_cause {
            sentences.push(format!("{} {}.", count(evals, "eval"), cause.label()));
        }
        sentences
    }
}

fn beyond_chance(movement: &str, p: f64) -> String {
    format!("The {movement} by more than chance explains ({}).", p_value(p))
}

/// The evals to run again, by their place in `run.evals`, and how many trials each needs next. Ask again after those.
pub fn extra_trials_wanted(run: &Run, baseline: &Run) -> Vec<(usize, usize)> {
    pairing::with_pairs(run, baseline, |pairs| {
        let gate = Gate::new(pairs);
        // No further trial could change the verdict, and a broken server would make every eval a suspect.
        if gate.suite_fall().is_some() {
            return Vec::new();
        }
        let mut wanted = Vec::new();
        for ruling in &gate.rulings {
            let extra_trials = &ruling.pair.after.eval.extra_trials;
            let can_go_on = extra_trials.iter().all(|trial| trial.has_result() && !trial.is_incomplete());
            if let Fall::Open(trials) = ruling.fall
                && ruling.is_up_to_trials()
                && can_go_on
            {
                wanted.push((ruling.pair.place, trials));
            }
        }
        wanted
    })
}

pub fn p_value(p: f64) -> String {
    if p < 0.001 { "p < 0.001".to_owned() } else { format!("p = {p:.3}") }
}
