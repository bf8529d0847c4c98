//! What a trial needs of a server, so that something else can stand in for a live one, or wrap it.

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::elicitation::FormAnswer;
use super::session::{Request, Response};
use crate::record::{Catalog, Entry, Fault, Halt, Result, ToolCall, ToolResult, transcript};
use crate::suite::Variables;

#[async_trait]
pub trait ToolBackend: Send {
    /// Starts the server unless it is running, and gives its tools. Its settings may refer to `variables`.
    async fn start(&mut self, variables: &Variables) -> Result<Arc<Catalog>>;

    /// The tools to offer an agent now, since a call may change them.
    async fn tools(&mut self) -> Result<Arc<Catalog>, Halt>;

    async fn request(&mut self, request: Request) -> Response;

    /// Sets the answer to the forms of later requests. A wrapper that stands between a trial and its server passes it on.
    fn answer_forms_with(&mut self, _answer: Option<FormAnswer>) {}

    /// Ends the server, and gives its crash if no request has met that. It may be started again.
    async fn stop(&mut self) -> Option<Fault>;
}

impl Request {
    /// The name and the arguments that it has in a transcript.
    pub fn as_call(&self) -> (String, Value) {
        match self {
            Self::Tool { name, arguments, .. } => (name.clone(), arguments.clone()),
            Self::Resource { uri } => ("resources/read".into(), json!({ "uri": uri })),
            Self::Prompt { name, arguments } => ("prompts/get".into(), json!({ "name": name, "arguments": arguments })),
        }
    }
}

/// A request that was sent. One that halts the trial is recorded too, since it is the one to look at.
pub struct Sent {
    pub call: ToolCall,
    pub halt: Option<Halt>,
}

/// Sends a request and times it. What the server asks of the client meanwhile goes into `entries`.
pub async fn send(server: &mut dyn ToolBackend, request: Request, entries: &mut Vec<Entry>) -> Sent {
    let (tool, arguments) = request.as_call();
    let via = if let Request::Tool { via, .. } = &request { via.clone() } else { None };
    let started = Instant::now();
    let response = server.request(request).await;
    let duration_ms = transcript::millis(started.elapsed().saturating_sub(response.waited));
    entries.extend(response.server_requests);
    let (result, halt) = match response.result {
        Ok(result) => (result, None),
        Err(halt) => (ToolResult::error("The server gave no result."), Some(halt)),
    };
    Sent { call: ToolCall { tool, arguments, result, duration_ms, rejected: response.rejected, via }, halt }
}
