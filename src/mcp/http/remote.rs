//! The HTTP exchanges of one session. Here only a 401, which means "not done", sends a request again.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::auth::Auth;
use super::events::{self, EVENT_STREAM, Events, Position, is_event_stream};
use super::refusal::{self, Refusal};
use crate::mcp::inbox::Inbox;
use crate::mcp::retry::Retries;
use crate::mcp::setback::Setback;
use crate::mcp::target::Endpoint;
use crate::record::Fault;
use crate::support::sync::locked;
use crate::support::text;

const SESSION_ID: &str = "mcp-session-id";
pub const PROTOCOL_VERSION: &str = "mcp-protocol-version";
const DEFAULT_RETRY: Duration = Duration::from_secs(1);
const MIN_RETRY: Duration = Duration::from_millis(10);
/// The status has said what matters, so a body that never ends is not waited for.
const REFUSAL_BODY: Duration = Duration::from_secs(2);
const LEGACY_PROBE: Duration = Duration::from_secs(2);
/// A stream that is read to its end leaves its connection free for the next request.
const DRAIN: Duration = Duration::from_millis(100);

type Result<T> = std::result::Result<T, Setback>;

pub struct Remote {
    pub client: reqwest::Client,
    pub endpoint: Endpoint,
    pub label: String,
    pub auth: Option<Auth>,
    pub inbox: Arc<Inbox>,
    pub session_id: Mutex<Option<HeaderValue>>,
}

impl Remote {
    /// Posts a request, and returns once the inbox has its reply or the reason why there is none.
    pub async fn request(&self, id: i64, starts_session: bool, headers: HeaderMap, body: Bytes) {
        if let Err(setback) = self.exchange(id, starts_session, headers, body).await {
            self.inbox.fail(id, &setback);
        }
    }

    /// Posts a message that gets no reply. If that fails, so will the next request, which has someone to tell.
    pub async fn notify(&self, headers: HeaderMap, body: Bytes) {
        self.send_patiently(Method::POST, with_json(headers), body, self.session()).await.ok();
    }

    /// Follows the stream on which a server sends what belongs to no request, if it offers one.
    pub async fn listen(&self, opened: oneshot::Sender<()>) {
        let session = self.session();
        let mut position = Position::default();
        let mut stream = self.open_stream(&position, session.clone()).await;
        drop(opened);
        while let Ok(Some(mut events)) = stream {
            if self.read(&mut events, &mut position, None).await.is_err() {
                return self.inbox.refuse_oversized();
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

    async fn exchange(&self, id: i64, starts_session: bool, headers: HeaderMap, body: Bytes) -> Result<()> {
        let mut session = if starts_session { None } else { self.session() };
        let response = self.send(Method::POST, with_json(headers), body, session.clone()).await?;
        let status = response.status();
        if !status.is_success() {
            let body = self.read_refusal(response, Some(id), session.is_some()).await?;
            // An error page is not noise in the protocol.
            if let Some(error) = rpc_error(&body) {
                self.inbox.accept(error, Some(id));
            }
            return if self.inbox.awaits(id) { Err(self.explain(status, &body).await) } else { Ok(()) };
        }
        if session.is_none() {
            session = response.headers().get(SESSION_ID).cloned();
            locked(&self.session_id).clone_from(&session);
        }
        if is_event_stream(&response) {
            return self.follow(Events::new(response), id, session).await;
        }
        let body = events::body(response).await.map_err(Setback::Broken)?;
        self.inbox.accept(&body, Some(id));
        let may_come_on_stream = status == StatusCode::ACCEPTED && session.is_some();
        if !self.inbox.awaits(id) || may_come_on_stream {
            return Ok(());
        }
        Err(self.explain(status, &body).await)
    }

    /// Reads a request's stream until its reply. A stream that breaks is resumed, which does not repeat the request.
    async fn follow(&self, mut events: Events, id: i64, session: Option<HeaderValue>) -> Result<()> {
        let mut position = Position::default();
        loop {
            self.read(&mut events, &mut position, Some(id)).await?;
            if !self.inbox.awaits(id) {
                timeout(DRAIN, self.read(&mut events, &mut position, None)).await.ok();
                return Ok(());
            }
            let resumed =
                if position.last_id.is_some() { self.resume(&position, session.clone()).await? } else { None };
            events = resumed.ok_or_else(|| self.fault("closed the connection before it replied."))?;
        }
    }

    async fn read(&self, events: &mut Events, position: &mut Position, reply_to: Option<i64>) -> Result<()> {
        while reply_to.is_none_or(|id| self.inbox.awaits(id))
            && let Some(event) = events.next(position).await.map_err(Setback::Broken)?
        {
            match event.name.as_str() {
                "" | "message" => self.inbox.accept(&event.data, reply_to),
                "endpoint" if self.inbox.greeting.get().is_none() => return Err(self.fault(refusal::LEGACY_SSE)),
                _ => {}
            }
        }
        Ok(())
    }

    async fn resume(&self, position: &Position, session: Option<HeaderValue>) -> Result<Option<Events>> {
        sleep(position.retry.unwrap_or(DEFAULT_RETRY).max(MIN_RETRY)).await;
        match self.open_stream(position, session).await {
            Err(Setback::Broken(fault)) => Err(Setback::Broken(fault)),
            // The server has taken the request whose stream this is, so nothing may lead to sending that again.
            Err(setback) => Err(Setback::Blocked(setback.into_fault())),
            Ok(events) => Ok(events),
        }
    }

    /// `None` if the server offers no stream.
    async fn open_stream(&self, position: &Position, session: Option<HeaderValue>) -> Result<Option<Events>> {
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(EVENT_STREAM))]);
        if let Some(id) = position.last_id.as_ref().and_then(|id| HeaderValue::try_from(id).ok()) {
            headers.insert("last-event-id", id);
        }
        let response = self.send_patiently(Method::GET, headers, Bytes::new(), session).await?;
        Ok(response.filter(is_event_stream).map(Events::new))
    }

