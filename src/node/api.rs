//! `grade`, `runEvals`, `runAllEvals` and `evaluate`.

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::bridge::JavaScript;
use crate::cli::Console;
use crate::compare::{self, ReasonKind};
use crate::record::{EvalKind, Fault, Result, Run, Transcript, transcript};
use crate::report;
use crate::runner::{self, GradeCall, Options, Ordinary, Plan, ProcessState, Recordings, RunContext, SuiteCall};
use crate::snapshot::{self, SnapshotMode};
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
    /// Set within an eval file that the command is running.
    context_id: Option<u64>,
    #[serde(default)]
    model: Value,
    #[serde(default)]
    prompt: String,
    #[serde(default)]
    server: Value,
    fallback_server: Option<String>,
    #[serde(default)]
    suite: Value,
    #[serde(default)]
    recordings: RecordingOptions,
    #[serde(default)]
    snapshots: SnapshotOptions,
    /// Whether the caller's `signal` is aborted already; none where it gave no signal.
    is_aborted: Option<bool>,
}

#[derive(Default, Deserialize)]
struct SnapshotOptions {
    folder: Option<String>,
    update: Option<bool>,
}

/// Each is true, or a folder.
#[derive(Default, Deserialize)]
#[serde(default)]
struct RecordingOptions {
    cache: Value,
    replay: Value,
    record: Value,
    allow_stale: bool,
}

impl RecordingOptions {
    fn recordings(&self, environment: &Environment, caller: &str) -> Result<Option<Recordings>> {
        if [&self.cache, &self.replay, &self.record].iter().any(|wish| *wish == "true" || *wish == "false") {
            return Err(Fault::suite(
                "`cache`, `replay` and `record` take a boolean or a folder, not a boolean as text.",
            ));
        }
        let is_set = |wish: &Value| wish == true || wish.as_str().is_some_and(|folder| !folder.is_empty());
        let given: Vec<_> = [&self.cache, &self.replay, &self.record].into_iter().filter(|wish| is_set(wish)).collect();
        let folder = match given.as_slice() {
            [] => return Ok(None),
            [only] => only.as_str().map_or_else(|| format!("__recordings__/{caller}"), str::to_owned),
            _ => return Err(Fault::suite("Give only one of `cache`, `replay` and `record`.")),
        };
        Ok(Some(Recordings {
            folder: environment.path(folder),
            prefix: String::new(),
            replay_only: is_set(&self.replay),
            records_again: is_set(&self.record),
            command: format!("call {caller} with `cache` in place of `replay`"),
        }))
    }
}

/// Not async, since a `grade` call takes its place in the queue while JavaScript's order still holds.
pub fn begin(bridge: JavaScript, process: &ProcessState, request: &str) -> Result<BoxFuture<'static, Result<Value>>> {
    let request: Request = serde_json::from_str(request)
        .map_err(|error| Fault::suite(format!("The arguments cannot be read: {error}.")))?;
    let caller = Caller { bridge: bridge.clone(), process: process.clone(), abort: CancellationToken::new() };
    let abort = caller.abort.clone();
    let is_aborted = request.is_aborted;
    if is_aborted == Some(true) {
        abort.cancel();
    }
    let work = match request.op {
        Operation::Grade | Operation::RunEvals => grade(caller, request)?,
        Operation::RunAllEvals => run_suite(caller, request)?.map_ok(results).boxed(),
        Operation::Evaluate => run_suite(caller, request)?.map(|run| only_outcome(&run?)).boxed(),
    };
    Ok(if is_aborted == Some(false) { bridge.following_aborts(abort, work).boxed() } else { work })
}

struct Caller {
    bridge: JavaScript,
    process: ProcessState,
    abort: CancellationToken,
}

fn grade(caller: Caller, request: Request) -> Result<BoxFuture<'static, Result<Value>>> {
    let Caller { bridge, process, abort } = caller;
    let calls = match request.context_id {
        Some(id) => process.calls.find(id)?,
        None => {
            let context = RunContext::new(
                Suite::default(),
                Options::default(),
                Environment::default(),
                Arc::new(bridge),
                process,
            );
            runner::calls_outside_evals(Arc::new(context))
        }
    };
    let call = GradeCall {
        model: suite::part("model", request.model)?,
        prompt: request.prompt,
        server: suite::part("server", request.server)?,
        fallback_server: request.fallback_server.map(ServerSpec::Locator),
        is_judged: request.op == Operation::Grade,
        environment: request.environment,
        abort,
    };
    Ok(calls.grade(call).map_ok(Value::from).boxed())
}

