//! Which planted faults apply to an eval, and whether it noticed one.

use std::sync::Arc;

use super::backend::RecordedCalls;
use crate::record::{CheckKind, Mutation, Noticed, Status, Trial};
use crate::stats;
use crate::suite::Eval;

pub fn applies(mutation: Mutation, eval: &Eval, conversations: &[Arc<RecordedCalls>]) -> bool {
    if mutation != Mutation::NoTools {
        return conversations.iter().any(|recorded| recorded.is_changed_by(mutation));
    }
    // An eval that the agent should hold back is rightly unmoved by having no tools.
    let tests_restraint = eval.all_expectations().any(|(_, expected)| {
        let allows_none = expected.limits.is_some_and(|limits| limits.calls == Some(0));
        allows_none
            || expected.expected_tools.as_deref().is_some_and(<[_]>::is_empty)
            || !expected.forbidden_tools.is_empty()
    });
    let has_called = conversations.iter().any(|recorded| !recorded.calls.is_empty());
    eval.call.is_none() && !conversations.is_empty() && (has_called || !tests_restraint)
}

/// Lower scores alone fail no eval, so they count only for one that has nothing else to go by.
pub fn noticed(original: &Trial, mutant: &Trial) -> Noticed {
    if mutant.is_incomplete() || mutant.status == Status::Skipped {
        return Noticed::Errored;
    }
    // What every eval gets unasked says nothing about this one's own checks.
    let own_failures = || mutant.checks.iter().filter(|check| !check.passed && check.kind != CheckKind::WorkingCall);
    let by_check = mutant.has_crashed() || own_failures().any(|check| !check.by_judge);
    let judge_counts = own_failures().next().is_some() || original.status == Status::Scored;
    // A missing answer is not judged, but no judge would have passed it.
    let rests_on_judge = original.status == Status::Scored || original.checks.iter().any(|check| check.by_judge);
    if mutant.fault.is_some() && rests_on_judge && !by_check {
        return Noticed::ByJudge;
    }
    match (by_check, judge_counts && stats::judge_noticed(original, mutant)) {
        (true, true) => Noticed::ByBoth,
        (true, false) => Noticed::ByCheck,
        (false, true) => Noticed::ByJudge,
        (false, false) => Noticed::Missed,
    }
}
