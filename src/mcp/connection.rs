//! A link after its handshake: raw requests, and the ways in which they fail.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ClientRequest, CustomRequest, ErrorData, ServerResult};
use rmcp::service::{PeerRequestOptions, RequestHandle, RunningService};
use rmcp::{RoleClient, ServiceError};
use serde_json::Value;

use super::answers::Client;
use super::inbox::carried_fault;
use super::link::Link;
use crate::fault::Fault;

/// Progress renews a timeout, up to this many times its length in all.
const OUTER_BOUND: u32 = 10;

pub enum Failure {
    /// The server's own JSON-RPC error.
    Refused(ErrorData),
    TimedOut(Duration),
    Ended,
    Broken(Fault),
}

impl From<ErrorData> for Failure {
    fn from(error: ErrorData) -> Self {
        carried_fault(&error).map_or(Self::Refused(error), Self::Broken)
    }
}

impl Failure {
    /// `request` is such as "the call to add".
    pub async fn into_fault(self, link: &Link, request: &str) -> Fault {
        match self {
            Self::Refused(error) => link.fault(&format!("refused {request}: {}", error_text(&error))),
            Self::TimedOut(limit) => link.fault(&format!(
                "did not answer {request}: timed out after {limit:?}. If it needs longer, raise --timeout."
            )),
            Self::Ended => link.ended(&format!("during {request}")).await,
            Self::Broken(fault) => fault,
        }
    }
}

pub struct Connection {
    pub link: Arc<Link>,
    pub service: RunningService<RoleClient, Client>,
}

impl Connection {
    pub async fn ask(&self, method: &str, params: Value, timeout: Duration) -> Result<Value, Failure> {
        let options = PeerRequestOptions::with_timeout(timeout)
            .reset_timeout_on_progress()
            .with_max_total_timeout(timeout.saturating_mul(OUTER_BOUND));
        match async { self.send(method, params, options).await?.await_response().await }.await {
            Ok(ServerResult::CustomResult(raw)) => Ok(raw.0),
            Ok(typed) => Ok(serde_json::to_value(typed).unwrap_or_default()),
            Err(ServiceError::McpError(error)) => Err(error.into()),
            Err(ServiceError::Timeout { timeout }) => Err(Failure::TimedOut(timeout)),
            Err(_) => Err(Failure::Ended),
        }
    }

    /// Sends a request without waiting for its reply.
    pub async fn send(
        &self,
        method: &str,
        params: Value,
        options: PeerRequestOptions,
    ) -> Result<RequestHandle<RoleClient>, ServiceError> {
        if !self.link.inbox.is_open() {
            return Err(ServiceError::TransportClosed);
        }
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
        self.service.send_request_with_option(request, options).await
    }

    /// The raw result of the handshake.
    pub fn greeting(&self) -> &Value {
        self.link.inbox.greeting.get().unwrap_or(&Value::Null)
    }

    /// From 2026-07-28 there is no `initialize`, no session and no request from the server.
    pub fn is_stateless(&self) -> bool {
        self.service.peer_info().is_some_and(|server| !server.protocol_version.has_initialize())
    }
}

pub fn error_text(error: &ErrorData) -> String {
    // The TypeScript SDK puts this prefix into the message itself.
    let prefix = format!("MCP error {}: ", error.code.0);
    let message = error.message.strip_prefix(&prefix).unwrap_or(&error.message);
    match &error.data {
        None | Some(Value::Null) => format!("{prefix}{message}"),
        Some(data) => format!("{prefix}{message} {data}"),
    }
}
