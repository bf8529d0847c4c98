//! Under a baseline, a call that gets a new error is sent again at once. Nothing else has changed by then, so if it
//! works, the error was the server's doing and not the model's. The agent still gets the error.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;

use super::spec::TrialSpec;
use crate::checks::{Checker, call_facts};
use crate::mcp::{Request, Response, ToolBackend};
use crate::record::{Catalog, Fault, Halt, Result, SentAgain, Tool, ToolCall, ToolResult};
use crate::suite::{ToolPattern, Variables};
use crate::support::redact::Redact;
use crate::support::varying::VaryingValues;

/// A call that errs two times in five works in one of so many tries, 99 times in 100.
pub const TRIES: usize = 5;

pub struct Retrying<'a> {
    pub server: &'a mut dyn ToolBackend,
    pub spec: TrialSpec<'a>,
    pub variables: &'a Variables,
}

impl Retrying<'_> {
    async fn is_wanted(&mut self, request: &Request, result: &ToolResult, known: &BTreeSet<String>) -> bool {
        let TrialSpec { eval, volatile, environment, may_repeat_writes, .. } = self.spec;
        let Ok(catalog) = self.server.tools().await else { return false };
        let (tool, arguments) = request.as_call();
        let call = ToolCall { tool, arguments, result: result.clone(), ..ToolCall::default() };
        // As the baseline's errors are.
        let mut redacted = call.clone();
        redacted.redact(&environment.secrets);
        let error = volatile.error_id(&redacted, &VaryingValues::to_names(&self.variables.leaves()));
        let forbidden = eval.own_and_common_expectations().flat_map(|expected| expected.forbidden_tools.iter());
        (may_repeat_writes || catalog.tool(&call.tool).is_some_and(Tool::is_read_only))
            && !known.contains(&error)
            && forbidden.flat_map(ToolPattern::alternatives).all(|pattern| !pattern.names(&call.tool))
            && call_facts(&catalog, &call).bad_arguments.is_none()
            && !Checker::new(&catalog, self.variables, &environment.secrets).expects_error(eval, &call)
    }

    async fn send_again(&mut self, request: &Request) -> Result<SentAgain, Halt> {
        for _ in 0..TRIES {
            if !self.server.request(request.clone()).await.result?.is_error {
                return Ok(SentAgain::Worked);
            }
        }
        Ok(SentAgain::Erred)
    }
}

#[async_trait]
impl ToolBackend for Retrying<'_> {
    async fn start(&mut self, variables: &Variables) -> Result<Arc<Catalog>> {
        self.server.start(variables).await
    }

    async fn tools(&mut self) -> Result<Arc<Catalog>, Halt> {
        self.server.tools().await
    }

    async fn request(&mut self, request: Request) -> Response {
        let Some(known) = self.spec.known_errors else { return self.server.request(request).await };
        let mut response = self.server.request(request.clone()).await;
        let started = Instant::now();
        if let Ok(result) = &mut response.result
            && result.is_error
            && result.origin.is_none()
            && self.is_wanted(&request, result, known).await
        {
            match self.send_again(&request).await {
                Ok(outcome) => result.sent_again = Some(outcome),
                Err(halt) => response.result = Err(halt),
            }
            response.waited += started.elapsed();
        }
        response
    }

    async fn stop(&mut self) -> Option<Fault> {
        self.server.stop().await
    }
}
