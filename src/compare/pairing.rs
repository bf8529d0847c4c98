//! Matches each eval with its earlier self, and decides what the two can be compared on.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::calls::CallRules;
use super::fall;
use super::server_faults::{self, ServerFault};
use crate::record::{EvalKind, EvalOutcome, History, Run, Tally, Trial};
use crate::stats::{self, EvalStats, Measured};

/// Why an eval that is in both runs stays out of the tests. Such an eval gates as it would with no baseline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exclusion {
    Edited,
    Stale,
    NoResult,
    JudgeChanged,
    RubricChanged,
    UnacceptedFailure,
}

impl Exclusion {
    pub fn label(self) -> &'static str {
        match self {
            Self::Edited => "edited",
            Self::Stale => "a stale replay",
            Self::NoResult => "errored or skipped in one of the runs",
            Self::JudgeChanged => "rests on the judge, which changed",
            Self::RubricChanged => "rests on the judge, whose rubric changed",
            Self::UnacceptedFailure => "its failure in the baseline was not accepted",
        }
    }
}

pub struct Pair<'a> {
    pub before: Measured<'a>,
    pub after: Measured<'a>,
    /// Where `after` stands among the evals of its run.
    pub index: usize,
    /// What `after` is held to.
    pub history: Option<History>,
    pub exclusion: Option<Exclusion>,
    /// Why the two sides' scores are not on one scale, if they are not.
    pub scale_change: Option<Exclusion>,
    /// Only against a baseline.
    pub server_fault: Option<ServerFault>,
    /// For the exact test of a fall. Only against a baseline.
    pub alpha: f64,
}

impl<'a> Pair<'a> {
    fn new(before: Measured<'a>, after: Measured<'a>, index: usize, history: Option<History>) -> Self {
        let mut pair =
            Self { before, after, index, history, exclusion: None, scale_change: None, server_fault: None, alpha: 0.0 };
        pair.scale_change = pair.find_scale_change();
        pair.exclusion = pair.find_exclusion();
        if pair.scale_change.is_some()
            && pair.exclusion.is_none()
            && let Some(history) = &mut pair.history
        {
            history.forget_scores();
        }
        pair
    }

    fn find_scale_change(&self) -> Option<Exclusion> {
        let (judge, rubric) = match &self.history {
            Some(history) => (&history.judge, (history.total().judged > 0).then(|| history.rubric.clone())),
            None => (&self.before.eval.judge, self.before.eval.rubric()),
        };
        if judge.as_ref()? != self.after.eval.judge.as_ref()?
            || self.changed_host_models(|trial| &trial.judge_host_models).is_some()
        {
            return Some(Exclusion::JudgeChanged);
        }
        (rubric? != self.after.eval.rubric()?).then_some(Exclusion::RubricChanged)
    }

    /// Those that a host used before and after, if no model is in both. A host may choose among several in any run.
    pub fn changed_host_models(&self, of_trial: fn(&Trial) -> &Vec<String>) -> Option<[Vec<String>; 2]> {
        let used = |side: Measured| side.eval.all_trials().flat_map(of_trial).cloned().collect::<BTreeSet<_>>();
        let (before, after) = (used(self.before), used(self.after));
        let has_changed = !before.is_empty() && !after.is_empty() && before.is_disjoint(&after);
        has_changed.then(|| [before, after].map(Vec::from_iter))
    }

    fn find_exclusion(&self) -> Option<Exclusion> {
        let Some(history) = &self.history else {
            return Some(reason_for_no_history(self.before));
        };
        if !self.after.eval.trials.iter().any(Trial::has_result) {
            Some(Exclusion::NoResult)
        } else if history.fingerprint != self.after.eval.fingerprint {
            Some(Exclusion::Edited)
        } else if self.after.stats.is_stale() {
            Some(Exclusion::Stale)
        } else if rests_on_judge(self.before) || rests_on_judge(self.after) {
            self.scale_change
        } else {
            None
        }
    }

