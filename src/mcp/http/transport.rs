//! Gives each outgoing message its headers and a task, and ends those tasks with the session.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{HeaderMap, HeaderValue};
use rmcp::model::ClientJsonRpcMessage;
use serde_json::Value;
use tokio::sync::{OnceCell, oneshot};
use tokio::task::{AbortHandle, JoinHandle};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::auth::Auth;
use super::mirror::{Mark, header_marks, mirrored};
use super::remote::{PROTOCOL_VERSION, Remote};
use crate::mcp::inbox::{Inbox, cancelled_id};
use crate::mcp::target::Endpoint;
use crate::record::{Result, Tool};
use crate::support::environment::Environment;
use crate::support::sync::locked;

/// A server drops what it sends before its own stream is open; but some send no headers until their first event.
const STREAM_OPENING: Duration = Duration::from_millis(250);
const GOODBYE: Duration = Duration::from_secs(1);

pub struct Http {
    remote: Arc<Remote>,
    requests: Mutex<HashMap<i64, AbortHandle>>,
    marks: Mutex<HashMap<String, Vec<Mark>>>,
    ended: CancellationToken,
    closed: OnceCell<()>,
}

impl Http {
    pub fn new(endpoint: &Endpoint, label: String, environment: &Environment, inbox: Arc<Inbox>) -> Result<Self> {
        let client = crate::support::http::client(environment, endpoint.url.as_str())?;
        let auth = endpoint.auth_command.as_deref().map(|command| Auth::new(command, environment));
        let remote = Remote { client, endpoint: endpoint.clone(), label, auth, inbox, session_id: Mutex::default() };
        let (requests, marks, ended, closed) = Default::default();
        Ok(Self { remote: Arc::new(remote), requests, marks, ended, closed })
    }

    /// Gives the task to wait for where the next message must not overtake this one.
    pub fn send(&self, message: &ClientJsonRpcMessage) -> Option<JoinHandle<()>> {
        if let Some(id) = cancelled_id(message) {
            locked(&self.requests).remove(&id)?.abort();
            // From 2026-07-28, closing a request's stream is how it is cancelled.
            if self.is_stateless() {
                return None;
            }
        }
        let json = serde_json::to_value(message).ok()?;
        let (remote, headers, body) = (self.remote.clone(), self.headers_for(&json), Bytes::from(json.to_string()));
        if let Some(id) = json["id"].as_i64().filter(|_| json["method"].is_string()) {
            let starts_session = json["method"] == "initialize";
            let task = self.spawn(async move { remote.request(id, starts_session, headers, body).await });
            let mut requests = locked(&self.requests);
            requests.retain(|_, task| !task.is_finished());
            requests.insert(id, task.abort_handle());
            return None;
        }
        let opens_stream = json["method"] == "notifications/initialized" && remote.session().is_some();
        let ended = self.ended.clone();
        Some(self.spawn(async move {
            remote.notify(headers, body).await;
            if opens_stream {
                let (opened, opening) = oneshot::channel();
                tokio::spawn(ended.run_until_cancelled_owned(async move { remote.listen(opened).await }));
                timeout(STREAM_OPENING, opening).await.ok();
            }
        }))
    }

    /// Learns which arguments travel as headers, and drops the tools whose marks are invalid, as a client must.
    pub fn admit(&self, tools: &mut Vec<Tool>) {
        if !self.is_stateless() {
            return;
        }
        let mut known = locked(&self.marks);
        tools.retain(|tool| {
            let marks = header_marks(tool).map_err(|finding| self.remote.inbox.findings.add(*finding));
            marks.map(|marks| known.insert(tool.name.clone(), marks)).is_ok()
        });
    }

    pub fn awaits_token(&self) -> bool {
        self.remote.auth.as_ref().is_some_and(Auth::is_fetching)
    }

    pub async fn close(&self) {
        let goodbye = async || {
            timeout(GOODBYE, self.remote.end_session()).await.ok();
            self.ended.cancel();
        };
        self.closed.get_or_init(goodbye).await;
    }

    fn is_stateless(&self) -> bool {
        self.remote.inbox.greeting.get().is_some_and(|greeting| greeting.get("supportedVersions").is_some())
    }

    fn headers_for(&self, message: &Value) -> HeaderMap {
        let version = message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str();
        let Some(version) = version.and_then(|version| HeaderValue::try_from(version).ok()) else {
            return HeaderMap::new();
        };
        let known = locked(&self.marks);
        let tool = message["params"]["name"].as_str().filter(|_| message["method"] == "tools/call");
        let mut headers = mirrored(message, tool.and_then(|tool| known.get(tool)).map_or(&[], Vec::as_slice));
        headers.insert(PROTOCOL_VERSION, version);
        headers
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
        let ended = self.ended.clone();
        tokio::spawn(async move { ended.run_until_cancelled(work).await.unwrap_or_default() })
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        self.ended.cancel();
    }
}
