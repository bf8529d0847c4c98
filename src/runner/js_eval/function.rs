//! A trial of a `run` function: what it returned, together with the API calls that it made.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;

use super::call_context::{CallContext, FunctionTrial};
use super::call_log::{CallKind, EndedCall};
use super::combine::combine;
use super::returned::Returned;
use super::{grade, nested};
use crate::record::{CheckKind, Ending, Fault, Halt, Result, Run, Trial, Verdict};
use crate::runner::bridge::{ApiCalls, GradeCall, SuiteCall};
use crate::runner::context::RunContext;
use crate::runner::job::{Job, JobTrial};
use crate::runner::queue::Ticket;
use crate::runner::trial_hooks::TrialHooks;
use crate::status;
use crate::suite::Eval;

/// A function may go this many times `timeout` without a `grade` call, so that one that never settles ends too.
const IDLE_TIMEOUTS: u32 = 10;

impl ApiCalls for CallContext {
    fn grade(self: Arc<Self>, call: GradeCall) -> BoxFuture<'static, Result<String>> {
        grade::begin(self, call)
    }

    fn run_suite(self: Arc<Self>, call: SuiteCall) -> BoxFuture<'static, Result<Run>> {
        nested::begin(self, call)
    }
}

/// The function may do anything, so it holds its `ticket` from start to end.
pub async fn run_function(
    run: &Arc<RunContext>,
    job: &Arc<Job>,
    function: u64,
    number: usize,
    ticket: Option<Ticket>,
    hooks: Arc<dyn TrialHooks>,
) -> JobTrial {
    if let Some(ticket) = &ticket {
        ticket.within(0).await;
    }
    if run.options.interrupt.is_cancelled() {
        return JobTrial::halted(Halt::Skip);
    }
    let context = Arc::new(CallContext::new(run.clone(), Some(FunctionTrial { job: job.clone(), number }), hooks));
    let registration = run.process.calls.register(context.clone());
    let limit = run.timeout() * IDLE_TIMEOUTS;
    let returned = tokio::select! {
        returned = run.bridge.run(function, registration.id) => returned.map_err(Halt::Fault),
        () = context.log.idle_for(limit) => Err(Halt::Fault(Fault::suite(format!(
            "`run` went {} s without ending or calling `grade`. If it needs longer, raise --timeout.",
            limit.as_secs_f64()
        )))),
        () = run.options.interrupt.cancelled() => Err(Halt::Skip),
    };
    let calls = context.log.take_all().await;
    merge(job, returned, calls, context.hooks.fails_on_throw())
}

