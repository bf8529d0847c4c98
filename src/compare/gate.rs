//! Decides which failures a baseline excuses, and whether a run is worse than it. A failure counts unless it is shown
//! to be the eval's own noise. docs/statistics.md gives the reasoning and the error rates.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::delta::PairedDeltas;
use super::fall::{self, Fall};
use super::history::named_checks;
use super::pairing::{self, Exclusion, Pair};
use crate::record::{Breach, EvalKind, History, Run, Status, Tally, Trial};
use crate::stats;
use crate::stats::{EvalStats, Measured};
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

/// Why an eval counts against the run, whatever its baseline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Crash,
    MissingTool,
    InvalidResult,
    NewForbiddenCall,
    NewForbiddenText,
    CallEval,
    MissedPassRate,
    ConfirmedFall,
    /// It did clearly worse, and was not run again until that was decided.
    UnconfirmedFall,
}

impl Cause {
    /// Completes "2 evals ...".
    pub fn label(self) -> &'static str {
        match self {
            Self::Crash => "crashed or hung the server",
            Self::MissingTool => "named a tool that the server lacks",
            Self::InvalidResult => "got a result that clients refuse",
            Self::NewForbiddenCall => "made a new forbidden call",
            Self::NewForbiddenText => "got new forbidden text in a result",
            Self::CallEval => "failed a direct call",
            Self::MissedPassRate => "missed the suite's pass_rate",
            Self::ConfirmedFall => "did worse by more than chance explains",
            Self::UnconfirmedFall => "did clearly worse, with too few trials to clear that",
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

/// What the gate makes of one eval.
#[derive(Debug, Clone, Copy)]
pub(super) struct Ruling {
    pub fall: Fall,
    pub cause: Option<Cause>,
    /// It counts, and its history was not like this.
    pub is_regression: bool,
}

pub(super) struct Gate<'a> {
    /// The evals that can be compared, `call` evals among them.
    pub rulings: Vec<(&'a Pair<'a>, Ruling)>,
    pub deltas: PairedDeltas,
    passes_alpha: f64,
}

impl<'a> Gate<'a> {
    pub fn new(pairs: &'a [Pair<'a>]) -> Self {
        let tested: Vec<_> = pairs.iter().filter(|pair| pair.is_tested()).collect();
        let alpha = ONE_EVAL_ALPHA.min(ALL_EVALS_ALPHA / tested.len() as f64);
        let comparable = pairs.iter().filter_map(|pair| Some((pair, pair.comparable_history()?)));
        let rulings = comparable.map(|(pair, history)| (pair, rule(pair, history, alpha))).collect();
        let with_history =
            tested.iter().filter(|pair| pair.history.as_ref().is_some_and(|history| history.runs.len() > 1));
        let passes_alpha =
            if with_history.count() * 2 > tested.len() { PASSES_ALPHA_WITH_HISTORY } else { PASSES_ALPHA };
        Self { rulings, deltas: PairedDeltas::of(&tested), passes_alpha }
    }

    /// Says so if many evals got worse together.
    fn suite_fell(&self) -> Option<String> {
        let tests =
            [("pass rate", self.deltas.passes, self.passes_alpha), ("lowest score", self.deltas.scores, SCORES_ALPHA)];
        tests.into_iter().find_map(|(name, delta, alpha)| beyond_chance(name, "fell", delta?.p_worse, alpha))
    }

    fn suite_rose(&self) -> Option<String> {
        let tests = [("pass rate", self.deltas.passes), ("lowest score", self.deltas.scores)];
        tests.into_iter().find_map(|(name, delta)| beyond_chance(name, "rose", delta?.p_better, RISE_ALPHA))
    }

