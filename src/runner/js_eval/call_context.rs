//! What ties an API call to the run, and to the eval, that made it.

use std::sync::Arc;

use super::call_log::{ActiveCall, CallKind, CallLog};
use crate::record::{Fault, Result, digest};
use crate::runner::checkpoint::Checkpoint;
use crate::runner::context::RunContext;
use crate::runner::job::{Job, Question};
use crate::runner::launch::Launched;
use crate::runner::trial_hooks::TrialHooks;
use crate::suite::{Isolation, Settings};
use crate::support::environment::Environment;

pub struct CallContext {
    pub(super) run: Arc<RunContext>,
    /// None for calls outside any `run` function.
    pub(super) function: Option<FunctionTrial>,
    pub(super) hooks: Arc<dyn TrialHooks>,
    pub(super) log: CallLog,
}

/// One trial of a `run` function.
pub struct FunctionTrial {
    pub job: Arc<Job>,
    /// From 1.
    pub number: usize,
}

impl CallContext {
    pub fn new(run: Arc<RunContext>, function: Option<FunctionTrial>, hooks: Arc<dyn TrialHooks>) -> Self {
        Self { run, function, hooks, log: CallLog::default() }
    }

    /// Makes what a call did part of the function's trial. Outside a function, nothing would ever read it.
    pub(super) fn keep(&self, call: &ActiveCall, question: Question, launched: Launched) {
        if self.function.is_some() {
            call.keep(question, launched);
        }
    }

    /// The caller's environment, under the rules of the run around it.
    pub(super) fn guarded(&self, environment: Environment) -> Environment {
        environment.within(&self.run.environment)
    }

    pub(super) fn redacted(&self, fault: Fault) -> Fault {
        Fault::new(fault.blame, self.run.environment.secrets.redact(&fault.message))
    }

    /// The `--model` value that holds here.
    pub(super) fn replacement(&self) -> Option<&str> {
        match &self.function {
            Some(function) => function.job.replacement.as_deref(),
            None => self.run.options.models.first().map(String::as_str),
        }
    }

    pub(super) fn settings(&self) -> &Settings {
        match &self.function {
            Some(function) => &function.job.eval.settings,
            None => &self.run.suite.defaults,
        }
    }

    /// The function's own.
    pub(super) fn isolation(&self) -> Option<Isolation> {
        self.function.as_ref()?.job.eval.isolation
    }

    /// The function runs again when its run is resumed, and may then ask something else.
    pub(super) fn checkpoint(&self, kind: CallKind, number: usize, asked: &str) -> Option<Checkpoint> {
        let function = self.function.as_ref()?;
        let of_trial = function.job.checkpoint.as_ref()?.within(function.number);
        Some(of_trial.within(format!("{kind:?} {number} {}", digest(asked))))
    }

    /// A call outside any `run` function has no recording.
    pub(super) fn ensure_replayable(&self) -> Result<()> {
        if self.run.options.replay_only().is_some() && self.function.is_none() {
            return Err(Fault::suite(
                "Under --replay, `grade` and `evaluate` work only inside an eval's `run` function. Move the call there.",
            ));
        }
        Ok(())
    }
}
