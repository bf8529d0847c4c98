//! The HTTP exchanges of one session. A request that the server may have carried out is never sent again.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::connection::{Connection, SentToken};
use super::errors::{self, ErrorResponse, rpc_error};
use super::events::{self, Events, Position};
use super::legacy::{self, LegacySession};
use crate::mcp::target::Endpoint;
use crate::mcp::transport::error::TransportError;
use crate::mcp::transport::incoming::Incoming;
use crate::mcp::transport::retry::Retries;
use crate::record::{Blame, Fault};
use crate::support::environment::Environment;
use crate::support::http::{EVENT_STREAM, is_event_stream};
use crate::support::sync::locked;
use crate::support::text;

const SESSION_ID: &str = "mcp-session-id";
pub const PROTOCOL_VERSION: &str = "mcp-protocol-version";
const DEFAULT_RETRY: Duration = Duration::from_secs(1);
const MIN_RETRY: Duration = Duration::from_millis(10);
/// The status has said what matters, so a body that never ends is not waited for.
const ERROR_BODY_WAIT: Duration = Duration::from_secs(2);
/// A stream that is read to its end leaves its connection free for the next request.
const DRAIN_WAIT: Duration = Duration::from_millis(100);
/// A legacy server that replies in the body of a POST may send the same reply on its stream.
const STREAM_COPY_WAIT: Duration = Duration::from_secs(1);

type Result<T> = std::result::Result<T, TransportError>;

pub struct Request {
    pub id: i64,
    /// It is `initialize`, so it goes without the current session's id.
    pub starts_session: bool,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// Why the reading of a stream stopped.
#[derive(PartialEq)]
enum StreamEnd {
    Done,
    LegacyEndpoint,
}

pub struct Client {
    pub connection: Connection,
    session_id: Mutex<Option<HeaderValue>>,
    /// Set once the server has turned out to use HTTP+SSE.
    legacy: Mutex<Option<Arc<LegacySession>>>,
    pub incoming: Arc<Incoming>,
}

impl Client {
    pub fn new(
        endpoint: &Endpoint,
        label: String,
        environment: &Environment,
        incoming: Arc<Incoming>,
    ) -> std::result::Result<Self, Fault> {
        let connection = Connection::new(endpoint, label, environment)?;
        Ok(Self { connection, session_id: Mutex::default(), legacy: Mutex::default(), incoming })
    }

    pub fn is_legacy(&self) -> bool {
        self.legacy_session().is_some()
    }

    /// Under HTTP+SSE, where that ends the session.
    pub fn has_lost_stream(&self) -> bool {
        self.legacy_session().is_some_and(|legacy| legacy.has_ended())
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
                self.connection.trace.received_oversized();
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
        if let Some(legacy) = self.legacy_session() {
            legacy.close();
        } else if let Some(session) = self.session() {
            self.send(Method::DELETE, HeaderMap::new(), Bytes::new(), Some(session)).await.ok();
        }
    }

    async fn exchange(&self, request: Request) -> Result<()> {
        match self.legacy_session() {
            None => self.exchange_streamable(request).await,
            Some(_) if request.starts_session => self.start_legacy_session(request).await,
            Some(legacy) => self.exchange_legacy(&legacy, request).await,
        }
    }

    async fn exchange_streamable(&self, request: Request) -> Result<()> {
        let id = request.id;
        let may_be_legacy = request.starts_session && !self.incoming.has_handshake();
        let mut session = if request.starts_session { None } else { self.session() };
        let headers = with_json(request.headers.clone());
        let response = self.send(Method::POST, headers, request.body.clone(), session.clone()).await?;
        let status = response.status();
        if !status.is_success() {
            let body = self.read_error_body(response, Some(id), session.is_some()).await?;
            if may_be_legacy && legacy::is_suggested_by(status, &body) {
                match self.open_legacy_session().await {
                    Ok(Some(legacy)) => return self.exchange_legacy(&legacy, request).await,
                    Err(error) if says_more_than(&error, &body) => return Err(error),
                    _ => {}
                }
            }
            return self.accept_error(id, status, &body);
        }
        if session.is_none() {
            session = response.headers().get(SESSION_ID).cloned();
            locked(&self.session_id).clone_from(&session);
        }
        if is_event_stream(&response) {
            // Some legacy servers open their stream for any method.
            if self.follow(Events::new(response), id, session).await? == StreamEnd::LegacyEndpoint {
                return self.start_legacy_session(request).await;
            }
            return Ok(());
        }
        let body = events::read_body(response).await.map_err(TransportError::Broken)?;
        self.connection.trace.received(&body);
        self.incoming.accept(&body, Some(id));
        let may_come_on_stream = status == StatusCode::ACCEPTED && session.is_some();
        if !self.incoming.is_pending(id) || may_come_on_stream {
            return Ok(());
        }
        Err(self.explain(status, &body))
    }

    /// The reply comes on the session's stream.
    async fn exchange_legacy(&self, legacy: &LegacySession, request: Request) -> Result<()> {
        legacy.expect_reply(request.id)?;
        let response = self.send(Method::POST, with_json(request.headers), request.body, None).await?;
        let status = response.status();
        if status.is_success() {
            let body = timeout(ERROR_BODY_WAIT, events::read_body(response)).await.ok().and_then(|body| body.ok());
            if !body.is_some_and(|body| legacy::is_reply(&body, request.id)) {
                return Ok(());
            }
            sleep(STREAM_COPY_WAIT).await;
            if !self.incoming.is_pending(request.id) {
                return Ok(());
            }
            return Err(self.connection.broken(
                "uses the HTTP+SSE transport, but put its reply in the body of the POST, which clients do not read. \
                 Send it as a `message` event on the stream.",
            ));
        }
        let body = self.read_error_body(response, Some(request.id), true).await?;
        self.accept_error(request.id, status, &body)
    }

