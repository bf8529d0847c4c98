//! `working_call`: checks that held say nothing of a server on which no call worked.

use crate::record::{Catalog, Check, CheckKind, Ending, Role, Trial, WORKING_CALL};
use crate::support::text;

/// Works the check out afresh for one conversation. `further` are the checks of the `run` function around it.
pub fn require_working_call(trial: &mut Trial, further: &[Check], catalog: &Catalog) {
    trial.checks.retain(|check| check.kind != CheckKind::WorkingCall);
    let checks: Vec<_> = trial.checks.iter().chain(further).collect();
    if trial.ending != Ending::Completed || checks.iter().any(|check| !check.passed) {
        return;
    }
    let has_only_guards = !checks.is_empty() && checks.iter().all(|check| check.is_guard());
    let failed = only_errors(trial).or_else(|| no_tools(catalog).filter(|_| has_only_guards));
    trial.checks.extend(failed);
}

pub(super) fn has_only_unexpected_errors(trial: &Trial) -> bool {
    trial.has_no_working_call() && trial.checks.iter().all(|check| check.role != Role::ExpectedError)
}

/// The errors may still be what the eval is about, so fair scores speak for the trial.
fn only_errors(trial: &Trial) -> Option<Check> {
    if !has_only_unexpected_errors(trial) {
        return None;
    }
    let other_sign = match &trial.verdict {
        None => "no check expects one, as `tool_output: { is_error: true }` would",
        Some(verdict) if verdict.scores.are_poor() => "the judge's scores are low",
        Some(_) => return None,
    };
    let errors = trial.calls.iter().filter(|call| call.is_error).count();
    let actual = format!("{} ended in an error, and {other_sign}", text::count(errors, "call"));
    let check = Check::failed(CheckKind::WorkingCall, WORKING_CALL, "a call that works", actual);
    Some(Check { by_judge: trial.verdict.is_some(), ..check })
}

fn no_tools(catalog: &Catalog) -> Option<Check> {
    let actual = "a server that lists no tools, and checks that only rule things out";
    let has_none = catalog.tools.iter().all(|tool| tool.other_server.is_some());
    has_none.then(|| Check::failed(CheckKind::WorkingCall, WORKING_CALL, "a tool to call", actual))
}
