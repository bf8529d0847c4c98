//! The HTTP exchanges of one session. A message is posted once; only a 401, which means "not done", sends it again.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::auth::Auth;
use super::events::{self, EVENT_STREAM, Events, Position, is_event_stream};
use super::refusal;
use crate::fault::{Fault, Result};
use crate::mcp::inbox::Inbox;
use crate::mcp::target::Endpoint;
use crate::text;

const SESSION_ID: &str = "mcp-session-id";
pub const PROTOCOL_VERSION: &str = "mcp-protocol-version";
const DEFAULT_RETRY: Duration = Duration::from_secs(1);
const MIN_RETRY: Duration = Duration::from_millis(10);
const LEGACY_PROBE: Duration = Duration::from_secs(2);
/// A stream that is read to its end leaves its connection free for the next request.
const DRAIN: Duration = Duration::from_millis(100);

pub struct Remote {
    pub client: reqwest::Client,
    pub endpoint: Endpoint,
    pub label: String,
    pub auth: Option<Auth>,
    pub inbox: Arc<Inbox>,
    pub session_id: OnceLock<HeaderValue>,
}

impl Remote {
    /// Posts a request, and returns once the inbox has its reply or the reason why there is none.
    pub async fn request(&self, id: i64, headers: HeaderMap, body: Bytes) {
        if let Err(fault) = self.exchange(id, headers, body).await {
            self.inbox.fail(id, &fault);
        }
    }

    pub async fn post(&self, mut headers: HeaderMap, body: Bytes) -> Result<Response> {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        self.send(Method::POST, headers, body).await
    }

    /// Follows the stream on which a server sends what belongs to no request, if it offers one.
    pub async fn listen(&self, opened: oneshot::Sender<()>) {
        let mut position = Position::default();
        let mut stream = self.open_stream(&position).await;
        drop(opened);
        while let Some(mut events) = stream {
            if self.read(&mut events, &mut position, None).await.is_err() {
                return self.inbox.refuse_oversized();
            }
            stream = self.resume(&position).await;
        }
    }

    pub async fn end_session(&self) {
        if self.session_id.get().is_some() {
            self.send(Method::DELETE, HeaderMap::new(), Bytes::new()).await.ok();
        }
    }

    async fn exchange(&self, id: i64, headers: HeaderMap, body: Bytes) -> Result<()> {
        let response = self.post(headers, body).await?;
        let status = response.status();
        if let Some(what) = refusal::of_status(status, response.headers(), &self.endpoint) {
            return Err(self.fault(&what));
        }
        if status == StatusCode::NOT_FOUND && self.session_id.get().is_some() {
            self.inbox.fail(id, &self.fault("no longer knows the session (HTTP 404). It may have restarted."));
            self.inbox.end();
            return Ok(());
        }
        if let Some(session_id) = response.headers().get(SESSION_ID).filter(|_| status.is_success()) {
            self.session_id.get_or_init(|| session_id.clone());
        }
        if is_event_stream(&response) {
            return self.follow(Events::new(response), id).await;
        }
        let body = events::body(response).await?;
        // An error page is not noise in the protocol.
        if status.is_success() || serde_json::from_slice::<serde_json::Value>(&body).is_ok_and(is_rpc_error) {
            self.inbox.accept(&body, Some(id));
        }
        let may_come_on_stream = status == StatusCode::ACCEPTED && self.session_id.get().is_some();
        if !self.inbox.awaits(id) || may_come_on_stream {
            return Ok(());
        }
        Err(self.explain(status, &body).await)
    }

    /// Reads a request's stream until its reply. A stream that breaks is resumed, which does not repeat the request.
    async fn follow(&self, mut events: Events, id: i64) -> Result<()> {
        let mut position = Position::default();
        loop {
            self.read(&mut events, &mut position, Some(id)).await?;
            if !self.inbox.awaits(id) {
                timeout(DRAIN, self.read(&mut events, &mut position, None)).await.ok();
                return Ok(());
            }
            let resumed = if position.last_id.is_some() { self.resume(&position).await } else { None };
            events = resumed.ok_or_else(|| self.fault("closed the connection before it replied."))?;
        }
    }

