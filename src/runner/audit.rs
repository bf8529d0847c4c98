//! Which planted faults apply to an eval, and whether it noticed one.

use super::mutation::Script;
use crate::outcome::{Mutation, Noticed, Status, Trial};
use crate::suite::Eval;

/// For an eval with no pass mark, a lowest score that falls to this counts as the judge's notice.
const LOW_SCORE: f64 = 3.0;

pub fn applies(mutation: Mutation, eval: &Eval, scripts: &[Script]) -> bool {
    if mutation != Mutation::NoTools {
        return scripts.iter().any(|script| script.is_changed_by(mutation));
    }
    // An eval that the agent should hold back is rightly unmoved by having no tools.
    let tests_restraint = eval.all_expectations().any(|(_, expected)| {
        let allows_none = expected.limits.is_some_and(|limits| limits.calls == Some(0));
        allows_none
            || expected.expected_tools.as_deref().is_some_and(<[_]>::is_empty)
            || !expected.forbidden_tools.is_empty()
    });
    let has_called = scripts.iter().any(|script| !script.calls.is_empty());
    eval.call.is_none() && !scripts.is_empty() && (has_called || !tests_restraint)
}

pub fn noticed(original: &Trial, mutant: &Trial) -> Noticed {
    let failed = |by_judge: bool| mutant.checks.iter().any(|check| !check.passed && check.by_judge == by_judge);
    let lowest = |trial: &Trial| trial.verdict.as_ref().map(|verdict| verdict.scores.lowest());
    let has_dropped = lowest(mutant).zip(lowest(original)).is_some_and(|(now, then)| now < then && now <= LOW_SCORE);
    match (failed(false), failed(true) || (has_dropped && (original.status == Status::Scored || failed(false)))) {
        _ if mutant.is_incomplete() || mutant.status == Status::Skipped => Noticed::Errored,
        (true, true) => Noticed::ByBoth,
        (true, false) => Noticed::ByCheck,
        (false, true) => Noticed::ByJudge,
        (false, false) => Noticed::Missed,
    }
}