    pub fn comparable_history(&self) -> Option<&History> {
        if self.exclusion.is_some() { None } else { self.history.as_ref() }
    }

    pub fn earlier_runs(&self) -> &[Tally] {
        self.history.as_ref().map_or(&[], |history| &history.runs)
    }

    /// A `call` eval has no model and so no noise to allow for.
    pub fn is_tested(&self) -> bool {
        self.after.eval.kind != EvalKind::Call && self.exclusion.is_none()
    }
}

fn reason_for_no_history(before: Measured) -> Exclusion {
    if before.eval.has_unaccepted_failure {
        Exclusion::UnacceptedFailure
    } else if before.stats.is_stale() {
        Exclusion::Stale
    } else {
        Exclusion::NoResult
    }
}

fn rests_on_judge(side: Measured) -> bool {
    let mut checks = side.eval.trials.iter().flat_map(|trial| &trial.checks);
    side.stats.pass_rate.is_none() || checks.any(|check| check.by_judge)
}

/// Calls `work` with each eval of `run` that the baseline has too, beside its earlier self.
pub fn with_pairs<T>(run: &Run, baseline: &Run, work: impl FnOnce(&[Pair]) -> T) -> T {
    let stats_before: Vec<_> = baseline.evals.iter().map(EvalStats::of).collect();
    let stats_after: Vec<_> = run.evals.iter().map(EvalStats::of).collect();
    let before = stats::measured(&baseline.evals, &stats_before);
    let after = stats::measured(&run.evals, &stats_after);
    work(&with_history(&before, &after, &CallRules::of(run), fall::alpha_against(baseline)))
}

/// Pairs a run with its baseline.
pub fn with_history<'a>(
    before: &[Measured<'a>],
    after: &[Measured<'a>],
    rules: &CallRules,
    alpha: f64,
) -> Vec<Pair<'a>> {
    let mut pairs = pairs(before, after, History::behind);
    for pair in &mut pairs {
        let (before, after) = (pair.before.eval, pair.after.eval);
        pair.alpha = alpha;
        if let Some(history) = pair.history.as_mut().filter(|history| history.fingerprint == after.fingerprint) {
            pair.server_fault = server_faults::find(before, after, history, rules.reader(after));
        }
    }
    pairs
}

/// Pairs two sets of outcomes on their own trials alone.
pub fn without_history<'a>(before: &[Measured<'a>], after: &[Measured<'a>]) -> Vec<Pair<'a>> {
    pairs(before, after, History::starting_with)
}

fn pairs<'a>(
    before: &[Measured<'a>],
    after: &[Measured<'a>],
    history_of: fn(&EvalOutcome) -> Option<History>,
) -> Vec<Pair<'a>> {
    let old = by_name(before);
    let new = by_name(after);
    let mut pairs = Vec::new();
    for (index, now) in after.iter().enumerate() {
        let name = now.eval.name.as_str();
        let namesakes = old.get(name).map_or(&[][..], Vec::as_slice);
        if let Some(then) = earlier_self(now.eval, new[name].len() == 1, namesakes, |then| then.eval) {
            pairs.push(Pair::new(*then, *now, index, history_of(then.eval)));
        }
    }
    pairs
}

/// The namesake with the same model; or, where each side has just one eval of that name, that one.
pub fn earlier_self<'a, T>(
    eval: &EvalOutcome,
    is_only_one: bool,
    namesakes: &'a [T],
    outcome: fn(&T) -> &EvalOutcome,
) -> Option<&'a T> {
    match namesakes {
        [only] if is_only_one => Some(only),
        _ => namesakes.iter().find(|then| outcome(then).model == eval.model),
    }
}

fn by_name<'a>(all: &[Measured<'a>]) -> HashMap<&'a str, Vec<Measured<'a>>> {
    let mut groups = HashMap::<&str, Vec<_>>::new();
    for one in all {
        groups.entry(&one.eval.name).or_default().push(*one);
    }
    groups
}
