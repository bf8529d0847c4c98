//! The HTTP+SSE transport of protocol 2024-11-05. One stream is the session: it names the address to which messages
//! are posted, and carries all that the server sends.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::{StatusCode, Url};
use rmcp::model::ErrorCode;
use serde_json::Value;
use tokio::task::AbortHandle;
use tokio::time::timeout;

use super::connection::Connection;
use super::errors::{CLOSED_EARLY, rpc_error};
use super::events::{Events, Position};
use crate::mcp::transport::error::TransportError;
use crate::mcp::transport::incoming::Incoming;
use crate::mcp::transport::trace::MessageTrace;
use crate::record::Fault;
use crate::support::sync::locked;

pub const ENDPOINT_EVENT: &str = "endpoint";
/// A Streamable HTTP server may open a stream too, and send nothing on it.
const ENDPOINT_WAIT: Duration = Duration::from_secs(10);
/// With these, a server of 2026-07-28 or later refuses `initialize`.
const MODERN_REFUSALS: [ErrorCode; 3] =
    [ErrorCode::UNSUPPORTED_PROTOCOL_VERSION, ErrorCode::METHOD_NOT_FOUND, ErrorCode::HEADER_MISMATCH];

/// The requests that were posted and may have no reply yet. `None` once the stream has ended.
type Posted = Arc<Mutex<Option<Vec<i64>>>>;

pub struct LegacySession {
    pub message_url: Url,
    posted: Posted,
    reader: AbortHandle,
    incoming: Arc<Incoming>,
    label: String,
}

/// Whether this answer to the POST of `initialize` is a reason to look for a legacy stream.
pub fn is_suggested_by(status: StatusCode, body: &[u8]) -> bool {
    let reply: Value = rpc_error(body).and_then(|error| serde_json::from_slice(error).ok()).unwrap_or_default();
    status.is_client_error() && !MODERN_REFUSALS.iter().any(|code| reply["error"]["code"] == code.0)
}

pub fn is_reply(body: &[u8], id: i64) -> bool {
    let message: Value = serde_json::from_slice(body).unwrap_or_default();
    message["id"] == id && (message.get("result").is_some() || message.get("error").is_some())
}

impl LegacySession {
    /// `None` unless `stream` opens, and its first event is `endpoint`.
    pub async fn open(
        stream: impl Future<Output = Result<Option<Events>, TransportError>>,
        connection: &Connection,
        incoming: &Arc<Incoming>,
    ) -> Result<Option<Self>, TransportError> {
        let Ok(found) = timeout(ENDPOINT_WAIT, read_endpoint(stream)).await else { return Ok(None) };
        let Some((events, address)) = found? else { return Ok(None) };
        let server = &connection.endpoint.url;
        let Some(mut message_url) = events.url().join(&address).ok().filter(|url| url.origin() == server.origin())
        else {
            return Err(connection.broken(
                "uses the HTTP+SSE transport, and names an endpoint on another origin, where its headers must not \
                 follow. Make it name a path, or give the URL with the host that it uses.",
            ));
        };
        message_url.set_username(server.username()).ok();
        message_url.set_password(server.password()).ok();
        connection.trace.received_text(|| "an `endpoint` event, so the transport is HTTP+SSE".into());

        let posted = Arc::new(Mutex::new(Some(Vec::new())));
        let closed = connection.broken(CLOSED_EARLY);
        let reading = read_to_end(events, posted.clone(), incoming.clone(), connection.trace.clone(), closed);
        let reader = tokio::spawn(reading).abort_handle();
        Ok(Some(Self { message_url, posted, reader, incoming: incoming.clone(), label: connection.label.clone() }))
    }

    /// To be called before the request is posted. Fails if its reply could no longer arrive.
    pub fn expect_reply(&self, id: i64) -> Result<(), TransportError> {
        let mut posted = locked(&self.posted);
        let Some(ids) = posted.as_mut() else {
            return Err(TransportError::Expired(Fault::server(format!(
                "The server {} closed the stream of its HTTP+SSE session. It may have restarted, or a proxy may end \
                 idle streams.",
                self.label
            ))));
        };
        ids.retain(|&earlier| self.incoming.is_pending(earlier));
        ids.push(id);
        Ok(())
    }

    pub fn has_ended(&self) -> bool {
        locked(&self.posted).is_none()
    }

    pub fn close(&self) {
        self.reader.abort();
    }
}

impl Drop for LegacySession {
    fn drop(&mut self) {
        self.close();
    }
}

async fn read_endpoint(
    stream: impl Future<Output = Result<Option<Events>, TransportError>>,
) -> Result<Option<(Events, String)>, TransportError> {
    let Some(mut events) = stream.await? else { return Ok(None) };
    while let Some(event) = events.next(&mut Position::default()).await.map_err(TransportError::Broken)? {
        let data = String::from_utf8_lossy(&event.data).trim().to_owned();
        // A comment that keeps the stream open arrives as an event with no data.
        if !data.is_empty() {
            return Ok((event.name == ENDPOINT_EVENT).then_some((events, data)));
        }
    }
    Ok(None)
}

/// Then fails the requests that are still waiting, with `closed` unless there is a better reason.
async fn read_to_end(
    mut events: Events,
    posted: Posted,
    incoming: Arc<Incoming>,
    trace: MessageTrace,
    closed: TransportError,
) {
    let error = loop {
        match events.next(&mut Position::default()).await {
            Ok(Some(event)) if event.is_message() => {
                trace.received(&event.data);
                incoming.accept(&event.data, None);
            }
            Ok(Some(_)) => {}
            Ok(None) => break closed,
            Err(oversized) => {
                trace.received_oversized();
                break TransportError::Broken(oversized);
            }
        }
    };
    let waiting = locked(&posted).take().unwrap_or_default();
    for id in waiting {
        incoming.fail(id, &error);
    }
}
