//! The suite's steps around the conversation: `setup`, `verify` and `cleanup`.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};
use tempfile::TempPath;

use super::code;
use super::state::State;
use crate::checks::{Checker, call_facts};
use crate::mcp::{self, Request, Sent, ToolBackend};
use crate::process;
use crate::record::{Blame, Catalog, Check, CheckKind, Entry, Fault, Halt, Phase, Result, Scope, ToolCall, transcript};
use crate::suite::{Mistyped, Step};

const FACTS_VARIABLE: &str = "MCP_EVALS_TRIAL";

/// The server starts at the first step that needs it, so a command before that can prepare what it reads.
pub async fn set_up(state: &mut State<'_>) -> Result<(), Halt> {
    for (index, step) in state.spec.eval.setup.iter().enumerate() {
        let checks = run_step(state, Phase::Setup, step, index + 1).await?;
        if let Some(failed) = checks.iter().find(|check| !check.passed) {
            let blame = if step.tool.is_some() && failed.kind != CheckKind::DeclinedCall {
                Blame::Server
            } else {
                Blame::Suite
            };
            return Err(Fault::new(blame, failed.describe()).into());
        }
    }
    Ok(())
}

pub async fn verify(state: &mut State<'_>) -> Result<(), Halt> {
    for (index, step) in state.spec.eval.verify.iter().enumerate() {
        let checks = run_step(state, Phase::Verify, step, index + 1).await?;
        state.trial.checks.extend(checks);
    }
    Ok(())
}

/// An error here is only noted, since the thing to remove is often gone already. A hard failure fails the trial.
pub async fn clean_up(state: &mut State<'_>, halt: Option<&Halt>) {
    let eval = state.spec.eval;
    for step in eval.setup.iter().chain(&eval.verify) {
        if let Some(name) = &step.save {
            state.variables.require(name);
        }
    }
    // The process may be stuck in a call, so the steps get a new one.
    if matches!(halt, Some(Halt::Crash(_) | Halt::Skip)) {
        state.server.stop().await;
    }
    for (index, step) in eval.cleanup.iter().enumerate() {
        // A server may write its state as it exits, which would undo a command's work.
        if eval.cleanup[index..].iter().all(|step| step.tool.is_none()) {
            state.server.stop().await;
        }
        match run_step(state, Phase::Cleanup, step, index + 1).await {
            Ok(checks) => note_cleanup_failures(state, checks),
            Err(Halt::Crash(fault)) => {
                state.server.note_crash(fault);
                state.server.stop().await;
            }
            Err(Halt::Fault(fault) | Halt::NoAnswer(fault)) => {
                state.trial.notes.push(format!("cleanup {}: {fault}", index + 1));
            }
            Err(Halt::Skip) => {}
        }
    }
}

fn note_cleanup_failures(state: &mut State<'_>, checks: Vec<Check>) {
    for check in checks {
        if check.hard_failure().is_some() {
            state.trial.checks.push(check);
        } else if !check.passed {
            state.trial.notes.push(check.describe());
        }
    }
}

/// `number` counts from 1 within the phase.
async fn run_step(state: &mut State<'_>, phase: Phase, step: &Step, number: usize) -> Result<Vec<Check>, Halt> {
    let mut catalog = Arc::<Catalog>::default();
    let Sent { call, halt } = match &step.tool {
        Some(tool) => {
            catalog = state.server.start(&state.variables).await?;
            let schema = catalog.tool(tool).map_or(&Value::Null, |tool| &tool.input_schema);
            let expects_error = step.output.as_ref().is_some_and(|check| check.is_error == Some(true));
            let arguments = state.variables.arguments(&step.args, schema, Mistyped::unless(expects_error))?;
            let request = Request::tool(&catalog, tool.clone(), arguments);
            state.answer_forms_with(step.elicitation.as_ref().or(state.spec.suite_elicitation));
            mcp::send(&mut state.server, request, &mut state.transcript.entries).await
        }
        None => Sent { call: run_command(state, phase, step.run.as_deref().unwrap_or_default()).await?, halt: None },
    };
    let scope = match phase {
        Phase::Setup => Scope::Setup,
        Phase::Verify => Scope::Verify,
        Phase::Cleanup => Scope::Cleanup,
    };
    let mut checker = Checker::new(&catalog, &state.variables, &state.spec.environment.secrets)
        .within(scope, format!("{} {number} ({}): ", phase.as_str(), call.tool));
    checker.snapshot = Some(state.snapshot(Some((phase, number))));
    let checks = check_step(state, step, &call, &catalog, checker);
    if let Some(name) = &step.save
        && !call.result.is_error
    {
        state.variables.save(name, &call.result);
    }
    state.transcript.entries.push(Entry::Step { phase, call });
    let checks = checks?;
    match halt {
        Some(halt) => Err(halt),
        None => Ok(checks),
    }
}

async fn run_command(state: &mut State<'_>, phase: Phase, template: &str) -> Result<ToolCall> {
    let (command, mut values) = state.variables.shell(template)?;
    let facts_file = if phase == Phase::Verify { Some(write_facts(state)?) } else { None };
    values.extend(facts_file.iter().map(|path| (FACTS_VARIABLE.to_owned(), path.display().to_string())));
    let started = Instant::now();
    // A clean-up does as much as it can.
    let result = if phase == Phase::Cleanup {
        process::run_shell(&command, &values, state.spec.environment, state.spec.timeout).await
    } else {
        process::run_shell_strictly(&command, &values, state.spec.environment, state.spec.timeout).await
    };
    let duration_ms = transcript::millis(started.elapsed());
    let arguments = json!({ "command": state.variables.text(template)? });
    Ok(ToolCall { tool: "run".into(), arguments, result, duration_ms, ..ToolCall::default() })
}

/// A file, since an answer can be longer than a variable may be. Only this user can read it.
fn write_facts(state: &State<'_>) -> Result<TempPath> {
    let write = || {
        let mut file = tempfile::Builder::new().prefix("mcp-evals-trial-").suffix(".json").tempfile()?;
        file.write_all(code::facts(state).to_string().as_bytes())?;
        Ok(file.into_temp_path())
    };
    write().map_err(|error: io::Error| Fault::system(format!("Cannot write the trial's file for `verify`: {error}.")))
}

fn check_step(
    state: &State<'_>,
    step: &Step,
    call: &ToolCall,
    catalog: &Catalog,
    mut checker: Checker,
) -> Result<Vec<Check>> {
    if step.tool.is_some() {
        checker.valid_results(&[call_facts(catalog, call)]);
    }
    checker.step(step, call)?;
    for check in checker.checks.iter_mut().filter(|check| !check.passed) {
        // The step is the transcript's next entry.
        check.broken_by = vec![state.transcript.entries.len()];
    }
    Ok(checker.checks)
}
