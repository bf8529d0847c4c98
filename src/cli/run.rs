//! `mcp-eval <evals>` and `mcp-eval audit`: loads a suite and runs it, showing progress.

use std::sync::Arc;

use super::arguments::{RunArguments, SuiteArguments};
use super::console::{Context, Ending};
use super::journal::JournalFile;
use super::output::Output;
use super::progress::with_progress;
use super::suites::{self, Prepared};
use crate::audit::{self, Audit, ModelCalls};
use crate::compare;
use crate::record::{Exit, Fault, Result, Run};
use crate::runner::{self, Finished, Options, Ordinary, Plan, Selection, SuiteToRun, TrialRunner};
use crate::snapshot::SnapshotMode;
use crate::suite;
use crate::support::text::count;

const SLOW_RUN_MS: f64 = 10_000.0;
const RESUME_HINT: &str = "Hint: add --resume to this command to keep the trials that have finished.";
const SPEED_HINT: &str = "Hint: evals run one at a time. If they are independent, add --concurrency 8; if one process may serve them all, --isolation shared.";

pub async fn run(context: &Context, arguments: SuiteArguments, extra: RunArguments, is_audit: bool) -> Result<Ending> {
    let baseline = extra.resume.then(|| JournalFile::earlier_baseline(context)).flatten().or(extra.baseline.clone());
    let mut output = Output::prepare(context, &arguments.output, baseline.as_deref(), &arguments.typed_files())?;
    let environment = &context.environment;
    let read_overlay = |path| suite::overlay::read(&environment.path(path), &environment.secrets).map(Arc::new);
    let overlay = extra.overlay.as_ref().map(read_overlay).transpose()?;
    let snapshot_mode =
        if is_audit { SnapshotMode::ReadOnly } else { SnapshotMode::of_run(extra.update_snapshots, environment) };
    let base = Options { overlay, snapshot_mode, keep_transcripts: output.needs_transcripts(), ..Options::default() };
    let Prepared { mut suites, selection, subject, labels, paths, _calls } =
        suites::prepare(context, &arguments, &extra, base).await?;
    if arguments.list {
        return list(context, &mut suites, &selection);
    }
    output.name_baseline_as_in(&labels);
    let mut plan = Plan::new(suites, &selection, &subject)?;
    plan.set_files(labels);
    context.warn(plan.warnings());

    let mut trial_runner: Arc<dyn TrialRunner> = Arc::new(Ordinary);
    let mut journal = JournalFile::default();
    if is_audit {
        let ModelCalls { usual, most } = audit::model_calls(&plan);
        context.say(&format!("The audit will make about {usual} model calls, and at most {most}."));
        trial_runner = Arc::new(Audit);
    } else {
        journal = JournalFile::open(context, &mut plan, &paths, extra.resume)?;
    }
    let is_in_default_order = plan.is_in_default_order();
    let Finished { mut run, is_resumable, .. } = with_progress(context, plan, trial_runner, output.baseline()).await;
    journal.ensure_same_tools()?;
    // It may be an assertion that an eval did not wait for.
    if let Some(error) = context.console.stray_error().await {
        let message =
            format!("The eval file left an error uncaught, outside any running eval: {error}\nAwait or catch it.");
        run.stopped.get_or_insert(Fault::suite(context.environment.secrets.redact(&message)));
    }
    output.carry_history(&mut run);
    let analysis = compare::analyse(&run, output.baseline());
    if let Some(path) = baseline.filter(|_| analysis.exit() as u8 >= Exit::Incomplete as u8) {
        journal.keep_baseline(&environment.path(path));
    }
    let mut ending = output.deliver_analysed(context, &run, analysis).await;
    let is_unfinished = ending.code >= Exit::Incomplete as u8;
    if journal.close(is_resumable, is_unfinished) {
        ending.stderr += &context.line(RESUME_HINT);
    } else if is_in_default_order && is_slow(&run) {
        ending.stderr += &context.line(SPEED_HINT);
    }
    Ok(ending)
}

/// One line for each eval, with its tags after a tab.
pub fn list(context: &Context, suites: &mut [SuiteToRun], selection: &Selection) -> Result<Ending> {
    let selected = runner::select(suites, selection)?;
    let one_line = |text: &str| context.line(&text.replace(['\n', '\t'], " ")).trim_end().to_owned();
    let mut lines = String::new();
    for one in &selected.evals {
        let line = format!("{}\t{}", one_line(&one.name), one_line(&one.eval.tags.join(", ")));
        lines += line.trim_end();
        lines.push('\n');
    }
    let set_aside = selected.set_aside.len();
    let more = if set_aside > 0 { format!(", and {set_aside} with `skip`") } else { String::new() };
    Ok(Ending::new(Exit::Success, context.line(&format!("{}{more}", count(selected.evals.len(), "eval"))), lines))
}

fn is_slow(run: &Run) -> bool {
    run.duration_ms > SLOW_RUN_MS && run.evals.len() > 2 && !run.interrupted && run.stopped.is_none()
}
