//! Finds the failures that the server caused. No statistics may excuse those.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::calls::{CallReader, is_shell_command};
use super::history::named_checks;
use crate::record::{
    Check, CheckKind, Entry, EvalOutcome, History, Phase, Scope, SentAgain, Status, Transcript, Trial, digest,
    transcript,
};

/// Bounds each of a history's two lists of digests.
const MAX_DIGESTS: usize = 400;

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
    /// If it went wrong, a digest of the error or of the check's name.
    error: Option<String>,
    fault_if_new: ServerFault,
    tools_before: BTreeSet<String>,
    /// It erred, and the same call worked right after.
    has_worked_next: bool,
    errs_every_time: bool,
    has_written: bool,
    /// For an error that was neither asked for nor shown to follow from the arguments: the tool, and the error's start.
    unexplained: Option<(String, String)>,
}

impl Attempt {
    /// Stands for this error in this very attempt.
    fn failure(&self) -> Option<String> {
        self.error.as_ref().map(|error| digest(&format!("{} {error}", self.id)))
    }

    fn has_worked_in(&self, worked: &Worked) -> bool {
        worked.get(&self.id).is_some_and(|needed| needed.is_subset(&self.tools_before))
    }
}

/// As `History::worked`.
type Worked = BTreeMap<String, BTreeSet<String>>;

/// Looks at the failed trials of `after`, and notes in `history` what the next run will need to do the same.
pub fn find(
    before: &EvalOutcome,
    after: &EvalOutcome,
    history: &mut History,
    reader: CallReader,
) -> Option<ServerFault> {
    accept_first_errors(before, history, reader);
    let accepted = history.accepted_errors.as_ref()?;
    if after.all_trials().all(|trial| trial.status != Status::Failed) {
        return None;
    }
    let mut by_trial: Vec<_> = after.all_trials().map(|trial| (trial, attempts(trial, reader))).collect();
    let mut earlier: Vec<_> = before.all_trials().flat_map(|trial| attempts(trial, reader)).collect();
    earlier.retain(|one| one.error.is_none());
    drop_errors_after_other_writes(&mut by_trial, &earlier);
    let mut worked = worked_in(earlier, history);
    let repeats = by_trial.iter().filter(|(trial, _)| trial.repeat_of.is_some()).flat_map(|(_, attempts)| attempts);
    let held = repeats.filter(|one| one.fault_if_new == ServerFault::WrongResult && one.error.is_none());
    worked.extend(held.map(|one| (one.id.clone(), BTreeSet::new())));
    let is_new = |one: &Attempt| one.error.as_ref().is_some_and(|error| !accepted.contains(error));
    let has_broken =
        |one: &Attempt| one.has_worked_in(&worked) && one.failure().is_some_and(|it| !accepted.contains(&it));

    let all = || by_trial.iter().flat_map(|(_, attempts)| attempts);
    // What the server is shown to do in any trial, it has also done in a failed one with other arguments.
    let shown = all().filter(|one| is_new(one) && (one.has_worked_next || has_broken(one)));
    let server_errors: BTreeSet<_> = shown.map(|one| &one.error).collect();
    let failed = by_trial.iter().filter(|(trial, _)| trial.status == Status::Failed).flat_map(|(_, attempts)| attempts);
    let faults = failed.filter(|one| has_broken(one) || server_errors.contains(&one.error));
    let fault = faults.map(|one| one.fault_if_new).min();

    // This run may be the next baseline, and have no trial in which they worked.
    let kept = all().filter(|one| has_broken(one)).filter_map(|one| worked.get_key_value(&one.id)).chain(&worked);
    history.worked = kept.take(MAX_DIGESTS).map(|(id, tools)| (id.clone(), tools.clone())).collect();
    fault
}

/// An error that comes every time may be right, once earlier trials have made a write as often as the baseline did, or
/// one that it never made. `earlier` is what worked in the baseline.
fn drop_errors_after_other_writes(by_trial: &mut [(&Trial, Vec<Attempt>)], earlier: &[Attempt]) {
    let mut left = HashMap::<&str, usize>::new();
    earlier.iter().for_each(|one| *left.entry(&one.id).or_default() += 1);
    let mut has_other_write = false;
    for (_, attempts) in by_trial {
        attempts.retain(|one| !(one.errs_every_time && (has_other_write || left.get(one.id.as_str()) == Some(&0))));
        for write in attempts.iter().filter(|one| one.has_written) {
            match left.get_mut(write.id.as_str()) {
                Some(times) => *times = times.saturating_sub(1),
                None => has_other_write = true,
            }
        }
    }
}

/// Only where a history starts. If it took in later errors, it could learn to excuse one that had counted.
pub fn accept_first_errors(before: &EvalOutcome, history: &mut History, reader: CallReader) {
    if history.accepted_errors.is_none() {
        history.accepted_errors = errors_of(before, reader);
    }
}

