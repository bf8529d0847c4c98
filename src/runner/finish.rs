//! The end of every run, of the command and of the API: what its suites saw goes into its report.

use std::sync::Arc;

use super::context::RunContext;
use super::observations::Observations;
use crate::record::{EvalOutcome, Fault, Run};
use crate::suite;
use crate::support::redact::Redact;
use crate::support::sync::locked;

const UNSEEN_WORDING: &str = "The agent never saw the new wording of the hidden tools, since no search's result had the \
    text that it replaces. Have the search give each tool's description whole, or as JSON.";

/// `observations` are those from before the run was resumed.
pub fn finish<'a>(run: &mut Run, observations: Observations, contexts: impl Iterator<Item = &'a RunContext>) {
    let (mut is_nested, mut has_reworded_search) = (false, None);
    for context in contexts {
        let secrets = &context.environment.secrets;
        observations.adopt(&context.pool.observations.report(secrets));
        run.stopped = context.budget.stopped();
        has_reworded_search = has_reworded_search.max(*locked(&context.has_reworded_search));
        run.stopped.redact(secrets);
        run.interrupted = context.options.interrupt.is_cancelled();
        is_nested = context.is_nested;
        if !is_nested {
            let is_whole = !run.is_partial() && !run.interrupted && run.stopped.is_none();
            run.notes.extend(context.snapshots.finish(is_whole, &context.environment.cwd));
        }
    }
    run.evals.iter_mut().for_each(EvalOutcome::give_trials_ids);
    run.servers = observations.catalogs();
    run.offered = observations.offered();
    run.findings = observations.findings();

    if has_reworded_search == Some(false) {
        run.stopped.get_or_insert(Fault::suite(UNSEEN_WORDING));
    }
    // Only a whole run has seen every tool that an overlay may name.
    let listed: Vec<_> = run.servers.iter().chain(&run.offered).map(Arc::as_ref).collect();
    if let Some(overlay) = run.overlay.as_ref().filter(|_| !listed.is_empty() && !run.is_partial() && !is_nested) {
        run.stopped = run.stopped.take().or(suite::overlay::ensure_known(overlay, &listed).err());
    }
}
