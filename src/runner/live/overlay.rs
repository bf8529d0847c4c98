//! A server whose tools are offered with an overlay's wording.

use std::sync::Arc;

use async_trait::async_trait;

use super::search_results;
use crate::mcp::{FormAnswer, Request, Response, ToolBackend};
use crate::record::{Catalog, Fault, Halt, Overlay, Result};
use crate::runner::context::RunContext;
use crate::suite::{self, Variables};
use crate::support::sync::locked;

pub struct WithOverlay {
    pub context: Arc<RunContext>,
    pub overlay: Arc<Overlay>,
    pub server: Box<dyn ToolBackend>,
    /// In a run of several servers, a tool that this one lacks may be another's.
    pub is_only_server: bool,
}

impl WithOverlay {
    fn reword(&self, catalog: &Catalog) -> Arc<Catalog> {
        self.context.pool.observations.note_offered(self.overlay.applied_to(catalog))
    }
}

#[async_trait]
impl ToolBackend for WithOverlay {
    async fn start(&mut self, variables: &Variables) -> Result<Arc<Catalog>> {
        let catalog = self.server.start(variables).await?;
        if self.is_only_server {
            suite::overlay::ensure_known(&self.overlay, &[&catalog])?;
        }
        Ok(self.reword(&catalog))
    }

    async fn tools(&mut self) -> Result<Arc<Catalog>, Halt> {
        let catalog = self.server.tools().await?;
        Ok(self.reword(&catalog))
    }

    async fn request(&mut self, request: Request) -> Response {
        let tool = request.as_call().0;
        let mut response = self.server.request(request).await;
        if let Ok(result) = &mut response.result
            && let Ok(catalog) = self.server.tools().await
            && catalog.is_search(&tool)
        {
            let is_reworded = search_results::reword(result, &self.overlay, &catalog);
            let mut so_far = locked(&self.context.has_reworded_search);
            *so_far = is_reworded.max(*so_far);
        }
        response
    }

    fn answer_forms_with(&mut self, answer: Option<FormAnswer>) {
        self.server.answer_forms_with(answer);
    }

    async fn stop(&mut self) -> Option<Fault> {
        self.server.stop().await
    }
}