/// Whether something went wrong in `trial` that `history` knows to have worked.
pub fn has_broken(trial: &Trial, history: &History, reader: CallReader) -> bool {
    attempts(trial, reader).iter().any(|one| one.error.is_some() && one.has_worked_in(&history.worked))
}

/// The errors that the history lacks and that the arguments do not explain, in any trial. Each has its tool first.
pub fn new_errors(eval: &EvalOutcome, history: &History, reader: CallReader) -> Vec<(String, String)> {
    let Some(accepted) = &history.accepted_errors else { return Vec::new() };
    let with_errors = eval
        .all_trials()
        .filter(|trial| trial.has_result() && !trial.has_crashed() && trial.own_calls().any(|call| call.is_error));
    let all = with_errors.flat_map(|trial| attempts(trial, reader));
    let new = all.filter(|one| one.error.as_ref().is_some_and(|error| !accepted.contains(error)));
    new.filter_map(|one| one.unexplained).collect()
}

fn worked_in(earlier: Vec<Attempt>, history: &History) -> Worked {
    let mut worked = history.worked.clone();
    for one in earlier {
        if worked.get(&one.id).is_none_or(|needed| one.tools_before.len() < needed.len()) {
            worked.insert(one.id, one.tools_before);
        }
    }
    worked
}

/// Each failure, and each error of a call. None where they are not all known, so that no error can be called new.
fn errors_of(eval: &EvalOutcome, reader: CallReader) -> Option<BTreeSet<String>> {
    let mut errors = BTreeSet::new();
    for trial in eval.all_trials() {
        if has_failed_check(trial) || trial.own_calls().any(|call| call.is_error) {
            if trial.transcripts.is_empty() {
                return None;
            }
            for one in attempts(trial, reader) {
                errors.extend(one.failure());
                errors.extend(one.error.filter(|_| one.fault_if_new == ServerFault::NewError));
            }
        }
    }
    (errors.len() <= MAX_DIGESTS).then_some(errors)
}

fn attempts(trial: &Trial, reader: CallReader) -> Vec<Attempt> {
    let transcripts = trial.transcripts.read();
    let calls = reader.read(&transcripts);
    let mut attempts = Vec::new();
    for (index, served) in calls.served.iter().enumerate().filter(|(_, served)| !served.is_step) {
        let (tool, result) = (&served.call.tool, &served.call.result);
        let next = calls.served.get(index + 1).filter(|next| next.id == served.id && !next.call.result.is_error);
        let errs_every_time = result.sent_again == Some(SentAgain::Erred);
        let facts = trial.calls.get(served.calls_before);
        let unexplained = facts.filter(|facts| facts.bad_arguments.is_none() && !errs_every_time);
        attempts.push(Attempt {
            id: served.id.clone(),
            error: result.is_error.then(|| reader.volatile.error_id(served.call, &served.saved.to_names)),
            fault_if_new: ServerFault::NewError,
            tools_before: served.tools_before.iter().map(|&tool| tool.to_owned()).collect(),
            has_worked_next: next.is_some() || result.sent_again == Some(SentAgain::Worked),
            errs_every_time,
            has_written: !result.is_error && reader.may_write(tool),
            unexplained: unexplained.and_then(|facts| Some((tool.clone(), facts.error.clone()?))),
        });
    }
    // A server that the agent never reached has caused nothing.
    if attempts.is_empty() {
        return attempts;
    }
    for (name, check) in named_checks(trial).into_iter().filter(|(_, check)| is_on_results_or_state(check)) {
        let answers =
            if check.scope == Scope::Verify { answers_given_to_commands(&transcripts) } else { String::new() };
        let turn_starts = if check.scope == Scope::Turn { &calls.turn_starts[..] } else { &[] };
        attempts.push(Attempt {
            id: digest(&format!("{} {turn_starts:?} {name} {answers}", calls.sequence)),
            error: (!check.passed).then(|| digest(&name)),
            fault_if_new: ServerFault::WrongResult,
            tools_before: BTreeSet::new(),
            has_worked_next: false,
            errs_every_time: false,
            has_written: false,
            unexplained: None,
        });
    }
    attempts
}

/// One on results or state.
pub fn has_failed_check(trial: &Trial) -> bool {
    trial.checks.iter().any(|check| !check.passed && is_on_results_or_state(check))
}

fn is_on_results_or_state(check: &Check) -> bool {
    check.scope == Scope::Verify
        || matches!(check.kind, CheckKind::ToolOutput | CheckKind::ForbiddenText | CheckKind::MissingForm)
}

/// A shell command under `verify` can read the agent's answer, and so may fail because of that.
fn answers_given_to_commands(transcripts: &[Transcript]) -> String {
    let is_command =
        |entry: &Entry| matches!(entry, Entry::Step { phase: Phase::Verify, call } if is_shell_command(call));
    let with_command = transcripts.iter().filter(|transcript| transcript.entries.iter().any(is_command));
    with_command.map(|transcript| transcript::answer(&transcript.entries)).collect()
}
