//! Starts trials in file order, as many at once as the run allows, and gathers their outcomes.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use futures::FutureExt;
use futures::future::OptionFuture;
use futures::stream::{FuturesUnordered, StreamExt};

use super::context::RunContext;
use super::finish::finish;
use super::job::{Job, JobTrial};
use super::journal::Journal;
use super::observations::Observations;
use super::plan::{Part, Plan};
use super::pool::LateCrash;
use super::procedure::Procedure;
use super::queue::{QueuePlace, TurnQueue};
use super::{hooks, server_queues};
use crate::record::{EvalOutcome, Event, Fault, Halt, Run, transcript};
use crate::support::redact::Redact;
use crate::support::sync::locked;
use crate::{compare, status};

/// In the default order one trial has the server, and the rest wait for it, for their model or for their judge.
const DEFAULT_WIDTH: usize = 24;
/// Each trial of an eval with more would write its whole recording again.
const MAX_TRIALS_SAVED_SINGLY: usize = 50;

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
    Ended(TrialId, Box<JobTrial>),
}

/// Runs the evals of one suite.
struct Scheduler {
    context: Arc<RunContext>,
    procedure: Arc<dyn Procedure>,
    jobs: Vec<Arc<Job>>,
    /// The place of its first job's outcome in the run.
    first_place: usize,
    /// Those that may still happen.
    late_crashes: Vec<(TrialId, LateCrash)>,
    crashes: Vec<(TrialId, Fault)>,
    journal: Option<Arc<Mutex<Journal>>>,
    /// Set between `open` and `close`.
    opened: Option<Opened>,
}

struct Opened {
    _turns: Vec<QueuePlace>,
    /// What ends each trial before it begins.
    halt: Option<Halt>,
}

pub struct Finished {
    pub run: Run,
    /// What a shared server may still do to the run's trials, where an outer run keeps that server.
    pub(super) late_crashes: Vec<LateCrash>,
    /// The journal holds something that a resumed run would not repeat.
    pub is_resumable: bool,
}

/// With a `baseline`, the evals that did clearly worse than it get extra trials.
pub async fn run(
    plan: Plan,
    procedure: Arc<dyn Procedure>,
    baseline: Option<&Run>,
    mut on_event: impl FnMut(Event),
) -> Finished {
    let Plan { parts, mut run, journal } = plan;
    journal.iter().for_each(|journal| locked(journal).begin(&mut run));
    let started = Instant::now();
    run.command = procedure.command();
    let outcomes = parts.iter().map(|part| part.jobs.len()).sum();
    on_event(Event::RunStarted { outcomes, compares_models: run.compares_models() });

    // Two suites may need one port or one database, so each is closed before the next is opened.
    let mut schedulers = Vec::<Scheduler>::new();
    for Part { context, jobs } in parts {
        if let Some(previous) = schedulers.last_mut() {
            previous.close(&mut run).await;
        }
        let procedure = procedure.clone();
        let first_place = run.evals.len();
        let mut scheduler = Scheduler {
            context,
            procedure,
            jobs: jobs.into_iter().map(Arc::new).collect(),
            first_place,
            late_crashes: Vec::new(),
            crashes: Vec::new(),
            journal: journal.clone(),
            opened: None,
        };
        run.evals.extend(scheduler.run_regular_trials(&mut on_event).await);
        schedulers.push(scheduler);
    }
    // From the last, which is still open.
    for scheduler in schedulers.iter_mut().rev() {
        if let Some(baseline) = baseline {
            scheduler.run_extra_trials(&mut run, baseline, &mut on_event).await;
        }
        scheduler.close(&mut run).await;
    }

    run.duration_ms = transcript::millis(started.elapsed());
    let observations = journal.as_ref().map_or_else(Observations::default, |journal| locked(journal).end(&mut run));
    finish(&mut run, observations, schedulers.iter().map(|scheduler| &*scheduler.context));
    let late_crashes = schedulers.into_iter().flat_map(|scheduler| scheduler.late_crashes).map(|(_, crash)| crash);
    let is_resumable = journal.is_some_and(|journal| locked(&journal).has_results());
    Finished { run, late_crashes: late_crashes.collect(), is_resumable }
}

impl Scheduler {
    /// Gives what ends each trial before it begins, if anything does.
    async fn open(&mut self) -> Option<Halt> {
        if self.opened.is_none() {
            let interrupt = &self.context.options.interrupt;
            let Some(turns) = interrupt.run_until_cancelled(self.take_shared_servers()).await else {
                return Some(Halt::Skip);
            };
            self.opened = Some(Opened { _turns: turns, halt: hooks::before_all(&self.context).await.err() });
        }
        self.opened.as_ref()?.halt.clone()
    }

