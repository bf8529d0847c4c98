//! Chooses the calls to send again. A model that rewords its arguments never makes the same call twice, and only the
//! same call shows whether the server has changed.

use std::collections::HashSet;

use super::calls::CallReader;
use super::server_faults;
use crate::record::{EvalOutcome, History, Repeat, RepeatOf, Status, ToolCall, Trial};

/// A call that errs two times in five works in one of so many tries, 99 times in 100.
const TRIES: usize = 5;

pub struct WantedRepeat {
    pub repeat: Repeat,
    /// A trial failed with a new error, which may or may not be the server's doing.
    pub may_explain_failure: bool,
}

/// First the calls that got a new error, to see whether they can work. Then those that only the baseline has made.
pub fn next(before: &EvalOutcome, after: &EvalOutcome, history: &History, reader: CallReader) -> Option<WantedRepeat> {
    let is_left = |of: RepeatOf, trial: &Trial| {
        can_be_repeated(trial) && after.extra_trials.iter().all(|extra| extra.repeat_of != Some(of))
    };
    let mut unexplained = server_faults::unexplained_errors(before, after, history, reader);
    unexplained.sort_by_key(|error| error.trial.status != Status::Failed);
    let may_explain_failure = unexplained.first().is_some_and(|error| error.trial.status == Status::Failed);
    if let Some(error) = unexplained.iter().find(|error| is_left(RepeatOf::Trial(error.number), error.trial)) {
        let mut repeat = repeat_of(RepeatOf::Trial(error.number), error.trial, TRIES);
        repeat.calls.truncate(repeat.calls.iter().rposition(|call| call.result.is_error)? + 1);
        return Some(WantedRepeat { repeat, may_explain_failure: error.trial.status == Status::Failed });
    }

    let made: HashSet<_> = after.all_trials().flat_map(|trial| call_ids(trial, reader)).collect();
    let mut earlier = (1..).map(RepeatOf::BaselineTrial).zip(before.all_trials());
    let has_other_call = |trial| call_ids(trial, reader).iter().any(|id| !made.contains(id));
    let (of, trial) = earlier.find(|(of, trial)| is_left(*of, trial) && has_other_call(trial))?;
    Some(WantedRepeat { repeat: repeat_of(of, trial, 1), may_explain_failure })
}

/// A forbidden call is not made twice, and several conversations may have had several servers.
fn can_be_repeated(trial: &Trial) -> bool {
    trial.has_result() && !trial.has_hard_failure() && trial.transcripts.read().len() == 1
}

fn call_ids(trial: &Trial, reader: CallReader) -> Vec<String> {
    let transcripts = trial.transcripts.read();
    reader.read(&transcripts).served.into_iter().filter(|served| !served.is_step).map(|served| served.id).collect()
}

fn repeat_of(of: RepeatOf, trial: &Trial, tries: usize) -> Repeat {
    let transcripts = trial.transcripts.read();
    let calls: Vec<ToolCall> = transcripts[0].calls().filter(|call| !call.rejected).cloned().collect();
    Repeat { of, calls, varying: transcripts[0].varying.clone(), tries }
}
