//! Totals of an audit: which planted faults were noticed, and by what.

use serde::Serialize;

use super::math::Rate;
use crate::record::{EvalId, EvalOutcome, Mutant, Mutation, Noticed, Run, Trial};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct AuditTotals {
    /// Evals that were run again with planted faults.
    pub audited: usize,
    /// Evals that were not: they did not pass, or no fault applies to them.
    pub unaudited: Vec<EvalId>,
    /// Evals that noticed no fault, and so prove nothing.
    pub hollow: Vec<EvalId>,
    /// Evals that noticed some fault, but would pass whatever the results said.
    pub ignore_results: Vec<EvalId>,
    /// Planted faults whose run ended. Those that errored or did not apply are left out.
    pub planted: usize,
    /// How many of them a check or the judge noticed.
    pub noticed: usize,
    /// Planted faults whose run errored.
    pub errored: usize,
    /// How many the judge noticed, whether or not that made the eval fail.
    pub judge_caught: usize,
    /// That, as a share of the planted faults that the judge was shown; none where it was shown none.
    pub judge_catch_rate: Option<Rate>,
    /// In the order of `Mutation::ALL`.
    pub by_mutation: Vec<MutationTotals>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct MutationTotals {
    pub mutation: Mutation,
    pub planted: usize,
    pub noticed: usize,
    /// A fault that both noticed counts here and under `by_judge`.
    pub by_check: usize,
    pub by_judge: usize,
}

impl AuditTotals {
    pub fn of(run: &Run) -> Self {
        let mutants: Vec<_> = run.evals.iter().flat_map(|eval| &eval.mutants).collect();
        let by_mutation: Vec<_> =
            Mutation::ALL.iter().map(|&mutation| MutationTotals::of(mutation, &mutants)).collect();
        let mut judged = 0;
        let mut judge_caught = 0;
        for eval in &run.evals {
            for mutant in eval.mutants.iter().filter(|mutant| has_ended(mutant) && mutant.trial.verdict.is_some()) {
                judged += 1;
                if is_caught_by_judge(eval, mutant) {
                    judge_caught += 1;
                }
            }
        }
        let unaudited = ids_where(run, is_unaudited);
        Self {
            audited: run.evals.len() - unaudited.len(),
            unaudited,
            hollow: ids_where(run, EvalOutcome::is_hollow),
            ignore_results: ids_where(run, EvalOutcome::ignores_results),
            planted: by_mutation.iter().map(|row| row.planted).sum(),
            noticed: by_mutation.iter().map(|row| row.noticed).sum(),
            errored: mutants.iter().filter(|mutant| mutant.noticed == Noticed::Errored).count(),
            judge_caught,
            judge_catch_rate: Rate::new(judge_caught as f64, judged),
            by_mutation,
        }
    }
}

impl MutationTotals {
    fn of(mutation: Mutation, all: &[&Mutant]) -> Self {
        let mutants = || all.iter().filter(|mutant| mutant.mutation == mutation);
        Self {
            mutation,
            planted: mutants().filter(|mutant| has_ended(mutant)).count(),
            noticed: mutants().filter(|mutant| by_check(mutant) || by_judge(mutant)).count(),
            by_check: mutants().filter(|mutant| by_check(mutant)).count(),
            by_judge: mutants().filter(|mutant| by_judge(mutant)).count(),
        }
    }
}

fn ids_where(run: &Run, holds: fn(&EvalOutcome) -> bool) -> Vec<EvalId> {
    run.evals.iter().filter(|eval| holds(eval)).map(|eval| EvalId::of(eval, run.compares_models())).collect()
}

fn is_unaudited(eval: &EvalOutcome) -> bool {
    eval.mutants.iter().all(|mutant| mutant.noticed == Noticed::NotApplicable)
}

fn is_caught_by_judge(eval: &EvalOutcome, mutant: &Mutant) -> bool {
    by_judge(mutant) || eval.trials.first().is_some_and(|original| judge_noticed(original, &mutant.trial))
}

/// The judge failed one of its checks, or its lowest score fell to a low one.
pub fn judge_noticed(original: &Trial, mutant: &Trial) -> bool {
    const LOW_SCORE: f64 = 3.0;
    let has_dropped = match (original.lowest_score(), mutant.lowest_score()) {
        (Some(before), Some(after)) => after < before && after <= LOW_SCORE,
        _ => false,
    };
    has_dropped || mutant.checks.iter().any(|check| check.by_judge && !check.passed)
}

fn has_ended(mutant: &Mutant) -> bool {
    !matches!(mutant.noticed, Noticed::NotApplicable | Noticed::Errored)
}

fn by_check(mutant: &Mutant) -> bool {
    matches!(mutant.noticed, Noticed::ByCheck | Noticed::ByBoth)
}

fn by_judge(mutant: &Mutant) -> bool {
    matches!(mutant.noticed, Noticed::ByJudge | Noticed::ByBoth)
}
