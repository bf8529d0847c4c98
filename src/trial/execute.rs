//! `execute`: the calls that do not reach the server, and what becomes of a conversation that ends at one.

use std::sync::Arc;

use async_trait::async_trait;

use crate::checks::bad_arguments;
use crate::mcp::{Request, Response, ToolBackend};
use crate::record::{Blame, Catalog, Entry, Fault, Halt, Origin, Result, ToolCall, ToolResult, transcript};
use crate::suite::{Eval, Execute, ToolPattern, Variables, validate_execute};

pub struct HoldingBack<'a> {
    pub server: &'a mut dyn ToolBackend,
    pub execute: Execute,
}

impl HoldingBack<'_> {
    /// None for a call that may run.
    async fn hold(&mut self, request: &Request) -> Result<Option<Response>, Halt> {
        let Request::Tool { name, arguments, via } = request else { return Ok(None) };
        let catalog = self.server.tools().await?;
        let tool = catalog.tool(name);
        if self.execute.lets_run(tool) {
            return Ok(None);
        }
        // No server is there to refuse it, so a call that it would refuse must not count as a right one.
        let refusal = match tool {
            Some(_) => bad_arguments(&catalog, name, arguments, via.as_ref())
                .map(|why| format!("Invalid arguments for {name}: {why}.")),
            None => Some(format!("There is no tool named \"{name}\".")),
        };
        let rejected = refusal.is_some();
        let mut result = refusal.map_or_else(ToolResult::default, ToolResult::error);
        // Under `read_only`, an agent may recover from a name that it made up, as it may with no dispatcher.
        result.origin = (tool.is_some() || self.execute == Execute::None).then_some(Origin::HeldBack);
        Ok(Some(Response { rejected, ..Response::of(Ok(result)) }))
    }
}

#[async_trait]
impl ToolBackend for HoldingBack<'_> {
    async fn start(&mut self, variables: &Variables) -> Result<Arc<Catalog>> {
        self.server.start(variables).await
    }

    async fn tools(&mut self) -> Result<Arc<Catalog>, Halt> {
        self.server.tools().await
    }

    async fn request(&mut self, request: Request) -> Response {
        let held = if self.execute == Execute::All { Ok(None) } else { self.hold(&request).await };
        match held {
            Ok(None) => self.server.request(request).await,
            Ok(Some(response)) => response,
            Err(halt) => Response::of(Err(halt)),
        }
    }

    async fn stop(&mut self) -> Option<Fault> {
        self.server.stop().await
    }
}

/// Only the server's list says which tools are read-only.
pub fn ensure_reachable(eval: &Eval, catalog: &Catalog) -> Result<()> {
    let execute = eval.execute();
    let is_held = |name: &str| {
        !eval.stubs.contains_key(name) && catalog.tool(name).is_some_and(|tool| !execute.lets_run(Some(tool)))
    };
    validate_execute::ensure_reachable(eval, execute, is_held).map_err(|mistake| Fault::suite(mistake.message))
}

/// Fails where the eval needed more of a conversation that has ended at `held`.
pub fn end_at(held: &ToolCall, eval: &Eval, needs_more: bool) -> Result<(), Halt> {
    let is_expected = is_listed(eval, &held.tool);
    let execute = eval.execute();
    if (is_expected || execute == Execute::None) && !needs_more && validate_execute::key_after_calls(eval).is_none() {
        return Ok(());
    }
    let advice = if execute == Execute::ReadOnly && !is_expected {
        " If that call is right, list it in `expected_tools`. If the tool only reads, give it readOnlyHint."
    } else {
        ""
    };
    let message =
        format!("The agent did not answer: it called {}, which {} holds back.{advice}", held.tool, execute.line());
    Err(Halt::NoAnswer(Fault::new(Blame::Agent, message)))
}

/// For a trial that has failed.
pub fn note_on_look_up(entries: &[Entry], eval: &Eval, catalog: &Catalog) -> Option<String> {
    let tool = &transcript::held_back(entries).filter(|call| !call.rejected)?.tool;
    let is_look_up = catalog.tool(tool)?.is_read_only() && !is_listed(eval, tool);
    is_look_up.then(|| format!("If {tool} may come first as a look-up, stub it or set `execute: read_only`."))
}

fn is_listed(eval: &Eval, tool: &str) -> bool {
    let lists =
        eval.all_expectations().flat_map(|(_, expected)| expected.expected_tools.as_deref().unwrap_or_default());
    lists.flat_map(ToolPattern::alternatives).any(|each| each.name == tool)
}