/// Makes one trial of the facts of the calls and of what the function returned.
fn merge(job: &Job, returned: Result<Value, Halt>, mut calls: Vec<EndedCall>, fails_on_throw: bool) -> JobTrial {
    let eval = &*job.eval;
    note_retries(&mut calls);
    let kinds: Vec<_> = calls.iter().map(|call| call.kind).collect();
    let are_calls_whole = calls.iter().all(|call| call.launched.result.trial.ending == Ending::Completed);
    let mut halt = None;
    let mut said = match returned {
        // A `catch` that returns scores does not make an outage a result.
        _ if !are_calls_whole => Returned::default(),
        Ok(value) => Returned::read(value, has_checks(eval) || kinds.contains(&CallKind::Suite)),
        Err(Halt::Fault(thrown)) if fails_on_throw => Returned::thrown(thrown.message),
        Err(ended) => {
            halt = Some(ended);
            Returned::default()
        }
    };
    let has_own_checks = !said.checks.is_empty();
    if let Some(verdict) = &said.verdict {
        said.checks.extend(status::verdict_checks(
            &Verdict { criteria: Vec::new(), ..verdict.clone() },
            eval.settings.min_score,
        ));
    }

    let mut ended = JobTrial::default();
    let mut parts = Vec::new();
    let mut questions = Vec::new();
    for EndedCall { kind, question, launched } in calls {
        let mut part = launched.result.trial;
        // So that the conversation is held to the same as it would be as a `prompt`.
        if kind == CallKind::Grade {
            let judged = part.verdict.clone();
            part.verdict = judged.clone().or_else(|| said.verdict.clone());
            status::require_working_call(&mut part, &said.checks, &launched.result.tools);
            part.verdict = judged;
        }
        parts.push(part);
        ended.late_crashes.extend(launched.late_crashes);
        questions.push(question);
    }
    ended.asked = (!questions.is_empty()).then(|| job.asked(&questions));
    let has_scores = |judged: &&Verdict| said.verdict.as_ref().is_some_and(|own| own.scores == judged.scores);
    let passed_on = parts.iter().filter_map(|part| part.verdict.as_ref()).rfind(has_scores).cloned();
    let mut trial = combine(parts);

    if said.value.is_some() {
        halt = problem_of(&said, eval, &trial, &kinds).map(|problem| Fault::suite(problem).into());
    }
    let has_judges_scores = said.verdict.is_none() || passed_on.is_some();
    if let Some(Verdict { scores, overall_comments, .. }) = said.verdict {
        // The judge's evidence goes with its own scores. Others may still be made from them, so the rubric stays.
        let worst = trial.verdict.take();
        if let Some(poor) = worst.as_ref().filter(|worst| worst.is_poor() && worst.scores != scores) {
            trial.has_other_poor_verdict = true;
            trial.notes.push(format!("`run` did not return a verdict with low scores: {}", poor.overall_comments));
        }
        let rubric = worst.and_then(|judged| judged.rubric);
        let evidence = passed_on.unwrap_or(Verdict { rubric, ..Verdict::default() });
        trial.verdict = Some(Verdict { scores, overall_comments, ..evidence });
    }
    trial.checks.extend(said.checks);
    trial.returned = said.value;
    // Another verdict can take this one's place only where the function ran to its end, and passed it on as it was.
    let is_up_to_judge = trial.returned.is_some() && halt.is_none() && has_judges_scores && !has_own_checks;
    trial.case = trial.case.filter(|_| is_up_to_judge);
    if let Some(case) = &mut trial.case {
        case.min_score = serde_json::json!(eval.settings.min_score);
    }
    if trial.returned.is_none() && !has_own_checks {
        trial.verdict = None;
    }
    if let Some(halt) = halt {
        trial.note_halt(halt);
    }
    status::decide(&mut trial);
    JobTrial { trial, ..ended }
}

/// An error is only noted where a later call with the same prompt and server got a result, since that is a retry. A
/// crash or a missing answer is a result, and stands.
fn note_retries(calls: &mut [EndedCall]) {
    for at in 0..calls.len() {
        let is_retry = |later: &EndedCall| {
            later.question.repeats(&calls[at].question) && later.launched.result.trial.ending == Ending::Completed
        };
        let trial = &calls[at].launched.result.trial;
        if trial.ending != Ending::Completed && trial.is_incomplete() && calls[at + 1..].iter().any(is_retry) {
            let trial = &mut calls[at].launched.result.trial;
            trial.ending = Ending::Completed;
            let note =
                trial.fault.take().map(|fault| format!("A call failed along the way, and was tried again: {fault}"));
            trial.notes.extend(note);
        }
    }
}

/// Why the function has not given its eval what that needs.
fn problem_of(said: &Returned, eval: &Eval, trial: &Trial, calls: &[CallKind]) -> Option<String> {
    let has_min_score = eval.settings.min_score.is_some();
    let is_off_scale = said.verdict.iter().flat_map(|verdict| verdict.scores.values()).any(|score| score > 5.0);
    let are_criteria_judged = trial.checks.iter().any(|check| check.kind == CheckKind::Criterion);
    let problem = if let Some(error) = &said.error {
        error
    } else if has_min_score && said.verdict.is_none() && said.checks.iter().all(|check| check.passed) {
        "`min_score` needs `run` to return the five scores, as `grade` gives them."
    } else if has_min_score && is_off_scale {
        "`min_score` is on a scale of 1 to 5, and `run` returned a higher score. Scale it down."
    } else if has_checks(eval) && !calls.contains(&CallKind::Grade) {
        "This eval's checks need `run` to call `grade`."
    } else if !eval.expectations.success_criteria.is_empty() && !are_criteria_judged {
        "`success_criteria` needs a judge, and `runEvals` has none. Call `grade` in its place."
    } else if eval.has_steps() && calls.is_empty() {
        "The suite's steps run around each call of `grade` or `evaluate`, and this eval's `run` made none."
    } else {
        return None;
    };
    Some(problem.to_owned())
}

fn has_checks(eval: &Eval) -> bool {
    eval.expectations.has_checks() || !eval.expectations.success_criteria.is_empty()
}
