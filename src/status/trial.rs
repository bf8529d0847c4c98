//! A trial's status. `table` holds every way to a pass.

use super::scores::verdict_checks;
use super::working_call::{has_only_unexpected_errors, require_working_call};
use crate::record::{Catalog, Check, CheckKind, Ending, Fault, Halt, Role, Status, Trial, Verdict};
use crate::suite::MinScore;

const NOTHING_CHECKED: &str = "Nothing was checked and nothing was judged. Add a check, or a judge.";
const NOTHING_SERVED: &str = "Nothing was checked: no call reached the server under test, and `tool_output` leaves out \
    stubs, other servers and calls that are held back. Add `expected_tools`, or let the call run.";

#[derive(Clone, Copy)]
enum Checks {
    None,
    /// All held, but doing nothing would meet them too.
    OnlyGuards,
    /// All held, but every call ended in an error that none expects, and none asks anything of the answer.
    DespiteErrors,
    Held,
    Failed,
}

#[derive(Clone, Copy)]
enum Judged {
    No,
    Poor,
    Fair,
}

fn table(trial: &Trial) -> Status {
    match (trial.ending, checks_of(trial), judged_of(trial)) {
        (Ending::Completed, _, _) if trial.repeat_of.is_some() && !trial.has_hard_failure() => Status::Skipped,
        (Ending::Crashed | Ending::NoAnswer, _, _) | (_, Checks::Failed, _) => Status::Failed,
        (Ending::Error | Ending::Unjudged, _, _) if trial.fault.is_some() => Status::Errored,
        (Ending::Error | Ending::Unjudged | Ending::Stopped, _, _) => Status::Skipped,
        (Ending::Completed, Checks::Held, _) => Status::Passed,
        (Ending::Completed, Checks::OnlyGuards, Judged::No | Judged::Fair) => Status::Passed,
        (Ending::Completed, Checks::OnlyGuards, Judged::Poor) => Status::Scored,
        (Ending::Completed, Checks::None | Checks::DespiteErrors, Judged::Poor | Judged::Fair) => Status::Scored,
        // `working_call` fails such a conversation, so this is a nested eval whose `pass_rate` has forgiven that.
        (Ending::Completed, Checks::DespiteErrors, Judged::No) => Status::Passed,
        (Ending::Completed, Checks::None, Judged::No) => Status::Errored,
    }
}

/// Sets the status from the trial's ending, checks, calls and verdict. Call it again after any change to those.
pub fn decide(trial: &mut Trial) {
    trial.status = table(trial);
    if trial.ending == Ending::Completed {
        let is_unserved = !trial.calls.is_empty() && trial.calls.iter().all(|call| call.origin.is_some());
        let why = if is_unserved { NOTHING_SERVED } else { NOTHING_CHECKED };
        trial.fault = (trial.status == Status::Errored).then(|| Fault::suite(why));
    }
}

/// For something that befell the trial, however late it is found.
pub fn end(trial: &mut Trial, halt: Halt) {
    trial.note_halt(halt);
    decide(trial);
}

/// A trial that ended before it began.
pub fn halted(halt: Halt) -> Trial {
    let mut trial = Trial { cost: Some(0.0), ..Trial::default() };
    end(&mut trial, halt);
    trial
}

/// Decides one conversation, with the checks that follow from its verdict or from having none. `catalog` has every
/// tool that the agent was offered.
pub fn conclude(trial: &mut Trial, catalog: &Catalog) {
    trial.checks.retain(|check| !matches!(check.kind, CheckKind::MinScore | CheckKind::Criterion));
    if let Some(verdict) = &trial.verdict {
        trial.checks.extend(verdict_checks(verdict, trial.case.as_ref().and_then(MinScore::of_case)));
    }
    require_working_call(trial, &[], catalog);
    decide(trial);
}

/// Replaces the verdict. The error is the judge's fault, or none where the run stopped first.
pub fn take_verdict(trial: &mut Trial, judged: Result<Verdict, Option<Fault>>, catalog: &Catalog) {
    if trial.ending == Ending::Unjudged {
        (trial.ending, trial.fault) = (Ending::Completed, None);
    }
    trial.verdict = judged.map_err(|fault| trial.note_ending(Ending::Unjudged, fault)).ok();
    conclude(trial, catalog);
}

fn checks_of(trial: &Trial) -> Checks {
    if trial.checks.is_empty() {
        Checks::None
    } else if trial.checks.iter().any(|check| !check.passed) {
        Checks::Failed
    } else if has_only_unexpected_errors(trial) && trial.checks.iter().all(|check| check.role != Role::Demand) {
        Checks::DespiteErrors
    } else if trial.checks.iter().all(Check::is_guard) {
        Checks::OnlyGuards
    } else {
        Checks::Held
    }
}

fn judged_of(trial: &Trial) -> Judged {
    match &trial.verdict {
        None => Judged::No,
        Some(verdict) if verdict.scores.are_poor() => Judged::Poor,
        Some(_) => Judged::Fair,
    }
}
