//! Decides which failures a baseline excuses, and whether a run is worse than it. A failure counts unless it is shown
//! to be the eval's own noise. docs/statistics.md gives the reasoning and the error rates.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::delta::PairedDeltas;
use super::gain::Gain;
use super::pairing::Pair;
use super::ruling::{Cause, Ruling};
use crate::record::{EvalKind, Status, Tally};
use crate::support::text::count;

/// For the sign-flip test on passes. Six evals that all fall reach it: 2^-6 is 0.0156.
const PASSES_ALPHA: f64 = 0.02;
/// The same against a history of several runs, which shows a real fall more clearly, and so can ask for more.
const PASSES_ALPHA_WITH_HISTORY: f64 = 0.008;
/// For the test on scores, which are an opinion, and for that on first picks.
const SCORES_ALPHA: f64 = 0.005;
/// For a rise. History starts again after one, and a lucky run would be a poor start.
const RISE_ALPHA: f64 = 0.002;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Regressed,
    Improved,
    /// Neither, but the server gave another result for the same call.
    ResultsChanged,
    NoEvidenceOfChange,
    /// No eval could be compared, so each gates as it would with no baseline.
    TooLittleData,
}

impl Conclusion {
    pub fn label(self) -> &'static str {
        match self {
            Self::Regressed => "regressed",
            Self::Improved => "improved",
            Self::ResultsChanged => "results changed",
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
        let rulings = pairs.iter().filter_map(Ruling::new).collect();
        let with_several_runs = tested.iter().filter(|pair| pair.earlier_runs().len() > 1).count();
        let passes_alpha = if with_several_runs * 2 > tested.len() { PASSES_ALPHA_WITH_HISTORY } else { PASSES_ALPHA };
        Self { rulings, deltas: PairedDeltas::of(&tested), passes_alpha }
    }

    /// Says so if many evals got worse together.
    pub fn suite_fall(&self) -> Option<String> {
        if let Some(passes) = self.deltas.passes
            && passes.p_worse <= self.passes_alpha
        {
            return Some(beyond_chance("pass rate fell"));
        }
        let scores = self.deltas.scores?;
        (scores.p_worse <= SCORES_ALPHA).then(|| beyond_chance("lowest score fell"))
    }

    /// Whether many evals got so much better together that their history should start again.
    pub fn has_suite_risen(&self) -> bool {
        [self.deltas.passes, self.deltas.scores].into_iter().flatten().any(|delta| delta.p_better <= RISE_ALPHA)
    }

    /// A sentence for each way in which the run got better.
    fn improvements(&self) -> Vec<String> {
        let tested: Vec<_> = self.rulings.iter().map(|ruling| ruling.pair).filter(|pair| pair.is_tested()).collect();
        let gain = Gain::of(&tested);
        let rises = [
            (gain.p_passes <= self.passes_alpha, "pass rate rose"),
            (gain.p_first_picks <= SCORES_ALPHA, "share of right first picks rose"),
            (self.deltas.scores.is_some_and(|scores| scores.p_better <= SCORES_ALPHA), "lowest score rose"),
        ];
        let mut sentences: Vec<_> = rises.into_iter().filter(|rise| rise.0).map(|rise| beyond_chance(rise.1)).collect();
        let is_fixed_call = |ruling: &&Ruling| {
            let (before, after) = (ruling.pair.before.eval, ruling.pair.after.eval);
            after.kind == EvalKind::Call && before.status == Status::Failed && after.status == Status::Passed
        };
        let fixed = self.rulings.iter().filter(is_fixed_call).count();
        if fixed > 0 {
            sentences.push(format!("{} that failed now passed.", count(fixed, "direct call")));
        }
        sentences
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

    pub fn decide(&self, have_results_changed: bool) -> Decision {
        if self.rulings.is_empty() {
            let reason = "No eval could be compared. Failures count as with no baseline.".to_owned();
            return Decision { conclusion: Conclusion::TooLittleData, reason };
        }
        let regressions = self.regressions();
        if !regressions.is_empty() {
            return Decision { conclusion: Conclusion::Regressed, reason: regressions.join(" ") };
        }
        let improvements = self.improvements();
        if !improvements.is_empty() && self.rulings.iter().all(|ruling| ruling.cause.is_none()) {
            return Decision { conclusion: Conclusion::Improved, reason: improvements.join(" ") };
        }
        let reason = if improvements.is_empty() {
            "Neither passes nor scores moved by more than chance explains.".to_owned()
        } else {
            format!("{} But some evals still fail in a way that is never excused.", improvements.join(" "))
        };
        let conclusion = if have_results_changed { Conclusion::ResultsChanged } else { Conclusion::NoEvidenceOfChange };
        Decision { conclusion, reason }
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
            // Such a fall makes many suspects, and not all are run again.
            evals_by_cause.retain(|cause, _| !matches!(cause, Cause::UnconfirmedFall | Cause::UnrepeatableFall));
        }
        for (cause, evals) in evals_by_cause {
            sentences.push(format!("{} {}.", count(evals, "eval"), cause.label()));
        }
        sentences
    }
}

fn beyond_chance(movement: &str) -> String {
    format!("The {movement} by more than chance explains.")
}

pub fn p_value(p: f64) -> String {
    if p < 0.001 { "p < 0.001".to_owned() } else { format!("p = {p:.3}") }
}
