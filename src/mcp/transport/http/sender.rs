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

use super::client::{Client, PROTOCOL_VERSION, Request};
use super::parameter_headers::{self, HeaderParameter};
use crate::mcp::protocol::cancelled_id;
use crate::mcp::target::Endpoint;
use crate::mcp::transport::incoming::Incoming;
use crate::record::{Result, Tool};
use crate::support::environment::Environment;
use crate::support::sync::locked;

/// A server drops what it sends before its own stream is open; but some send no headers until their first event.
const STREAM_OPENING_WAIT: Duration = Duration::from_millis(250);
const END_SESSION_WAIT: Duration = Duration::from_secs(1);

pub struct HttpTransport {
    client: Arc<Client>,
    requests: Mutex<HashMap<i64, AbortHandle>>,
    /// By the tool's name.
    header_parameters: Mutex<HashMap<String, Vec<HeaderParameter>>>,
    ended: CancellationToken,
    closed: OnceCell<()>,
}

impl HttpTransport {
    pub fn new(endpoint: &Endpoint, label: String, environment: &Environment, incoming: Arc<Incoming>) -> Result<Self> {
        Ok(Self {
            client: Arc::new(Client::new(endpoint, label, environment, incoming)?),
            requests: Mutex::default(),
            header_parameters: Mutex::default(),
            ended: CancellationToken::new(),
            closed: OnceCell::new(),
        })
    }

    /// Gives the task to wait for where the next message must not overtake this one.
    pub fn send(&self, message: &ClientJsonRpcMessage) -> Option<JoinHandle<()>> {
        if let Some(id) = cancelled_id(message) {
            match locked(&self.requests).remove(&id) {
                Some(task) => task.abort(),
                // There a request's task ends with the POST, while the server is still at work.
                None if self.client.is_legacy() => {}
                None => return None,
            }
            // From 2026-07-28, closing a request's stream is how it is cancelled.
            if self.is_stateless() {
                return None;
            }
        }
        let json = serde_json::to_value(message).ok()?;
        match json["id"].as_i64() {
            Some(id) if json["method"].is_string() => {
                self.send_request(id, &json);
                None
            }
            _ => Some(self.send_one_way(&json)),
        }
    }

    /// Learns which arguments travel as headers, and drops the tools that declare them wrongly, as a client must.
    pub fn retain_callable(&self, tools: &mut Vec<Tool>) {
        if !self.is_stateless() {
            return;
        }
        let mut known = locked(&self.header_parameters);
        tools.retain(|tool| match parameter_headers::of_tool(tool) {
            Ok(parameters) => {
                known.insert(tool.name.clone(), parameters);
                true
            }
            Err(finding) => {
                self.client.incoming.findings.add(*finding);
                false
            }
        });
    }

    pub fn has_lost_stream(&self) -> bool {
        self.client.has_lost_stream()
    }

    pub fn is_waiting_for_token(&self) -> bool {
        self.client.connection.authenticator.is_waiting_for_token()
    }

    pub async fn close(&self) {
        let end_session = async || {
            timeout(END_SESSION_WAIT, self.client.end_session()).await.ok();
            self.ended.cancel();
            self.client.connection.authenticator.finish().await;
        };
        self.closed.get_or_init(end_session).await;
    }

    fn send_request(&self, id: i64, message: &Value) {
        let request = Request {
            id,
            starts_session: message["method"] == "initialize",
            headers: self.headers_for(message),
            body: Bytes::from(message.to_string()),
        };
        let client = self.client.clone();
        let task = self.spawn(async move { client.request(request).await });
        let mut requests = locked(&self.requests);
        requests.retain(|_, task| !task.is_finished());
        requests.insert(id, task.abort_handle());
    }

    /// Sends a notification, or our reply to a request of the server.
    fn send_one_way(&self, message: &Value) -> JoinHandle<()> {
        let headers = self.headers_for(message);
        let body = Bytes::from(message.to_string());
        let opens_stream = message["method"] == "notifications/initialized" && self.client.session().is_some();
        let client = self.client.clone();
        let ended = self.ended.clone();
        self.spawn(async move {
            client.notify(headers, body).await;
            if opens_stream {
                let (opened, opening) = oneshot::channel();
                tokio::spawn(ended.run_until_cancelled_owned(async move { client.listen(opened).await }));
                timeout(STREAM_OPENING_WAIT, opening).await.ok();
            }
        })
    }

    fn is_stateless(&self) -> bool {
        self.client.incoming.handshake().is_some_and(|handshake| handshake.get("supportedVersions").is_some())
    }

    fn headers_for(&self, message: &Value) -> HeaderMap {
        let version = message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str();
        let Some(version) = version.and_then(|version| HeaderValue::try_from(version).ok()) else {
            return HeaderMap::new();
        };
        let known = locked(&self.header_parameters);
        let mut parameters: &[HeaderParameter] = &[];
        if message["method"] == "tools/call"
            && let Some(tool) = message["params"]["name"].as_str()
            && let Some(of_tool) = known.get(tool)
        {
            parameters = of_tool;
        }
        let mut headers = parameter_headers::headers(message, parameters);
        headers.insert(PROTOCOL_VERSION, version);
        headers
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
        let ended = self.ended.clone();
        tokio::spawn(async move {
            ended.run_until_cancelled(work).await;
        })
    }
}

impl Drop for HttpTransport {
    fn drop(&mut self) {
        self.ended.cancel();
    }
}
