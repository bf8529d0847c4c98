//! A trial's server, with what the trial has to remember of it.

use std::sync::Arc;

use async_trait::async_trait;

use crate::mcp::{FormAnswer, Request, Response, ToolBackend};
use crate::record::{Catalog, Fault, Halt, Result};
use crate::suite::Variables;

pub struct WatchedServer {
    backend: Box<dyn ToolBackend>,
    /// Every tool that it has listed in this trial, as it last listed it.
    pub tools_seen: Arc<Catalog>,
    /// The `id` of each list that those came from.
    pub tool_lists: Vec<String>,
    /// It died between calls, or after the last.
    pub crash: Option<Fault>,
}

impl WatchedServer {
    pub fn new(backend: Box<dyn ToolBackend>) -> Self {
        Self { backend, tools_seen: Arc::default(), tool_lists: Vec::new(), crash: None }
    }

    pub fn note_crash(&mut self, crash: Fault) {
        self.crash.get_or_insert(crash);
    }

    fn note_tools(&mut self, catalog: &Arc<Catalog>) {
        if self.tools_seen.id != catalog.id {
            self.tools_seen = catalog.with_tools_of(&self.tools_seen);
            self.tool_lists.push(catalog.id.clone());
        }
    }
}

#[async_trait]
impl ToolBackend for WatchedServer {
    async fn start(&mut self, variables: &Variables) -> Result<Arc<Catalog>> {
        let catalog = self.backend.start(variables).await?;
        self.note_tools(&catalog);
        Ok(catalog)
    }

    async fn tools(&mut self) -> Result<Arc<Catalog>, Halt> {
        let catalog = self.backend.tools().await?;
        self.note_tools(&catalog);
        Ok(catalog)
    }

    async fn request(&mut self, request: Request) -> Response {
        self.backend.request(request).await
    }

    fn answer_forms_with(&mut self, answer: Option<FormAnswer>) {
        self.backend.answer_forms_with(answer);
    }

    async fn stop(&mut self) -> Option<Fault> {
        if let Some(crash) = self.backend.stop().await {
            self.note_crash(crash);
        }
        self.crash.clone()
    }
}
