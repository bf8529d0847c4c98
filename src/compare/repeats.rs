//! Chooses the baseline's trials whose calls are sent again. A model that rewords its arguments never makes the same
//! call twice, and only the same call shows whether the server has changed.

use std::collections::HashSet;

use super::calls::CallReader;
use super::server_faults;
use crate::record::{EvalOutcome, HardFailure, History, Transcript, Trial};

pub struct Repeat {
    /// Of the baseline's trial, from 1.
    pub number: usize,
    pub transcript: Transcript,
}

/// The first that made a call which `after` has not.
pub fn next(before: &EvalOutcome, after: &EvalOutcome, history: &History, reader: CallReader) -> Option<Repeat> {
    let made: HashSet<_> = after.all_trials().flat_map(|trial| call_ids(trial, reader)).collect();
    for (number, trial) in (1..).zip(before.all_trials()) {
        // One of the baseline's own repeats is kept up while it shows a fault, which would else be gone from the next run.
        let is_of_use = trial.has_result() || server_faults::has_broken(trial, history, reader);
        let is_forbidden = trial.hard_failures().any(|failure| failure == HardFailure::ForbiddenCall);
        let is_done = after.extra_trials.iter().any(|extra| extra.repeat_of == Some(number));
        if is_of_use && !is_forbidden && !is_done && call_ids(trial, reader).iter().any(|id| !made.contains(id)) {
            return Some(Repeat { number, transcript: trial.transcripts.read().first()?.clone() });
        }
    }
    None
}

fn call_ids(trial: &Trial, reader: CallReader) -> Vec<String> {
    let transcripts = trial.transcripts.read();
    reader.read(&transcripts).served.into_iter().filter(|served| !served.is_step).map(|served| served.id).collect()
}
