//! Where a trial's calls go: to a server, or in an audit to a script that stands in for it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::Value;

use super::engine::Engine;
use super::mutation::Understudy;
use super::servers::{LateCrash, Lease};
use crate::agent::Tools;
use crate::mcp::{Request, Target};
use crate::record::{Catalog, Entry, Fault, Halt, Result, ToolResult};
use crate::suite::{Isolation, ServerSpec, Variables};
use crate::support::environment::Environment;
use crate::support::sync::locked;
use crate::support::text;

const RUNS_TWICE: &str = "\nIf it cannot run twice at once, remove `concurrency` or add `isolation: shared`.";

pub struct Stage<'a> {
    engine: &'a Engine,
    environment: &'a Environment,
    server: &'a ServerSpec,
    pub understudy: Option<Understudy<'a>>,
    /// The target, and whether its process is shared.
    target: Option<(Target, bool)>,
    lease: Option<Lease>,
    has_called: bool,
    /// Every tool that the server has listed in this trial, as it last listed it.
    pub seen: Arc<Catalog>,
    /// The server died between calls or after the last.
    pub crash: Option<Fault>,
    /// Only where the process is shared.
    pub late_crash: Option<LateCrash>,
}

impl<'a> Stage<'a> {
    pub fn new(
        engine: &'a Engine,
        environment: &'a Environment,
        server: &'a ServerSpec,
        understudy: Option<Understudy<'a>>,
    ) -> Self {
        Self {
            engine,
            environment,
            server,
            understudy,
            target: None,
            lease: None,
            has_called: false,
            seen: Arc::default(),
            crash: None,
            late_crash: None,
        }
    }

    /// Starts the server if need be, and gives its tools as they are now.
    pub async fn catalog(&mut self, variables: &Variables) -> Result<Arc<Catalog>> {
        if let Some(understudy) = &self.understudy {
            self.seen = understudy.script.catalog.clone();
            return Ok(self.seen.clone());
        }
        if self.target.is_none() {
            let filled = fill(self.server, variables)?;
            // A server that is told of one trial's values can serve no other.
            let is_shared = self.engine.suite.isolation == Some(Isolation::Shared) && filled == *self.server;
            let target = match is_shared {
                true => self.engine.servers.shared_target(filled, self.environment)?,
                false => Target::resolve(&filled, self.environment)?,
            };
            self.target = Some((target, is_shared));
        }
        self.listed().await
    }

    async fn listed(&mut self) -> Result<Arc<Catalog>> {
        let catalog = self.lease().await?.session.catalog().await?;
        let catalog = self.engine.servers.shown(catalog, &self.environment.secrets);
        if self.seen.id != catalog.id {
            self.seen = catalog.with_tools_of(&self.seen);
        }
        Ok(catalog)
    }

    pub async fn request(&mut self, request: Request, entries: &mut Vec<Entry>) -> Result<ToolResult, Halt> {
        let timeout = self.engine.timeout();
        let lease = self.lease().await?;
        let response = lease.session.request(request, timeout).await;
        lease.is_suspect.fetch_or(matches!(response.result, Err(Halt::Crash(_))), Ordering::Relaxed);
        self.has_called = true;
        self.note_use();
        entries.extend(response.server_requests);
        response.result
    }

    /// A later call starts the server again.
    pub async fn release(&mut self) {
        let Some(lease) = self.lease.take() else { return };
        // A shared server's death is laid to the last trial that used it.
        if let Lease::Shared(running) = &lease
            && !self.late_crash.as_ref().is_some_and(|own| Arc::ptr_eq(own, &locked(&running.last_user)))
        {
            return;
        }
        if let Some(crash) = self.engine.servers.release(lease).await {
            self.crash.get_or_insert(crash);
        }
    }

    fn note_use(&mut self) {
        if let Some(Lease::Shared(running)) = &self.lease {
            *locked(&running.last_user) = self.late_crash.get_or_insert_default().clone();
        }
    }

    async fn lease(&mut self) -> Result<&Lease> {
        let (target, is_shared) = self.target.as_ref().ok_or_else(|| Fault::suite("The server was never started."))?;
        // Another eval's crash is not this one's, as long as this one has put nothing into that process.
        let is_lost = |lease: &Lease| *is_shared && !self.has_called && !lease.session.is_alive();
        if self.lease.as_ref().is_none_or(is_lost) {
            // A restart waits for all who hold the old process.
            self.lease = None;
            let leased = self.engine.servers.lease(target, *is_shared, self.environment, self.engine.timeout()).await;
            let way_out = if self.engine.concurrency() > 1 && !is_shared { RUNS_TWICE } else { "" };
            self.lease = Some(leased.map_err(|fault| Fault { message: fault.message + way_out, ..fault })?);
            // The last to call it is the likelier cause, so a trial that has not yet is only the first stand-in.
            if self.lease.as_ref().is_some_and(|lease| Arc::strong_count(&locked(&lease.last_user)) == 1) {
                self.note_use();
            }
        }
        self.lease.as_ref().ok_or_else(|| Fault::suite("The server was never started."))
    }
}

impl Tools for Stage<'_> {
    async fn offered(&mut self) -> Result<Arc<Catalog>, Halt> {
        match &self.understudy {
            Some(understudy) => Ok(understudy.offered()),
            None => match self.listed().await {
                Ok(catalog) => Ok(catalog),
                Err(fault) if self.lease.as_ref().is_some_and(|lease| !lease.session.is_alive()) => {
                    Err(Halt::Crash(fault))
                }
                Err(fault) => Err(fault.into()),
            },
        }
    }

    async fn call(&mut self, tool: &str, arguments: &Value, entries: &mut Vec<Entry>) -> Result<ToolResult, Halt> {
        match &mut self.understudy {
            Some(understudy) => Ok(understudy.serve(tool, arguments)),
            None => self.request(Request::Tool { name: tool.into(), arguments: arguments.clone() }, entries).await,
        }
    }
}

/// Sends a request for a resource or a prompt where a tool call would go, so that it is recorded like one.
pub struct Instead<'s, 'a>(pub &'s mut Stage<'a>, pub Option<Request>);

impl Tools for Instead<'_, '_> {
    async fn offered(&mut self) -> Result<Arc<Catalog>, Halt> {
        self.0.offered().await
    }

    async fn call(&mut self, tool: &str, arguments: &Value, entries: &mut Vec<Entry>) -> Result<ToolResult, Halt> {
        match self.1.take().filter(|_| self.0.understudy.is_none()) {
            Some(request) => self.0.request(request, entries).await,
            None => self.0.call(tool, arguments, entries).await,
        }
    }
}

fn fill(server: &ServerSpec, variables: &Variables) -> Result<ServerSpec> {
    let (mut json, mut failure) = (serde_json::to_value(server).unwrap_or_default(), None);
    text::edit_strings(&mut json, &mut |text| match variables.text(text) {
        Ok(filled) => *text = filled,
        Err(fault) => failure = Some(fault),
    });
    failure.map_or_else(|| serde_json::from_value(json).map_err(|error| Fault::suite(error.to_string())), Err)
}
