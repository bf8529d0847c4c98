//! `grade` and `runEvals` calls, and what ties one to the run and the eval that made it.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::watch;

use super::attempt::{self, Attempt, Played};
use super::engine::{Cast, Engine};
use super::job::{Job, Planted, no_server};
use super::line::Place;
use super::mutation::Understudy;
use crate::environment::Environment;
use crate::fault::{Fault, Result};
use crate::outcome::Status;
use crate::spec::{ModelSpec, ServerSpec};
use crate::suite::{Eval, Settings};
use crate::sync::locked;
use crate::transcript;

static SCOPES: LazyLock<Mutex<HashMap<u64, Arc<Scope>>>> = LazyLock::new(Mutex::default);

pub struct Scope {
    engine: Arc<Engine>,
    /// The `run` function's job, its trial's number, and the fault planted in it.
    function: Option<(Arc<Job>, usize, Option<Planted>)>,
    calls: watch::Sender<Calls>,
}

#[derive(Default)]
struct Calls {
    made: usize,
    active: usize,
    /// By the order in which they were made.
    done: BTreeMap<usize, Graded>,
}

pub(super) struct Graded {
    pub played: Played,
    pub cast: Cast,
    pub prompt: String,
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

/// Counts a call as active until it is dropped.
struct Active(Arc<Scope>);

impl Drop for Active {
    fn drop(&mut self) {
        self.0.calls.send_modify(|calls| calls.active -= 1);
    }
}

impl Scope {
    /// For calls outside any `run` function.
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { engine, function: None, calls: watch::Sender::default() }
    }

    pub(super) fn of_function(engine: Arc<Engine>, job: Arc<Job>, trial: usize, planted: Option<Planted>) -> Self {
        Self { function: Some((job, trial, planted)), ..Self::new(engine) }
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

    /// Takes its place in the line at once, so that calls made together reach the server in the order written.
    /// Gives an `EvalResult` as JSON, or without a judge the agent's answer.
    pub fn grade(self: Arc<Self>, grading: Grading) -> impl Future<Output = Result<String>> {
        let place = if self.engine.concurrency() > 1 { Place::Independent } else { Place::among_servers() };
        let mut number = 0;
        self.calls.send_modify(|calls| {
            (calls.made, calls.active) = (calls.made + 1, calls.active + 1);
            number = calls.made;
        });
        let active = Active(self);
        async move {
            let (scope, is_judged) = (&active.0, grading.is_judged);
            let graded = scope.play(grading, number, place).await;
            let (trial, secrets) = (&graded.played.trial, &scope.engine.environment.secrets);
            let result = match (&trial.fault, &trial.verdict) {
                (Some(fault), _) => Err(fault.clone()),
                (None, Some(verdict)) => {
                    Ok(verdict.scores.eval_result(&secrets.redact(&verdict.overall_comments)).to_string())
                }
                _ if is_judged || trial.status == Status::Skipped => {
                    Err(scope.engine.stopped().unwrap_or_else(|| Fault::suite("The run was interrupted.")))
                }
                _ => {
                    Ok(trial.transcripts.iter().map(|said| secrets.redact(transcript::answer(&said.entries))).collect())
                }
            };
            let result = result.map_err(|fault| Fault::new(fault.blame, secrets.redact(&fault.message)));
            if scope.function.is_some() {
                scope.calls.send_modify(|calls| drop(calls.done.insert(number, graded)));
            }
            result
        }
    }

    async fn play(&self, grading: Grading, number: usize, place: Place) -> Graded {
        let Grading { model, prompt, server, fallback_server, is_judged, environment } = grading;
        let engine = &*self.engine;
        let withheld = engine.environment.withheld.clone();
        let environment = &Environment { withheld, ..environment }.guarded_by(engine.environment.secrets.clone());
        let job = self.function.as_ref().map(|(job, ..)| job);
        let replacement = job.map_or(engine.options.models.first(), |job| job.replacement.as_ref());
        let cast = engine.cast(model.as_ref(), replacement.map(String::as_str), is_judged);
        let settings = job.map_or(&engine.suite.defaults, |job| &job.eval.settings);
        let eval = &Eval {
            prompt: Some(prompt.clone()),
            expectations: job.map(|job| job.eval.expectations.clone()).unwrap_or_default(),
            // The mark is for what the function returns.
            settings: Settings { min_score: None, ..settings.clone() },
            ..Eval::default()
        };
        let recording =
            self.function.as_ref().and_then(|(job, trial, _)| Some((job.recording.as_ref()?, *trial, number)));
        let planted = self.function.as_ref().and_then(|(_, _, planted)| planted.as_ref());
        let understudy = planted.and_then(|(mutation, scripts)| {
            Some(Understudy::new(scripts.get(number - 1).or(scripts.last())?, *mutation))
        });
        let may_be_live = !engine.options.recordings.as_ref().is_some_and(|recordings| recordings.replay_only);
        let refused = |fault: Fault| Played { trial: attempt::halted(fault.into()), script: None };
        let played = match server.as_ref().or(settings.server.as_ref()).or(fallback_server.as_ref()) {
            None => refused(no_server()),
            Some(_) if recording.is_none() && !may_be_live => refused(Fault::suite(
                "Under --replay, `grade` works only inside an eval's `run` function. Move the call there.",
            )),
            Some(server) => {
                let has_workspace = settings.workspace.is_some() || job.is_some_and(|job| job.has_workspace);
                Attempt { engine, environment, eval, server, cast: &cast, has_workspace, recording, understudy }
                    .play(place)
                    .await
            }
        };
        Graded { played, cast, prompt }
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
