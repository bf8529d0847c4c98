//! Chooses the trials whose calls are sent again. A model that rewords its arguments never makes the same call twice,
//! and only the same call shows what the server does.

use std::collections::HashSet;

use super::calls::CallReader;
use super::server_faults;
use crate::record::{EvalOutcome, HardFailure, History, RepeatOf, Status, Transcript, Trial};

/// For a trial that failed a check on results or state. A server that loses one write in five keeps one of so many, 99
/// times in 100.
const TRIES: usize = 3;

pub struct Repeat {
    pub of: RepeatOf,
    pub transcript: Transcript,
}

/// A failed trial, to see whether its checks can hold after those very calls.
pub fn of_failed_trial(eval: &EvalOutcome) -> Option<Repeat> {
    let has_failed = |trial: &Trial| trial.status == Status::Failed && server_faults::has_failed_check(trial);
    let mut trials = (1..).map(RepeatOf::Trial).zip(eval.all_trials());
    let is_wanted =
        |trial: &Trial| has_failed(trial) && trial.own_calls().next().is_some() && !trial.has_hard_failure();
    let (of, trial) = trials.find(|(of, trial)| is_wanted(trial) && times_repeated(eval, *of) < TRIES)?;
    repeat(of, trial)
}

/// The first that made a call which `after` has not.
pub fn of_baseline(before: &EvalOutcome, after: &EvalOutcome, history: &History, reader: CallReader) -> Option<Repeat> {
    let made: HashSet<_> = after.all_trials().flat_map(|trial| call_ids(trial, reader)).collect();
    for (of, trial) in (1..).map(RepeatOf::BaselineTrial).zip(before.all_trials()) {
        // One of the baseline's own repeats is kept up while it shows a fault, which would else be gone from the next run.
        let is_of_use = trial.has_result() || server_faults::has_broken(trial, history, reader);
        let is_forbidden = trial.hard_failures().any(|failure| failure == HardFailure::ForbiddenCall);
        let has_other_call = || call_ids(trial, reader).iter().any(|id| !made.contains(id));
        if is_of_use && !is_forbidden && times_repeated(after, of) == 0 && has_other_call() {
            return repeat(of, trial);
        }
    }
    None
}

fn times_repeated(eval: &EvalOutcome, of: RepeatOf) -> usize {
    eval.extra_trials.iter().filter(|extra| extra.repeat_of == Some(of)).count()
}

fn repeat(of: RepeatOf, trial: &Trial) -> Option<Repeat> {
    Some(Repeat { of, transcript: trial.transcripts.read().first()?.clone() })
}

fn call_ids(trial: &Trial, reader: CallReader) -> Vec<String> {
    let transcripts = trial.transcripts.read();
    reader.read(&transcripts).served.into_iter().filter(|served| !served.is_step).map(|served| served.id).collect()
}
