//! From a command line to suites that are ready to be planned, each with its own folder, server and settings.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::arguments::{RunArguments, ServerArguments, SuiteArguments};
use super::console::Context;
use super::load::load;
use super::operands::{Operands, SuiteFile, files_of};
use crate::record::{EvalOutcome, Fault, Overlay, Result};
use crate::runner::{self, Options, Recordings, Registration, RunContext, Selection, SuiteToRun};
use crate::suite::{self, Loaded, Mark, MinScore, ServerSettings, ServerSpec, Settings, Suite, Whereabouts};
use crate::support::environment::Environment;
use crate::{compare, report};

pub struct Prepared {
    pub suites: Vec<SuiteToRun>,
    pub selection: Selection,
    /// For `Run::subject`.
    pub subject: String,
    /// For `Run::files`.
    pub labels: Vec<String>,
    pub paths: Vec<PathBuf>,
    /// Serves the API calls that eval files make outside their `run` functions.
    pub _calls: Registration,
}

/// `base` has the options that are not on the command line.
pub async fn prepare(
    context: &Context,
    arguments: &SuiteArguments,
    extra: &RunArguments,
    base: Options,
) -> Result<Prepared> {
    let environment = &context.environment;
    let operands = Operands::of(arguments, environment);
    let files = operands.files(environment)?;
    if let Some(note) = operands.note_on_passed_over(&files, environment)? {
        context.say(&note);
    }
    let credentials = &arguments.server.credentials;
    let server = operands.server_spec().map(|server| credentials.add_to(server, environment)).transpose()?;
    let options = Options { server, ..options(context, arguments, extra, base) };
    if options.server.is_none() && files.len() > 1 && !credentials.is_empty() {
        return Err(Fault::suite("With several suites, --header and --auth need the server's URL after them."));
    }
    let options_for = |file: &SuiteFile| Options {
        file: (files.len() > 1).then(|| file.label.clone()),
        recordings: recordings(context, &file.path, extra, options.overlay.as_deref()),
        ..options.clone()
    };

    // An eval file may call the API as it loads, before its suite is known.
    let while_loading = context.run_context(Suite::default(), options_for(&files[0]));
    let calls = context.process.calls.register(runner::calls_outside_evals(while_loading.clone()));
    let mut loaded = Vec::new();
    for file in &files {
        let Loaded { mut suite, warnings, .. } = load(context, file, calls.id).await?;
        context.warn(warnings);
        let own_server = suite.defaults.server.take();
        if options.server.is_none() {
            suite.defaults.server = credentials.add_to_suite(own_server, environment)?;
        } else if own_server.is_some() {
            context.say("note: the server on the command line replaces the suite's `server`, with all its settings.");
        }
        let is_one_of_several = options.server.is_none() && operands.suites.iter().any(|typed| *typed != file.shown);
        let at = Whereabouts { file: &file.path, shown: &file.shown, cwd: &environment.cwd, is_one_of_several };
        loaded.push((suite::working_directory(&suite, &at)?, suite));
    }

    let changes_directory = loaded.iter().any(|(folder, _)| *folder != environment.cwd);
    let mut suites = Vec::new();
    for (file, (folder, mut suite)) in files.iter().zip(loaded) {
        let mut options = Options { changes_directory, ..options_for(file) };
        let mut own_environment = environment.clone();
        if folder != environment.cwd {
            own_environment = environment_in(context, &folder).await?;
            options.server = options.server.map(|server| anchored(server, &environment.cwd));
        }
        let evals = std::mem::take(&mut suite.evals);
        let run_context =
            RunContext::new(suite, options, own_environment, context.console.clone(), context.process.clone());
        suites.push(SuiteToRun { context: Arc::new(run_context.sharing_budget_with(&while_loading)), evals });
    }
    if let [only] = suites.as_slice() {
        calls.replace(runner::calls_outside_evals(only.context.clone()));
    }
    let paths = files.iter().map(|file| file.path.clone()).collect();
    let labels: Vec<_> = files.into_iter().map(|file| file.label).collect();
    let selection = selection(context, arguments, &labels)?;
    Ok(Prepared { suites, selection, subject: operands.suites.join(", "), labels, paths, _calls: calls })
}

