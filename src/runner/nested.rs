//! `evaluate` and `runAllEvals` within a running eval file. The command's options hold for them, and inside a `run`
//! function what they did is part of that function's trial.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::attempt::Played;
use super::engine::Engine;
use super::function::absorb;
use super::options::{Options, Recordings};
use super::plan::Plan;
use super::schedule;
use super::scope::{Active, Graded, Scope};
use crate::record::{Blame, EvalOutcome, Fault, Halt, Result, Run, Status, Trial};
use crate::suite::{Eval, ServerSpec, Settings, Suite};
use crate::support::environment::Environment;

/// One call of `evaluate` or `runAllEvals`.
pub struct Nested {
    /// The function's name.
    pub caller: &'static str,
    pub suite: Suite,
    pub server: Option<ServerSpec>,
    pub environment: Environment,
    /// The caller's signal.
    pub abort: CancellationToken,
}

impl Scope {
    /// Counts as a call of the `run` function from now, so that one which is not awaited still ends first.
    pub fn run_nested(self: Arc<Self>, nested: Nested) -> BoxFuture<'static, Result<Run>> {
        let active = self.begin_call(true);
        async move {
            let secrets = active.scope.engine.environment.secrets.clone();
            run(active, nested).await.map_err(|fault| Fault::new(fault.blame, secrets.redact(&fault.message)))
        }
        .boxed()
    }
}

async fn run(active: Active, nested: Nested) -> Result<Run> {
    let scope = active.scope.clone();
    // An agent that is fed false data must not act on the real server.
    if let Some(planted) = scope.function.as_ref().and_then(|function| function.planted.as_ref()) {
        let earlier = planted.nested_runs.get(active.number - 1).cloned();
        return earlier
            .ok_or_else(|| Fault::suite("With a planted fault, `run` made a call that it had not made before."));
    }
    let abort = nested.abort.clone();
    let prompt = questions(&nested.suite.evals);
    let plan = match plan(&scope, active.number, nested) {
        Ok(plan) => plan,
        Err(fault) => {
            let played = Played::halted(fault.clone().into());
            active.finish(Graded { played, cast: Default::default(), prompt, nested_run: None });
            return Err(fault);
        }
    };
    let cast = plan.jobs.iter().map(|job| &job.cast).find(|cast| cast.agent.is_some()).cloned().unwrap_or_default();
    let interrupt = plan.engine.options.interrupt.clone();
    let mut running = std::pin::pin!(schedule::run_with_late_crashes(plan, None, |_| {}));
    let (run, late_crashes) = match abort.run_until_cancelled(&mut running).await {
        Some(ended) => ended,
        None => {
            interrupt.cancel();
            running.await
        }
    };
    scope.engine.servers.adopt(&run.servers, &run.findings);
    let played = Played { late_crashes, ..as_one_trial(&run.evals) };
    active.finish(Graded { played, cast, prompt, nested_run: Some(run.clone()) });
    Ok(run)
}

/// What the evals ask, which is what makes one call a retry of another.
fn questions(evals: &[Eval]) -> String {
    let each = evals.iter().map(|eval| serde_json::json!([eval.name, eval.prompts().collect::<Vec<_>>(), eval.call]));
    serde_json::Value::from_iter(each).to_string()
}

fn plan(scope: &Scope, number: usize, nested: Nested) -> Result<Plan> {
    scope.ensure_replayable()?;
    let Nested { caller, mut suite, server, environment, .. } = nested;
    let outer = &scope.engine;
    let mut evals = std::mem::take(&mut suite.evals);
    let names_other_server =
        server.iter().chain(&suite.defaults.server).any(|own| Some(own) != scope.settings().server.as_ref());
    for eval in &mut evals {
        eval.has_own_server = names_other_server;
        outer.suite.common.add_to(eval);
    }
    suite.defaults.server = suite.defaults.server.or_else(|| scope.settings().server.clone());
    suite.isolation = suite.isolation.or(outer.suite.isolation);
    suite.concurrency = suite.concurrency.or(outer.suite.concurrency);
    suite.volatile = crate::suite::OneOrMany::Many([&outer.suite.volatile[..], &suite.volatile].concat());
    suite.prices = outer.suite.prices.clone().into_iter().chain(suite.prices).collect();
    let options = Options {
        only_model: scope.replacement().cloned(),
        server,
        // The function as a whole is repeated, and `min_score` is for what it returns.
        defaults: Settings { max_steps: outer.options.defaults.max_steps, ..Settings::default() },
        filters: Vec::new(),
        shard: None,
        recordings: recordings(scope, number),
        keep_transcripts: true,
        audit: outer.options.audit && scope.function.is_some(),
        interrupt: outer.options.interrupt.child_token(),
        ..outer.options.clone()
    };
    let engine = Engine::within(Some(outer), suite, options, scope.guarded(environment), outer.host.clone());
    Plan::new(engine, evals, caller)
}

/// Each call of each trial of the function has recordings of its own.
fn recordings(scope: &Scope, number: usize) -> Option<Recordings> {
    let function = scope.function.as_ref()?;
    let outer = scope.engine.options.recordings.clone()?;
    let prefix = format!("{}{} {}.{number}: ", outer.prefix, function.job.eval.name, function.trial);
    Some(Recordings { prefix, ..outer })
}

/// An eval that met its `pass_rate` brings no failure of its trials along.
fn as_one_trial(evals: &[EvalOutcome]) -> Played {
    let mut whole = Played { trial: Trial { cost: Some(0.0), ..Trial::default() }, ..Played::default() };
    let mut is_first = true;
    for eval in evals {
        for trial in &eval.trials {
            let mut part = trial.clone();
            let is_forgiven = trial.status == Status::Failed && eval.status != Status::Failed && !trial.is_incomplete();
            if is_forgiven {
                part.checks.clear();
            } else if let Some(halt) = halt_of(trial)
                && matches!(whole.halt, None | Some(Halt::NoAnswer(_)))
            {
                whole.halt = Some(halt);
            }
            absorb(&mut whole.trial, part, is_first);
            is_first = false;
        }
    }
    whole
}

fn halt_of(trial: &Trial) -> Option<Halt> {
    let Some(fault) = trial.fault.clone() else {
        return (trial.status == Status::Skipped).then_some(Halt::Skip);
    };
    Some(match fault.blame {
        _ if trial.is_incomplete() => Halt::Fault(fault),
        Blame::Agent => Halt::NoAnswer(fault),
        _ => Halt::Crash(fault),
    })
}
