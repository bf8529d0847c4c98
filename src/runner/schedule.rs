//! Starts trials in file order, as many at once as the run allows, and gathers their outcomes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use futures::FutureExt;
use futures::future::OptionFuture;
use futures::stream::{FuturesUnordered, StreamExt};

use super::context::RunContext;
use super::finish::finish;
use super::job::{Job, JobTrial};
use super::journal::Journal;
use super::launch::Retries;
use super::observations::Observations;
use super::plan::{Part, Plan};
use super::pool::LateCrash;
use super::queue::{Ticket, TurnQueue};
use super::repeat::run_repeat;
use super::trial_runner::TrialRunner;
use super::{hooks, repetition, roles, server_queues};
use crate::compare::{ExtraTrials, Repeat};
use crate::record::{Catalog, EvalOutcome, Event, Fault, Halt, Run, transcript};
use crate::status;
use crate::support::redact::Redact;
use crate::support::sync::locked;

/// In the default order one trial has the server, and the rest wait for it, for their model or for their judge.
const DEFAULT_WIDTH: usize = 24;
/// Each trial of an eval with more would write its whole recording again.
const MAX_TRIALS_SAVED_SINGLY: usize = 50;

/// One trial of a run.
#[derive(Clone, Copy)]
struct TrialId {
    /// The index of its job, and so of its outcome.
    job: usize,
    /// From 1. Extra trials go on from the last regular one.
    number: usize,
}

/// What a job has come to so far.
#[derive(Default)]
struct JobState {
    /// Its regular trials by number, until the last has ended.
    ended: BTreeMap<usize, JobTrial>,
    outcome: EvalOutcome,
    /// The ticket of its last regular trial, kept for extra ones so that no later eval has touched the server by then.
    ticket: Option<Ticket>,
    /// What its next extra trial is to send, in place of asking a model.
    repeat: Option<Repeat>,
}

/// Runs the evals of one suite.
struct Scheduler {
    context: Arc<RunContext>,
    trial_runner: Arc<dyn TrialRunner>,
    jobs: Vec<Arc<Job>>,
    /// The index of its first job's outcome in the run.
    first_index: usize,
    /// Those that may still happen.
    late_crashes: Vec<(TrialId, LateCrash)>,
    crashes: Vec<(TrialId, Fault)>,
    journal: Option<Arc<Mutex<Journal>>>,
    /// Set between `open` and `close`.
    opened: Option<Opened>,
}

