//! The middle of a trial: the agent's turns or the direct call, and the checks on them.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::code;
use super::execute::{self, HoldingBack};
use super::retries::Retrying;
use super::state::State;
use super::stubs::Stubs;
use crate::agent::Agent;
use crate::checks::Checker;
use crate::mcp::{self, Request, Sent, ToolBackend};
use crate::model::ConversationStart;
use crate::record::{Blame, Catalog, Entry, Fault, Halt, HardFailure, Result, Scope, transcript};
use crate::status;
use crate::suite::{Call, Expectations, Mistyped};

/// With neither a `call` nor an agent, it only starts the server.
pub async fn converse(state: &mut State<'_>, agent: Option<Box<dyn Agent>>, is_judged: bool) -> Result<(), Halt> {
    let eval = state.spec.eval;
    let catalog = state.server.start(&state.variables).await?;
    state.trial.server = Some(catalog.source.clone().unwrap_or_else(|| catalog.id.clone()));
    let mut checker = Checker::new(&catalog, &state.variables, &state.spec.environment.secrets);
    checker.ensure_can_fail(eval)?;
    execute::ensure_reachable(eval, &catalog)?;
    checker.stubs(eval);
    if !checker.checks.is_empty() {
        state.trial.checks.append(&mut checker.checks);
        let message = "The agent was not started, since it could reach a real tool that a stub was meant to replace.";
        return Err(Halt::NoAnswer(Fault::new(Blame::Agent, message)));
    }
    state.answer_forms_with(eval.settings.elicitation.as_ref());
    match (&eval.call, agent) {
        (Some(call), _) => call_directly(state, call, &catalog).await?,
        (None, Some(mut agent)) => {
            let ending = take_turns(state, &mut *agent, &catalog, is_judged).await;
            state.trial.notes.extend(agent.notes());
            let checks_by_turn = ending?;
            if !is_judged {
                status::require_working_turns(&mut state.trial, &checks_by_turn, &state.transcript.entries);
            }
        }
        (None, None) => return Ok(()),
    }
    Ok(code::run_checks(state).await?)
}

/// Gives the range of each turn's own checks among the trial's.
async fn take_turns(
    state: &mut State<'_>,
    agent: &mut dyn Agent,
    catalog: &Arc<Catalog>,
    is_judged: bool,
) -> Result<Vec<Range<usize>>, Halt> {
    let eval = state.spec.eval;
    let system = state.variables.text(eval.system())?;
    let execute = eval.execute();
    state.transcript.system =
        agent.begin(&ConversationStart { catalog, system: &system, variables: &state.variables, execute });

    let mut stubs = Stubs::new(state.spec, catalog, &state.variables)?;
    let mut ending = Ok(());
    let mut checks_by_turn = Vec::new();
    for (index, prompt) in eval.prompts().enumerate() {
        let turn_start = state.transcript.entries.len();
        let prompt = state.variables.text(prompt)?;
        let mut server = Retrying { server: &mut state.server, spec: state.spec, variables: &state.variables };
        let mut server = HoldingBack { server: &mut server, execute };
        ending = agent.answer(prompt, &mut stubs.around(&mut server), &mut state.transcript.entries).await;
        for held in state.transcript.calls().filter(|call| call.result.is_held_back()) {
            // `grade` owes its caller a verdict.
            let needs_more = index + 1 < eval.turns.len() || (is_judged && eval.run.is_some());
            ending = ending.and_then(|()| execute::end_at(held, eval, needs_more));
        }
        let first_check = state.trial.checks.len();
        if let Some(turn) = eval.turns.get(index) {
            let none = Expectations::default();
            let expectations = turn.expectations().unwrap_or(&none);
            check(state, Some(index + 1), &ending, |checker, entries| {
                checker.turn(eval, expectations, &entries[turn_start..])
            })?;
        }
        checks_by_turn.push(first_check..state.trial.checks.len());
        if ending.is_err() {
            break;
        }
    }
    check(state, None, &ending, |checker, entries| checker.eval(eval, entries))?;
    if state.trial.checks.iter().any(|check| !check.passed) {
        state.trial.notes.extend(execute::note_on_look_up(&state.transcript.entries, eval, catalog));
    }
    ending?;
    ensure_tokens_counted(state)?;
    Ok(checks_by_turn)
}

/// A provider that reports no usage would meet any limit.
fn ensure_tokens_counted(state: &State<'_>) -> Result<()> {
    let is_limited = state.spec.eval.all_limits().any(|limits| limits.tokens.is_some());
    if is_limited && transcript::usage(&state.transcript.entries).total() == 0 {
        return Err(Fault::provider("`limits.tokens` needs token counts, and the model gave none. Remove that limit."));
    }
    Ok(())
}

async fn call_directly(state: &mut State<'_>, call: &Call, catalog: &Catalog) -> Result<(), Halt> {
    let tool_name = call.tool.clone().unwrap_or_default();
    let schema = catalog.tool(&tool_name).map_or(&Value::Null, |tool| &tool.input_schema);
    let mistyped = Mistyped::unless(state.spec.eval.expects_some_error());
    let arguments = state.variables.arguments(&call.args, schema, mistyped)?;
    let request = match (&call.resource, &call.prompt) {
        (Some(uri), _) => Request::Resource { uri: state.variables.text(uri)? },
        (None, Some(name)) => Request::Prompt { name: name.clone(), arguments },
        (None, None) => Request::tool(catalog, tool_name, arguments),
    };
    let Sent { call, halt } = mcp::send(&mut state.server, request, &mut state.transcript.entries).await;
    state.transcript.entries.push(Entry::Call(call));
    if let Some(halt) = halt {
        return Err(halt);
    }
    let eval = state.spec.eval;
    check(state, None, &Ok(()), |checker, entries| checker.eval(eval, entries))?;
    Ok(())
}

/// Where an error or a crash ended the conversation, only what is forbidden is known to have failed.
fn check(
    state: &mut State<'_>,
    turn: Option<usize>,
    ending: &Result<(), Halt>,
    apply: impl FnOnce(&mut Checker, &[Entry]) -> Result<()>,
) -> Result<()> {
    let secrets = &state.spec.environment.secrets;
    let mut checker = Checker::new(&state.server.tools_seen, &state.variables, secrets);
    if let Some(number) = turn {
        checker = checker.within(Scope::Turn, format!("turn {number}: "));
    }
    checker.snapshot = Some(state.snapshot(None));
    checker.entries = &state.transcript.entries;
    apply(&mut checker, &state.transcript.entries)?;
    if matches!(ending, Ok(()) | Err(Halt::NoAnswer(_))) {
        state.trial.mix_ups.append(&mut checker.mix_ups);
        state.trial.first_picks.append(&mut checker.first_picks);
    } else {
        checker.checks.retain(|check| {
            matches!(check.hard_failure(), Some(HardFailure::ForbiddenCall | HardFailure::ForbiddenText))
        });
    }
    state.trial.checks.append(&mut checker.checks);
    Ok(())
}
