//! The relay's listener. Any program on this machine can connect to it, so each request needs its token.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use futures::stream;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tokio::sync::{broadcast, mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::request::{self, HostRequest};
use crate::support::text;

const MAX_REQUEST_BYTES: usize = 64 * 1024 * 1024;
const MAX_UNREAD_CANCELLATIONS: usize = 256;
/// Some hosts listen for changes and never list again.
const WAIT_FOR_LISTING: Duration = Duration::from_secs(1);
const TOKEN_BYTES: usize = 24;
const TOOLS_CHANGED: &str = "data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/tools/list_changed\"}\n\n";

type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;

/// Dropping it closes the port and every connection.
pub struct Relay {
    address: SocketAddr,
    shared: Arc<Shared>,
    requests: mpsc::UnboundedReceiver<HostRequest>,
    /// Those that came while a listing was awaited.
    postponed: VecDeque<HostRequest>,
    _listening: AbortOnDropHandle<()>,
}

struct Shared {
    token: String,
    /// Unbounded, so that a call which the host gives up on while it waits for its turn is still recorded.
    requests: mpsc::UnboundedSender<HostRequest>,
    /// The server and the id of each request that the host cancels.
    cancellations: broadcast::Sender<(String, Value)>,
    tool_changes: watch::Sender<()>,
}

impl Relay {
    pub async fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let mut random = [0; TOKEN_BYTES];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        let (sender, requests) = mpsc::unbounded_channel();
        let token = BASE64_URL_SAFE_NO_PAD.encode(random);
        let cancellations = broadcast::Sender::new(MAX_UNREAD_CANCELLATIONS);
        let shared =
            Arc::new(Shared { token, requests: sender, cancellations, tool_changes: watch::Sender::default() });
        let listening = AbortOnDropHandle::new(tokio::spawn(listen(listener, shared.clone())));
        Ok(Self { address, shared, requests, postponed: VecDeque::new(), _listening: listening })
    }

    pub fn url_of(&self, server: &str) -> String {
        format!("http://{}/{server}", self.address)
    }

    /// For `Authorization: Bearer`.
    pub fn token(&self) -> &str {
        &self.shared.token
    }

    /// It is safe to cancel.
    pub async fn next(&mut self) -> Option<HostRequest> {
        match self.postponed.pop_front() {
            Some(request) => Some(request),
            None => self.requests.recv().await,
        }
    }

    /// Gives the host's request for the new tools of `server`, if it makes one soon.
    pub async fn announce_tool_change(&mut self, server: &str) -> Option<HostRequest> {
        self.shared.tool_changes.send(()).ok()?;
        let deadline = tokio::time::Instant::now() + WAIT_FOR_LISTING;
        loop {
            let request = tokio::time::timeout_at(deadline, self.requests.recv()).await.ok()??;
            if request.method() == request::Method::ListTools && request.server == server {
                return Some(request);
            }
            self.postponed.push_back(request);
        }
    }
}

async fn listen(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        socket.set_nodelay(true).ok();
        let shared = shared.clone();
        let service = service_fn(move |request| {
            let shared = shared.clone();
            async move { Ok::<_, Infallible>(respond(&shared, request).await.unwrap_or_else(empty)) }
        });
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
        while connections.try_join_next().is_some() {}
    }
}

async fn respond(shared: &Shared, request: Request<Incoming>) -> Result<Reply, StatusCode> {
    // Digests are compared, so that the time taken says nothing of the token.
    let given = request.headers().get(AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
    if Sha256::digest(given) != Sha256::digest(format!("Bearer {}", shared.token)) {
        return Err(StatusCode::FORBIDDEN);
    }
    match *request.method() {
        Method::GET => Ok(tool_changes(shared)),
        Method::POST => pass_on(shared, request).await,
        _ => Err(StatusCode::METHOD_NOT_ALLOWED),
    }
}

async fn pass_on(shared: &Shared, request: Request<Incoming>) -> Result<Reply, StatusCode> {
    let server = request.uri().path().trim_start_matches('/').to_owned();
    let body = Limited::new(request.into_body(), MAX_REQUEST_BYTES).collect().await;
    let body = body.map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?.to_bytes();
    let json = String::from_utf8_lossy(&body);
    let message: Value =
        serde_json::from_str(&text::without_lone_surrogates(&json)).or(Err(StatusCode::BAD_REQUEST))?;
    if message["method"] == "notifications/cancelled" {
        shared.cancellations.send((server.clone(), message["params"]["requestId"].clone())).ok();
    }
    if message.get("id").is_none() || message.get("method").is_none() {
        return Ok(empty(StatusCode::ACCEPTED));
    }
    let (reply, answered) = oneshot::channel();
    let cancelled = cancellation_of((server.clone(), message["id"].clone()), shared.cancellations.subscribe());
    shared.requests.send(HostRequest { server, message, reply }).or(Err(StatusCode::SERVICE_UNAVAILABLE))?;
    // A cancellation drops `answered`, as a closed connection does. That tells whoever answers that nobody listens.
    tokio::select! {
        answer = answered => {
            let answer = answer.or(Err(StatusCode::SERVICE_UNAVAILABLE))?;
            Ok(with_type("application/json", Full::from(answer.to_string()).boxed_unsync()))
        }
        () = cancelled => Ok(empty(StatusCode::ACCEPTED)),
    }
}

async fn cancellation_of(request: (String, Value), mut cancellations: broadcast::Receiver<(String, Value)>) {
    // The sender outlives every request, so an error only says that some were missed.
    while cancellations.recv().await.as_ref() != Ok(&request) {}
}

fn tool_changes(shared: &Shared) -> Reply {
    let events = stream::unfold(shared.tool_changes.subscribe(), |mut changes| async {
        changes.changed().await.ok()?;
        Some((Ok(Frame::data(Bytes::from_static(TOOLS_CHANGED.as_bytes()))), changes))
    });
    with_type("text/event-stream", StreamBody::new(events).boxed_unsync())
}

fn with_type(content_type: &'static str, body: UnsyncBoxBody<Bytes, Infallible>) -> Reply {
    let mut reply = Response::new(body);
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    reply
}

fn empty(status: StatusCode) -> Reply {
    let mut reply = Response::new(UnsyncBoxBody::default());
    *reply.status_mut() = status;
    reply
}
