//! Running one trial of a job, and the runner that does just that.

use std::sync::Arc;

use async_trait::async_trait;

use super::bridge::ApiCalls;
use super::context::RunContext;
use super::job::{Job, JobTrial};
use super::js_eval::{self, CallContext};
use super::launch::{Launch, Launched};
use super::queue::Ticket;
use super::trial_hooks::{Nested, TrialHooks};
use super::trial_runner::TrialRunner;
use crate::record::{Command, Fault, Replay, Transcripts};
use crate::status;
use crate::support::redact::Redact;

const STALE: &str = "The tools have changed since the recording. Record again with `cache`, or set `allow_stale`.";

/// Runs each trial as it is written.
pub struct Ordinary;

#[async_trait]
impl TrialRunner for Ordinary {
    fn command(&self) -> Command {
        Command::Run
    }

    fn trials(&self, job: &Job) -> usize {
        job.eval.settings.trials.unwrap_or(1) as usize
    }

    async fn run(&self, context: &Arc<RunContext>, job: &Arc<Job>, number: usize, ticket: Option<Ticket>) -> JobTrial {
        run_with_hooks(context, job, number, ticket, Arc::new(Self)).await
    }
}

#[async_trait]
impl TrialHooks for Ordinary {
    async fn run_conversation(&self, _number: usize, launch: Launch) -> Launched {
        launch.run().await
    }

    fn nested(&self, _number: usize) -> Nested {
        Nested::RunWith(Arc::new(Self))
    }
}

/// Serves the API calls that are made outside any `run` function.
pub fn calls_outside_evals(context: Arc<RunContext>) -> Arc<dyn ApiCalls> {
    Arc::new(CallContext::new(context, None, Arc::new(Ordinary)))
}

/// `number` counts from 1, and `ticket` is the trial's in the suite's order. What it gives is redacted.
pub async fn run_with_hooks(
    context: &Arc<RunContext>,
    job: &Arc<Job>,
    number: usize,
    ticket: Option<Ticket>,
    hooks: Arc<dyn TrialHooks>,
) -> JobTrial {
    let mut ended = match job.eval.run {
        Some(function) => js_eval::run_function(context, job, function, number, ticket, hooks).await,
        None => match job.launch(context, number, ticket) {
            Ok(launch) => hooks.run_conversation(1, launch).await.into(),
            Err(halt) => JobTrial::halted(halt),
        },
    };
    let trial = &mut ended.trial;
    if context.options.errs_on_stale && trial.replay == Some(Replay::Stale) && trial.status.is_passed_or_scored() {
        status::end(trial, Fault::suite(STALE).into());
    }
    if !context.options.keep_transcripts && trial.status.is_passed_or_scored() {
        trial.transcripts = Transcripts::default();
        trial.case = None;
    }
    trial.redact(&context.environment.secrets);
    ended
}
