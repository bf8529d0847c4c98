//! Both directions between a run and JavaScript: calling an eval's `run` function, and the API calls that it makes.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use futures::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::options::Recordings;
use crate::model::ObjectCaller;
use crate::record::{Fault, Result, Run};
use crate::suite::{ModelSpec, ServerSpec, Suite};
use crate::support::environment::Environment;
use crate::support::sync::locked;
use crate::trial::FunctionCaller;

/// The JavaScript side.
pub trait Bridge: ObjectCaller + FunctionCaller {
    /// Calls a `run` function. Its API calls come back with `context_id`.
    fn run(&self, function: u64, context_id: u64) -> BoxFuture<'static, Result<Value>>;

    /// Imports a `check` or a stub, and gives it as a `LoadedFunction`.
    fn load_function(&self, path: &Path, export: &str) -> BoxFuture<'static, Result<Value>>;

    /// Makes this the process's working directory, with its `.env`, and gives the `Environment` that results.
    fn enter(&self, folder: &Path) -> BoxFuture<'static, Result<Value>>;
}

/// One call of `grade` or `runEvals`.
pub struct GradeCall {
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

/// One call of `evaluate` or `runAllEvals`.
pub struct SuiteCall {
    /// The function's name.
    pub caller: &'static str,
    pub suite: Suite,
    pub server: Option<ServerSpec>,
    /// Those that the call itself asks for.
    pub recordings: Option<Recordings>,
    pub allow_stale: bool,
    pub environment: Environment,
    /// The caller's signal.
    pub abort: CancellationToken,
}

/// Neither method is `async`: a call counts, and takes its place in the queue, while JavaScript's order still holds.
pub trait ApiCalls: Send + Sync {
    /// Gives an `EvalResult` as JSON, or without a judge the agent's answer.
    fn grade(self: Arc<Self>, call: GradeCall) -> BoxFuture<'static, Result<String>>;

    fn run_suite(self: Arc<Self>, call: SuiteCall) -> BoxFuture<'static, Result<Run>>;
}

/// Leads from the id that JavaScript holds to what serves its calls.
#[derive(Clone, Default)]
pub struct CallRegistry(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    last_id: u64,
    by_id: HashMap<u64, Arc<dyn ApiCalls>>,
}

/// Dropping it frees the id.
pub struct Registration {
    pub id: u64,
    registry: CallRegistry,
}

impl CallRegistry {
    pub fn register(&self, calls: Arc<dyn ApiCalls>) -> Registration {
        let mut entries = locked(&self.0);
        entries.last_id += 1;
        let id = entries.last_id;
        entries.by_id.insert(id, calls);
        Registration { id, registry: self.clone() }
    }

    /// A call that comes after its `run` function has ended belongs to no eval, and is refused.
    pub fn find(&self, id: u64) -> Result<Arc<dyn ApiCalls>> {
        let found = locked(&self.0).by_id.get(&id).cloned();
        found.ok_or_else(|| Fault::suite("`grade` was called after its eval had ended. Await it inside `run`."))
    }
}

impl Registration {
    /// Keeps the id, as when an eval file has loaded and its suite is known.
    pub fn replace(&self, calls: Arc<dyn ApiCalls>) {
        locked(&self.registry.0).by_id.insert(self.id, calls);
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        locked(&self.registry.0).by_id.remove(&self.id);
    }
}
