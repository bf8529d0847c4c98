//! `mcp-eval <evals>` and `mcp-eval audit`: loads a suite and runs it, showing progress.

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use super::arguments::{RunArguments, SuiteArguments};
use super::console::{Context, Ending};
use super::output::Output;
use crate::compare;
use crate::record::{Fault, Result, Run};
use crate::report::Progress;
use crate::runner::{self, Engine, Options, Plan, Recordings, Scope};
use crate::suite::{self, Loaded, Mark, MinScore, Settings, Suite};
use crate::support::sync::locked;

const SLOW_RUN_MS: f64 = 10_000.0;
const SPEED_HINT: &str =
    "Hint: if the evals are independent, add --concurrency 8; if one process may serve them all, --isolation shared.";

pub async fn run(context: &Context, arguments: SuiteArguments, extra: RunArguments, audit: bool) -> Result<Ending> {
    let shown = arguments.evals.as_deref().unwrap_or_default();
    let server = arguments.server.spec();
    let inputs: Vec<_> = arguments.server.file().into_iter().chain([shown]).collect();
    let output = Output::prepare(context, &arguments.output, extra.baseline.as_deref(), &inputs)?;
    let options = Options {
        models: arguments.models,
        only_model: None,
        judge: arguments.judge,
        server: server.clone(),
        concurrency: arguments.concurrency,
        isolation: arguments.isolation,
        timeout: arguments.server.timeout,
        defaults: Settings {
            trials: extra.trials,
            min_score: arguments.min_score.map(|mark| MinScore::Lowest(Mark(mark))),
            max_steps: arguments.max_steps,
            ..Settings::default()
        },
        max_cost: arguments.max_cost,
        filters: arguments.filters,
        shard: arguments.shard,
        recordings: (extra.cache || extra.replay).then(|| recordings(context, shown, extra.replay)),
        keep_transcripts: output.needs_transcripts(),
        allow_stale: extra.allow_stale,
        audit,
        interrupt: context.interrupt.clone(),
    };
    let engine_for = |suite| Engine::new(suite, options.clone(), context.environment.clone(), context.console.clone());

    let mut scope = Scope::new(engine_for(Suite::default())).register();
    let Loaded { mut suite, warnings } = load(context, shown, scope.id).await?;
    warnings.iter().for_each(|warning| context.say(&format!("warning: {warning}")));
    if server.is_some() && suite.defaults.server.is_some() {
        context.say("note: the server on the command line replaces the suite's `server`, with all its settings.");
    }
    let evals = std::mem::take(&mut suite.evals);
    let engine = engine_for(suite);
    scope.replace(Scope::new(engine.clone()));
    let plan = Plan::new(engine, evals, shown)?;
    for warning in plan.warnings() {
        context.say(&format!("warning: {warning}"));
    }
    if audit {
        let (usual, most) = plan.audit_calls();
        context.say(&format!("The audit will make about {usual} model calls, and at most {most}."));
    }
    let is_in_default_order = plan.is_in_default_order();
    let mut run = with_progress(context, plan, output.baseline()).await;
    // It may be an assertion that an eval did not wait for.
    if let Some(error) = context.console.stray_error().await {
        let message =
            format!("The eval file left an error uncaught, outside any running eval: {error}\nAwait or catch it.");
        run.stopped.get_or_insert(Fault::suite(context.environment.secrets.redact(&message)));
    }
    if let Some(baseline) = output.baseline() {
        compare::carry_history(&mut run, baseline);
    }
    let is_slow = is_in_default_order
        && run.duration_ms > SLOW_RUN_MS
        && run.evals.len() > 2
        && !run.interrupted
        && run.stopped.is_none();
    Ok(output.deliver(context, &run, is_slow.then_some(SPEED_HINT)).await)
}

async fn load(context: &Context, shown: &str, scope: u64) -> Result<Loaded> {
    let path = context.environment.path(shown);
    if !path.is_file() {
        let commands = ["check", "init", "audit", "report"];
        let way_out = match crate::support::text::nearest(shown, commands) {
            Some(command) => format!("Did you mean `mcp-eval {command}`?"),
            None => "Paths start from the working directory; `mcp-eval init <server>` drafts a suite.".into(),
        };
        let state = if path.is_dir() { "is a folder, not a suite file" } else { "does not exist" };
        return Err(Fault::suite(format!("{shown} {state}. {way_out}")));
    }
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "yaml" | "yml" | "json" => suite::from_file(&path, shown),
        "ts" | "mts" | "cts" | "tsx" | "js" | "mjs" | "cjs" | "jsx" => {
            let config = context.interrupt.run_until_cancelled(context.console.load(&path, scope)).await;
            suite::from_object(config.ok_or_else(|| Fault::suite("Interrupted."))??, shown)
        }
        _ => Err(Fault::suite(format!(
            "{shown} is not a suite. Give a .yaml, .json, .ts or .js file first, then the server."
        ))),
    }
}

fn recordings(context: &Context, suite: &str, replay_only: bool) -> Recordings {
    let suite = context.environment.path(suite);
    let folder =
        suite.parent().unwrap_or(Path::new("")).join("__recordings__").join(suite.file_name().unwrap_or_default());
    let words = context
        .args
        .iter()
        .filter(|word| *word != "--github" && *word != "--allow-stale")
        .map(|word| if word == "--replay" { "--cache" } else { word });
    Recordings {
        folder,
        prefix: String::new(),
        replay_only,
        command: format!("mcp-eval {}", shlex::try_join(words).unwrap_or_default()),
    }
}

async fn with_progress(context: &Context, plan: Plan, baseline: Option<&Run>) -> Run {
    // Lines gather between ticks, since each write is a trip to JavaScript.
    let display = Mutex::new((Progress::new(context.style(context.terminal.stderr)), String::new()));
    let display = || locked(&display);
    let flush = |last: fn(&mut Progress) -> String| {
        let (progress, pending) = &mut *display();
        let text = std::mem::take(pending) + &last(progress);
        if !text.is_empty() {
            context.console.write(text);
        }
    };
    let mut running = std::pin::pin!(runner::run(plan, baseline, |event| {
        let (progress, pending) = &mut *display();
        *pending += &progress.on(event);
    }));
    loop {
        match tokio::time::timeout(Duration::from_millis(100), &mut running).await {
            Ok(run) => {
                flush(Progress::finish);
                return run;
            }
            Err(_) => flush(Progress::tick),
        }
    }
}
