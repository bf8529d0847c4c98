//! A trial of a `run` function: what it returned, together with the `grade` calls that it made.

use std::sync::Arc;

use serde_json::Value;

use super::attempt;
use super::engine::Engine;
use super::job::{Job, Performed, Planted};
use super::scope::{Graded, Scope};
use crate::checks;
use crate::fault::{Fault, Halt, Result};
use crate::outcome::{Check, SCORE_NAMES, Scores, Status, Trial, Verdict};
use crate::text;

/// A function may go this many times `timeout` without a `grade` call, so that one that never settles ends too.
const IDLE_TIMEOUTS: u32 = 10;

pub async fn play(
    engine: &Arc<Engine>,
    job: &Arc<Job>,
    function: u64,
    number: usize,
    planted: Option<Planted>,
) -> Performed {
    let is_mutant = planted.is_some();
    let handle = Scope::of_function(engine.clone(), job.clone(), number, planted).register();
    let limit = engine.timeout() * IDLE_TIMEOUTS;
    let returned = tokio::select! {
        returned = engine.host.run(function, handle.id) => returned.map_err(Halt::Fault),
        () = handle.scope.idle_for(limit) => Err(Halt::Fault(Fault::suite(format!(
            "`run` went {} s without ending or calling `grade`. If it needs longer, raise --timeout.",
            limit.as_secs_f64()
        )))),
        () = engine.options.interrupt.cancelled() => Err(Halt::Skip),
    };
    let mut performed = Performed { trial: Trial { cost: Some(0.0), ..Trial::default() }, ..Performed::default() };
    let mut halts = Vec::new();
    for Graded { played, cast, prompt } in handle.scope.finish().await {
        halts.push(halt_of(&played.trial));
        absorb(&mut performed.trial, played.trial, halts.len() == 1);
        performed.scripts.extend(played.script);
        performed.gradings.push((cast, prompt));
    }
    let halt = settle(&mut performed.trial, job, returned, halts, is_mutant);
    attempt::conclude(&mut performed.trial, halt);
    performed
}

/// Takes in what the function returned, and says what, if anything, kept the trial from a result.
fn settle(
    trial: &mut Trial,
    job: &Job,
    returned: Result<Value, Halt>,
    mut halts: Vec<Option<Halt>>,
    is_mutant: bool,
) -> Option<Halt> {
    let judged = trial.verdict.take();
    let has_graded = !halts.is_empty();
    // A `catch` that returns scores does not make an outage a result; one that tries again and succeeds does.
    let decisive = match &returned {
        Ok(_) => halts.pop().flatten(),
        Err(_) => halts.iter_mut().rev().find_map(Option::take),
    };
    for earlier in halts.into_iter().flatten() {
        if let Halt::Fault(fault) | Halt::Crash(fault) = earlier {
            trial.notes.push(format!("A `grade` call failed along the way: {fault}"));
        }
    }
    let value = match (decisive, returned) {
        (Some(halt), _) => return Some(halt),
        // The function's own assertion has caught the planted fault.
        (None, Err(Halt::Fault(thrown))) if is_mutant => {
            let (name, expected) = ("run".into(), "no error".into());
            trial.checks.push(Check { name, passed: false, expected, actual: thrown.message, by_judge: false });
            return None;
        }
        (None, Err(halt)) => return Some(halt),
        (None, Ok(value)) => value,
    };
    trial.verdict = verdict_of(&value, judged);
    let (eval, min_score) = (&job.eval, job.eval.settings.min_score);
    let has_expectations = eval.expectations.has_checks() || !eval.expectations.success_criteria.is_empty();
    let problem = match (&trial.verdict, &value["error"]) {
        (None, Value::String(message)) => Some(message.clone()),
        (None, _) if min_score.is_some() => {
            Some("`min_score` needs `run` to return the five scores, as `grade` gives them.".into())
        }
        _ if has_expectations && !has_graded => Some("This eval's checks need `run` to call `grade`.".into()),
        _ => None,
    };
    let marked = trial.verdict.iter().flat_map(|verdict| {
        checks::verdict_checks(&Verdict { scores: verdict.scores, ..Verdict::default() }, min_score)
    });
    trial.checks.extend(marked);
    trial.returned = Some(value);
    problem.map(|message| Fault::suite(message).into())
}

fn halt_of(graded: &Trial) -> Option<Halt> {
    match (&graded.fault, graded.status) {
        (Some(fault), _) if graded.is_incomplete() => Some(Halt::Fault(fault.clone())),
        (Some(fault), _) => Some(Halt::Crash(fault.clone())),
        (None, status) => (status == Status::Skipped).then_some(Halt::Skip),
    }
}

fn absorb(whole: &mut Trial, part: Trial, is_first: bool) {
    whole.checks.extend(part.checks);
    whole.notes.extend(part.notes);
    whole.calls.extend(part.calls);
    whole.mix_ups.extend(part.mix_ups);
    whole.transcripts.extend(part.transcripts);
    whole.verdict = part.verdict.or(whole.verdict.take());
    whole.server = whole.server.take().or(part.server);
    whole.replay = if is_first { part.replay } else { whole.replay.zip(part.replay).map(|(a, b)| a.max(b)) };
    whole.duration_ms += part.duration_ms;
    (whole.usage, whole.judge_usage) = (whole.usage + part.usage, whole.judge_usage + part.judge_usage);
    whole.cost = whole.cost.zip(part.cost).map(|(so_far, more)| so_far + more);
}

/// The scores that a function returned, also as the text that `grade` gives. The judge's findings go with its own.
fn verdict_of(returned: &Value, judged: Option<Verdict>) -> Option<Verdict> {
    let parsed = returned.as_str().and_then(|json| serde_json::from_str(json).ok());
    let result = parsed.as_ref().unwrap_or(returned);
    let scores: Vec<_> = SCORE_NAMES.iter().map(|name| result[name].as_f64()).collect::<Option<_>>()?;
    let scores = Scores::from_values(scores.try_into().ok()?);
    let overall_comments = result.get("overall_comments").map(text::of_json).unwrap_or_default().into();
    Some(Verdict { scores, overall_comments, ..judged.filter(|judged| judged.scores == scores).unwrap_or_default() })
}
