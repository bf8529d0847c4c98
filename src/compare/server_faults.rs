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

/// A trial with an error that the history lacks, and that nothing shows to be the server's.
pub struct UnexplainedError<'a> {
    pub trial: &'a Trial,
    /// From 1.
    pub number: usize,
}

/// What an eval's two runs show of its server.
struct Evidence<'a> {
    by_trial: Vec<(&'a Trial, Vec<Attempt>)>,
    /// The `id` of each attempt that is known to be able to work.
    worked: BTreeSet<String>,
    /// The errors that the history lacks, and that one of those got.
    server_errors: BTreeSet<String>,
}

impl<'a> Evidence<'a> {
    fn of(before: &EvalOutcome, after: &'a EvalOutcome, history: &History, reader: CallReader) -> Self {
        let earlier = before.all_trials().flat_map(|trial| attempts(trial, reader));
        let mut worked: BTreeSet<_> = earlier.filter(|one| one.error.is_none()).map(|one| one.id).collect();
        worked.extend(history.worked.iter().cloned());
        let by_trial: Vec<_> = after.all_trials().map(|trial| (trial, attempts(trial, reader))).collect();
        let all = || by_trial.iter().flat_map(|(_, attempts)| attempts);
        worked.extend(calls_that_can_work(all()));
        let errors = all().filter(|one| worked.contains(&one.id)).filter_map(|one| one.error.clone());
        let server_errors = errors.filter(|error| is_new(error, history)).collect();
        Self { by_trial, worked, server_errors }
    }

    fn is_server_error(&self, attempt: &Attempt) -> bool {
        attempt.error.as_ref().is_some_and(|error| self.server_errors.contains(error))
    }
}

fn is_new(error: &str, history: &History) -> bool {
    history.accepted_errors.as_ref().is_some_and(|accepted| !accepted.contains(error))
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
    let has_failed = |trial: &Trial| trial.status == Status::Failed;
    if !after.all_trials().any(has_failed) {
        return None;
    }
    let evidence = Evidence::of(before, after, history, reader);
    let failed = evidence.by_trial.iter().filter(|(trial, _)| has_failed(trial));
    let mut faults: Vec<_> = failed.flat_map(|(_, attempts)| attempts).collect();
    faults.retain(|one| evidence.is_server_error(one));
    // This run may be the next baseline, and have no trial in which they worked.
    let first = faults.iter().map(|one| &one.id).filter(|id| evidence.worked.contains(*id));
    history.worked = first.chain(&evidence.worked).take(MAX_DIGESTS).cloned().collect();
    faults.iter().map(|one| one.fault_if_new).min()
}

/// `history` has been through `find`.
pub fn unexplained_errors<'a>(
    before: &EvalOutcome,
    after: &'a EvalOutcome,
    history: &History,
    reader: CallReader,
) -> Vec<UnexplainedError<'a>> {
    // Arguments that break the tool's schema are the model's mistake.
    let has_error = |trial: &Trial| trial.own_calls().any(|call| call.error.is_some() && call.bad_arguments.is_none());
    if !after.all_trials().any(has_error) {
        return Vec::new();
    }
    let evidence = Evidence::of(before, after, history, reader);
    let is_unexplained = |one: &Attempt| {
        let is_new_error = one.error.as_ref().is_some_and(|error| is_new(error, history));
        is_new_error && one.fault_if_new == ServerFault::NewError && !evidence.is_server_error(one)
    };
    let mut unexplained = Vec::new();
    for (number, (trial, attempts)) in (1..).zip(&evidence.by_trial) {
        if trial.has_result() && has_error(trial) && attempts.iter().any(is_unexplained) {
            unexplained.push(UnexplainedError { trial, number });
        }
    }
    unexplained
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
