//! Starts trials in file order, as many at once as the run allows, and gathers their outcomes.

use std::time::Instant;

use futures::FutureExt;
use futures::stream::{FuturesUnordered, StreamExt};

use super::job::Performed;
use super::line::{Line, Place};
use super::plan::Plan;
use crate::fault::Fault;
use crate::outcome::{Event, Run};
use crate::redact::Redact;
use crate::transcript;

/// In the default order one trial has the server, the next may ask its first question, and the rest are being judged.
const DEFAULT_WIDTH: usize = 8;

pub async fn run(plan: Plan, mut on_event: impl FnMut(Event)) -> Run {
    let Plan { engine, jobs, mut run } = plan;
    let started = Instant::now();
    on_event(Event::RunStarted { outcomes: jobs.len(), compares_models: run.compares_models() });
    let line = (engine.concurrency() == 1).then(Line::default);
    let width = if line.is_some() { DEFAULT_WIDTH } else { engine.concurrency() };
    let mut waiting = jobs.iter().enumerate().flat_map(|(at, job)| (1..=job.trials()).map(move |number| (at, number)));
    let (mut arriving, mut running) = (FuturesUnordered::new(), FuturesUnordered::new());
    let mut performed: Vec<Vec<(usize, Performed)>> = jobs.iter().map(|_| Vec::new()).collect();
    let mut outcomes = Vec::with_capacity(jobs.len());
    loop {
        while let Some((at, number)) = (running.len() < width).then(|| waiting.next()).flatten() {
            let place = line.as_ref().map_or(Place::Independent, |line| Place::InSuite(line.join()));
            if number == 1 {
                arriving.push(place.within(0).map(move |()| at));
            }
            let (engine, job) = (engine.clone(), jobs[at].clone());
            let task = tokio::spawn(async move { job.perform(&engine, number, place).await });
            running.push(task.map(move |ended| (at, number, ended.unwrap_or_else(|_| broken()))));
        }
        tokio::select! {
            biased;
            Some(at) = arriving.next() => {
                on_event(Event::EvalStarted { name: &engine.environment.secrets.redact(&jobs[at].eval.name) });
            }
            ended = running.next() => {
                let Some((at, number, trial)) = ended else { break };
                performed[at].push((number, trial));
                if performed[at].len() == jobs[at].trials() {
                    let mut trials = std::mem::take(&mut performed[at]);
                    trials.sort_by_key(|(number, _)| *number);
                    let outcome = jobs[at].outcome(&engine, trials.into_iter().map(|(_, trial)| trial).collect());
                    on_event(Event::EvalFinished(&outcome));
                    outcomes.push((at, outcome));
                }
            }
        }
    }
    engine.servers.close_shared().await;
    outcomes.sort_by_key(|(at, _)| *at);
    run.evals = outcomes.into_iter().map(|(_, outcome)| outcome).collect();
    (run.servers, run.findings) = engine.servers.observations();
    (run.stopped, run.interrupted) = (engine.stopped(), engine.options.interrupt.is_cancelled());
    run.findings.redact(&engine.environment.secrets);
    run.stopped.redact(&engine.environment.secrets);
    run.duration_ms = transcript::millis(started.elapsed());
    run
}

fn broken() -> Performed {
    Performed::halted(Fault::suite("mcp-evals hit a bug of its own in this eval. Please report it.").into())
}
