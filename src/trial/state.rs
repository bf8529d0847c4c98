//! What the phases of a trial build up.

use std::sync::Arc;

use super::server::WatchedServer;
use super::spec::TrialSpec;
use crate::mcp::{FormAnswer, ToolBackend};
use crate::record::{Catalog, Fault, Phase, Tool, ToolCall, Transcript, Trial};
use crate::snapshot::Snapshot;
use crate::suite::{Elicitation, Variables};

pub struct State<'a> {
    pub spec: TrialSpec<'a>,
    pub server: WatchedServer,
    pub variables: Variables,
    pub transcript: Transcript,
    pub trial: Trial,
}

/// What is left once the server is gone.
pub struct Evidence {
    pub tools: Arc<Catalog>,
    pub tool_lists: Vec<String>,
    pub crash: Option<Fault>,
    pub variables: Variables,
    pub transcript: Transcript,
    pub trial: Trial,
}

impl<'a> State<'a> {
    pub fn new(spec: TrialSpec<'a>, server: Box<dyn ToolBackend>, variables: Variables) -> Self {
        let server = WatchedServer::new(server);
        Self { spec, server, variables, transcript: Transcript::default(), trial: Trial::default() }
    }

    /// `step` has its number in its phase, and is none for the eval's `call`.
    pub fn snapshot(&self, step: Option<(Phase, usize)>) -> Snapshot<'a> {
        let TrialSpec { snapshots, eval, volatile, environment, .. } = self.spec;
        let is_sound = self.trial.checks.iter().all(|check| check.passed);
        Snapshot { all: snapshots, eval, step, volatile, environment, is_sound }
    }

    /// For the calls from now on.
    pub fn answer_forms_with(&mut self, given: Option<&Elicitation>) {
        let answer = given.map(|given| FormAnswer { elicitation: given.clone(), variables: self.variables.clone() });
        self.server.answer_forms_with(answer);
    }

    pub fn may_have_written(&self) -> bool {
        let only_reads = |call: &ToolCall| {
            call.result.is_held_back() || self.server.tools_seen.tool(&call.tool).is_some_and(Tool::is_read_only)
        };
        self.spec.eval.has_steps() || !self.transcript.calls().all(only_reads)
    }

    pub fn evidence_so_far(&self) -> Evidence {
        Evidence {
            tools: self.server.tools_seen.clone(),
            tool_lists: self.server.tool_lists.clone(),
            crash: self.server.crash.clone(),
            variables: self.variables.clone(),
            transcript: self.transcript.clone(),
            trial: self.trial.clone(),
        }
    }

    /// Stops the server and drops its backend.
    pub async fn into_evidence(mut self) -> Evidence {
        let crash = self.server.stop().await;
        let tools = self.server.tools_seen.clone();
        let tool_lists = std::mem::take(&mut self.server.tool_lists);
        Evidence { tools, tool_lists, crash, variables: self.variables, transcript: self.transcript, trial: self.trial }
    }
}
