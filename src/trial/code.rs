//! Checks that a suite writes in code: `check` functions, and what they and `verify` commands are told of a trial.

use serde_json::{Value, json};

use super::state::State;
use crate::record::{Check, CheckKind, Fault, Result, transcript};
use crate::suite::Function;
use crate::support::text;

const MAX_MESSAGE_BYTES: usize = 2000;

/// `{ name, answer, calls, row, workspace }`. The answer of a `call` is its result's text.
pub fn facts(state: &State) -> Value {
    let eval = state.spec.eval;
    let calls: Vec<_> = state.transcript.calls().collect();
    let answer = match calls.last() {
        Some(call) if eval.call.is_some() => &call.result.text,
        _ => transcript::answer(&state.transcript.entries),
    };
    let workspace = state.variables.leaves().remove("workspace");
    let row = eval.row.clone().unwrap_or_default();
    json!({ "name": eval.name, "answer": answer, "calls": calls, "row": row, "workspace": workspace })
}

pub async fn run_checks(state: &mut State<'_>) -> Result<()> {
    for check in state.spec.eval.check.iter() {
        let Function::Loaded { function } = check else { return Err(Fault::suite("A `check` was never loaded.")) };
        let name = if function.name.is_empty() { "check".into() } else { format!("check {}", function.name) };
        let calling = state.spec.functions.check(function.id, facts(state));
        let timeout = state.spec.timeout;
        let late =
            || Fault::suite(format!("`{name}` did not end within {timeout:?}. If it needs longer, raise --timeout."));
        let returned = tokio::time::timeout(timeout, calling).await.map_err(|_| late())?;
        let returned = returned.map_err(|fault| Fault::suite(format!("`{name}` gave no result: {fault}")))?;
        let (passed, actual) = outcome(&returned).map_err(|problem| Fault::suite(format!("`{name}` {problem}")))?;
        let actual = text::cut(&state.spec.environment.secrets.redact(&actual), MAX_MESSAGE_BYTES).into_owned();
        state.trial.checks.push(Check { passed, ..Check::failed(CheckKind::Code, &name, "a pass", actual) });
    }
    Ok(())
}

/// Whether it passed, and what it said.
fn outcome(returned: &Value) -> Result<(bool, String), String> {
    match returned {
        Value::Bool(passed) => Ok((*passed, passed.to_string())),
        Value::String(message) => Ok((false, message.clone())),
        Value::Object(_) if let Some(passed) = returned["pass"].as_bool() => {
            Ok((passed, returned["reason"].as_str().map_or_else(|| passed.to_string(), str::to_owned)))
        }
        other => Err(format!(
            "returned {}, which is neither a pass nor a failure. Return true, false or a message.",
            text::excerpt(&other.to_string(), 80)
        )),
    }
}
