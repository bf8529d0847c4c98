//! Starts trials in file order, as many at once as the run allows, and gathers their outcomes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use futures::future::OptionFuture;
use futures::stream::{FuturesUnordered, StreamExt};

use super::engine::Engine;
use super::job::{Job, Performed};
use super::line::{Line, Ticket};
use super::plan::Plan;
use super::server_lines;
use super::servers::LateCrash;
use crate::record::{EvalOutcome, Event, Fault, Halt, Run, transcript};
use crate::support::redact::Redact;
use crate::{checks, compare, stats};

/// In the default order one trial has the server, the next may ask its first question, and the rest are being judged.
const DEFAULT_WIDTH: usize = 8;

/// One trial of a run.
#[derive(Clone, Copy)]
struct TrialId {
    /// The place of its job, and so of its outcome.
    job: usize,
    /// From 1. Extra trials go on from the last regular one.
    number: usize,
}

enum Progress {
    /// Its turn has come.
    Started(TrialId),
    Ended(TrialId, Box<Performed>),
}

struct Scheduler {
    engine: Arc<Engine>,
    jobs: Vec<Arc<Job>>,
    late_crashes: Vec<(TrialId, LateCrash)>,
}

/// With a `baseline`, the evals that did clearly worse than it get extra trials.
pub async fn run(plan: Plan, baseline: Option<&Run>, on_event: impl FnMut(Event)) -> Run {
    run_with_late_crashes(plan, baseline, on_event).await.0
}

/// Also gives what a shared server may still do to the run's trials, where an outer run keeps that server.
pub(super) async fn run_with_late_crashes(
    plan: Plan,
    baseline: Option<&Run>,
    mut on_event: impl FnMut(Event),
) -> (Run, Vec<LateCrash>) {
    let Plan { engine, jobs, mut run } = plan;
    let started = Instant::now();
    on_event(Event::RunStarted { outcomes: jobs.len(), compares_models: run.compares_models() });
    let mut scheduler = Scheduler { engine: engine.clone(), jobs, late_crashes: Vec::new() };
    let turns = engine.options.interrupt.run_until_cancelled(scheduler.take_shared_servers()).await;
    run.evals = scheduler.run_regular_trials(&mut on_event).await;
    if let Some(baseline) = baseline {
        scheduler.run_extra_trials(&mut run, baseline, &mut on_event).await;
    }
    if engine.owns_servers {
        engine.servers.close_shared().await;
    }
    drop(turns);
    scheduler.fail_for_late_crashes(&mut run.evals);

    (run.servers, run.findings) = engine.servers.observations();
    run.stopped = engine.stopped();
    run.interrupted = engine.options.interrupt.is_cancelled();
    run.findings.redact(&engine.environment.secrets);
    run.stopped.redact(&engine.environment.secrets);
    run.duration_ms = transcript::millis(started.elapsed());
    (run, scheduler.late_crashes.into_iter().map(|(_, crash)| crash).collect())
}

impl Scheduler {
    /// Waits for a turn on each server whose process will be shared. The order is fixed, so two runs cannot deadlock.
    async fn take_shared_servers(&self) -> Vec<Ticket> {
        let Some(lines) = &self.engine.outer_lines else { return Vec::new() };
        let servers: std::collections::HashSet<_> =
            self.jobs.iter().filter_map(|job| job.eval.settings.server.as_ref()).collect();
        let identities: BTreeSet<_> =
            servers.into_iter().map(|server| server_lines::identity(server, &self.engine.environment)).collect();
        let mut tickets = Vec::new();
        for identity in identities {
            let ticket = lines.line(identity).join(self.engine.concurrency());
            ticket.within(0).await;
            tickets.push(ticket);
        }
        tickets
    }

