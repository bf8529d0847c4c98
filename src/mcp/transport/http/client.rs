//! The HTTP exchanges of one session. Here only a 401, which means "not done", sends a request again.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::errors::{self, ErrorResponse};
use super::events::{self, EVENT_STREAM, Events, Position, is_event_stream};
use crate::mcp::auth::TokenCommand;
use crate::mcp::target::Endpoint;
use crate::mcp::transport::error::TransportError;
use crate::mcp::transport::incoming::Incoming;
use crate::mcp::transport::retry::Retries;
use crate::mcp::transport::trace::MessageTrace;
use crate::record::Fault;
use crate::support::environment::Environment;
use crate::support::sync::locked;
use crate::support::{http, text};

const SESSION_ID: &str = "mcp-session-id";
pub const PROTOCOL_VERSION: &str = "mcp-protocol-version";
const DEFAULT_RETRY: Duration = Duration::from_secs(1);
const MIN_RETRY: Duration = Duration::from_millis(10);
/// The status has said what matters, so a body that never ends is not waited for.
const ERROR_BODY_WAIT: Duration = Duration::from_secs(2);
const LEGACY_PROBE_WAIT: Duration = Duration::from_secs(2);
/// A stream that is read to its end leaves its connection free for the next request.
const DRAIN_WAIT: Duration = Duration::from_millis(100);

type Result<T> = std::result::Result<T, TransportError>;

pub struct Request {
    pub id: i64,
    /// It is `initialize`, so it goes without the current session's id.
    pub starts_session: bool,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub struct Client {
    http: reqwest::Client,
    endpoint: Endpoint,
    label: String,
    auth: Option<TokenCommand>,
    session_id: Mutex<Option<HeaderValue>>,
    trace: MessageTrace,
    pub incoming: Arc<Incoming>,
}

impl Client {
    pub fn new(
        endpoint: &Endpoint,
        label: String,
        environment: &Environment,
        incoming: Arc<Incoming>,
    ) -> std::result::Result<Self, Fault> {
        Ok(Self {
            http: http::client(environment, endpoint.url.as_str())?,
            endpoint: endpoint.clone(),
            label,
            auth: endpoint.auth_command.as_deref().map(|command| TokenCommand::new(command, environment)),
            session_id: Mutex::default(),
            trace: MessageTrace::of_new_session(&environment.trace),
            incoming,
        })
    }

    pub fn is_waiting_for_token(&self) -> bool {
        self.auth.as_ref().is_some_and(TokenCommand::is_running)
    }

    /// Posts a request, and returns once `incoming` has its reply or the reason why there is none.
    pub async fn request(&self, request: Request) {
        let id = request.id;
        if let Err(error) = self.exchange(request).await {
            self.incoming.fail(id, &error);
        }
    }

    /// Posts a message that gets no reply. If that fails, so will the next request, which has someone to tell.
    pub async fn notify(&self, headers: HeaderMap, body: Bytes) {
        self.send_with_retries(Method::POST, with_json(headers), body, self.session()).await.ok();
    }

    /// Follows the stream on which a server sends what belongs to no request, if it offers one.
    pub async fn listen(&self, opened: oneshot::Sender<()>) {
        let session = self.session();
        let mut position = Position::default();
        let mut stream = self.open_stream(&position, session.clone()).await;
        drop(opened);
        while let Ok(Some(mut events)) = stream {
            if self.read(&mut events, &mut position, None).await.is_err() {
                self.trace.received_oversized();
                self.incoming.fail_all_as_oversized();
                return;
            }
            stream = self.resume(&position, session.clone()).await;
        }
    }

    pub fn session(&self) -> Option<HeaderValue> {
        locked(&self.session_id).clone()
    }

    pub async fn end_session(&self) {
        if let Some(session) = self.session() {
            self.send(Method::DELETE, HeaderMap::new(), Bytes::new(), Some(session)).await.ok();
        }
    }