    /// For what is not a request, and so has nobody else to send it again. Gives a response only on success.
    async fn send_patiently(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Bytes,
        session: Option<HeaderValue>,
    ) -> Result<Option<Response>> {
        let mut retries = Retries::new(true);
        loop {
            let response = self.send(method.clone(), headers.clone(), body.clone(), session.clone()).await?;
            if response.status().is_success() {
                return Ok(Some(response));
            }
            let Err(setback) = self.read_refusal(response, None, session.is_some()).await else { return Ok(None) };
            if !retries.wait(&setback).await {
                return Err(setback);
            }
        }
    }

    /// Gives the body where the status does not settle what happened.
    async fn read_refusal(&self, response: Response, request_id: Option<i64>, had_session: bool) -> Result<Vec<u8>> {
        let status = response.status();
        let headers = response.headers().clone();
        let body = timeout(REFUSAL_BODY, events::body(response)).await.unwrap_or(Ok(Vec::new()));
        let body = body.map_err(Setback::Broken)?;
        let refusal = Refusal {
            label: &self.label,
            endpoint: &self.endpoint,
            status,
            headers: &headers,
            body: &body,
            said: self.quote(&body),
            had_session,
            request_id: if self.inbox.greeting.get().is_some() { request_id } else { None },
        };
        match refusal.setback() {
            Some(setback) => Err(setback),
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
        let mut headers: HeaderMap = self.endpoint.headers.iter().cloned().collect();
        let agreed = self.inbox.greeting.get().and_then(|greeting| greeting["protocolVersion"].as_str());
        if let Some(version) = agreed.and_then(|version| HeaderValue::try_from(version).ok()) {
            headers.insert(PROTOCOL_VERSION, version);
        }
        if let Some(session_id) = session {
            headers.insert(SESSION_ID, session_id);
        }
        headers.extend(own_headers);
        let attempt = async |token: Option<HeaderValue>| {
            let mut headers = headers.clone();
            headers.extend(token.map(|token| (AUTHORIZATION, token)));
            let request = self.client.request(method.clone(), self.endpoint.url.clone()).headers(headers);
            request.body(body.clone()).send().await.map_err(|error| refusal::of_error(error, &self.label))
        };
        let Some(auth) = &self.auth else { return attempt(None).await };
        let token = auth.header(None).await.map_err(Setback::Blocked)?;
        let response = attempt(Some(token.clone())).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        attempt(Some(auth.header(Some(&token)).await.map_err(Setback::Blocked)?)).await
    }

    async fn explain(&self, status: StatusCode, body: &[u8]) -> Setback {
        let is_first_contact = self.inbox.greeting.get().is_none();
        if is_first_contact && status.is_client_error() && self.is_legacy().await {
            return self.fault(refusal::LEGACY_SSE);
        }
        let is_wrong_place = is_first_contact && !status.is_server_error();
        let advice = if is_wrong_place { " Check the URL: MCP endpoints often end in /mcp." } else { "" };
        self.fault(&format!("answered HTTP {status} with no MCP reply.{advice}{}", self.quote(body)))
    }

    /// A body as a paragraph to append to a message; empty if the body is.
    fn quote(&self, body: &[u8]) -> String {
        let said = text::excerpt(&self.inbox.secrets.redact(&String::from_utf8_lossy(body)), 200);
        if said.is_empty() { said } else { format!("\nIt said: {said}") }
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
        timeout(LEGACY_PROBE, opens_with_endpoint).await == Ok(Some(true))
    }

    fn fault(&self, what: &str) -> Setback {
        Setback::Broken(Fault::server(format!("The server {} {what}", self.label)))
    }
}

fn with_json(mut headers: HeaderMap) -> HeaderMap {
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    headers
}

/// The JSON-RPC error that is the whole of `body`, or one event in it.
fn rpc_error(body: &[u8]) -> Option<&[u8]> {
    let events = body.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(b"data:"));
    std::iter::once(body).chain(events).find(|candidate| {
        let message: serde_json::Value = serde_json::from_slice(candidate).unwrap_or_default();
        message.get("jsonrpc").is_some() && message.get("error").is_some()
    })
}
