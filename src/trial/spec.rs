//! What a trial is given, and what it gives back.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::agent::Agent;
use crate::mcp::ToolBackend;
use crate::record::{Catalog, Halt, Result, Trial};
use crate::snapshot::Snapshots;
use crate::status;
use crate::suite::{Elicitation, Eval, Variables};
use crate::support::environment::Environment;
use crate::support::volatile::Volatile;

/// Calls a suite's functions.
pub trait FunctionCaller: Send + Sync {
    /// Gives what it returned. A failed assertion comes as its message.
    fn check(&self, function: u64, facts: Value) -> BoxFuture<'static, Result<Value>>;

    fn stub(&self, function: u64, call: Value) -> BoxFuture<'static, Result<Value>>;
}

#[derive(Clone, Copy)]
pub struct TrialSpec<'a> {
    /// With the suite's settings filled in.
    pub eval: &'a Eval,
    pub environment: &'a Environment,
    /// For each shell step.
    pub timeout: Duration,
    /// For each tool step that has none of its own. An eval's is about the call under test, so its steps do not get it.
    pub suite_elicitation: Option<&'a Elicitation>,
    pub functions: &'a dyn FunctionCaller,
    pub volatile: &'a Volatile,
    pub snapshots: &'a Snapshots,
    /// Under a baseline, the errors that it accepts. A call with any other is sent again, if that is harmless.
    pub known_errors: Option<&'a BTreeSet<String>>,
    pub may_repeat_writes: bool,
    /// Ends every trial of the run.
    pub interrupt: &'a CancellationToken,
    /// Ends this trial alone.
    pub abort: &'a CancellationToken,
}

impl TrialSpec<'_> {
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T, Halt>>) -> Result<T, Halt> {
        match self.abort.run_until_cancelled(self.interrupt.run_until_cancelled(work)).await {
            Some(Some(ended)) => ended,
            _ => Err(Halt::Skip),
        }
    }
}

/// Is given a trial whose server has not yet stopped, and whether its `cleanup` is still to come.
pub type Keep<'a> = &'a (dyn Fn(TrialResult, bool) + Sync);

pub struct Participants<'a> {
    /// It is dropped before the judge is asked, so that the next trial need not wait for a verdict.
    pub server: Box<dyn ToolBackend>,
    /// None for a direct call.
    pub agent: Option<Box<dyn Agent>>,
    pub is_judged: bool,
    pub keep: Option<Keep<'a>>,
}

#[derive(Default)]
pub struct TrialResult {
    /// Not yet redacted.
    pub trial: Trial,
    /// Every tool that the server listed.
    pub tools: Arc<Catalog>,
    /// The `id` of each list that those came from.
    pub tool_lists: Vec<String>,
    /// With what the steps saved.
    pub variables: Variables,
}

impl TrialResult {
    /// A trial that ended before it began.
    pub fn halted(halt: Halt) -> Self {
        Self { trial: status::halted(halt), ..Self::default() }
    }
}
