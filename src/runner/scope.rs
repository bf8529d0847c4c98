//! `grade` and `runEvals` calls, and what ties one to the run and the eval that made it.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::attempt::{Attempt, Played};
use super::engine::{Cast, Engine};
use super::job::{Job, Planted, no_server};
use super::line::Place;
use super::mutation::Understudy;
use crate::mcp::Target;
use crate::record::{Breach, Fault, Halt, Result, Run, transcript};
use crate::suite::{Eval, ModelSpec, ServerSpec, Settings};
use crate::support::environment::Environment;
use crate::support::sync::locked;

static SCOPES: LazyLock<Mutex<HashMap<u64, Arc<Scope>>>> = LazyLock::new(Mutex::default);

pub struct Scope {
    pub(super) engine: Arc<Engine>,
    pub(super) function: Option<Function>,
    calls: watch::Sender<Calls>,
}

/// One trial of a `run` function.
pub(super) struct Function {
    pub job: Arc<Job>,
    pub trial: usize,
    pub planted: Option<Planted>,
}

#[derive(Default)]
struct Calls {
    gradings: usize,
    nested_runs: usize,
    active: usize,
    /// By the order in which they were made.
    done: BTreeMap<usize, Graded>,
}

pub(super) struct Graded {
    pub played: Played,
    pub cast: Cast,
    /// Tells a retry from another question.
    pub prompt: String,
    /// Where the call was to `evaluate` or `runAllEvals`.
    pub nested_run: Option<Run>,
}

/// One call of `grade` or `runEvals`.
pub struct Grading {
    pub model: Option<ModelSpec>,
    pub prompt: String,
    pub server: Option<ServerSpec>,
    /// For where neither the call nor a suite names a server.
    pub fallback_server: Option<ServerSpec>,
    pub is_judged: bool,
    /// As it is at the call, since a `run` function may have set variables.
    pub environment: Environment,
    /// The caller's signal.
    pub abort: CancellationToken,
}

/// Keeps a scope reachable by its id.
pub struct ScopeHandle {
    pub id: u64,
    pub(super) scope: Arc<Scope>,
}

fn scopes() -> MutexGuard<'static, HashMap<u64, Arc<Scope>>> {
    locked(&SCOPES)
}

impl ScopeHandle {
    /// Gives the id to another scope, as when an eval file has loaded and its suite is known.
    pub fn replace(&mut self, scope: Scope) {
        self.scope = Arc::new(scope);
        scopes().insert(self.id, self.scope.clone());
    }
}

impl Drop for ScopeHandle {
    fn drop(&mut self) {
        scopes().remove(&self.id);
    }
}

/// A call that is under way. Dropping it ends that.
pub(super) struct Active {
    pub scope: Arc<Scope>,
    /// From 1, among the calls of its kind.
    pub number: usize,
    /// The same, among all calls.
    order: usize,
}

impl Active {
    pub fn finish(self, graded: Graded) {
        if self.scope.function.is_some() {
            self.scope.calls.send_modify(|calls| drop(calls.done.insert(self.order, graded)));
        }
    }
}

impl Drop for Active {
    fn drop(&mut self) {
        self.scope.calls.send_modify(|calls| calls.active -= 1);
    }
}