    async fn start_legacy_session(&self, request: Request) -> Result<()> {
        let legacy = self.open_legacy_session().await?;
        let what = "uses the HTTP+SSE transport, but a GET did not open a stream with an `endpoint` event.";
        self.exchange_legacy(&*legacy.ok_or_else(|| self.connection.broken(what))?, request).await
    }

    /// `None` if the server has no stream that starts with an `endpoint` event.
    async fn open_legacy_session(&self) -> Result<Option<Arc<LegacySession>>> {
        let stream = async { self.open_stream(&Position::default(), None).await };
        let Some(session) = LegacySession::open(stream, &self.connection, &self.incoming).await? else {
            return Ok(None);
        };
        Ok(Some(locked(&self.legacy).insert(Arc::new(session)).clone()))
    }

    fn legacy_session(&self) -> Option<Arc<LegacySession>> {
        locked(&self.legacy).clone()
    }

    fn accept_error(&self, id: i64, status: StatusCode, body: &[u8]) -> Result<()> {
        // An error page is not noise in the protocol.
        if let Some(error) = rpc_error(body) {
            self.incoming.accept(error, Some(id));
        }
        if self.incoming.is_pending(id) { Err(self.explain(status, body)) } else { Ok(()) }
    }

    /// Reads a request's stream until its reply. A stream that breaks is resumed, which does not repeat the request.
    async fn follow(&self, mut events: Events, id: i64, session: Option<HeaderValue>) -> Result<StreamEnd> {
        let mut position = Position::default();
        loop {
            if self.read(&mut events, &mut position, Some(id)).await? == StreamEnd::LegacyEndpoint {
                return Ok(StreamEnd::LegacyEndpoint);
            }
            if !self.incoming.is_pending(id) {
                timeout(DRAIN_WAIT, self.read(&mut events, &mut position, None)).await.ok();
                return Ok(StreamEnd::Done);
            }
            let resumed =
                if position.last_id.is_some() { self.resume(&position, session.clone()).await? } else { None };
            events = resumed.ok_or_else(|| self.connection.broken(errors::CLOSED_EARLY))?;
        }
    }

    async fn read(&self, events: &mut Events, position: &mut Position, reply_to: Option<i64>) -> Result<StreamEnd> {
        while reply_to.is_none_or(|id| self.incoming.is_pending(id))
            && let Some(event) = events.next(position).await.map_err(TransportError::Broken)?
        {
            if event.is_message() {
                self.connection.trace.received(&event.data);
                self.incoming.accept(&event.data, reply_to);
            } else if event.name == legacy::ENDPOINT_EVENT && !self.incoming.has_handshake() {
                return Ok(StreamEnd::LegacyEndpoint);
            }
        }
        Ok(StreamEnd::Done)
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
        let sent_token = response.extensions().get::<SentToken>().is_some();
        let body = timeout(ERROR_BODY_WAIT, events::read_body(response)).await.unwrap_or(Ok(Vec::new()));
        let body = body.map_err(TransportError::Broken)?;
        if let Some(error) = rpc_error(&body) {
            self.connection.trace.received(error);
        }
        let response = ErrorResponse {
            label: &self.connection.label,
            endpoint: &self.connection.endpoint,
            status,
            headers: &headers,
            body: &body,
            quoted_body: self.quote(&body),
            proxy_note: self.connection.proxy_note(),
            had_session,
            sent_token,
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
        let legacy = self.legacy_session().filter(|_| method == Method::POST);
        let url = legacy.as_ref().map_or(&self.connection.endpoint.url, |legacy| &legacy.message_url);
        self.connection.send(&method, url, &headers, &body).await
    }

    /// The suite's headers, the agreed protocol version and the session's id.
    fn session_headers(&self, session: Option<HeaderValue>) -> HeaderMap {
        let mut headers: HeaderMap = self.connection.endpoint.headers.iter().cloned().collect();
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

    fn explain(&self, status: StatusCode, body: &[u8]) -> TransportError {
        let is_wrong_place = !self.incoming.has_handshake() && !status.is_server_error();
        let advice = if !is_wrong_place {
            ""
        } else if self.connection.endpoint.url.path().trim_end_matches('/').ends_with("/mcp") {
            " Check the URL: the server may use another path, such as /sse for the HTTP+SSE transport."
        } else {
            " Check the URL: MCP endpoints often end in /mcp."
        };
        let (quoted_body, proxy_note) = (self.quote(body), self.connection.proxy_note());
        self.connection.broken(&format!("answered HTTP {status} with no MCP reply.{advice}{quoted_body}{proxy_note}"))
    }

    /// A body as a paragraph to append to a message; empty if the body is.
    fn quote(&self, body: &[u8]) -> String {
        let excerpt = text::excerpt(&self.incoming.secrets.redact(&String::from_utf8_lossy(body)), 200);
        if excerpt.is_empty() { excerpt } else { format!("\nIt said: {excerpt}") }
    }
}

fn with_json(mut headers: HeaderMap) -> HeaderMap {
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    headers
}

/// Whether the failure of the search for a legacy stream is the one to report, rather than the POST's own `body`.
fn says_more_than(error: &TransportError, body: &[u8]) -> bool {
    match error {
        // Only the stream may ask for credentials.
        TransportError::Blocked(fault) => fault.blame == Blame::Suite && rpc_error(body).is_none(),
        _ => rpc_error(body).is_none(),
    }
}
