//! A link after its handshake: raw requests, and the ways in which they fail.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ClientRequest, CustomRequest, ErrorData, ServerResult};
use rmcp::service::{PeerRequestOptions, RequestHandle, RunningService};
use rmcp::{RoleClient, ServiceError};
use serde_json::Value;

use super::answers::Client;
use super::inbox::carried_setback;
use super::link::Link;
use super::renewal::Renewal;
use super::retry::Retries;
use super::setback::Setback;
use crate::record::Fault;

/// Progress renews a timeout, up to this many times its length in all.
const OUTER_BOUND: u32 = 10;

pub enum Failure {
    /// The server's own JSON-RPC error.
    Refused(ErrorData),
    TimedOut(Duration),
    Ended,
    Setback(Setback),
}

impl From<ErrorData> for Failure {
    fn from(error: ErrorData) -> Self {
        carried_setback(&error).map_or(Self::Refused(error), Self::Setback)
    }
}

impl Failure {
    pub fn broken(fault: Fault) -> Self {
        Self::Setback(Setback::Broken(fault))
    }

    /// Whether the server took the request and failed at it.
    pub fn is_crash(&self) -> bool {
        matches!(self, Self::TimedOut(_) | Self::Ended | Self::Setback(Setback::Broken(_)))
    }

    /// `request` is such as "the call to add".
    pub async fn into_fault(self, link: &Link, request: &str) -> Fault {
        match self {
            Self::Refused(error) => link.fault(&format!("refused {request}: {}", error_text(&error))),
            Self::TimedOut(limit) => link.fault(&format!(
                "did not answer {request}: timed out after {limit:?}. If it needs longer, raise --timeout."
            )),
            Self::Ended => link.ended(&format!("during {request}")).await,
            Self::Setback(setback) => setback.into_fault(),
        }
    }
}

pub struct Connection {
    pub link: Arc<Link>,
    pub service: RunningService<RoleClient, Client>,
    pub renewal: Renewal,
}

impl Connection {
    /// Renews a session that has expired, once.
    pub async fn ask(&self, method: &str, params: Value, timeout: Duration) -> Result<Value, Failure> {
        let session = self.renewal.state().await;
        match self.ask_in_session(method, &params, timeout).await {
            Err(Failure::Setback(Setback::Expired(fault))) => {
                self.renewal.renew(self, session, fault, timeout).await?;
                self.ask_in_session(method, &params, timeout).await
            }
            outcome => outcome,
        }
    }

    /// Each attempt has a `timeout` of its own, so that a wait which the server asked for is not taken for a hang.
    pub async fn ask_in_session(&self, method: &str, params: &Value, timeout: Duration) -> Result<Value, Failure> {
        let mut retries = Retries::new(method != "tools/call");
        loop {
            let outcome = self.ask_once(method, params.clone(), timeout).await;
            let Err(Failure::Setback(setback)) = &outcome else { return outcome };
            if !retries.wait(setback).await {
                return outcome;
            }
        }
    }

    async fn ask_once(&self, method: &str, params: Value, timeout: Duration) -> Result<Value, Failure> {
        let options = PeerRequestOptions::with_timeout(timeout)
            .reset_timeout_on_progress()
            .with_max_total_timeout(timeout.saturating_mul(OUTER_BOUND));
        match async { self.send(method, params, options).await?.await_response().await }.await {
            Ok(ServerResult::CustomResult(raw)) => Ok(raw.0),
            Ok(typed) => Ok(serde_json::to_value(typed).unwrap_or_default()),
            Err(ServiceError::McpError(error)) => Err(error.into()),
            Err(ServiceError::Timeout { timeout }) => Err(timed_out(&self.link, timeout)),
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

/// A request that was still waiting for its token has not reached the server.
pub fn timed_out(link: &Link, limit: Duration) -> Failure {
    if link.awaits_token() {
        let message = format!("The server's `auth` command gave no token within {limit:?}. Raise --timeout.");
        return Failure::Setback(Setback::Blocked(Fault::suite(message)));
    }
    Failure::TimedOut(limit)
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
