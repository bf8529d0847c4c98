//! Decides a trial's status. `status` holds every way to a pass.

use crate::record::{Check, Fault, Halt, ONLY_ERRORS, Status, Trial};
use crate::support::text;

/// How far the trial got.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Ending {
    Completed,
    /// The server crashed or hung, or the agent gave no answer.
    Broke,
    /// It could not be carried out.
    Error,
    /// The run stopped first.
    Stopped,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Checks {
    None,
    /// All held, but doing nothing would meet them too: `forbidden_tools`, `limits` and `not_contains`.
    OnlyGuards,
    Held,
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Judged {
    No,
    Poor,
    Fair,
}

fn status(ending: Ending, checks: Checks, judged: Judged) -> Status {
    match (ending, checks, judged) {
        (Ending::Broke, _, _) | (_, Checks::Failed, _) => Status::Failed,
        (Ending::Error, _, _) => Status::Errored,
        (Ending::Stopped, _, _) => Status::Skipped,
        (Ending::Completed, Checks::Held, _) => Status::Passed,
        (Ending::Completed, Checks::OnlyGuards, Judged::No | Judged::Fair) => Status::Passed,
        (Ending::Completed, Checks::OnlyGuards, Judged::Poor) => Status::Scored,
        (Ending::Completed, Checks::None, Judged::Poor | Judged::Fair) => Status::Scored,
        (Ending::Completed, Checks::None, Judged::No) => Status::Errored,
    }
}

/// Sets a trial's status and fault from its checks, its verdict and what, if anything, ended it early.
pub fn conclude(trial: &mut Trial, halt: Option<Halt>) {
    let (ending, fault) = match halt {
        None => (Ending::Completed, None),
        Some(Halt::Crash(fault) | Halt::NoAnswer(fault)) => (Ending::Broke, Some(fault)),
        Some(Halt::Fault(fault)) => (Ending::Error, Some(fault)),
        Some(Halt::Skip) => (Ending::Stopped, None),
    };
    trial.status = status(ending, checks_of(trial), judged_of(trial));
    trial.fault = fault;
    if trial.status == Status::Errored && trial.fault.is_none() {
        trial.fault = Some(Fault::suite("Nothing was checked and nothing was judged. Add a check, or a judge."));
    }
}

/// A failed check where no call worked and nothing else speaks for the trial: no check that asks for something, and no
/// fair scores. Either sign alone may be what the eval is about.
pub fn only_errors(trial: &Trial) -> Option<Check> {
    let no_call_worked = !trial.calls.is_empty() && trial.calls.iter().all(|call| call.is_error);
    let other_sign = match (checks_of(trial), judged_of(trial)) {
        (Checks::None | Checks::OnlyGuards, Judged::Poor) => "the judge's scores are low",
        (Checks::OnlyGuards, Judged::No) => "no check expects one",
        _ => return None,
    };
    if !no_call_worked {
        return None;
    }
    let actual = format!("{} ended in an error, and {other_sign}", text::count(trial.calls.len(), "call"));
    Some(Check { by_judge: trial.verdict.is_some(), ..Check::failed(ONLY_ERRORS, "a call that works", actual) })
}

fn checks_of(trial: &Trial) -> Checks {
    if trial.checks.is_empty() {
        Checks::None
    } else if trial.checks.iter().any(|check| !check.passed) {
        Checks::Failed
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

#[cfg(test)]
mod tests {
    use Status::{Errored, Failed, Passed, Scored, Skipped};

    use super::*;

    #[test]
    fn every_way_to_each_status() {
        // The statuses with no judge, with poor scores and with fair ones.
        let table = [
            (Ending::Completed, Checks::Held, [Passed, Passed, Passed]),
            (Ending::Completed, Checks::OnlyGuards, [Passed, Scored, Passed]),
            (Ending::Completed, Checks::None, [Errored, Scored, Scored]),
            (Ending::Completed, Checks::Failed, [Failed, Failed, Failed]),
            (Ending::Broke, Checks::Held, [Failed, Failed, Failed]),
            (Ending::Broke, Checks::OnlyGuards, [Failed, Failed, Failed]),
            (Ending::Broke, Checks::None, [Failed, Failed, Failed]),
            (Ending::Broke, Checks::Failed, [Failed, Failed, Failed]),
            (Ending::Error, Checks::Held, [Errored, Errored, Errored]),
            (Ending::Error, Checks::OnlyGuards, [Errored, Errored, Errored]),
            (Ending::Error, Checks::None, [Errored, Errored, Errored]),
            (Ending::Error, Checks::Failed, [Failed, Failed, Failed]),
            (Ending::Stopped, Checks::Held, [Skipped, Skipped, Skipped]),
            (Ending::Stopped, Checks::OnlyGuards, [Skipped, Skipped, Skipped]),
            (Ending::Stopped, Checks::None, [Skipped, Skipped, Skipped]),
            (Ending::Stopped, Checks::Failed, [Failed, Failed, Failed]),
        ];
        for (ending, checks, statuses) in table {
            for (judged, expected) in [Judged::No, Judged::Poor, Judged::Fair].into_iter().zip(statuses) {
                assert_eq!(status(ending, checks, judged), expected, "{ending:?}, {checks:?}, {judged:?}");
            }
        }
    }
}
