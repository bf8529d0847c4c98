//! `suite_pass_rate`: the share of evals that passed, and the failures which that allows.

use std::collections::{BTreeSet, HashSet};

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::baseline::Comparison;
use super::gate::Conclusion;
use crate::record::{Check, CheckKind, EvalOutcome, Run, Status, SuiteRate, Trial};
use crate::status;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct SuiteRates {
    /// One for each rate and model.
    pub rates: Vec<ReachedRate>,
    /// The failed evals that do not set the exit code, by their indexes in `Run::evals`. None is excused as well.
    pub allowed: BTreeSet<usize>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ReachedRate {
    #[serde(flatten)]
    pub asked: SuiteRate,
    /// Only where the run compares models.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub passed: usize,
    /// Without those that were only scored, which had nothing to pass.
    pub evals: usize,
    pub result: RateResult,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RateResult {
    Missed,
    /// It depends on evals that errored or were skipped.
    Undecided,
    Met,
}

/// The evals that one rate is a share of, by their indexes in `Run::evals`.
struct Group<'a> {
    asked: &'a SuiteRate,
    model: Option<&'a String>,
    members: Vec<usize>,
}

impl SuiteRates {
    /// Also takes out of `comparison` what the rates overrule.
    pub(super) fn apply(run: &Run, comparison: Option<&mut Comparison>) -> Self {
        let mut rates = Vec::new();
        let (mut in_missed_rate, mut in_unmet_rate) = (HashSet::<usize>::new(), HashSet::<usize>::new());
        for group in groups(run) {
            let rate = group.reached(run);
            if rate.result == RateResult::Missed {
                in_missed_rate.extend(&group.members);
            }
            if rate.result != RateResult::Met {
                in_unmet_rate.extend(&group.members);
            }
            rates.push(rate);
        }
        let is_allowed = |index: &usize| may_be_allowed(&run.evals[*index]) && !in_unmet_rate.contains(index);
        let mut allowed: BTreeSet<_> = (0..run.evals.len()).filter(is_allowed).collect();
        if let Some(Comparison { verdict, excused, counted, .. }) = comparison {
            excused.retain(|one| !in_missed_rate.contains(&one.index));
            // Short of a regression, an eval counts only since no baseline excuses its kind, such as a direct call.
            if *verdict != Conclusion::Regressed {
                counted.retain(|one| !allowed.contains(&one.index));
            }
            for index in excused.iter().map(|one| one.index).chain(counted.iter().map(|one| one.index)) {
                allowed.remove(&index);
            }
        }
        Self { rates, allowed }
    }

    pub fn is_empty(&self) -> bool {
        self.rates.is_empty()
    }

    pub fn missed(&self) -> impl Iterator<Item = &ReachedRate> {
        self.rates.iter().filter(|rate| rate.result == RateResult::Missed)
    }
}

fn may_be_allowed(eval: &EvalOutcome) -> bool {
    // Forbidden text in an answer or a result, and a confirmation that never came.
    let does_harm = |check: &Check| {
        !check.passed && ((check.kind == CheckKind::Output && check.is_guard()) || check.kind == CheckKind::MissingForm)
    };
    let is_excusable = |trial: &Trial| !trial.has_hard_failure() && !trial.checks.iter().any(does_harm);
    eval.status == Status::Failed && !eval.suite_rates.is_empty() && eval.all_trials().all(is_excusable)
}

/// Each model has to reach a rate by itself. An eval with no model runs once, and counts for each.
fn groups(run: &Run) -> Vec<Group<'_>> {
    let mut by_rate = IndexMap::<_, (&SuiteRate, Vec<usize>)>::new();
    for (index, eval) in run.evals.iter().enumerate().filter(|(_, eval)| eval.status != Status::Scored) {
        for asked in &eval.suite_rates {
            let key = (&asked.file, &asked.tag, asked.rate.to_bits());
            by_rate.entry(key).or_insert((asked, Vec::new())).1.push(index);
        }
    }
    let model_of = |index: &usize| run.evals[*index].model.as_ref().filter(|_| run.compares_models());
    let mut groups = Vec::new();
    for (asked, members) in by_rate.into_values() {
        let models: IndexSet<_> = members.iter().filter_map(model_of).collect();
        for &model in &models {
            let own = members.iter().filter(|index| model_of(index).is_none_or(|own| own == model));
            groups.push(Group { asked, model: Some(model), members: own.copied().collect() });
        }
        if models.is_empty() {
            groups.push(Group { asked, model: None, members });
        }
    }
    groups
}

impl Group<'_> {
    fn reached(&self, run: &Run) -> ReachedRate {
        let count = |status| self.members.iter().filter(|index| run.evals[**index].status == status).count();
        let (passed, evals) = (count(Status::Passed), self.members.len());
        let result = if status::reaches(passed, evals, self.asked.rate) {
            RateResult::Met
        } else if status::reaches(evals - count(Status::Failed), evals, self.asked.rate) {
            RateResult::Undecided
        } else {
            RateResult::Missed
        };
        ReachedRate { asked: self.asked.clone(), model: self.model.cloned(), passed, evals, result }
    }
}