    /// The failed evals that do not set the exit code. Where the whole suite fell, no failure is shown to be noise.
    pub fn excused(&self) -> Vec<(&'a Pair<'a>, Excuse)> {
        if self.suite_fell().is_some() {
            return Vec::new();
        }
        let mut excused = Vec::new();
        for (pair, ruling) in &self.rulings {
            let eval = pair.after.eval;
            if eval.status == Status::Failed && ruling.cause.is_none() {
                let has_passed = Tally::of(eval.trials.iter().chain(&eval.extra_trials)).passes().passed > 0;
                excused.push((*pair, if has_passed { Excuse::KnownFlaky } else { Excuse::StillFailing }));
            }
        }
        excused
    }

    /// The verdict, and its reason in a sentence or two.
    pub fn conclude(&self) -> (Conclusion, String) {
        if self.rulings.is_empty() {
            return (
                Conclusion::TooLittleData,
                "No eval could be compared. Failures count as with no baseline.".into(),
            );
        }
        let regressions = self.rulings.iter().filter(|(_, ruling)| ruling.is_regression);
        let mut causes: Vec<_> = regressions.filter_map(|(_, ruling)| ruling.cause).collect();
        causes.sort();
        let mut reasons = Vec::from_iter(self.suite_fell());
        let has_suite_fallen = !reasons.is_empty();
        for alike in causes.chunk_by(|one, next| one == next) {
            if !(has_suite_fallen && alike[0] == Cause::UnconfirmedFall) {
                reasons.push(format!("{} {}.", count(alike.len(), "eval"), alike[0].label()));
            }
        }
        if !reasons.is_empty() {
            return (Conclusion::Regressed, reasons.join(" "));
        }
        let reason = match self.suite_rose() {
            Some(rise) => format!("Nothing fell by more than chance explains. {rise}"),
            None => "Neither passes nor scores fell by more than chance explains.".to_owned(),
        };
        (Conclusion::NoEvidenceOfChange, reason)
    }
}

fn beyond_chance(measure: &str, verb: &str, p: f64, alpha: f64) -> Option<String> {
    (p <= alpha).then(|| format!("The {measure} {verb} by more than chance explains ({}).", p_value(p)))
}

fn rule(pair: &Pair, history: &History, alpha: f64) -> Ruling {
    let eval = pair.after.eval;
    let earlier = history.total();
    let trials = || eval.trials.iter().chain(&eval.extra_trials);
    let fall = fall::assess(eval, history, alpha);
    let has_failed = eval.status == Status::Failed;

    let cause = if let Some(breach) = trials().filter_map(|trial| unexcused_breach(trial, &earlier)).min() {
        Some(breach)
    } else if has_failed && eval.kind == EvalKind::Call {
        Some(Cause::CallEval)
    } else if has_failed && (eval.has_pass_rate || eval.pass_rate < 1.0) {
        Some(Cause::MissedPassRate)
    } else {
        match fall {
            Fall::None | Fall::Cleared => None,
            Fall::Confirmed => Some(Cause::ConfirmedFall),
            Fall::Open(_) => Some(Cause::UnconfirmedFall),
        }
    };
    let now = Tally::of(trials());
    let is_new = (now.failed > 0 && earlier.failed == 0)
        || now.failed_checks.keys().any(|name| !earlier.failed_checks.contains_key(name));
    let has_fallen = matches!(fall, Fall::Confirmed | Fall::Open(_));
    Ruling { fall, cause, is_regression: cause.is_some() && (is_new || has_fallen) }
}

/// A forbidden call or forbidden text may be noise where the history holds it too. No other breach may.
fn unexcused_breach(trial: &Trial, earlier: &Tally) -> Option<Cause> {
    if trial.has_crashed() {
        return Some(Cause::Crash);
    }
    let causes = named_checks(trial).into_iter().filter_map(|(name, check)| match check.breach()? {
        Breach::Crash => Some(Cause::Crash),
        Breach::MissingTool => Some(Cause::MissingTool),
        Breach::InvalidResult => Some(Cause::InvalidResult),
        Breach::ForbiddenCall | Breach::ForbiddenText if earlier.failed_checks.contains_key(&name) => None,
        Breach::ForbiddenCall => Some(Cause::NewForbiddenCall),
        Breach::ForbiddenText => Some(Cause::NewForbiddenText),
    });
    causes.min()
}