/// That of the suite which `check` is given, or else of one that has only the server which it is given.
pub async fn context_to_check(
    context: &Context,
    arguments: &ServerArguments,
) -> Result<(Arc<RunContext>, Option<Registration>)> {
    let environment = &context.environment;
    let options = Options { timeout: arguments.options.timeout, ..Options::default() };
    let Some(shown) = arguments.suite(environment) else {
        let server = Some(arguments.required_spec(environment)?);
        return Ok((context.run_context(Suite::default(), Options { server, ..options }), None));
    };
    let file = files_of(shown, environment)?.remove(0);
    let while_loading = context.run_context(Suite::default(), options.clone());
    let calls = context.process.calls.register(runner::calls_outside_evals(while_loading));
    let Loaded { mut suite, warnings, .. } = load(context, &file, calls.id).await?;
    context.warn(warnings);
    let server = arguments.options.credentials.add_to_suite(suite.defaults.server.take(), environment)?;
    suite.defaults.server = server.map(|server| arguments.with_dispatcher(server, environment)).transpose()?;
    let at = Whereabouts { file: &file.path, shown, cwd: &environment.cwd, is_one_of_several: false };
    let folder = suite::working_directory(&suite, &at)?;
    let own_environment =
        if folder == environment.cwd { environment.clone() } else { environment_in(context, &folder).await? };
    let of_suite = RunContext::new(suite, options, own_environment, context.console.clone(), context.process.clone());
    Ok((of_suite.into(), Some(calls)))
}

fn options(context: &Context, arguments: &SuiteArguments, extra: &RunArguments, base: Options) -> Options {
    Options {
        agents: arguments.agents.clone(),
        models: arguments.models.clone(),
        judge: arguments.judge.clone(),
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
        allow_stale: extra.allow_stale,
        interrupt: context.interrupt.clone(),
        ..base
    }
}

fn selection(context: &Context, arguments: &SuiteArguments, labels: &[String]) -> Result<Selection> {
    let mut failed = None;
    if let Some(path) = &arguments.failed {
        let mut earlier = report::read(&context.environment.path(path))?;
        compare::name_as_in(&mut earlier, labels);
        let is_open = |eval: &EvalOutcome| {
            !eval.status.is_passed_or_scored() || eval.trials.iter().any(|trial| trial.is_incomplete())
        };
        let mut by_name = HashMap::new();
        for eval in &earlier.evals {
            *by_name.entry(eval.name.clone()).or_default() |= is_open(eval);
        }
        failed = Some(by_name);
    }
    Ok(Selection {
        filters: arguments.filters.clone(),
        names: arguments.names.clone(),
        tags: arguments.tags.clone(),
        skipped_tags: arguments.skipped_tags.clone(),
        failed,
        only: None,
        shard: arguments.shard,
    })
}

/// As the command would have it if it had been started there.
async fn environment_in(context: &Context, folder: &Path) -> Result<Environment> {
    let own: Environment = serde_json::from_value(context.console.enter(folder).await?)
        .map_err(|error| Fault::suite(format!("Cannot run in {}: {error}.", folder.display())))?;
    Ok(own.within(&context.environment))
}

/// A server on the command line is meant from where that was typed.
fn anchored(server: ServerSpec, cwd: &Path) -> ServerSpec {
    let mut settings = match server {
        ServerSpec::Locator(url) if url.contains("://") => return ServerSpec::Locator(url),
        ServerSpec::Locator(path) => ServerSettings { path: Some(path), ..ServerSettings::default() },
        ServerSpec::Settings(settings) => *settings,
    };
    if let Some(path) = &mut settings.path {
        *path = cwd.join(&*path).display().to_string();
    }
    if settings.command.is_some() {
        settings.cwd = Some(cwd.display().to_string());
    }
    ServerSpec::Settings(settings.into())
}

fn recordings(context: &Context, suite: &Path, extra: &RunArguments, overlay: Option<&Overlay>) -> Option<Recordings> {
    if !(extra.cache || extra.replay || extra.record) {
        return None;
    }
    let words = context
        .args
        .iter()
        .filter(|word| !["--github", "--allow-stale", "--resume"].contains(&word.as_str()))
        .map(|word| if word == "--replay" { "--cache" } else { word });
    Some(Recordings {
        folder: suite.parent()?.join("__recordings__").join(suite.file_name()?),
        prefix: overlay.map(|overlay| format!("overlay {}: ", &overlay.id()[..8])).unwrap_or_default(),
        replay_only: extra.replay,
        records_again: extra.record,
        command: format!("mcp-eval {}", shlex::try_join(words).unwrap_or_default()),
    })
}