    async fn read(&self, events: &mut Events, position: &mut Position, reply_to: Option<i64>) -> Result<()> {
        while reply_to.is_none_or(|id| self.inbox.awaits(id))
            && let Some(event) = events.next(position).await?
        {
            match event.name.as_str() {
                "" | "message" => self.inbox.accept(&event.data, reply_to),
                "endpoint" if self.inbox.greeting.get().is_none() => return Err(self.fault(refusal::LEGACY_SSE)),
                _ => {}
            }
        }
        Ok(())
    }

    async fn resume(&self, position: &Position) -> Option<Events> {
        sleep(position.retry.unwrap_or(DEFAULT_RETRY).max(MIN_RETRY)).await;
        self.open_stream(position).await
    }

    async fn open_stream(&self, position: &Position) -> Option<Events> {
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(EVENT_STREAM))]);
        if let Some(id) = position.last_id.as_ref().and_then(|id| HeaderValue::try_from(id).ok()) {
            headers.insert("last-event-id", id);
        }
        let response = self.send(Method::GET, headers, Bytes::new()).await.ok()?;
        (response.status().is_success() && is_event_stream(&response)).then(|| Events::new(response))
    }

    async fn send(&self, method: Method, own_headers: HeaderMap, body: Bytes) -> Result<Response> {
        let mut headers: HeaderMap = self.endpoint.headers.iter().cloned().collect();
        let agreed = self.inbox.greeting.get().and_then(|greeting| greeting["protocolVersion"].as_str());
        if let Some(version) = agreed.and_then(|version| HeaderValue::try_from(version).ok()) {
            headers.insert(PROTOCOL_VERSION, version);
        }
        if let Some(session_id) = self.session_id.get() {
            headers.insert(SESSION_ID, session_id.clone());
        }
        headers.extend(own_headers);
        let attempt = async |token: Option<HeaderValue>| {
            let mut headers = headers.clone();
            headers.extend(token.map(|token| (AUTHORIZATION, token)));
            let request = self.client.request(method.clone(), self.endpoint.url.clone()).headers(headers);
            request.body(body.clone()).send().await.map_err(|error| self.fault(&refusal::unreachable(error)))
        };
        let Some(auth) = &self.auth else { return attempt(None).await };
        let token = auth.header(None).await?;
        let response = attempt(Some(token.clone())).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        attempt(Some(auth.header(Some(&token)).await?)).await
    }

    async fn explain(&self, status: StatusCode, body: &[u8]) -> Fault {
        let is_first_contact = self.inbox.greeting.get().is_none();
        if is_first_contact && status.is_client_error() && self.is_legacy().await {
            return self.fault(refusal::LEGACY_SSE);
        }
        let said = text::excerpt(&self.inbox.secrets.redact(&String::from_utf8_lossy(body)), 200);
        let said = if said.is_empty() { said } else { format!("\nIt said: {said}") };
        let advice = match status {
            StatusCode::FORBIDDEN => " Check that its credentials allow this.",
            _ if is_first_contact && !status.is_server_error() => " Check the URL: MCP endpoints often end in /mcp.",
            _ => "",
        };
        self.fault(&format!("answered HTTP {status} with no MCP reply.{advice}{said}"))
    }

    /// The legacy transport opens its stream with an `endpoint` event.
    async fn is_legacy(&self) -> bool {
        let opens_with_endpoint = async {
            let mut position = Position::default();
            let mut events = self.open_stream(&position).await?;
            loop {
                let event = events.next(&mut position).await.ok()??;
                if !event.data.is_empty() {
                    return Some(event.name == "endpoint");
                }
            }
        };
        timeout(LEGACY_PROBE, opens_with_endpoint).await == Ok(Some(true))
    }

    fn fault(&self, what: &str) -> Fault {
        Fault::server(format!("The server {} {what}", self.label))
    }
}

fn is_rpc_error(body: serde_json::Value) -> bool {
    body.get("jsonrpc").is_some() && body.get("error").is_some()
}