impl Scope {
    /// For calls outside any `run` function.
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { engine, function: None, calls: watch::Sender::default() }
    }

    pub(super) fn of_function(engine: Arc<Engine>, job: Arc<Job>, trial: usize, planted: Option<Planted>) -> Self {
        Self { function: Some(Function { job, trial, planted }), ..Self::new(engine) }
    }

    pub fn register(self) -> ScopeHandle {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let handle = ScopeHandle { id: LAST_ID.fetch_add(1, Ordering::Relaxed) + 1, scope: Arc::new(self) };
        scopes().insert(handle.id, handle.scope.clone());
        handle
    }

    /// A call that comes after its `run` function has ended belongs to no eval, and is refused.
    pub fn find(id: u64) -> Result<Arc<Self>> {
        let found = scopes().get(&id).cloned();
        found.ok_or_else(|| Fault::suite("`grade` was called after its eval had ended. Await it inside `run`."))
    }

    pub(super) fn begin_call(self: Arc<Self>, is_nested_run: bool) -> Active {
        let (mut number, mut order) = (0, 0);
        self.calls.send_modify(|calls| {
            let made = if is_nested_run { &mut calls.nested_runs } else { &mut calls.gradings };
            *made += 1;
            number = *made;
            order = calls.gradings + calls.nested_runs;
            calls.active += 1;
        });
        Active { scope: self, number, order }
    }

    /// The caller's environment, under the rules of the run around it.
    pub(super) fn guarded(&self, environment: Environment) -> Environment {
        let outer = &self.engine.environment;
        Environment { withheld: outer.withheld.clone(), trace: outer.trace.clone(), ..environment }
            .guarded_by(outer.secrets.clone())
    }

    /// The `--model` value that holds here.
    pub(super) fn replacement(&self) -> Option<&String> {
        match &self.function {
            Some(function) => function.job.replacement.as_ref(),
            None => self.engine.options.models.first(),
        }
    }

    pub(super) fn settings(&self) -> &Settings {
        self.function.as_ref().map_or(&self.engine.suite.defaults, |function| &function.job.eval.settings)
    }

    /// A call outside any `run` function has no recording.
    pub(super) fn ensure_replayable(&self) -> Result<()> {
        let is_replay = self.engine.options.recordings.as_ref().is_some_and(|recordings| recordings.replay_only);
        if is_replay && self.function.is_none() {
            return Err(Fault::suite(
                "Under --replay, `grade` and `evaluate` work only inside an eval's `run` function. Move the call there.",
            ));
        }
        Ok(())
    }

    /// Takes its place in the line at once, so that calls made together reach the server in the order written.
    /// Gives an `EvalResult` as JSON, or without a judge the agent's answer.
    pub fn grade(self: Arc<Self>, mut grading: Grading) -> impl Future<Output = Result<String>> {
        grading.server = grading.server.or_else(|| self.settings().server.clone()).or(grading.fallback_server.take());
        let line = grading.server.as_ref().map(|server| self.engine.line_of(server, &grading.environment));
        let place = Place { ticket: line.map(|line| line.join(self.engine.concurrency())), next: None };
        let active = self.begin_call(false);
        async move {
            let scope = active.scope.clone();
            let graded = scope.play(grading, active.number, place).await;
            let secrets = &scope.engine.environment.secrets;
            let result = scope.result_of(&graded.played);
            active.finish(graded);
            result.map_err(|fault| Fault::new(fault.blame, secrets.redact(&fault.message)))
        }
    }

    fn result_of(&self, played: &Played) -> Result<String> {
        let secrets = &self.engine.environment.secrets;
        match &played.halt {
            Some(Halt::Fault(fault) | Halt::Crash(fault) | Halt::NoAnswer(fault)) => return Err(fault.clone()),
            Some(Halt::Skip) => {
                return Err(self.engine.stopped().unwrap_or_else(|| Fault::suite("The run was interrupted.")));
            }
            None => {}
        }
        let trial = &played.trial;
        // Outside a `run` function there is no eval for the check to fail.
        if self.function.is_none()
            && let Some(check) = trial.checks.iter().find(|check| check.breach() == Some(Breach::InvalidResult))
        {
            return Err(Fault::server(check.describe()));
        }
        Ok(match &trial.verdict {
            Some(verdict) => verdict.scores.eval_result(&secrets.redact(&verdict.overall_comments)).to_string(),
            None => trial.transcripts.iter().map(|said| secrets.redact(transcript::answer(&said.entries))).collect(),
        })
    }

    async fn play(&self, grading: Grading, number: usize, place: Place) -> Graded {
        let Grading { model, prompt, server, is_judged, environment, abort, .. } = grading;
        let engine = &*self.engine;
        let environment = &self.guarded(environment);
        let function = self.function.as_ref();
        let cast = engine.cast(model.as_ref(), self.replacement().map(String::as_str), is_judged);
        let mut eval = function.map(|function| Eval::clone(&function.job.eval)).unwrap_or_default();
        eval.prompt = Some(prompt.clone());
        // The mark is for what the function returns.
        eval.settings = Settings { min_score: None, ..self.settings().clone() };
        eval.has_own_server |= engine.suite.defaults.server.is_some() && server != engine.suite.defaults.server;
        let recording = function.and_then(|function| Some((function.job.recording.as_ref()?, function.trial, number)));
        let understudy = function.and_then(|function| {
            let Planted { mutation, scripts, .. } = function.planted.as_ref()?;
            Some(Understudy::new(scripts.get(number - 1).or(scripts.last())?, *mutation))
        });
        let played = match self.ensure_replayable().and_then(|()| server.ok_or_else(no_server)) {
            Err(fault) => Played::halted(fault.into()),
            Ok(server) => {
                Target::add_secrets(&server, environment);
                let attempt = Attempt {
                    engine,
                    environment,
                    eval: &eval,
                    server: &server,
                    cast: &cast,
                    has_workspace: eval.settings.workspace.is_some()
                        || function.is_some_and(|function| function.job.has_workspace),
                    recording,
                    understudy,
                    skips_agent: false,
                    abort: &abort,
                };
                attempt.play(place).await
            }
        };
        Graded { played, cast, prompt, nested_run: None }
    }

    /// Ends once no call has been active for `limit`.
    pub(super) async fn idle_for(&self, limit: Duration) {
        let mut calls = self.calls.subscribe();
        loop {
            drop(calls.wait_for(|calls| calls.active == 0).await);
            if tokio::time::timeout(limit, calls.changed()).await.is_err() {
                return;
            }
        }
    }

    /// Waits for calls that the function did not await, since their servers must exit before the next eval's starts.
    pub(super) async fn finish(&self) -> impl Iterator<Item = Graded> + use<> {
        drop(self.calls.subscribe().wait_for(|calls| calls.active == 0).await);
        let mut done = BTreeMap::new();
        self.calls.send_modify(|calls| done = std::mem::take(&mut calls.done));
        done.into_values()
    }
}
