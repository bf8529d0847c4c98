//! `working_call`: checks that held say nothing of a server on which no call worked.

use std::ops::Range;

use crate::record::{
    Catalog, Check, CheckKind, DECLINED_UNASKED, Ending, Entry, Role, Scope, Trial, WORKING_CALL, transcript,
};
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

/// With no judge, the same goes for each turn whose answer is checked. `checks_by_turn` are ranges of the trial's.
pub fn require_working_turns(trial: &mut Trial, checks_by_turn: &[Range<usize>], entries: &[Entry]) {
    let turns = checks_by_turn.len();
    if turns < 2 || trial.checks.iter().any(|check| !check.passed) {
        return;
    }
    let asks_for_answer = |check: &Check| check.kind == CheckKind::Output && check.role == Role::Demand;
    let of_eval = || trial.checks.iter().filter(|check| check.scope == Scope::Eval);
    let mut failed = Vec::new();
    for ((range, entries), number) in checks_by_turn.iter().zip(transcript::turns(entries)).zip(1..) {
        let own = &trial.checks[range.clone()];
        let is_checked = own.iter().any(asks_for_answer) || (number == turns && of_eval().any(asks_for_answer));
        let expects_error = own.iter().chain(of_eval()).any(Check::allows_error);
        let calls: Vec<_> = transcript::calls(entries).filter(|call| call.result.origin.is_none()).collect();
        let has_working_call = calls.iter().any(|call| !call.result.is_error && !call.result.was_declined);
        if is_checked && !expects_error && !calls.is_empty() && !has_working_call {
            let name = format!("turn {number}: {WORKING_CALL}");
            let was_declined = calls.iter().any(|call| call.result.was_declined);
            failed.push(Check { name, scope: Scope::Turn, ..failed_check(calls.len(), was_declined, NOT_EXPECTED) });
        }
    }
    trial.checks.extend(failed);
}

fn failed_check(errors: usize, was_declined: bool, other_sign: &str) -> Check {
    let actual = if was_declined {
        DECLINED_UNASKED.to_owned()
    } else {
        format!("{} ended in an error, and {other_sign}", text::count(errors, "call"))
    };
    Check::failed(CheckKind::WorkingCall, WORKING_CALL, "a call that works", actual)
}

pub(super) fn has_only_unexpected_errors(trial: &Trial) -> bool {
    trial.has_no_working_call() && !trial.checks.iter().any(Check::allows_error)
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
    let was_declined = trial.calls.iter().any(|call| call.was_declined);
    Some(Check { by_judge: trial.verdict.is_some(), ..failed_check(errors, was_declined, other_sign) })
}

fn no_tools(catalog: &Catalog) -> Option<Check> {
    let actual = "a server that lists no tools, and checks that only rule things out";
    let has_none = catalog.tools.iter().all(|tool| tool.other_server.is_some());
    has_none.then(|| Check::failed(CheckKind::WorkingCall, WORKING_CALL, "a tool to call", actual))
}
