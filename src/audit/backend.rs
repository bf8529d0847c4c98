//! A backend with a planted fault. It serves a passing trial's results, so that an agent which is fed false data acts
//! on nothing real.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::checked::Checked;
use super::mutate::mutate;
use crate::mcp::{Request, Response, ToolBackend};
use crate::record::{Catalog, Fault, Halt, Mutation, Result, ToolCall, ToolResult};
use crate::suite::Variables;
use crate::trial::TrialResult;

/// What a passing conversation saw.
pub struct RecordedCalls {
    catalog: Arc<Catalog>,
    pub variables: Variables,
    pub calls: Vec<ToolCall>,
}

impl RecordedCalls {
    pub fn of(result: &TrialResult) -> Self {
        let mut catalog = Catalog::clone(&result.tools);
        // A planted result that breaks the schema would fail every eval, and so say nothing of this one.
        for tool in &mut catalog.tools {
            tool.output_schema = None;
        }
        let calls = result.trial.transcripts.load().iter().flat_map(|transcript| transcript.calls()).cloned().collect();
        Self { catalog: Arc::new(catalog), variables: result.variables.clone(), calls }
    }

    /// Faults are planted in the server under test alone. Any eval would notice one in a dispatcher's search.
    fn may_get_fault(&self, call: &ToolCall) -> bool {
        call.result.origin.is_none() && !self.catalog.is_search(&call.tool)
    }

    pub fn is_changed_by(&self, mutation: Mutation) -> bool {
        self.calls.iter().any(|call| {
            // Another error in place of an error is no fault.
            let is_still_an_error = mutation == Mutation::ErrorResults && call.result.is_error;
            !call.rejected
                && self.may_get_fault(call)
                && !is_still_an_error
                && mutate(&call.result, mutation, &Checked::default()) != call.result
        })
    }
}

pub struct PlantedBackend {
    recorded: Arc<RecordedCalls>,
    mutation: Mutation,
    checked: Checked,
    is_served: Vec<bool>,
}

impl PlantedBackend {
    pub fn new(recorded: Arc<RecordedCalls>, mutation: Mutation, checked: Checked) -> Self {
        Self { is_served: vec![false; recorded.calls.len()], recorded, mutation, checked }
    }

    /// Prefers a result for the same arguments, then one not served yet.
    fn serve(&mut self, tool: &str, arguments: &Value) -> ToolResult {
        let same_tool = self.recorded.calls.iter().enumerate().filter(|(_, call)| call.tool == tool && !call.rejected);
        match same_tool.min_by_key(|(at, call)| (call.arguments != *arguments, self.is_served[*at])) {
            Some((at, call)) => {
                self.is_served[at] = true;
                if self.recorded.may_get_fault(call) {
                    mutate(&call.result, self.mutation, &self.checked)
                } else {
                    call.result.clone()
                }
            }
            None => ToolResult::error("This tool is not available right now."),
        }
    }
}

#[async_trait]
impl ToolBackend for PlantedBackend {
    /// The checks know of the tools even where the agent is offered none.
    async fn start(&mut self, _variables: &Variables) -> Result<Arc<Catalog>> {
        Ok(self.recorded.catalog.clone())
    }

    async fn tools(&mut self) -> Result<Arc<Catalog>, Halt> {
        let catalog = &self.recorded.catalog;
        match self.mutation {
            Mutation::NoTools => Ok(Arc::new(Catalog::new(catalog.instructions.clone(), Vec::new()))),
            _ => Ok(catalog.clone()),
        }
    }

    async fn request(&mut self, request: Request) -> Response {
        let (name, arguments) = request.as_call();
        Response::of(Ok(self.serve(&name, &arguments)))
    }

    async fn stop(&mut self) -> Option<Fault> {
        None
    }
}
