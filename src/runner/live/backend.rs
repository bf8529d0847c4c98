//! A trial's live server: a process of its own, a shared one, or an HTTP endpoint.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_trait::async_trait;

use super::needed_tools::NeededTools;
use crate::agent::hosts;
use crate::mcp::{FormAnswer, Request, Response, Target, ToolBackend};
use crate::record::{Catalog, Fault, Halt, Result};
use crate::runner::context::RunContext;
use crate::runner::listings::Listings;
use crate::runner::pool::{LateCrash, Lease, Pool};
use crate::runner::queue::QueueTurn;
use crate::runner::workspace::Workspace;
use crate::suite::{Isolation, ServerSpec, Variables};
use crate::support::environment::Environment;
use crate::support::sync::locked;
use crate::support::text;

const RUNS_TWICE: &str = "\nIf it cannot run twice at once, remove `concurrency` or add `isolation: shared`.";
const NEVER_STARTED: &str = "The server was never started.";

pub struct LiveBackend {
    context: Arc<RunContext>,
    pool: Arc<Pool>,
    environment: Arc<Environment>,
    spec: ServerSpec,
    /// Known from the first start.
    resolved: Option<Resolved>,
    lease: Option<Lease>,
    /// As it was last listed.
    catalog: Arc<Catalog>,
    has_called: bool,
    form_answer: Option<Arc<FormAnswer>>,
    late_crash: LateCrash,
    /// In a run that can be resumed.
    pub listings: Option<Arc<Listings>>,
    pub needed_tools: NeededTools,
    /// The eval's own.
    pub isolation: Option<Isolation>,
    _reserved: Option<Reserved>,
}

/// What is the trial's own for as long as it may use its server.
pub struct Reserved {
    pub _turn: QueueTurn,
    pub _workspace: Option<Workspace>,
}

struct Resolved {
    target: Target,
    is_shared: bool,
}

impl LiveBackend {
    pub fn new(context: Arc<RunContext>, environment: Arc<Environment>, spec: ServerSpec, reserved: Reserved) -> Self {
        Self::in_pool(context.pool.clone(), context, environment, spec, Some(reserved))
    }

    /// One of `other_servers`.
    pub fn beside(&self, spec: ServerSpec) -> Self {
        let other =
            Self::in_pool(self.context.other_pool.clone(), self.context.clone(), self.environment.clone(), spec, None);
        Self { listings: self.listings.clone(), needed_tools: NeededTools::SOME, isolation: self.isolation, ..other }
    }

    fn in_pool(
        pool: Arc<Pool>,
        context: Arc<RunContext>,
        environment: Arc<Environment>,
        spec: ServerSpec,
        reserved: Option<Reserved>,
    ) -> Self {
        Self {
            context,
            pool,
            environment,
            spec,
            resolved: None,
            lease: None,
            catalog: Arc::default(),
            has_called: false,
            form_answer: None,
            late_crash: LateCrash::default(),
            listings: None,
            needed_tools: NeededTools::default(),
            isolation: None,
            _reserved: reserved,
        }
    }

    pub fn late_crash(&self) -> LateCrash {
        self.late_crash.clone()
    }

    fn resolve(&self, variables: &Variables) -> Result<Resolved> {
        let filled = fill(&self.spec, variables)?;
        // A server that is told of one trial's values can serve no other.
        let is_shared = self.context.is_shared(self.isolation) && filled == self.spec;
        let target = if is_shared {
            self.pool.shared_target(filled, &self.environment)?
        } else {
            Target::resolve(&filled, &self.environment)?
        };
        Ok(Resolved { target, is_shared })
    }

    async fn list_tools(&mut self) -> Result<Arc<Catalog>> {
        let catalog = self.lease().await?.session.catalog().await?;
        self.catalog = self.pool.observations.note_catalog(catalog, &self.environment.secrets);
        Ok(self.catalog.clone())
    }

    /// A tool may also appear only after some call. So that each trial does not wait for that one, a list that has
    /// once stayed as it was is not waited on again.
    async fn wait_for_late_tools(&mut self) -> Result<()> {
        let (pool, needed) = (self.pool.clone(), self.needed_tools.clone());
        let is_enough = |catalog: &Catalog| needed.are_in(catalog) || locked(&pool.full_lists).contains(&catalog.id);
        let catalog = self.lease().await?.session.catalog_once(is_enough).await?;
        if !needed.are_in(&catalog) {
            locked(&pool.full_lists).insert(catalog.id.clone());
        }
        Ok(())
    }