struct Opened {
    _turns: Vec<Ticket>,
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

/// With a `baseline`, evals get the extra trials that the comparison needs.
pub async fn run(
    plan: Plan,
    trial_runner: Arc<dyn TrialRunner>,
    baseline: Option<&Run>,
    mut on_event: impl FnMut(Event),
) -> Finished {
    let Plan { parts, mut run, journal } = plan;
    journal.iter().for_each(|journal| locked(journal).begin(&mut run));
    let started = Instant::now();
    run.command = trial_runner.command();
    let outcomes = parts.iter().map(|part| part.jobs.len()).sum();
    on_event(Event::RunStarted { outcomes, compares_models: run.compares_models() });

    let mut extra_trials = baseline.map(|baseline| ExtraTrials::new(&run, baseline));
    let earlier_tools = baseline.map(tools_by_eval).unwrap_or_default();
    // A tool of one suite may return the token of a later one's model.
    for Part { context, .. } in parts.iter().skip(1) {
        let learning = roles::make_tokens_secret(&context.suite, &context.environment);
        context.options.interrupt.run_until_cancelled(learning).await;
    }
    let mut schedulers = Vec::new();
    for Part { context, mut jobs } in parts {
        for job in &mut jobs {
            let name = context.environment.secrets.redact(&job.name);
            job.earlier_tools = earlier_tools.get(&*name).map(|&catalog| catalog.clone());
            if let Some(known_errors) = extra_trials.as_ref().and_then(|extra| extra.known_errors(&name)) {
                job.retries = Some(Arc::new(Retries { known_errors, may_repeat_writes: repetition::is_declared(job) }));
            }
        }
        let mut scheduler = Scheduler {
            context,
            trial_runner: trial_runner.clone(),
            jobs: jobs.into_iter().map(Arc::new).collect(),
            first_index: run.evals.len(),
            late_crashes: Vec::new(),
            crashes: Vec::new(),
            journal: journal.clone(),
            opened: None,
        };
        run.evals.extend(scheduler.run_evals(&mut extra_trials, &mut on_event).await);
        // Two suites may need one port or one database, so each is closed before the next is opened.
        scheduler.close(&mut run).await;
        schedulers.push(scheduler);
    }

    run.duration_ms = transcript::millis(started.elapsed());
    let observations = journal.as_ref().map_or_else(Observations::default, |journal| locked(journal).end(&mut run));
    finish(&mut run, observations, schedulers.iter().map(|scheduler| &*scheduler.context));
    let late_crashes = schedulers.into_iter().flat_map(|scheduler| scheduler.late_crashes).map(|(_, crash)| crash);
    let is_resumable = journal.is_some_and(|journal| locked(&journal).has_results());
    Finished { run, late_crashes: late_crashes.collect(), is_resumable }
}

fn tools_by_eval(run: &Run) -> HashMap<&str, &Arc<Catalog>> {
    let by_id: HashMap<_, _> = run.servers.iter().map(|catalog| (&catalog.id, catalog)).collect();
    let tools_of = |eval: &EvalOutcome| eval.trials.iter().find_map(|trial| by_id.get(trial.server.as_ref()?).copied());
    run.evals.iter().filter_map(|eval| Some((eval.name.as_str(), tools_of(eval)?))).collect()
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
            if !context.shares_by_default() || context.suite.after_all.iter().all(|step| step.tool.is_none()) {
                context.close_shared_servers().await;
            }
            run.notes.extend(hooks::after_all(context).await);
            context.close_shared_servers().await;
            context.environment.background.stop().await;
        }
        self.keep_observations();
        self.fail_for_late_crashes(&mut run.evals[self.first_index..]);
    }

    /// Waits for a turn on each server whose process will be shared. The order is fixed, so two runs cannot deadlock.
    async fn take_shared_servers(&self) -> Vec<Ticket> {
        let Some(queues) = &self.context.outer_queues else { return Vec::new() };
        let servers: HashSet<_> = self.jobs.iter().filter_map(|job| job.eval.settings.server.as_ref()).collect();
        let identities: BTreeSet<_> =
            servers.into_iter().map(|server| server_queues::identity(server, &self.context.environment)).collect();
        let mut tickets = Vec::new();
        for identity in identities {
            let ticket = queues.queue(identity).join(self.context.concurrency());
            ticket.within(0).await;
            tickets.push(ticket);
        }
        tickets
    }

    async fn run_evals(
        &mut self,
        extra_trials: &mut Option<ExtraTrials<'_>>,
        on_event: &mut impl FnMut(Event),
    ) -> Vec<EvalOutcome> {
        let queue = TurnQueue::default();
        let mut states: Vec<_> = self.jobs.iter().map(|_| JobState::default()).collect();
        let mut waiting = VecDeque::new();
        for job in 0..self.jobs.len() {
            waiting.extend((1..=self.regular_trials(job)).map(|number| TrialId { job, number }));
        }
        let mut arriving = FuturesUnordered::new();
        let mut running = FuturesUnordered::new();
        let mut last_started = 0;
        let mut has_choice_ended = false;
        loop {
            let may_start = |next: &TrialId| {
                running.is_empty()
                    || (running.len() < self.width(next.job, has_choice_ended)
                        && self.may_overlap(last_started, next.job))
            };
            let (id, ended) = if waiting.front().is_some_and(may_start)
                && let Some(id) = waiting.pop_front()
            {
                let (job, repeat) = (self.jobs[id.job].clone(), states[id.job].repeat.take());
                let is_in_order = job.concurrency(&self.context) == 1;
                let ticket = states[id.job].ticket.clone().or_else(|| is_in_order.then(|| queue.join(1)));
                if id.number == self.regular_trials(id.job) && self.may_get_extra_trials(&job, extra_trials) {
                    states[id.job].ticket = ticket.clone();
                }
                let Some(ended) = self.end_without_running(id).await else {
                    let earlier = &self.jobs[std::mem::replace(&mut last_started, id.job)];
                    let has_new_server =
                        job.is_choice && !self.context.shares_by_default() && !job.has_servers_of(earlier);
                    // Its process may need the port or the lock that a shared one holds.
                    if self.context.may_share_servers()
                        && (has_new_server || !self.context.is_shared(job.eval.isolation))
                    {
                        self.context.stop_shared_servers().await;
                        self.keep_observations();
                        self.collect_late_crashes();
                    }
                    if id.number == 1 {
                        arriving
                            .push(OptionFuture::from(ticket.as_ref().map(|ticket| ticket.within(0))).map(move |_| id));
                    }
                    let (context, trial_runner) = (self.context.clone(), self.trial_runner.clone());
                    let task = tokio::spawn(async move {
                        match repeat {
                            Some(repeat) => run_repeat(&context, &job, repeat, ticket).await,
                            None => trial_runner.run(&context, &job, id.number, ticket).await,
                        }
                    });
                    running.push(task.map(move |ended| (id, ended.unwrap_or_else(|_| after_panic()))));
                    continue;
                };
                (id, ended)
            } else {
                tokio::select! {
                    biased;
                    Some(id) = arriving.next() => {
                        on_event(Event::EvalStarted { name: &self.context.environment.secrets.redact(&self.jobs[id.job].name) });
                        continue;
                    }
                    ended = running.next() => {
                        let Some((id, mut ended)) = ended else { break };
                        has_choice_ended |= self.jobs[id.job].is_choice;
                        self.keep(id, &mut ended);
                        (id, ended)
                    }
                }
            };
            let state = &mut states[id.job];
            if !self.add_trial(state, id, ended, on_event) {
                continue;
            }
            if extra_trials.as_mut().is_some_and(|extra| self.gets_extra_trial(id.job, state, extra)) {
                if state.repeat.is_none() && state.outcome.extra_model_trials() == 0 {
                    on_event(Event::ExtraTrialsStarted { name: &state.outcome.name });
                }
                // It takes the room of the trial that has just ended.
                waiting.push_front(TrialId { job: id.job, number: state.outcome.all_trials().count() + 1 });
            } else {
                state.ticket = None;
            }
        }
        states.into_iter().map(|state| state.outcome).collect()
    }

    /// How many trials may be under way beside one of this job.
    fn width(&self, job: usize, has_choice_ended: bool) -> usize {
        let job = &self.jobs[job];
        match job.concurrency(&self.context) {
            1 => DEFAULT_WIDTH,
            // The first fills the provider's prompt cache, so that the rest do not each pay for the tool list in full.
            _ if job.is_choice && !has_choice_ended && self.context.suite.concurrency.is_none() => 1,
            concurrency => concurrency,
        }
    }

    /// Whether a trial of the job `next` may be started before those of `earlier` have ended.
    fn may_overlap(&self, earlier: usize, next: usize) -> bool {
        let context = &self.context;
        let [earlier, next] = [earlier, next].map(|job| &self.jobs[job]);
        // With no `concurrency`, they take turns on the server anyway.
        earlier.is_choice == next.is_choice
            && (!next.is_choice || context.shares_by_default() || next.has_servers_of(earlier))
            && context.is_shared(earlier.eval.isolation) == context.is_shared(next.eval.isolation)
            && (context.concurrency() == 1 || !context.runs_alone(next.eval.isolation))
    }

    fn regular_trials(&self, job: usize) -> usize {
        self.trial_runner.trials(&self.jobs[job])
    }

    /// The trial as the journal has it, or as something keeps it from beginning. The suite opens for any other.
    async fn end_without_running(&mut self, id: TrialId) -> Option<JobTrial> {
        if let Some(journal) = &self.journal {
            let key = self.key(id);
            let mut journal = locked(journal);
            self.crashes.extend(journal.take_late_crash(key).map(|crash| (id, crash)));
            if let Some((trial, asked)) = journal.take_earlier(key) {
                return Some(JobTrial { trial, asked, ..JobTrial::default() });
            }
            if journal.listings().refusal().is_some() {
                return Some(JobTrial::halted(Halt::Skip));
            }
        }
        self.open().await.map(JobTrial::halted)
    }

    /// Gives whether the job's regular trials have all ended.
    fn add_trial(
        &self,
        state: &mut JobState,
        id: TrialId,
        mut ended: JobTrial,
        on_event: &mut impl FnMut(Event),
    ) -> bool {
        let job = &self.jobs[id.job];
        if id.number > self.regular_trials(id.job) {
            job.save_recording(std::iter::once(&mut ended.trial));
            state.outcome.extra_trials.push(ended.trial);
            return true;
        }
        state.ended.insert(id.number, ended);
        if state.ended.len() < self.regular_trials(id.job) {
            return false;
        }
        let mut trials: Vec<_> = std::mem::take(&mut state.ended).into_values().collect();
        job.save_recording(trials.iter_mut().map(|each| &mut each.trial));
        state.outcome = job.outcome(trials, &self.context.environment.secrets);
        state.outcome.cleans_up = repetition::cleans_up(job);
        on_event(Event::EvalFinished(&state.outcome));
        true
    }

    /// Where it may, the next eval has to wait for its verdict.
    fn may_get_extra_trials(&self, job: &Job, extra_trials: &Option<ExtraTrials>) -> bool {
        extra_trials
            .as_ref()
            .is_some_and(|extra| extra.are_possible(&self.context.environment.secrets.redact(&job.name)))
            && job.eval.call.is_none()
            && repetition::may_be_harmless(job, &self.catalogs())
    }

    fn gets_extra_trial(&self, job: usize, state: &mut JobState, extra_trials: &mut ExtraTrials) -> bool {
        let (job, outcome) = (&self.jobs[job], &mut state.outcome);
        if self.context.options.interrupt.is_cancelled() {
            return false;
        }
        let catalogs = self.catalogs();
        extra_trials.rules.add_servers(&catalogs);
        let Some(earlier) = extra_trials.earlier_self(outcome) else { return false };
        if repetition::may_send_again(job, &catalogs, [earlier, outcome]) {
            state.repeat = extra_trials.next_repeat(outcome);
        }
        if state.repeat.is_some() {
            return true;
        }
        // A replay has no further trials to give.
        if self.context.options.replay_only().is_some() || !extra_trials.needs_another(outcome) {
            return false;
        }
        outcome.is_unrepeatable = !repetition::is_harmless(job, &catalogs, [earlier, outcome]);
        !outcome.is_unrepeatable
    }

    /// The tool lists that have been seen so far, also before the run was resumed.
    fn catalogs(&self) -> Vec<Arc<Catalog>> {
        let both = |seen: &Observations| [seen.catalogs(), seen.offered()].concat();
        let earlier = self.journal.as_ref().map(|journal| both(locked(journal).earlier_observations()));
        [both(&self.context.pool.observations), earlier.unwrap_or_default()].concat()
    }

    fn key(&self, id: TrialId) -> (usize, usize) {
        (self.first_index + id.job, id.number)
    }

    fn keep(&mut self, id: TrialId, ended: &mut JobTrial) {
        self.late_crashes.extend(ended.late_crashes.drain(..).map(|crash| (id, crash)));
        if let Some(journal) = self.journal.clone() {
            // A resumed run will not make this trial's model calls again.
            let job = &self.jobs[id.job];
            if self.trial_runner.trials(job) <= MAX_TRIALS_SAVED_SINGLY {
                job.save_recording(std::iter::once(&mut ended.trial));
            }
            self.keep_observations();
            locked(&journal).add_trial(self.key(id), &mut ended.trial, ended.asked.clone());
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
