//! JSON-RPC over a transport whose handshake is done: raw requests, and the ways in which they fail.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ClientNotification, ClientRequest, CustomRequest, ErrorData, ServerResult};
use rmcp::service::{PeerRequestOptions, RequestHandle, RunningService};
use rmcp::{RoleClient, Service, ServiceError};
use serde_json::Value;

use super::protocol::error_text;
use super::renewal::Renewal;
use super::server_requests::Handler;
use super::transport::{Retries, Transport, TransportError};
use crate::record::Fault;

/// Progress renews a timeout, up to this many times its length in all.
pub const MAX_TIMEOUT_FACTOR: u32 = 10;

pub enum RpcError {
    /// The server's own JSON-RPC error.
    Refused(ErrorData),
    TimedOut(Duration),
    Disconnected,
    /// The server replied, but not as the protocol allows.
    Invalid(Fault),
    Transport(TransportError),
}

impl From<ErrorData> for RpcError {
    fn from(error: ErrorData) -> Self {
        match TransportError::from_error_data(&error) {
            Some(transport_error) => Self::Transport(transport_error),
            None => Self::Refused(error),
        }
    }
}

impl RpcError {
    pub fn blocked(fault: Fault) -> Self {
        Self::Transport(TransportError::Blocked(fault))
    }

    /// A request that was still waiting for its token has not reached the server.
    pub fn timed_out(transport: &Transport, limit: Duration) -> Self {
        if transport.is_waiting_for_token() {
            let message = format!("The server's `auth` or login gave no token within {limit:?}. Raise --timeout.");
            return Self::blocked(Fault::suite(message));
        }
        Self::TimedOut(limit)
    }

    /// Whether the server took the request and failed at it.
    pub fn is_crash(&self) -> bool {
        matches!(
            self,
            Self::TimedOut(_) | Self::Disconnected | Self::Invalid(_) | Self::Transport(TransportError::Broken(_))
        )
    }

    /// `request` is such as "the call to add".
    pub async fn into_fault(self, transport: &Transport, request: &str) -> Fault {
        match self {
            Self::Refused(error) => transport.fault(&format!("refused {request}: {}", error_text(&error))),
            Self::TimedOut(limit) => transport.fault(&format!(
                "did not answer {request}: timed out after {limit:?}. If it needs longer, raise --timeout."
            )),
            Self::Disconnected => transport.disconnect_fault(&format!("during {request}")).await,
            Self::Invalid(fault) => fault,
            Self::Transport(error) => transport.error_fault(error, &format!("during {request}")).await,
        }
    }
}

pub struct Rpc {
    pub transport: Arc<Transport>,
    service: RunningService<RoleClient, Handler>,
    renewal: Renewal,
}

impl Rpc {
    pub fn new(transport: Arc<Transport>, service: RunningService<RoleClient, Handler>) -> Self {
        Self { transport, service, renewal: Renewal::default() }
    }

    /// Renews a session that has expired, once.
    pub async fn request(&self, method: &str, params: Value, timeout: Duration) -> Result<Value, RpcError> {
        let session_number = self.renewal.session_number().await;
        match self.request_with_retries(method, &params, timeout).await {
            Err(RpcError::Transport(TransportError::Expired(fault))) => {
                let handshake = self.start_new_session(timeout);
                self.renewal.renew(session_number, fault, handshake).await.map_err(RpcError::blocked)?;
                self.request_with_retries(method, &params, timeout).await
            }
            outcome => outcome,
        }
    }

    /// Sends a request whose reply, if there is one, is of no interest.
    pub async fn request_without_waiting(&self, method: &str, params: Value) {
        self.send(method, params, PeerRequestOptions::no_options()).await.ok();
    }

    /// The server may now keep something for this session, which a renewal would lose.
    pub async fn note_state_change(&self) {
        self.renewal.note_change().await;
    }

    pub fn handler(&self) -> &Handler {
        self.service.service()
    }

    /// The raw result of the handshake.
    pub fn handshake(&self) -> &Value {
        self.transport.incoming.handshake().unwrap_or(&Value::Null)
    }

    pub fn announces_tool_changes(&self) -> bool {
        self.handshake()["capabilities"]["tools"]["listChanged"] == true
    }

    /// From 2026-07-28 there is no `initialize`, no session and no request from the server.
    pub fn is_stateless(&self) -> bool {
        self.service.peer_info().is_some_and(|server| !server.protocol_version.has_initialize())
    }

    /// Each attempt has a `timeout` of its own, so that a wait which the server asked for is not taken for a hang.
    async fn request_with_retries(&self, method: &str, params: &Value, timeout: Duration) -> Result<Value, RpcError> {
        let is_repeatable = method != "tools/call";
        let mut retries = Retries::new(is_repeatable);
        loop {
            let outcome = self.request_once(method, params.clone(), timeout).await;
            let Err(RpcError::Transport(error)) = &outcome else { return outcome };
            if !retries.wait(error).await {
                return outcome;
            }
        }
    }

    async fn request_once(&self, method: &str, params: Value, timeout: Duration) -> Result<Value, RpcError> {
        let options = PeerRequestOptions::with_timeout(timeout)
            .reset_timeout_on_progress()
            .with_max_total_timeout(timeout.saturating_mul(MAX_TIMEOUT_FACTOR));
        let reply = match self.send(method, params, options).await {
            Ok(request) => request.await_response().await,
            Err(error) => Err(error),
        };
        match reply {
            Ok(ServerResult::CustomResult(raw)) => Ok(raw.0),
            Ok(typed) => Ok(serde_json::to_value(typed).unwrap_or_default()),
            Err(ServiceError::McpError(error)) => Err(error.into()),
            Err(ServiceError::Timeout { timeout }) => Err(RpcError::timed_out(&self.transport, timeout)),
            Err(_) => Err(RpcError::Disconnected),
        }
    }

    async fn send(
        &self,
        method: &str,
        params: Value,
        options: PeerRequestOptions,
    ) -> Result<RequestHandle<RoleClient>, ServiceError> {
        if !self.transport.incoming.is_open() {
            return Err(ServiceError::TransportClosed);
        }
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
        self.service.send_request_with_option(request, options).await
    }

    async fn start_new_session(&self, timeout: Duration) -> Result<(), Fault> {
        if let Err(error) = self.initialize(timeout).await {
            return Err(error.into_fault(&self.transport, "the handshake of a new session").await);
        }
        // The server may have restarted with other tools.
        self.transport.incoming.note_tool_change();
        Ok(())
    }

    async fn initialize(&self, timeout: Duration) -> Result<(), RpcError> {
        let params = serde_json::to_value(self.handler().get_info()).unwrap_or_default();
        self.request_with_retries("initialize", &params, timeout).await?;
        let initialized = ClientNotification::InitializedNotification(Default::default());
        match tokio::time::timeout(timeout, self.service.send_notification(initialized)).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(_)) => Err(RpcError::Disconnected),
            Err(_) => Err(RpcError::TimedOut(timeout)),
        }
    }
}
