//! `evaluate` and `runAllEvals` within a running eval file. The command's options hold for them, and inside a `run`
//! function what they did is part of that function's trial.

use std::pin::pin;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::call_context::CallContext;
use super::call_log::{ActiveCall, CallKind};
use super::combine::as_one_trial;
use crate::record::{Result, Run};
use crate::runner::bridge::SuiteCall;
use crate::runner::functions::load_functions;
use crate::runner::job::Question;
use crate::runner::launch::Launched;
use crate::runner::options::{Options, Recordings};
use crate::runner::plan::Plan;
use crate::runner::roles::ModelRoles;
use crate::runner::schedule::{self, Finished};
use crate::runner::trial_hooks::Nested;
use crate::suite::{Eval, Execute, Judge, OneOrMany, ServerSpec, Settings};
use crate::trial::TrialResult;

/// Counts as a call of the `run` function from now, so that one which is not awaited still ends first.
pub fn begin(context: Arc<CallContext>, call: SuiteCall) -> BoxFuture<'static, Result<Run>> {
    let active = context.log.begin(CallKind::Suite);
    async move { run(&context, &active, call).await.map_err(|fault| context.redacted(fault)) }.boxed()
}

async fn run(context: &CallContext, active: &ActiveCall, mut call: SuiteCall) -> Result<Run> {
    let trial_runner = match context.hooks.nested(active.number) {
        Nested::RunWith(trial_runner) => trial_runner,
        Nested::AnswerWith(stored) => return Ok(*stored?),
    };
    let abort = call.abort.clone();
    let mut question =
        Question { roles: ModelRoles::default(), prompt: prompts_of(&call.suite.evals), servers: servers_of(&call) };
    let interrupt = context.run.options.interrupt.child_token();
    let folders = [call.environment.cwd.clone()];
    let loaded = load_functions(&mut call.suite, &folders, &*context.run.bridge).await;
    let mut plan = match loaded.and_then(|()| plan(context, active.number, call, interrupt.clone())) {
        Ok(plan) => plan,
        Err(fault) => {
            context.keep(active, question, Launched::halted(fault.clone().into()));
            return Err(fault);
        }
    };
    if let Some(checkpoint) = context.checkpoint(CallKind::Suite, active.number, &question.prompt) {
        plan.keep_checkpoints(&checkpoint);
    }
    if let Some(function) = &context.function {
        plan.jobs_mut().for_each(|job| job.retries = function.job.retries.clone());
    }
    if let Some(job) = plan.jobs().find(|job| job.roles.agent.is_some()) {
        question.roles = job.roles.clone();
    }
    let mut running = pin!(schedule::run(plan, trial_runner, None, |_| {}));
    let Finished { run, late_crashes, .. } = match abort.run_until_cancelled(&mut running).await {
        Some(finished) => finished,
        None => {
            interrupt.cancel();
            running.await
        }
    };
    context.hooks.note_nested_run(active.number, &run);
    context.run.pool.observations.adopt(&run);
    let result = TrialResult { trial: as_one_trial(&run.evals), ..TrialResult::default() };
    context.keep(active, question, Launched { result, late_crashes });
    Ok(run)
}

/// What the evals ask, as one text.
fn prompts_of(evals: &[Eval]) -> String {
    let each = evals.iter().map(|eval| serde_json::json!([eval.name, eval.prompts().collect::<Vec<_>>(), eval.call]));
    serde_json::Value::from_iter(each).to_string()
}

fn servers_of(call: &SuiteCall) -> Vec<ServerSpec> {
    let of_evals = call.suite.evals.iter().map(|eval| &eval.settings.server);
    [&call.server, &call.suite.defaults.server].into_iter().chain(of_evals).flatten().cloned().collect()
}

fn plan(context: &CallContext, number: usize, call: SuiteCall, interrupt: CancellationToken) -> Result<Plan> {
    let SuiteCall { caller, mut suite, server, environment, recordings: own_recordings, allow_stale, .. } = call;
    let outer = &context.run;
    if own_recordings.is_none() {
        context.ensure_replayable()?;
    }
    // Whatever the call asks for, --replay calls no model.
    let own_recordings = own_recordings.map(|own| match outer.options.replay_only() {
        Some(_) => Recordings { replay_only: true, records_again: false, ..own },
        None => own,
    });
    let outer_server = context.settings().server.as_ref();

    let mut evals = std::mem::take(&mut suite.evals);
    let own_servers = [&server, &suite.defaults.server];
    let names_other_server = own_servers.into_iter().flatten().any(|own| Some(own) != outer_server);
    for eval in &mut evals {
        eval.has_own_server = names_other_server;
        let around = context.function.as_ref().map(|function| &function.job.eval);
        if eval.call.is_none() {
            let other_calls = around.and_then(|around| around.expectations.other_calls);
            eval.expectations.other_calls = eval.expectations.other_calls.or(other_calls);
        }
        outer.suite.common.add_to(eval);
        if eval.settings.elicitation.is_none() && suite.defaults.elicitation.is_none() {
            eval.settings.elicitation.clone_from(&context.settings().elicitation);
            eval.expects_form = around.is_some_and(|around| around.expects_form);
        }
    }
    suite.defaults.elicitation = suite.defaults.elicitation.or_else(|| outer.suite.defaults.elicitation.clone());
    suite.defaults.execute = suite.defaults.execute.or(context.settings().execute);
    suite.has_shared_eval |= suite.defaults.execute == Some(Execute::None);
    suite.defaults.server = suite.defaults.server.or_else(|| outer_server.cloned());
    suite.model = suite.model.or_else(|| outer.suite.model.clone());
    suite.judge = suite.judge.or_else(|| outer.suite.judge.clone().filter(|judge| matches!(judge, Judge::Model(_))));
    suite.agent = suite.agent.filter(|_| outer.options.agents.is_empty());
    suite.isolation = suite.isolation.or(context.isolation()).or(outer.suite.isolation);
    suite.concurrency = suite.concurrency.or(outer.suite.concurrency);
    suite.volatile = OneOrMany::Many([&outer.suite.volatile[..], &suite.volatile].concat());
    suite.prices = outer.suite.prices.clone().into_iter().chain(suite.prices).collect();
    let options = Options {
        // The outer run has folded them into `models`.
        agents: Vec::new(),
        only_model: context.replacement().map(str::to_owned),
        server,
        // The function as a whole is repeated, and `min_score` is for what it returns.
        defaults: Settings { max_steps: outer.options.defaults.max_steps, ..Settings::default() },
        file: None,
        changes_directory: false,
        isolation: outer.options.isolation.filter(|_| context.isolation().is_none()),
        errs_on_stale: own_recordings.is_some() && !allow_stale,
        recordings: own_recordings.or_else(|| recordings(context, number)),
        keep_transcripts: true,
        interrupt,
        ..outer.options.clone()
    };
    let nested = outer.nested(suite, options, context.guarded(environment), context.isolation());
    Plan::of_suite(Arc::new(nested), evals, caller)
}

/// Each call of each trial of the function has recordings of its own.
fn recordings(context: &CallContext, number: usize) -> Option<Recordings> {
    let function = context.function.as_ref()?;
    let outer = context.run.options.recordings.clone()?;
    let prefix = format!("{}{} {}.{number}: ", outer.prefix, function.job.eval.name, function.number);
    Some(Recordings { prefix, ..outer })
}
