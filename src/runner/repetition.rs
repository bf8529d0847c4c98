//! Whether an eval may be run more often than its suite asked for.

use std::sync::Arc;

use super::job::Job;
use crate::compare::is_shell_command;
use crate::record::{Catalog, Entry, EvalKind, EvalOutcome, Origin, Status};
use crate::suite::{Execute, ToolPattern};

pub fn cleans_up(job: &Job) -> bool {
    job.has_workspace || !job.eval.cleanup.is_empty()
}

pub fn is_declared(job: &Job) -> bool {
    cleans_up(job) || job.eval.settings.trials.is_some_and(|trials| trials > 1)
}

/// Before it runs. False only where `is_harmless` will be.
pub fn may_be_harmless(job: &Job, catalogs: &[Arc<Catalog>]) -> bool {
    is_declared(job) || expected_tools(job).all(|tool| is_read_only(catalogs, tool) != Some(false))
}

/// `outcomes` are this run's and the baseline's, which shows what the eval calls when the model does not slip.
pub fn is_harmless(job: &Job, catalogs: &[Arc<Catalog>], outcomes: [&EvalOutcome; 2]) -> bool {
    is_declared(job) || only_reads(job, catalogs, outcomes)
}

/// A trial's calls are sent again only where no later eval can tell. What a `run` function did around them is not known.
pub fn may_send_again(job: &Job, catalogs: &[Arc<Catalog>], [earlier, now]: [&EvalOutcome; 2]) -> bool {
    // A `cleanup` may leave a trace, as in a counter, so it needs a failure to explain.
    let is_worth_cleanup = cleans_up(job) && now.all_trials().any(|trial| trial.status == Status::Failed);
    now.kind == EvalKind::Prompt && (job.has_workspace || is_worth_cleanup || only_reads(job, catalogs, [earlier, now]))
}

fn only_reads(job: &Job, catalogs: &[Arc<Catalog>], outcomes: [&EvalOutcome; 2]) -> bool {
    let only_reads = |tool: &str| is_read_only(catalogs, tool) == Some(true);
    let is_harmless = |entry: &Entry| match entry {
        Entry::Call(call) => {
            call.rejected
                || matches!(call.result.origin, Some(Origin::Stub | Origin::HeldBack))
                || only_reads(&call.tool)
        }
        Entry::Step { call, .. } => !is_shell_command(call) && only_reads(&call.tool),
        _ => true,
    };
    // Of a `run` function that calls neither `grade` nor `evaluate`, nothing is known.
    let transcripts: Vec<_> =
        outcomes.into_iter().flat_map(EvalOutcome::all_trials).map(|trial| trial.transcripts.read()).collect();
    let mut entries =
        transcripts.iter().flat_map(|all| all.iter()).flat_map(|transcript| &transcript.entries).peekable();
    entries.peek().is_some() && entries.all(is_harmless) && expected_tools(job).all(only_reads)
}

/// Those that would run, and that a stub does not answer.
fn expected_tools(job: &Job) -> impl Iterator<Item = &str> {
    let patterns =
        job.eval.all_expectations().flat_map(|(_, expected)| expected.expected_tools.iter().flat_map(|all| all.iter()));
    let names = patterns.flat_map(ToolPattern::alternatives).map(|alternative| alternative.name);
    names.filter(|name| job.eval.execute() == Execute::All && !job.eval.stubs.contains_key(*name))
}

/// In every list that has it. None where no list has.
fn is_read_only(catalogs: &[Arc<Catalog>], tool: &str) -> Option<bool> {
    catalogs.iter().filter_map(|catalog| catalog.tool(tool)).map(|tool| tool.is_read_only()).min()
}