    async fn exchange(&self, request: Request) -> Result<()> {
        let Request { id, starts_session, headers, body } = request;
        let mut session = if starts_session { None } else { self.session() };
        let response = self.send(Method::POST, with_json(headers), body, session.clone()).await?;
        let status = response.status();
        if !status.is_success() {
            let body = self.read_error_body(response, Some(id), session.is_some()).await?;
            // An error page is not noise in the protocol.
            if let Some(error) = rpc_error(&body) {
                self.incoming.accept(error, Some(id));
            }
            if self.incoming.is_pending(id) {
                return Err(self.explain(status, &body).await);
            }
            return Ok(());
        }
        if session.is_none() {
            session = response.headers().get(SESSION_ID).cloned();
            locked(&self.session_id).clone_from(&session);
        }
        if is_event_stream(&response) {
            return self.follow(Events::new(response), id, session).await;
        }
        let body = events::read_body(response).await.map_err(TransportError::Broken)?;
        self.trace.received(&body);
        self.incoming.accept(&body, Some(id));
        let may_come_on_stream = status == StatusCode::ACCEPTED && session.is_some();
        if !self.incoming.is_pending(id) || may_come_on_stream {
            return Ok(());
        }
        Err(self.explain(status, &body).await)
    }

    /// Reads a request's stream until its reply. A stream that breaks is resumed, which does not repeat the request.
    async fn follow(&self, mut events: Events, id: i64, session: Option<HeaderValue>) -> Result<()> {
        let mut position = Position::default();
        loop {
            self.read(&mut events, &mut position, Some(id)).await?;
            if !self.incoming.is_pending(id) {
                timeout(DRAIN_WAIT, self.read(&mut events, &mut position, None)).await.ok();
                return Ok(());
            }
            let resumed =
                if position.last_id.is_some() { self.resume(&position, session.clone()).await? } else { None };
            events = resumed.ok_or_else(|| self.broken("closed the connection before it replied."))?;
        }
    }

    async fn read(&self, events: &mut Events, position: &mut Position, reply_to: Option<i64>) -> Result<()> {
        while reply_to.is_none_or(|id| self.incoming.is_pending(id))
            && let Some(event) = events.next(position).await.map_err(TransportError::Broken)?
        {
            match event.name.as_str() {
                "" | "message" => {
                    self.trace.received(&event.data);
                    self.incoming.accept(&event.data, reply_to);
                }
                "endpoint" if !self.incoming.has_handshake() => return Err(self.broken(errors::LEGACY_SSE)),
                _ => {}
            }
        }
        Ok(())
    }

    async fn resume(&self, position: &Position, session: Option<HeaderValue>) -> Result<Option<Events>> {
        sleep(position.retry.unwrap_or(DEFAULT_RETRY).max(MIN_RETRY)).await;
        match self.open_stream(position, session).await {
            Err(TransportError::Broken(fault)) => Err(TransportError::Broken(fault)),
            // The server has taken the request whose stream this is, so nothing may lead to sending that again.
            Err(error) => Err(TransportError::Blocked(error.into_fault())),
            Ok(events) => Ok(events),
        }
    }

