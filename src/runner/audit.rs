//! Which planted faults apply to an eval, and whether it noticed one.

use super::mutation::Script;
use crate::outcome::{Mutation, Noticed, Status, Trial};
use crate::stats;
use crate::suite::Eval;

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

/// Lower scores alone fail no eval, so they count only for one that has nothing else to go by.
pub fn noticed(original: &Trial, mutant: &Trial) -> Noticed {
    if mutant.is_incomplete() || mutant.status == Status::Skipped {
        return Noticed::Errored;
    }
    let by_check = mutant.fault.is_some() || mutant.checks.iter().any(|check| !check.passed && !check.by_judge);
    let judge_counts = mutant.status == Status::Failed || original.status == Status::Scored;
    match (by_check, judge_counts && stats::judge_noticed(original, mutant)) {
        (true, true) => Noticed::ByBoth,
        (true, false) => Noticed::ByCheck,
        (false, true) => Noticed::ByJudge,
        (false, false) => Noticed::Missed,
    }
}
