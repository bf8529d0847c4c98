//! Finds the failures that the server caused. No statistics may excuse those.

use std::collections::BTreeSet;

use super::calls::{CallReader, is_shell_command};
use super::history::named_checks;
use crate::record::{
    Check, CheckKind, Entry, EvalOutcome, History, Phase, Scope, Status, Transcript, Trial, digest, transcript,
};

/// Bounds each of a history's two lists of digests.
const MAX_DIGESTS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ServerFault {
    /// A call erred that had worked.
    NewError,
    /// A check on results or state failed, after the calls with which it had held.
    WrongResult,
}

/// Something that was up to the server alone: a call, or a check on results or state after given calls.
struct Attempt {
    id: String,
    /// A digest of how it went wrong, if it did.
    error: Option<String>,
    fault_if_new: ServerFault,
    only_reads: bool,
}

/// Looks at the failed trials of `after`, and notes in `history` what the next run will need to do the same.
pub fn find(
    before: &EvalOutcome,
    after: &EvalOutcome,
    history: &mut History,
    reader: CallReader,
) -> Option<ServerFault> {
    // Only where a history starts. If it took in later errors, it could learn to excuse one that had counted.
    if history.accepted_errors.is_none() {
        history.accepted_errors = errors_of(before, reader);
    }
    let accepted = history.accepted_errors.as_ref()?;
    let has_failed = |trial: &Trial| trial.status == Status::Failed;
    if !after.all_trials().any(has_failed) {
        return None;
    }
    let earlier = before.all_trials().flat_map(|trial| attempts(trial, reader));
    let mut worked: BTreeSet<_> = earlier.filter(|one| one.error.is_none()).map(|one| one.id).collect();
    worked.append(&mut history.worked);
    let by_trial: Vec<_> = after.all_trials().map(|trial| (trial, attempts(trial, reader))).collect();
    worked.extend(calls_that_can_work(by_trial.iter().flat_map(|(_, attempts)| attempts)));

    let failed = by_trial.iter().filter(|(trial, _)| has_failed(trial));
    let mut faults: Vec<_> = failed.flat_map(|(_, attempts)| attempts).collect();
    faults.retain(|one| worked.contains(&one.id) && one.error.as_ref().is_some_and(|error| !accepted.contains(error)));
    // This run may be the next baseline, and have no trial in which they worked.
    history.worked = faults.iter().map(|one| one.id.clone()).chain(worked).take(MAX_DIGESTS).collect();
    faults.iter().map(|one| one.fault_if_new).min()
}

/// For a way that the model did not take in the baseline. A write may rightly work only once, so it must work after
/// it has erred.
fn calls_that_can_work<'a>(all: impl Iterator<Item = &'a Attempt>) -> Vec<String> {
    let mut erred = BTreeSet::new();
    let mut worked = Vec::new();
    for one in all.filter(|one| one.fault_if_new == ServerFault::NewError) {
        if one.error.is_some() {
            erred.insert(&one.id);
        } else if one.only_reads || erred.contains(&one.id) {
            worked.push(one.id.clone());
        }
    }
    worked
}

/// None where they are not all known, so that no error can be called new.
fn errors_of(eval: &EvalOutcome, reader: CallReader) -> Option<BTreeSet<String>> {
    let mut errors = BTreeSet::new();
    for trial in eval.all_trials() {
        let has_failed_check = trial.checks.iter().any(|check| !check.passed && is_on_results_or_state(check));
        if has_failed_check || trial.own_calls().any(|call| call.is_error) {
            if trial.transcripts.is_empty() {
                return None;
            }
            errors.extend(attempts(trial, reader).into_iter().filter_map(|one| one.error));
        }
    }
    (errors.len() <= MAX_DIGESTS).then_some(errors)
}

fn attempts(trial: &Trial, reader: CallReader) -> Vec<Attempt> {
    let transcripts = trial.transcripts.read();
    let calls = reader.read(&transcripts);
    let mut attempts = Vec::new();
    for served in calls.served.iter().filter(|served| !served.is_step) {
        let (tool, result) = (&served.call.tool, &served.call.result);
        let error = || digest(&format!("{tool} {}", served.saved.mask_text(&reader.volatile.mask_text(&result.text))));
        let error = result.is_error.then(error);
        let only_reads = !reader.may_write(tool);
        attempts.push(Attempt { id: served.id.clone(), error, fault_if_new: ServerFault::NewError, only_reads });
    }
    // A server that the agent never reached has caused nothing.
    if attempts.is_empty() {
        return attempts;
    }
    for (name, check) in named_checks(trial).into_iter().filter(|(_, check)| is_on_results_or_state(check)) {
        let answers =
            if check.scope == Scope::Verify { answers_given_to_commands(&transcripts) } else { String::new() };
        let id = digest(&format!("{} {name} {answers}", calls.sequence));
        let error = (!check.passed).then(|| id.clone());
        attempts.push(Attempt { id, error, fault_if_new: ServerFault::WrongResult, only_reads: false });
    }
    attempts
}

fn is_on_results_or_state(check: &Check) -> bool {
    check.scope == Scope::Verify || matches!(check.kind, CheckKind::ToolOutput | CheckKind::ForbiddenText)
}

/// A shell command under `verify` can read the agent's answer, and so may fail because of that.
fn answers_given_to_commands(transcripts: &[Transcript]) -> String {
    let is_command =
        |entry: &Entry| matches!(entry, Entry::Step { phase: Phase::Verify, call } if is_shell_command(call));
    let with_command = transcripts.iter().filter(|transcript| transcript.entries.iter().any(is_command));
    with_command.map(|transcript| transcript::answer(&transcript.entries)).collect()
}
