//! A call of `grade` or `runEvals`, which is a trial of an eval with that one prompt.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::call_context::CallContext;
use super::call_log::CallKind;
use crate::mcp::Target;
use crate::model;
use crate::record::{Ending, Fault, HardFailure, Result, transcript};
use crate::runner::bridge::GradeCall;
use crate::runner::checkpoint::Checkpoint;
use crate::runner::job::{Question, no_server};
use crate::runner::launch::{Launch, Launched, RecordingSlot};
use crate::runner::queue::TurnRequest;
use crate::runner::roles::{ModelRoles, RoleRequest};
use crate::suite::{Eval, ModelSpec, ServerSpec, Settings};
use crate::trial::TrialResult;

/// Takes its place in the queue at once, so that calls made together reach the server in the order written.
pub fn begin(context: Arc<CallContext>, mut call: GradeCall) -> BoxFuture<'static, Result<String>> {
    call.server = call.server.or_else(|| context.settings().server.clone()).or(call.fallback_server.take());
    let queue = call.server.as_ref().map(|server| context.run.queue_of(server, &call.environment));
    let turn = TurnRequest { ticket: queue.map(|queue| queue.join(context.run.concurrency())), then: None };
    let active = context.log.begin(CallKind::Grade);
    async move {
        let request =
            RoleRequest { given: call.model.as_ref(), replacement: context.replacement(), is_judged: call.is_judged };
        let question = Question {
            roles: context.run.roles(request),
            prompt: call.prompt.clone(),
            servers: Vec::from_iter(call.server.clone()),
        };
        let launched = match launch(&context, call, active.number, question.roles.clone(), turn) {
            Ok(launch) => context.hooks.run_conversation(active.number, launch).await,
            Err(fault) => Launched::halted(fault.into()),
        };
        let value = value_of(&context, &launched.result);
        context.keep(&active, question, launched);
        value.map_err(|fault| context.redacted(fault))
    }
    .boxed()
}

fn launch(
    context: &CallContext,
    call: GradeCall,
    number: usize,
    roles: ModelRoles,
    turn: TurnRequest,
) -> Result<Launch> {
    let mut environment = context.guarded(call.environment);
    environment.background = context.run.environment.background.clone();
    if let Some(settings) = call.model.as_ref().and_then(ModelSpec::settings) {
        model::guard_keys(settings, &environment);
    }
    context.ensure_replayable()?;
    let server = call.server.ok_or_else(no_server)?;
    Target::add_secrets(&server, &environment);
    let eval = eval_of(context, call.prompt, &server);
    for other in eval.settings.other_servers.iter().flat_map(|servers| servers.values()) {
        Target::add_secrets(other, &environment);
    }
    let mut has_workspace = eval.settings.workspace.is_some();
    let mut recording = None;
    let mut is_only_server = false;
    if let Some(function) = &context.function {
        has_workspace |= function.job.has_workspace;
        is_only_server = function.job.is_only_server && eval.settings.server.as_ref() == Some(&server);
        let in_recording = |recording| RecordingSlot { recording, trial: function.number, conversation: number };
        recording = function.job.recording.clone().map(in_recording);
    }
    let checkpoint = context.checkpoint(CallKind::Grade, number, eval.prompt.as_deref().unwrap_or_default());
    Ok(Launch {
        eval: Arc::new(eval),
        roles,
        context: context.run.clone(),
        environment: Arc::new(environment),
        server,
        is_only_server,
        has_workspace,
        listings: checkpoint.as_ref().map(Checkpoint::listings),
        checkpoint,
        recording,
        repeat: None,
        retries: context.function.as_ref().and_then(|function| function.job.retries.clone()),
        earlier_tools: context.function.as_ref().and_then(|function| function.job.earlier_tools.clone()),
        turn,
        abort: call.abort,
    })
}

/// The checks and steps of the eval around the call hold for it.
fn eval_of(context: &CallContext, prompt: String, server: &ServerSpec) -> Eval {
    let mut eval = match &context.function {
        Some(function) => Eval::clone(&function.job.eval),
        None => Eval::default(),
    };
    eval.prompt = Some(prompt);
    eval.expectations.other_calls = eval.expectations.other_calls.or(context.run.suite.common.other_calls);
    // The mark is for what the function returns.
    eval.settings = Settings { min_score: None, ..context.settings().clone() };
    eval.has_own_server |= context.run.suite.defaults.server.as_ref().is_some_and(|of_suite| of_suite != server);
    eval
}

fn value_of(context: &CallContext, result: &TrialResult) -> Result<String> {
    let trial = &result.trial;
    if trial.ending != Ending::Completed {
        let fault = trial.fault.clone().or_else(|| context.run.budget.stopped());
        return Err(fault.unwrap_or_else(|| Fault::suite("The run was interrupted.")));
    }
    // Outside a `run` function there is no eval for the check to fail.
    if context.function.is_none()
        && let Some(check) = trial.checks.iter().find(|check| check.hard_failure() == Some(HardFailure::InvalidResult))
    {
        return Err(Fault::server(check.describe()));
    }
    let secrets = &context.run.environment.secrets;
    Ok(match &trial.verdict {
        Some(verdict) => verdict.scores.eval_result(&secrets.redact(&verdict.overall_comments)).to_string(),
        None => trial.transcripts.load().iter().map(|said| secrets.redact(transcript::answer(&said.entries))).collect(),
    })
}
