//! `mcp-eval improve`.

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;

use super::arguments::{ImproveArguments, RunArguments};
use super::console::{Context, Ending};
use super::output::Output;
use super::progress::with_progress;
use super::suites::{self, Prepared};
use super::{destination, run};
use crate::improve::{Experiment, Runs};
use crate::record::{Fault, Overlay, Result, Run, transcript};
use crate::runner::{Options, Ordinary, Plan};
use crate::suite;
use crate::support::files;

const FILE: &str = "overlay.json";

pub async fn improve(context: &Context, arguments: ImproveArguments) -> Result<Ending> {
    let ImproveArguments { suite, trials, rewriter } = arguments;
    let started = Instant::now();
    let output = Output::prepare(context, &suite.output, None, &suite.typed_files())?;
    files::probe_writable(&context.environment.path(FILE))
        .map_err(|error| Fault::suite(format!("Cannot write {FILE} here: {error}. Run it in another folder.")))?;
    let extra = RunArguments { trials: Some(trials), ..RunArguments::default() };
    let base = Options { keep_transcripts: true, ..Options::default() };
    let Prepared { mut suites, selection, subject, labels, _calls, .. } =
        suites::prepare(context, &suite, &extra, base).await?;
    if suite.list {
        return run::list(context, &mut suites, &selection);
    }
    let secrets = context.environment.secrets.clone();
    let mut run = Experiment::new(suites, selection, subject, rewriter.as_deref(), secrets)?.run(context).await?;
    run.files = labels;
    run.duration_ms = transcript::millis(started.elapsed());
    if let (Some(improvement), Some(overlay)) = (&mut run.improvement, &run.overlay)
        && improvement.is_significant
    {
        match write(context, overlay) {
            Ok(name) => improvement.file = Some(name),
            Err(fault) => run.stopped = Some(fault),
        }
    }
    Ok(output.deliver(context, &run).await)
}

/// Gives the file's name. An earlier overlay may have been edited by hand, so it stays.
fn write(context: &Context, overlay: &Overlay) -> Result<String> {
    let mut path = context.environment.path(FILE);
    let is_same = suite::overlay::read(&path, &context.environment.secrets).is_ok_and(|old| old == *overlay);
    if path.symlink_metadata().is_ok() && !is_same {
        path = destination::free_name_beside(&path);
    }
    files::replace(&path, |file| {
        serde_json::to_writer_pretty(&mut *file, overlay)?;
        file.write_all(b"\n")
    })?;
    Ok(path.file_name().unwrap_or_default().to_string_lossy().into_owned())
}

#[async_trait]
impl Runs for Context {
    async fn run(&self, plan: Plan, baseline: Option<&Run>) -> Run {
        with_progress(self, plan, Arc::new(Ordinary), baseline).await.run
    }

    fn say(&self, message: &str) {
        Context::say(self, message);
    }
}
