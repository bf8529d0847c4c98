//! `grade`, `runEvals`, `runAllEvals` and `evaluate`.

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::host::JavaScript;
use crate::cli::Console;
use crate::environment::Environment;
use crate::fault::{Fault, Result};
use crate::outcome::Run;
use crate::report;
use crate::runner::{self, Engine, Grading, Options, Plan, Scope};
use crate::secrets::Secrets;
use crate::spec::ServerSpec;
use crate::suite::{self, Loaded, Suite};

#[derive(Deserialize)]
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
}

/// Not async, since a `grade` call takes its place in the line while JavaScript's order still holds.
pub fn begin(host: JavaScript, request: &str) -> Result<BoxFuture<'static, Result<Value>>> {
    let request: Request = serde_json::from_str(request)
        .map_err(|error| Fault::suite(format!("The arguments cannot be read: {error}.")))?;
    let server = suite::part("server", request.server)?;
    let is_judged = match request.op {
        Operation::Grade => true,
        Operation::RunEvals => false,
        Operation::RunAllEvals => return Ok(run_all(host, request.environment, request.suite, server).boxed()),
        Operation::Evaluate => return Ok(evaluate(host, request.environment, request.suite).boxed()),
    };
    let scope = match request.scope {
        Some(id) => Scope::find(id)?,
        None => Arc::new(Scope::new(Engine::new(
            Suite::default(),
            Options::default(),
            Environment::default(),
            Arc::new(host),
        ))),
    };
    let (model, fallback_server) =
        (suite::part("model", request.model)?, request.fallback_server.map(ServerSpec::Locator));
    let grading =
        Grading { model, prompt: request.prompt, server, fallback_server, is_judged, environment: request.environment };
    Ok(scope.grade(grading).map_ok(Value::from).boxed())
}

async fn run_all(
    host: JavaScript,
    environment: Environment,
    config: Value,
    server: Option<ServerSpec>,
) -> Result<Value> {
    let run = run_suite(host, environment, config, "runAllEvals", Options { server, ..Options::default() }).await?;
    Ok(run.evals.iter().map(|eval| json!([eval.name, eval.result()])).collect())
}

async fn evaluate(host: JavaScript, environment: Environment, config: Value) -> Result<Value> {
    let run =
        run_suite(host, environment, config, "evaluate", Options { keep_transcripts: true, ..Options::default() })
            .await?;
    let outcome = run.evals.first().ok_or_else(|| Fault::suite("`evaluate` needs an eval."))?;
    let mut json = json!(outcome);
    json["message"] = report::explain(outcome).into();
    Ok(json)
}

async fn run_suite(
    host: JavaScript,
    environment: Environment,
    config: Value,
    caller: &str,
    options: Options,
) -> Result<Run> {
    let secrets = Secrets::default();
    let planned = suite::from_object(config, caller).and_then(|Loaded { mut suite, warnings }| {
        warnings.iter().for_each(|warning| host.write(format!("warning: {}\n", report::plain(warning))));
        let evals = std::mem::take(&mut suite.evals);
        Plan::new(Engine::new(suite, options, environment.guarded_by(secrets.clone()), Arc::new(host)), evals, caller)
    });
    let plan = planned.map_err(|fault| Fault::new(fault.blame, secrets.redact(&fault.message)))?;
    Ok(runner::run(plan, |_| {}).await)
}
