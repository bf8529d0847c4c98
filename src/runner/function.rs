//! A trial of a `run` function: what it returned, together with the `grade` calls that it made.

use std::sync::Arc;

use serde_json::Value;

use super::engine::Engine;
use super::job::{Job, Performed, Planted};
use super::returned::Returned;
use super::scope::{Graded, Scope};
use crate::checks;
use crate::record::{Check, Fault, Halt, ONLY_ERRORS, Trial, Verdict};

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
    let calls: Vec<_> = handle.scope.finish().await.collect();
    let halt = halt_of_calls(&calls, &mut performed.trial.notes);
    let has_graded = calls.iter().any(|call| call.nested_run.is_none());
    let has_evaluated = calls.iter().any(|call| call.nested_run.is_some());
    for (at, Graded { played, cast, prompt, nested_run }) in calls.into_iter().enumerate() {
        absorb(&mut performed.trial, played.trial, at == 0);
        performed.scripts.extend(played.script);
        performed.late_crashes.extend(played.late_crashes);
        performed.gradings.push((cast, prompt));
        if engine.options.audit {
            performed.nested_runs.extend(nested_run);
        }
    }
    let trial = &mut performed.trial;
    let halt = match (halt, returned) {
        // A `catch` that returns scores does not make an outage a result.
        (Some(halt), _) => {
            trial.verdict = None;
            Some(halt)
        }
        // The function's own code has caught the planted fault.
        (None, Err(Halt::Fault(thrown))) if is_mutant => {
            trial.checks.push(Check::failed("run", "no error", thrown.message));
            None
        }
        (None, Err(halt)) => {
            trial.verdict = None;
            Some(halt)
        }
        (None, Ok(value)) => {
            take_in(trial, job, value, has_graded, has_evaluated).map(|problem| Fault::suite(problem).into())
        }
    };
    checks::conclude(trial, halt);
    performed
}

/// What kept one of the function's calls from a result. An error is only noted where a later call with the same
/// prompt got one, since that is a retry; a crash or a missing answer is a result, and stands.
fn halt_of_calls(calls: &[Graded], notes: &mut Vec<String>) -> Option<Halt> {
    let mut halts = Vec::new();
    for (at, call) in calls.iter().enumerate() {
        let is_retried =
            || calls[at + 1..].iter().any(|later| later.prompt == call.prompt && later.played.halt.is_none());
        match &call.played.halt {
            Some(Halt::Fault(fault)) if is_retried() => {
                notes.push(format!("A `grade` call failed along the way: {fault}"))
            }
            Some(halt) => halts.push(halt.clone()),
            None => {}
        }
    }
    // A failure that a baseline may excuse must not hide one that it may not.
    halts.into_iter().min_by_key(|halt| match halt {
        Halt::Crash(_) => 0,
        Halt::Fault(_) => 1,
        Halt::Skip => 2,
        Halt::NoAnswer(_) => 3,
    })
}

/// Takes in what the function returned, and says why that is no result, if it is none.
fn take_in(trial: &mut Trial, job: &Job, value: Value, has_graded: bool, has_evaluated: bool) -> Option<String> {
    let eval = &job.eval;
    let has_own_checks = eval.expectations.has_checks() || !eval.expectations.success_criteria.is_empty();
    let rests_on_calls = value.is_null() && (has_own_checks || has_evaluated);
    let returned = if rests_on_calls { Returned::default() } else { Returned::read(&value) };
    let has_scores = returned.verdict.is_some();
    let has_failed = returned.checks.iter().any(|check| !check.passed);

    let mut checks = returned.checks;
    if let Some(verdict) = returned.verdict {
        checks.extend(checks::verdict_checks(
            &Verdict { scores: verdict.scores, ..Verdict::default() },
            eval.settings.min_score,
        ));
        // The judge's findings go with its own scores.
        let judged = trial.verdict.take().filter(|judged| judged.scores == verdict.scores).unwrap_or_default();
        trial.verdict = Some(Verdict { scores: verdict.scores, overall_comments: verdict.overall_comments, ..judged });
    }
    // The function says for itself whether the errors were what it expected.
    if !checks.is_empty() {
        trial.checks.retain(|check| check.name != ONLY_ERRORS);
    }
    trial.checks.extend(checks);
    trial.returned = Some(value);

    if returned.error.is_some() {
        returned.error
    } else if eval.settings.min_score.is_some() && !has_scores && !has_failed {
        Some("`min_score` needs `run` to return the five scores, as `grade` gives them.".into())
    } else if has_own_checks && !has_graded {
        Some("This eval's checks need `run` to call `grade`.".into())
    } else if eval.has_steps() && !has_graded && !has_evaluated {
        Some("The suite's steps run around each call of `grade` or `evaluate`, and this eval's `run` made none.".into())
    } else {
        None
    }
}

pub fn absorb(whole: &mut Trial, part: Trial, is_first: bool) {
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
