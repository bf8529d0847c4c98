//! A suite's `before_all` and `after_all`.

use std::sync::Arc;

use super::context::RunContext;
use super::live::backend::{LiveBackend, Reserved};
use super::live::needed_tools::NeededTools;
use super::queue::TurnRequest;
use crate::record::{Fault, Halt};
use crate::suite::{Eval, ServerSpec};
use crate::support::sync::locked;
use crate::trial::{self, HookResult};

/// What it gives is redacted, and ends every eval of the suite.
pub async fn before_all(context: &Arc<RunContext>) -> Result<(), Halt> {
    if context.options.changes_directory {
        context.bridge.enter(&context.environment.cwd).await?;
    }
    let steps = &context.suite.before_all;
    if steps.is_empty() {
        return Ok(());
    }
    match run(context, Eval { setup: steps.clone(), ..Eval::default() }).await.halt {
        None => Ok(()),
        Some(Halt::Skip) => Err(Halt::Skip),
        Some(Halt::Fault(fault) | Halt::Crash(fault) | Halt::NoAnswer(fault)) => {
            Err(Fault::new(fault.blame, worded(context, "before_all", "setup", &fault.message)).into())
        }
    }
}

/// Gives a redacted note for each step that failed.
pub async fn after_all(context: &Arc<RunContext>) -> Vec<String> {
    let steps = &context.suite.after_all;
    if steps.is_empty() {
        return Vec::new();
    }
    let notes = run(context, Eval { cleanup: steps.clone(), ..Eval::default() }).await.notes;
    notes.iter().map(|note| worded(context, "after_all", "cleanup", note)).collect()
}

async fn run(context: &Arc<RunContext>, eval: Eval) -> HookResult {
    // Without a server there is no `tool` step either, so this one is never started.
    let server = context.suite.defaults.server.clone().unwrap_or(ServerSpec::Locator(String::new()));
    let queue = context.queue_of(&server, &context.environment);
    let turn = TurnRequest { ticket: None, then: Some((queue, 1)) }.wait().await;
    let reserved = Reserved { _turn: turn, _workspace: None };
    let mut backend = LiveBackend::new(context.clone(), context.environment.clone(), server, reserved);
    backend.needed_tools = NeededTools::of(&eval);
    let variables = locked(&context.saved).clone();
    let result = trial::run_hook(context.trial_spec(&eval), Box::new(backend), variables).await;
    *locked(&context.saved) = result.variables.clone();
    result
}

/// A step's messages start with the `phase` that it ran as.
fn worded(context: &RunContext, hook: &str, phase: &str, message: &str) -> String {
    let file = context.options.file.as_ref().map(|file| format!("{file}: ")).unwrap_or_default();
    let rest = message.strip_prefix(phase).map_or_else(|| format!(": {message}"), str::to_owned);
    context.environment.secrets.redact(&format!("{file}{hook}{rest}")).into_owned()
}