fn results(run: Run) -> Value {
    run.evals.iter().map(|eval| json!([eval.name, eval.result()])).collect()
}

fn only_outcome(run: &Run) -> Result<Value> {
    let outcome = run.evals.first().ok_or_else(|| Fault::suite("`evaluate` needs an eval."))?;
    let mut json = json!(outcome);
    let transcripts = outcome.telling_trial().map_or(&[][..], |trial| trial.transcripts.load());
    let calls: Vec<_> = transcripts.iter().flat_map(Transcript::calls).collect();
    json["answer"] = match calls.last() {
        Some(call) if outcome.kind == EvalKind::Call => call.result.text.as_str().into(),
        _ => transcripts.last().map_or("", |last| transcript::answer(&last.entries)).into(),
    };
    json["calls"] = json!(calls);
    let analysis = compare::analyse(run, None);
    // Scores alone are all that was asked for, and a stale replay gets here only with `allow_stale`.
    let is_asked_for = |kind| matches!(kind, ReasonKind::NothingProved | ReasonKind::StaleReplays);
    let is_ok = analysis.reasons.iter().all(|reason| is_asked_for(reason.kind));
    let mut message = report::explain(outcome);
    if !is_ok && outcome.status.is_passed_or_scored() {
        message += &format!("\n{}", report::plain(&report::explain_warnings(run, &analysis)));
    }
    json["ok"] = is_ok.into();
    json["message"] = message.into();
    Ok(json)
}

fn run_suite(caller: Caller, request: Request) -> Result<BoxFuture<'static, Result<Run>>> {
    let Caller { bridge, process, abort } = caller;
    let is_single = request.op == Operation::Evaluate;
    let caller = if is_single { "evaluate" } else { "runAllEvals" };
    let server = suite::part("server", request.server)?;
    let secrets = Secrets::default();
    let environment = request.environment.guarded_by(secrets.clone());
    let redacted = move |fault: Fault| Fault::new(fault.blame, secrets.redact(&fault.message));
    let folders = [environment.cwd.clone()];
    let Loaded { mut suite, warnings, .. } = suite::from_object(request.suite, caller, &folders).map_err(&redacted)?;
    if is_single && suite.evals.len() > 1 {
        return Err(Fault::suite("`evaluate` runs one eval, and `rows` makes several. Use `runAllEvals`."));
    }
    warn(&bridge, warnings);
    let recordings = request.recordings.recordings(&environment, caller)?;
    let allow_stale = request.recordings.allow_stale;
    if let Some(id) = request.context_id {
        let call = SuiteCall { caller, suite, server, recordings, allow_stale, environment, abort };
        return Ok(process.calls.find(id)?.run_suite(call));
    }
    let options = Options {
        server,
        recordings,
        snapshot_mode: SnapshotMode::of_run(request.snapshots.update == Some(true), &environment),
        snapshot_folder: request.snapshots.folder.or_else(|| Some(format!("{}/{caller}", snapshot::FOLDER))),
        keep_transcripts: is_single,
        errs_on_stale: !allow_stale,
        interrupt: abort,
        ..Options::default()
    };
    let running = async move {
        runner::load_functions(&mut suite, &folders, &bridge).await.map_err(&redacted)?;
        let evals = std::mem::take(&mut suite.evals);
        let context = RunContext::new(suite, options, environment, Arc::new(bridge.clone()), process);
        let plan = Plan::of_suite(Arc::new(context), evals, caller).map_err(redacted)?;
        warn(&bridge, plan.warnings());
        let run = runner::run(plan, Arc::new(Ordinary), None, |_| {}).await.run;
        let bad_exits = run.findings.iter().filter(|finding| finding.is_about_exit());
        warn(&bridge, bad_exits.map(|finding| finding.message.clone()).collect());
        warn(&bridge, run.notes.clone());
        if run.evals.iter().any(|eval| !eval.suite_rates.is_empty()) {
            warn(&bridge, compare::analyse(&run, None).suite_rates.missed().map(report::rate_line).collect());
        }
        Ok(run)
    };
    Ok(running.boxed())
}

fn warn(bridge: &JavaScript, warnings: Vec<String>) {
    for warning in warnings {
        bridge.write(format!("warning: {}\n", report::plain(&warning)));
    }
}
