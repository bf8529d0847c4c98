//! `grade`, `runEvals`, `runAllEvals` and `evaluate`.

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::host::JavaScript;
use crate::cli::Console;
use crate::record::{Fault, Result, Run};
use crate::report;
use crate::runner::{self, Engine, Grading, Nested, Options, Plan, Scope};
use crate::suite::{self, Loaded, ServerSpec, Suite};
use crate::support::environment::Environment;
use crate::support::secrets::Secrets;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Operation {
    Grade,
    RunEvals,
    RunAllEvals,
    Evaluate,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    op: Operation,
    environment: Environment,
    scope: Option<u64>,
    #[serde(default)]
    model: Value,
    #[serde(default)]
    prompt: String,
    #[serde(default)]
    server: Value,
    fallback_server: Option<String>,
    #[serde(default)]
    suite: Value,
    /// Whether the caller's `signal` is aborted already; none where it gave no signal.
    is_aborted: Option<bool>,
}

/// Not async, since a `grade` call takes its place in the line while JavaScript's order still holds.
pub fn begin(host: JavaScript, request: &str) -> Result<BoxFuture<'static, Result<Value>>> {
    let request: Request = serde_json::from_str(request)
        .map_err(|error| Fault::suite(format!("The arguments cannot be read: {error}.")))?;
    let abort = CancellationToken::new();
    let is_aborted = request.is_aborted;
    if is_aborted == Some(true) {
        abort.cancel();
    }
    let work = match request.op {
        Operation::Grade | Operation::RunEvals => grade(host.clone(), request, abort.clone())?,
        Operation::RunAllEvals => run_suite(host.clone(), request, abort.clone())?.map_ok(results).boxed(),
        Operation::Evaluate => run_suite(host.clone(), request, abort.clone())?.map(|run| only_outcome(&run?)).boxed(),
    };
    Ok(if is_aborted == Some(false) { following_signal(host, abort, work).boxed() } else { work })
}

/// The work goes on after the signal, since it has its cleaning up to do.
async fn following_signal(
    host: JavaScript,
    abort: CancellationToken,
    mut work: BoxFuture<'static, Result<Value>>,
) -> Result<Value> {
    tokio::select! {
        result = &mut work => return result,
        () = host.aborted() => abort.cancel(),
    }
    work.await
}

fn grade(host: JavaScript, request: Request, abort: CancellationToken) -> Result<BoxFuture<'static, Result<Value>>> {
    let scope = match request.scope {
        Some(id) => Scope::find(id)?,
        None => {
            let engine = Engine::new(Suite::default(), Options::default(), Environment::default(), Arc::new(host));
            Arc::new(Scope::new(engine))
        }
    };
    let grading = Grading {
        model: suite::part("model", request.model)?,
        prompt: request.prompt,
        server: suite::part("server", request.server)?,
        fallback_server: request.fallback_server.map(ServerSpec::Locator),
        is_judged: request.op == Operation::Grade,
        environment: request.environment,
        abort,
    };
    Ok(scope.grade(grading).map_ok(Value::from).boxed())
}

fn results(run: Run) -> Value {
    run.evals.iter().map(|eval| json!([eval.name, eval.result()])).collect()
}

fn only_outcome(run: &Run) -> Result<Value> {
    let outcome = run.evals.first().ok_or_else(|| Fault::suite("`evaluate` needs an eval."))?;
    let mut json = json!(outcome);
    json["message"] = report::explain(outcome).into();
    Ok(json)
}

fn run_suite(host: JavaScript, request: Request, abort: CancellationToken) -> Result<BoxFuture<'static, Result<Run>>> {
    let is_single = request.op == Operation::Evaluate;
    let caller = if is_single { "evaluate" } else { "runAllEvals" };
    let server = suite::part("server", request.server)?;
    let secrets = Secrets::default();
    let environment = request.environment.guarded_by(secrets.clone());
    let redacted = move |fault: Fault| Fault::new(fault.blame, secrets.redact(&fault.message));
    let Loaded { mut suite, warnings } = suite::from_object(request.suite, caller).map_err(&redacted)?;
    warn(&host, warnings);
    if let Some(id) = request.scope {
        return Ok(Scope::find(id)?.run_nested(Nested { caller, suite, server, environment, abort }));
    }
    let evals = std::mem::take(&mut suite.evals);
    let options = Options { server, keep_transcripts: is_single, interrupt: abort, ..Options::default() };
    let running = async move {
        let engine = Engine::new(suite, options, environment, Arc::new(host.clone()));
        let plan = Plan::new(engine, evals, caller).map_err(redacted)?;
        warn(&host, plan.warnings());
        Ok(runner::run(plan, None, |_| {}).await)
    };
    Ok(running.boxed())
}

fn warn(host: &JavaScript, warnings: Vec<String>) {
    for warning in warnings {
        host.write(format!("warning: {}\n", report::plain(&warning)));
    }
}
