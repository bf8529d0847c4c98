//! Totals of an audit: which planted faults were noticed, and by what.

use serde::Serialize;

use super::math::Rate;
use crate::record::{EvalId, Mutant, Mutation, Noticed, Run, Trial};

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
        let mut judged = 0;
        let mut judge_caught = 0;
        for eval in &run.evals {
            for mutant in eval.mutants.iter().filter(|mutant| ended(mutant) && mutant.trial.verdict.is_some()) {
                judged += 1;
                if by_judge(mutant)
                    || eval.trials.first().is_some_and(|original| judge_noticed(original, &mutant.trial))
                {
                    judge_caught += 1;
                }
            }
        }
        let untouched =
            run.evals.iter().filter(|eval| eval.mutants.iter().all(|m| m.noticed == Noticed::NotApplicable));
        let unaudited: Vec<_> = untouched.map(id).collect();
        Self {
            audited: run.evals.len() - unaudited.len(),
            unaudited,
            hollow: run.evals.iter().filter(|eval| eval.is_hollow()).map(id).collect(),
            ignore_results: run.evals.iter().filter(|eval| eval.ignores_results()).map(id).collect(),
            planted: total(|row| row.planted),
            noticed: total(|row| row.noticed),
            errored: mutants().filter(|mutant| mutant.noticed == Noticed::Errored).count(),
            judge_caught,
            judge_catch_rate: Rate::new(judge_caught as f64, judged),
            by_mutation: by_mutation.into(),
        }
    }
}

/// The judge failed one of its checks, or its lowest score fell to a low one.
pub fn judge_noticed(original: &Trial, mutant: &Trial) -> bool {
    const LOW_SCORE: f64 = 3.0;
    let has_dropped = match (&original.verdict, &mutant.verdict) {
        (Some(then), Some(now)) => now.scores.lowest() < then.scores.lowest() && now.scores.lowest() <= LOW_SCORE,
        _ => false,
    };
    has_dropped || mutant.checks.iter().any(|check| check.by_judge && !check.passed)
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