/// Calls `work` with each eval of `run` that the baseline has too, beside its earlier self.
fn with_pairs<T>(run: &Run, baseline: &Run, work: impl FnOnce(&[Pair]) -> T) -> T {
    let stats_now: Vec<_> = run.evals.iter().map(EvalStats::of).collect();
    let stats_then: Vec<_> = baseline.evals.iter().map(EvalStats::of).collect();
    let now: Vec<Measured> = stats::measured(&run.evals, &stats_now);
    let then = stats::measured(&baseline.evals, &stats_then);
    work(&pairing::with_history(&then, &now))
}

/// The evals to run again, by their place in `run.evals`, and how many trials each needs next. Ask again after those.
pub fn extra_trials_wanted(run: &Run, baseline: &Run) -> Vec<(usize, usize)> {
    with_pairs(run, baseline, |pairs| {
        let gate = Gate::new(pairs);
        // No further trial could change the verdict, and a broken server would make every eval a suspect.
        if gate.suite_fell().is_some() {
            return Vec::new();
        }
        let mut wanted = Vec::new();
        for (pair, ruling) in &gate.rulings {
            let eval = pair.after.eval;
            let can_go_on = eval.extra_trials.iter().all(|trial| trial.has_result() && !trial.is_incomplete());
            if let (Fall::Open(trials), Some(Cause::UnconfirmedFall), true) = (ruling.fall, ruling.cause, can_go_on) {
                wanted.push((pair.place, trials));
            }
        }
        wanted
    })
}

/// Gives each unchanged eval its history, with this run added unless it counts. So a regression stays one until it is
/// mended, even where its report becomes the next baseline.
pub fn carry_history(run: &mut Run, baseline: &Run) {
    let histories = with_pairs(run, baseline, |pairs| {
        let gate = Gate::new(pairs);
        let has_suite_fallen = gate.suite_fell().is_some();
        let has_suite_risen = gate.suite_rose().is_some();
        let mut histories = Vec::new();
        for pair in pairs.iter().filter(|pair| matches!(pair.exclusion, Some(Exclusion::NoResult | Exclusion::Stale))) {
            histories.push((pair.place, pair.history.clone()));
        }
        for (pair, ruling) in &gate.rulings {
            let mut history = pair.history.clone();
            if let Some(history) = &mut history
                && ruling.cause.is_none()
                && !has_suite_fallen
            {
                history.add(pair.after.eval);
                // A suite that got better is held to that from now on, except where this run fell short.
                if has_suite_risen && ruling.fall == Fall::None {
                    history.runs.drain(..history.runs.len() - 1);
                }
            }
            histories.push((pair.place, history));
        }
        histories
    });
    for eval in &mut run.evals {
        eval.history = None;
    }
    for (place, history) in histories {
        run.evals[place].history = history;
    }
    mark_unaccepted_failures(run, baseline);
}

/// An eval with no history starts one from its own trials. After a failure that counted, that would excuse the next.
fn mark_unaccepted_failures(run: &mut Run, baseline: &Run) {
    let marked_before: HashSet<_> = with_pairs(run, baseline, |pairs| {
        pairs.iter().filter(|pair| pair.before.eval.has_unaccepted_failure).map(|pair| pair.place).collect()
    });
    for (place, eval) in run.evals.iter_mut().enumerate() {
        let has_passed = matches!(eval.status, Status::Passed | Status::Scored) && !eval.is_stale();
        let is_failing = eval.status == Status::Failed || (marked_before.contains(&place) && !has_passed);
        eval.has_unaccepted_failure = is_failing && eval.history.is_none();
    }
}

pub fn p_value(p: f64) -> String {
    if p < 0.001 { "p < 0.001".to_owned() } else { format!("p = {p:.3}") }
}