    async fn close(&mut self, run: &mut Run) {
        if let Some(_opened) = self.opened.take() {
            let context = &self.context;
            // A server may write its state as it exits, which would undo a command's work.
            if context.suite.after_all.iter().all(|step| step.tool.is_none()) {
                context.close_shared_servers().await;
            }
            run.notes.extend(hooks::after_all(context).await);
            context.close_shared_servers().await;
            context.environment.background.stop().await;
        }
        self.keep_observations();
        self.fail_for_late_crashes(&mut run.evals[self.first_place..]);
    }

    /// Waits for a turn on each server whose process will be shared. The order is fixed, so two runs cannot deadlock.
    async fn take_shared_servers(&self) -> Vec<QueuePlace> {
        let Some(queues) = &self.context.outer_queues else { return Vec::new() };
        let servers: HashSet<_> = self.jobs.iter().filter_map(|job| job.eval.settings.server.as_ref()).collect();
        let identities: BTreeSet<_> =
            servers.into_iter().map(|server| server_queues::identity(server, &self.context.environment)).collect();
        let mut places = Vec::new();
        for identity in identities {
            let place = queues.queue(identity).join(self.context.concurrency());
            place.within(0).await;
            places.push(place);
        }
        places
    }

    async fn run_regular_trials(&mut self, on_event: &mut impl FnMut(Event)) -> Vec<EvalOutcome> {
        let secrets = self.context.environment.secrets.clone();
        let jobs = self.jobs.clone();
        let trial_counts: Vec<_> = jobs.iter().map(|job| self.procedure.trials(job)).collect();
        let mut ids = Vec::new();
        for (job, &count) in trial_counts.iter().enumerate() {
            ids.extend((1..=count).map(|number| TrialId { job, number }));
        }
        let mut ended: Vec<BTreeMap<usize, Box<JobTrial>>> = jobs.iter().map(|_| BTreeMap::new()).collect();
        let mut outcomes = vec![EvalOutcome::default(); jobs.len()];
        self.run_trials(ids, |progress| match progress {
            Progress::Started(TrialId { job, number: 1 }) => {
                on_event(Event::EvalStarted { name: &secrets.redact(&jobs[job].name) });
            }
            Progress::Started(_) => {}
            Progress::Ended(TrialId { job, number }, trial) => {
                ended[job].insert(number, trial);
                if ended[job].len() == trial_counts[job] {
                    let mut trials: Vec<_> = std::mem::take(&mut ended[job]).into_values().map(|each| *each).collect();
                    jobs[job].save_recording(trials.iter_mut().map(|each| &mut each.trial));
                    outcomes[job] = jobs[job].outcome(trials, &secrets);
                    on_event(Event::EvalFinished(&outcomes[job]));
                }
            }
        })
        .await;
        outcomes
    }

    /// After all regular trials, so that these cannot change what a later eval finds on the server.
    async fn run_extra_trials(&mut self, run: &mut Run, baseline: &Run, on_event: &mut impl FnMut(Event)) {
        if self.context.options.replay_only().is_some() {
            return;
        }
        let mut is_announced = false;
        loop {
            let own = self.first_place..self.first_place + self.jobs.len();
            let wanted =
                compare::extra_trials_wanted(run, baseline).into_iter().filter(|(place, _)| own.contains(place));
            let wanted: Vec<_> = wanted.map(|(place, trials)| (place - own.start, trials)).collect();
            let outcomes = &mut run.evals[own];
            if wanted.is_empty() || self.context.options.interrupt.is_cancelled() {
                return;
            }
            if !is_announced {
                on_event(Event::ExtraTrialsStarted { evals: wanted.len() });
                is_announced = true;
            }
            let mut ids = Vec::new();
            for &(job, trials) in &wanted {
                let made = outcomes[job].trials.len() + outcomes[job].extra_trials.len();
                ids.extend((made + 1..=made + trials).map(|number| TrialId { job, number }));
            }
            let mut ended = Vec::new();
            self.run_trials(ids, |progress| {
                if let Progress::Ended(id, job_trial) = progress {
                    ended.push((id, job_trial.trial));
                }
            })
            .await;
            ended.sort_by_key(|(id, _)| id.number);
            for (id, trial) in ended {
                outcomes[id.job].extra_trials.push(trial);
            }
            for (job, _) in wanted {
                self.jobs[job].save_recording(outcomes[job].extra_trials.iter_mut());
            }
        }
    }

