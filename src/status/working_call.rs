//! `working_call`: checks that held say nothing of a server on which no call worked.

use crate::record::{Catalog, Check, CheckKind, Ending, Entry, Role, Scope, Trial, WORKING_CALL, transcript};
use crate::suite::Eval;
use crate::support::text;

const NOT_EXPECTED: &str = "no check expects one, as `tool_output: { is_error: true }` would";

/// Works the check out afresh for one conversation. `further` are the checks of the `run` function around it.
pub fn require_working_call(trial: &mut Trial, further: &[Check], catalog: &Catalog) {
    trial.checks.retain(|check| check.kind != CheckKind::WorkingCall || check.scope == Scope::Turn);
    let checks: Vec<_> = trial.checks.iter().chain(further).collect();
    if trial.ending != Ending::Completed || checks.iter().any(|check| !check.passed) {
        return;
    }
    let has_only_guards = !checks.is_empty() && checks.iter().all(|check| check.is_guard());
    let failed = only_errors(trial).or_else(|| no_tools(catalog).filter(|_| has_only_guards));
    trial.checks.extend(failed);
}

/// With no judge, the same goes for each turn whose answer is checked.
pub fn require_working_turns(trial: &mut Trial, eval: &Eval, entries: &[Entry]) {
    if eval.turns.len() < 2 || trial.checks.iter().any(|check| !check.passed || check.role == Role::ExpectedError) {
        return;
    }
    let entries_by_turn = entries.split(|entry| matches!(entry, Entry::Prompt { .. })).skip(1);
    for ((turn, entries), number) in eval.turns.iter().zip(entries_by_turn).zip(1..) {
        let is_checked = turn.expectations().is_some_and(|expected| expected.output.is_some())
            || (number == eval.turns.len() && eval.expectations.output.is_some());
        let calls: Vec<_> = transcript::calls(entries).filter(|call| call.result.origin.is_none()).collect();
        if is_checked && !calls.is_empty() && calls.iter().all(|call| call.result.is_error) {
            let name = format!("turn {number}: {WORKING_CALL}");
            trial.checks.push(Check { name, scope: Scope::Turn, ..failed_check(calls.len(), NOT_EXPECTED) });
        }
    }
}

fn failed_check(errors: usize, other_sign: &str) -> Check {
    let actual = format!("{} ended in an error, and {other_sign}", text::count(errors, "call"));
    Check::failed(CheckKind::WorkingCall, WORKING_CALL, "a call that works", actual)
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
        None => NOT_EXPECTED,
        Some(verdict) if verdict.scores.are_poor() => "the judge's scores are low",
        Some(_) => return None,
    };
    let errors = trial.calls.iter().filter(|call| call.is_error).count();
    Some(Check { by_judge: trial.verdict.is_some(), ..failed_check(errors, other_sign) })
}

fn no_tools(catalog: &Catalog) -> Option<Check> {
    let actual = "a server that lists no tools, and checks that only rule things out";
    let has_none = catalog.tools.iter().all(|tool| tool.other_server.is_some());
    has_none.then(|| Check::failed(CheckKind::WorkingCall, WORKING_CALL, "a tool to call", actual))
}