    async fn lease(&mut self) -> Result<&Lease> {
        // Another eval's crash is not this one's, as long as this one has put nothing into that process.
        if let Some(Lease::Shared(running)) = &self.lease
            && !self.has_called
            && !running.session.is_alive()
        {
            // A restart waits for all who hold the old process.
            self.lease = None;
        }
        if self.lease.is_none() {
            let lease = self.new_lease().await?;
            // The last to call it is the likelier cause, so a trial that has not yet counts only until one has.
            if let Lease::Shared(running) = &lease {
                locked(&running.last_user).get_or_insert_with(|| self.late_crash.clone());
            }
            self.lease = Some(lease);
        }
        self.lease.as_ref().ok_or_else(|| Fault::suite(NEVER_STARTED))
    }

    async fn new_lease(&self) -> Result<Lease> {
        let Resolved { target, is_shared } = self.resolved.as_ref().ok_or_else(|| Fault::suite(NEVER_STARTED))?;
        match self.pool.lease(target, *is_shared, &self.environment, self.context.timeout()).await {
            Err(fault) if self.context.concurrency() > 1 && !is_shared && !self.context.runs_alone(self.isolation) => {
                Err(Fault { message: fault.message + RUNS_TWICE, ..fault })
            }
            leased => leased,
        }
    }
}

#[async_trait]
impl ToolBackend for LiveBackend {
    async fn start(&mut self, variables: &Variables) -> Result<Arc<Catalog>> {
        if self.resolved.is_none() {
            self.resolved = Some(self.resolve(variables)?);
        }
        self.wait_for_late_tools().await?;
        let catalog = self.list_tools().await?;
        if let Some(listings) = &self.listings {
            listings.note(&self.spec, &self.environment.cwd, &catalog)?;
        }
        Ok(catalog)
    }

    async fn tools(&mut self) -> Result<Arc<Catalog>, Halt> {
        match self.list_tools().await {
            Ok(catalog) => Ok(catalog),
            Err(fault) if self.lease.as_ref().is_some_and(|lease| !lease.session.is_alive()) => Err(Halt::Crash(fault)),
            Err(fault) => Err(fault.into()),
        }
    }

    async fn request(&mut self, request: Request) -> Response {
        let timeout = self.context.timeout();
        let (late_crash, form_answer) = (self.late_crash.clone(), self.form_answer.clone());
        let lease = match self.lease().await {
            Ok(lease) => lease,
            Err(fault) => return Response::of(Err(fault.into())),
        };
        let tool = if let Request::Tool { name, via, .. } = &request {
            Some(via.as_ref().map_or(name, |outer| &outer.tool).clone())
        } else {
            None
        };
        let response = lease.session.request(request, form_answer, timeout).await;
        if matches!(response.result, Err(Halt::Crash(_))) {
            lease.is_suspect.store(true, Ordering::Relaxed);
        }
        *locked(&lease.last_user) = Some(late_crash);
        self.has_called = true;
        if let (Some(tool), Ok(result)) = (tool.and_then(|name| self.catalog.tool(&name)), &response.result) {
            self.pool.observations.note_findings(hosts::result_findings(tool, result, &self.environment.secrets));
        }
        response
    }

    fn answer_forms_with(&mut self, answer: Option<FormAnswer>) {
        self.form_answer = answer.map(Arc::new);
    }

    async fn stop(&mut self) -> Option<Fault> {
        let lease = self.lease.take()?;
        // A shared server's death is laid to the last trial that used it.
        if let Lease::Shared(running) = &lease
            && !locked(&running.last_user).as_ref().is_some_and(|last| Arc::ptr_eq(last, &self.late_crash))
        {
            return None;
        }
        self.pool.release(lease).await
    }
}

pub fn fill(server: &ServerSpec, variables: &Variables) -> Result<ServerSpec> {
    let mut json = serde_json::json!(server);
    if let Some(command) = json["auth"]["command"].as_str() {
        let is_plain = |value: &str| value.chars().all(|letter| letter.is_alphanumeric() || "_-./:@".contains(letter));
        if !variables.shell(command)?.1.iter().all(|(_, value)| is_plain(value)) {
            return Err(Fault::suite(
                "A value in `auth.command` may hold only letters, digits and _-./:@, since a shell reads it.",
            ));
        }
    }
    let mut failure = None;
    text::edit_strings(&mut json, &mut |text| match variables.text(text) {
        // It would be read as a variable next, and could put a secret where the value's author can see it.
        Ok(filled) if filled.matches("${").count() > text.matches("${").count() => {
            failure =
                Some(Fault::suite(format!("A value in the server's {text} holds `${{`, which cannot stand there.")));
        }
        Ok(filled) => *text = filled,
        Err(fault) => failure = Some(fault),
    });
    if let Some(fault) = failure {
        return Err(fault);
    }
    serde_json::from_value(json).map_err(|error| Fault::suite(error.to_string()))
}