    async fn run_trials(&mut self, mut ids: Vec<TrialId>, mut on_progress: impl FnMut(Progress)) {
        if let Some(journal) = self.journal.clone() {
            ids.retain(|&id| {
                let key = self.key(id);
                self.crashes.extend(locked(&journal).take_late_crash(key).map(|crash| (id, crash)));
                let Some(earlier) = locked(&journal).take_earlier(key) else { return true };
                on_progress(Progress::Ended(id, Box::new(earlier)));
                false
            });
        }
        if ids.is_empty() {
            return;
        }
        if let Some(halt) = self.open().await {
            for id in ids {
                on_progress(Progress::Ended(id, Box::new(JobTrial::halted(halt.clone()))));
            }
            return;
        }
        let concurrency = self.context.concurrency();
        let is_in_order = concurrency == 1;
        let width = if is_in_order { DEFAULT_WIDTH } else { concurrency };
        let queue = TurnQueue::default();
        let mut waiting = ids.into_iter();
        let mut arriving = FuturesUnordered::new();
        let mut running = FuturesUnordered::new();
        loop {
            while running.len() < width
                && let Some(id) = waiting.next()
            {
                if self.journal.as_ref().is_some_and(|journal| locked(journal).listings().refusal().is_some()) {
                    on_progress(Progress::Ended(id, Box::new(JobTrial::halted(Halt::Skip))));
                    continue;
                }
                let place = if is_in_order { Some(queue.join(1)) } else { None };
                arriving.push(OptionFuture::from(place.as_ref().map(|place| place.within(0))).map(move |_| id));
                let context = self.context.clone();
                let procedure = self.procedure.clone();
                let job = self.jobs[id.job].clone();
                let task = tokio::spawn(async move { procedure.run(&context, &job, id.number, place).await });
                running.push(task.map(move |ended| (id, ended.unwrap_or_else(|_| after_panic()))));
            }
            tokio::select! {
                biased;
                Some(id) = arriving.next() => on_progress(Progress::Started(id)),
                ended = running.next() => {
                    let Some((id, mut job_trial)) = ended else { return };
                    self.keep(id, &mut job_trial);
                    on_progress(Progress::Ended(id, Box::new(job_trial)));
                }
            }
        }
    }

    fn key(&self, id: TrialId) -> (usize, usize) {
        (self.first_place + id.job, id.number)
    }

    fn keep(&mut self, id: TrialId, ended: &mut JobTrial) {
        self.late_crashes.extend(ended.late_crashes.drain(..).map(|crash| (id, crash)));
        if let Some(journal) = self.journal.clone() {
            // A resumed run will not make this trial's model calls again.
            let job = &self.jobs[id.job];
            if self.procedure.trials(job) <= MAX_TRIALS_SAVED_SINGLY {
                job.save_recording(std::iter::once(&mut ended.trial));
            }
            self.keep_observations();
            locked(&journal).add_trial(self.key(id), ended);
        }
        self.collect_late_crashes();
    }

    fn keep_observations(&self) {
        if let Some(journal) = &self.journal {
            locked(journal).add_observations(&self.context.pool.observations, &self.context.environment.secrets);
        }
    }

    /// Takes in those that have happened, and forgets those that no server can still bring about.
    fn collect_late_crashes(&mut self) {
        for (id, late_crash) in std::mem::take(&mut self.late_crashes) {
            let may_still_happen = Arc::strong_count(&late_crash) > 1;
            if let Some(mut crash) = late_crash.get().cloned() {
                crash.redact(&self.context.environment.secrets);
                self.journal.iter().for_each(|journal| locked(journal).add_late_crash(self.key(id), crash.clone()));
                self.crashes.push((id, crash));
            } else if may_still_happen {
                self.late_crashes.push((id, late_crash));
            }
        }
    }

    fn fail_for_late_crashes(&mut self, outcomes: &mut [EvalOutcome]) {
        self.collect_late_crashes();
        for (id, crash) in std::mem::take(&mut self.crashes) {
            let outcome = &mut outcomes[id.job];
            if let Some(trial) = outcome.trials.iter_mut().chain(&mut outcome.extra_trials).nth(id.number - 1) {
                status::end(trial, Halt::Crash(crash));
            }
            outcome.status = status::of_eval(&outcome.trials, outcome.pass_rate);
        }
    }
}

fn after_panic() -> JobTrial {
    JobTrial::halted(Fault::system("mcp-evals hit a bug of its own in this eval. Please report it.").into())
}
