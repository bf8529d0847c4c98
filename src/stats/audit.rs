//! Totals of an audit: which planted faults were noticed, and by what.

use serde::Serialize;

use super::math::Rate;
use super::pairing::EvalId;
use crate::outcome::{Mutant, Mutation, Noticed, Run};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct AuditTotals {
    /// Evals that were run again with planted faults.
    pub audited: usize,
    /// Evals that were not: they did not pass, or no fault applies to them.
    pub unaudited: Vec<EvalId>,
    /// Evals that noticed no fault, and so prove nothing.
    pub hollow: Vec<EvalId>,
    /// Planted faults whose run ended. Those that errored or did not apply are left out.
    pub planted: usize,
    /// How many of them a check or the judge noticed.
    pub noticed: usize,
    /// Planted faults whose run errored.
    pub errored: usize,
    /// How many the judge noticed, whether or not a check did too.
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
    pub(super) fn of(run: &Run) -> Self {
        let id = |eval| EvalId::of(eval, run.compares_models());
        let mutants = || run.evals.iter().flat_map(|eval| &eval.mutants);
        let by_mutation = Mutation::ALL.map(|mutation| {
            let count = |holds: fn(&Mutant) -> bool| mutants().filter(|m| m.mutation == mutation && holds(m)).count();
            MutationTotals {
                mutation,
                planted: count(ended),
                noticed: count(|mutant| by_check(mutant) || by_judge(mutant)),
                by_check: count(by_check),
                by_judge: count(by_judge),
            }
        });
        let total = |field: fn(&MutationTotals) -> usize| by_mutation.iter().map(field).sum::<usize>();
        let judged = mutants().filter(|m| by_judge(m) || (ended(m) && m.trial.verdict.is_some())).count();
        let untouched =
            run.evals.iter().filter(|eval| eval.mutants.iter().all(|m| m.noticed == Noticed::NotApplicable));
        let unaudited: Vec<_> = untouched.map(id).collect();
        let judge_caught = total(|row| row.by_judge);
        Self {
            audited: run.evals.len() - unaudited.len(),
            unaudited,
            hollow: run.evals.iter().filter(|eval| eval.is_hollow()).map(id).collect(),
            planted: total(|row| row.planted),
            noticed: total(|row| row.noticed),
            errored: mutants().filter(|mutant| mutant.noticed == Noticed::Errored).count(),
            judge_caught,
            judge_catch_rate: Rate::new(judge_caught as f64, judged),
            by_mutation: by_mutation.into(),
        }
    }
}

fn ended(mutant: &Mutant) -> bool {
    !matches!(mutant.noticed, Noticed::NotApplicable | Noticed::Errored)
}

fn by_check(mutant: &Mutant) -> bool {
    matches!(mutant.noticed, Noticed::ByCheck | Noticed::ByBoth)
}

fn by_judge(mutant: &Mutant) -> bool {
    matches!(mutant.noticed, Noticed::ByJudge | Noticed::ByBoth)
}