    /// `None` if the server offers no stream.
    async fn open_stream(&self, position: &Position, session: Option<HeaderValue>) -> Result<Option<Events>> {
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(EVENT_STREAM))]);
        if let Some(id) = position.last_id.as_ref().and_then(|id| HeaderValue::try_from(id).ok()) {
            headers.insert("last-event-id", id);
        }
        let response = self.send_with_retries(Method::GET, headers, Bytes::new(), session).await?;
        Ok(response.filter(is_event_stream).map(Events::new))
    }

    /// For what is not a request, and so has nobody else to send it again. Gives a response only on success.
    async fn send_with_retries(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Bytes,
        session: Option<HeaderValue>,
    ) -> Result<Option<Response>> {
        let mut retries = Retries::repeatable();
        loop {
            let response = self.send(method.clone(), headers.clone(), body.clone(), session.clone()).await?;
            if response.status().is_success() {
                return Ok(Some(response));
            }
            let Err(error) = self.read_error_body(response, None, session.is_some()).await else { return Ok(None) };
            if !retries.wait(&error).await {
                return Err(error);
            }
        }
    }

    /// Gives the body where the status does not settle what happened.
    async fn read_error_body(&self, response: Response, request_id: Option<i64>, had_session: bool) -> Result<Vec<u8>> {
        let status = response.status();
        let headers = response.headers().clone();
        let body = timeout(ERROR_BODY_WAIT, events::read_body(response)).await.unwrap_or(Ok(Vec::new()));
        let body = body.map_err(TransportError::Broken)?;
        if let Some(error) = rpc_error(&body) {
            self.trace.received(error);
        }
        let response = ErrorResponse {
            label: &self.label,
            endpoint: &self.endpoint,
            status,
            headers: &headers,
            body: &body,
            quoted_body: self.quote(&body),
            had_session,
            request_id: if self.incoming.has_handshake() { request_id } else { None },
        };
        match response.classify() {
            Some(error) => Err(error),
            None => Ok(body),
        }
    }

    async fn send(
        &self,
        method: Method,
        own_headers: HeaderMap,
        body: Bytes,
        session: Option<HeaderValue>,
    ) -> Result<Response> {
        let mut headers = self.session_headers(session);
        headers.extend(own_headers);
        let Some(auth) = &self.auth else { return self.send_once(&method, headers, body).await };

        let token = auth.header(None).await.map_err(TransportError::Blocked)?;
        let response = self.send_once(&method, with_token(&headers, &token), body.clone()).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        let fresh_token = auth.header(Some(&token)).await.map_err(TransportError::Blocked)?;
        self.send_once(&method, with_token(&headers, &fresh_token), body).await
    }

    async fn send_once(&self, method: &Method, headers: HeaderMap, body: Bytes) -> Result<Response> {
        let request_line = || format!("{method} {}", self.endpoint.url_label());
        self.trace.sent_text(|| format!("{} {}", request_line(), String::from_utf8_lossy(&body)));
        let request = self.http.request(method.clone(), self.endpoint.url.clone()).headers(headers).body(body);
        match request.send().await {
            Ok(response) => {
                self.trace.received_text(|| format!("HTTP {} for {}", response.status(), request_line()));
                Ok(response)
            }
            Err(error) => {
                let error = error.without_url();
                self.trace.received_text(|| format!("no response for {}: {}", request_line(), http::cause(&error)));
                Err(errors::network_error(&error, &self.label))
            }
        }
    }

    /// The suite's headers, the agreed protocol version and the session's id.
    fn session_headers(&self, session: Option<HeaderValue>) -> HeaderMap {
        let mut headers: HeaderMap = self.endpoint.headers.iter().cloned().collect();
        if let Some(handshake) = self.incoming.handshake()
            && let Some(version) = handshake["protocolVersion"].as_str()
            && let Ok(version) = HeaderValue::try_from(version)
        {
            headers.insert(PROTOCOL_VERSION, version);
        }
        if let Some(session_id) = session {
            headers.insert(SESSION_ID, session_id);
        }
        headers
    }

    async fn explain(&self, status: StatusCode, body: &[u8]) -> TransportError {
        let is_first_contact = !self.incoming.has_handshake();
        if is_first_contact && status.is_client_error() && self.is_legacy().await {
            return self.broken(errors::LEGACY_SSE);
        }
        let is_wrong_place = is_first_contact && !status.is_server_error();
        let advice = if is_wrong_place { " Check the URL: MCP endpoints often end in /mcp." } else { "" };
        self.broken(&format!("answered HTTP {status} with no MCP reply.{advice}{}", self.quote(body)))
    }

    /// A body as a paragraph to append to a message; empty if the body is.
    fn quote(&self, body: &[u8]) -> String {
        let excerpt = text::excerpt(&self.incoming.secrets.redact(&String::from_utf8_lossy(body)), 200);
        if excerpt.is_empty() { excerpt } else { format!("\nIt said: {excerpt}") }
    }

    /// The legacy transport opens its stream with an `endpoint` event.
    async fn is_legacy(&self) -> bool {
        let opens_with_endpoint = async {
            let mut position = Position::default();
            let mut events = self.open_stream(&position, None).await.ok()??;
            loop {
                let event = events.next(&mut position).await.ok()??;
                if !event.data.is_empty() {
                    return Some(event.name == "endpoint");
                }
            }
        };
        timeout(LEGACY_PROBE_WAIT, opens_with_endpoint).await == Ok(Some(true))
    }

    fn broken(&self, what: &str) -> TransportError {
        TransportError::Broken(Fault::server(format!("The server {} {what}", self.label)))
    }
}

fn with_json(mut headers: HeaderMap) -> HeaderMap {
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    headers
}

fn with_token(headers: &HeaderMap, token: &HeaderValue) -> HeaderMap {
    let mut headers = headers.clone();
    headers.insert(AUTHORIZATION, token.clone());
    headers
}

/// The JSON-RPC error that is the whole of `body`, or one event in it.
fn rpc_error(body: &[u8]) -> Option<&[u8]> {
    let events = body.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(b"data:"));
    std::iter::once(body).chain(events).find(|candidate| {
        let message: Value = serde_json::from_slice(candidate).unwrap_or_default();
        message.get("jsonrpc").is_some() && message.get("error").is_some()
    })
}