    async fn run_regular_trials(&mut self, on_event: &mut impl FnMut(Event)) -> Vec<EvalOutcome> {
        let (engine, jobs) = (self.engine.clone(), self.jobs.clone());
        let mut ids = Vec::new();
        for (at, job) in jobs.iter().enumerate() {
            ids.extend((1..=job.trials()).map(|number| TrialId { job: at, number }));
        }
        let mut ended: Vec<Vec<(usize, Performed)>> = jobs.iter().map(|_| Vec::new()).collect();
        let mut outcomes = vec![EvalOutcome::default(); jobs.len()];
        self.run_trials(ids, |progress| match progress {
            Progress::Started(TrialId { job, number: 1 }) => {
                on_event(Event::EvalStarted { name: &engine.environment.secrets.redact(&jobs[job].eval.name) });
            }
            Progress::Started(_) => {}
            Progress::Ended(TrialId { job, number }, performed) => {
                ended[job].push((number, *performed));
                if ended[job].len() == jobs[job].trials() {
                    let mut trials = std::mem::take(&mut ended[job]);
                    trials.sort_by_key(|(number, _)| *number);
                    outcomes[job] = jobs[job].outcome(&engine, trials.into_iter().map(|(_, trial)| trial).collect());
                    on_event(Event::EvalFinished(&outcomes[job]));
                }
            }
        })
        .await;
        outcomes
    }

    /// After all regular trials, so that these cannot change what a later eval finds on the server.
    async fn run_extra_trials(&mut self, run: &mut Run, baseline: &Run, on_event: &mut impl FnMut(Event)) {
        if self.engine.options.recordings.as_ref().is_some_and(|recordings| recordings.replay_only) {
            return;
        }
        let mut is_announced = false;
        loop {
            let wanted = compare::extra_trials_wanted(run, baseline);
            if wanted.is_empty() || self.engine.options.interrupt.is_cancelled() {
                return;
            }
            if !is_announced {
                on_event(Event::ExtraTrialsStarted { evals: wanted.len() });
                is_announced = true;
            }
            let mut ids = Vec::new();
            for &(job, trials) in &wanted {
                let made = run.evals[job].trials.len() + run.evals[job].extra_trials.len();
                ids.extend((made + 1..=made + trials).map(|number| TrialId { job, number }));
            }
            let mut ended = Vec::new();
            self.run_trials(ids, |progress| {
                if let Progress::Ended(id, performed) = progress {
                    ended.push((id, performed.trial));
                }
            })
            .await;
            ended.sort_by_key(|(id, _)| id.number);
            for (id, trial) in ended {
                run.evals[id.job].extra_trials.push(trial);
            }
            for (job, _) in wanted {
                self.jobs[job].save_recording(run.evals[job].extra_trials.iter_mut());
            }
        }
    }

    async fn run_trials(&mut self, ids: Vec<TrialId>, mut on_progress: impl FnMut(Progress)) {
        let line = (self.engine.concurrency() == 1).then(Line::default);
        let width = if line.is_some() { DEFAULT_WIDTH } else { self.engine.concurrency() };
        let mut waiting = ids.into_iter();
        let mut arriving = FuturesUnordered::new();
        let mut running = FuturesUnordered::new();
        loop {
            while running.len() < width
                && let Some(id) = waiting.next()
            {
                let ticket = line.as_ref().map(|line| line.join(1));
                arriving.push(OptionFuture::from(ticket.as_ref().map(|ticket| ticket.within(0))).map(move |_| id));
                let (engine, job) = (self.engine.clone(), self.jobs[id.job].clone());
                let task = tokio::spawn(async move { job.perform(&engine, id.number, ticket).await });
                running.push(task.map(move |ended| (id, ended.unwrap_or_else(|_| broken()))));
            }
            tokio::select! {
                biased;
                Some(id) = arriving.next() => on_progress(Progress::Started(id)),
                ended = running.next() => {
                    let Some((id, mut performed)) = ended else { return };
                    self.late_crashes.extend(performed.late_crashes.drain(..).map(|crash| (id, crash)));
                    on_progress(Progress::Ended(id, Box::new(performed)));
                }
            }
        }
    }

    fn fail_for_late_crashes(&self, outcomes: &mut [EvalOutcome]) {
        for (id, crash) in &self.late_crashes {
            let Some(mut crash) = crash.get().cloned() else { continue };
            crash.redact(&self.engine.environment.secrets);
            let outcome = &mut outcomes[id.job];
            match outcome.trials.iter_mut().chain(&mut outcome.extra_trials).nth(id.number - 1) {
                Some(trial) if trial.is_incomplete() => trial.notes.push(crash.message),
                Some(trial) => checks::conclude(trial, Some(Halt::Crash(crash))),
                None => {}
            }
            outcome.status = stats::status_of(&outcome.trials, outcome.pass_rate);
        }
    }
}

fn broken() -> Performed {
    Performed::halted(Fault::suite("mcp-evals hit a bug of its own in this eval. Please report it.").into())
}
