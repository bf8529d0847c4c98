//! How many model calls `improve` makes if it goes to its end.

use super::split::Split;
use crate::record::{Entry, EvalOutcome, Run, Trial};
use crate::runner::Job;
use crate::suite::Execute;
use crate::support::text::count;

const REWRITER_CALLS: usize = 1;

/// After the first: one with the new wording, and for a held-out eval one more with the server's.
fn later_runs(name: &str, split: &Split) -> usize {
    if split.holds_out(name) { 2 } else { 1 }
}

pub fn before_any_run<'a>(jobs: impl Iterator<Item = &'a Job>, split: &Split) -> usize {
    let mut calls = REWRITER_CALLS;
    for job in jobs.filter(|job| job.eval.call.is_none()) {
        let for_prompt = if job.eval.execute() == Execute::None { 1 } else { 2 };
        let in_trial = for_prompt * job.eval.prompts().count().max(1) + usize::from(job.roles.judge.is_some());
        calls += (1 + later_runs(&job.name, split)) * job.eval.settings.trials.unwrap_or(1) as usize * in_trial;
    }
    calls
}

/// The first run shows how long the conversations are. `cost` is that run's.
pub fn after_first_run(run: &Run, split: &Split, cost: Option<f64>) -> String {
    let in_eval = |eval: &EvalOutcome| eval.trials.iter().map(calls_made).sum::<usize>();
    let made: usize = run.evals.iter().map(in_eval).sum();
    let again: usize = run.evals.iter().map(|eval| later_runs(&eval.name, split) * in_eval(eval)).sum();
    let price = |factor: f64| cost.map(|cost| format!(" (${:.2})", factor * cost)).unwrap_or_default();
    format!(
        "That took {}{}. The rest will take about {}{}.",
        count(made, "model call"),
        price(1.0),
        again + REWRITER_CALLS,
        price(again as f64 / made.max(1) as f64)
    )
}

fn calls_made(trial: &Trial) -> usize {
    let entries = trial.transcripts.load().iter().flat_map(|transcript| &transcript.entries);
    entries.filter(|entry| matches!(entry, Entry::Reply { .. })).count() + usize::from(trial.verdict.is_some())
}
