//! The server under test with `other_servers` beside it, as one backend.

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::try_join_all;

use super::backend::LiveBackend;
use crate::mcp::{FormAnswer, Request, Response, ToolBackend};
use crate::record::{Catalog, Fault, Halt, Origin, OuterCall, Result, Tool, ToolResult, digest, name_beside};
use crate::runner::context::RunContext;
use crate::suite::Variables;

pub struct WithOtherServers {
    pub context: Arc<RunContext>,
    /// Each with its key. They are dropped first, while the trial still has its turn and its workspace.
    pub others: Vec<(String, LiveBackend)>,
    pub own: LiveBackend,
    /// The list that was offered last.
    pub offered: Arc<Catalog>,
}

impl WithOtherServers {
    /// `others` are in the order of `self.others`.
    fn combine(&mut self, own: &Catalog, others: &[Arc<Catalog>]) -> Arc<Catalog> {
        let keyed = || self.others.iter().map(|(key, _)| key).zip(others);
        let ids: Vec<_> = keyed().map(|(key, catalog)| (key, &catalog.id)).collect();
        let id = digest(&serde_json::json!([own.id, ids]).to_string());
        if id != self.offered.id {
            let mut all = Catalog { id, source: Some(own.id.clone()), ..own.clone() };
            for (key, catalog) in keyed() {
                all.other_instructions.insert(key.clone(), catalog.instructions.clone());
                let renamed = catalog.tools.iter().map(|tool| Tool {
                    name: name_beside(key, &tool.name),
                    other_server: Some(key.clone()),
                    ..tool.clone()
                });
                all.tools.extend(renamed.filter(|tool| own.tool(&tool.name).is_none()));
            }
            self.offered = self.context.pool.observations.note_offered(all);
        }
        self.offered.clone()
    }
}

/// What goes wrong with another server says nothing of the one under test.
fn of_other_server(key: &str, fault: &Fault) -> Fault {
    Fault::suite(format!("`{key}` under `other_servers` failed. {fault}"))
}

fn halt_of_other_server(key: &str, halt: Halt) -> Halt {
    match halt {
        Halt::Fault(fault) | Halt::Crash(fault) | Halt::NoAnswer(fault) => of_other_server(key, &fault).into(),
        Halt::Skip => Halt::Skip,
    }
}

#[async_trait]
impl ToolBackend for WithOtherServers {
    async fn start(&mut self, variables: &Variables) -> Result<Arc<Catalog>> {
        let others = self.others.iter_mut().map(|(key, server)| async move {
            server.start(variables).await.map_err(|fault| of_other_server(key, &fault))
        });
        let (own, others) = tokio::join!(self.own.start(variables), try_join_all(others));
        Ok(self.combine(&*own?, &others?))
    }

    async fn tools(&mut self) -> Result<Arc<Catalog>, Halt> {
        let own = self.own.tools().await?;
        let mut others = Vec::new();
        for (key, server) in &mut self.others {
            others.push(server.tools().await.map_err(|halt| halt_of_other_server(key, halt))?);
        }
        Ok(self.combine(&own, &others))
    }

    async fn request(&mut self, request: Request) -> Response {
        if let Request::Tool { via: Some(OuterCall { tool: name, arguments }), .. }
        | Request::Tool { name, arguments, .. } = &request
            && let Some(tool) = self.offered.tool(name)
            && let Some((key, server)) = self.others.iter_mut().find(|(key, _)| tool.other_server.as_ref() == Some(key))
        {
            let renamed = Request::Tool { name: tool.own_name().into(), arguments: arguments.clone(), via: None };
            let mut response = server.request(renamed).await;
            response.result = match response.result {
                Ok(result) => Ok(ToolResult { origin: Some(Origin::OtherServer), ..result }),
                Err(halt) => Err(halt_of_other_server(key, halt)),
            };
            return response;
        }
        self.own.request(request).await
    }

    fn answer_forms_with(&mut self, answer: Option<FormAnswer>) {
        self.others.iter_mut().for_each(|(_, server)| server.answer_forms_with(answer.clone()));
        self.own.answer_forms_with(answer);
    }

    async fn stop(&mut self) -> Option<Fault> {
        let others = futures::future::join_all(self.others.iter_mut().map(|(_, server)| server.stop()));
        tokio::join!(self.own.stop(), others).0
    }
}
