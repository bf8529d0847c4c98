//! What it means when an HTTP server cannot be reached or turns a request away, and plain words for it.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, HeaderName, LOCATION, WWW_AUTHENTICATE};
use serde_json::Value;

use crate::mcp::auth::{PARAMS_ADVICE, login_command};
use crate::mcp::target::Endpoint;
use crate::mcp::transport::error::TransportError;
use crate::record::{Blame, Fault};
use crate::support::http::{self, NoResponse};

/// Completes "The server ...".
pub const CLOSED_EARLY: &str = "closed the connection before it replied.";

pub fn network_error(error: NoResponse, label: &str) -> TransportError {
    match error {
        // That says nothing about the server.
        NoResponse::Obstructed(why) => {
            TransportError::Blocked(Fault::suite(format!("Cannot connect to the server {label}: {why}")))
        }
        NoResponse::Unreachable(cause) => {
            let advice = "Check the URL, and that the server is running.";
            TransportError::Blocked(Fault::server(format!("The server {label} cannot be reached: {cause}. {advice}")))
        }
        NoResponse::Broken(cause) => {
            TransportError::Broken(Fault::server(format!("The server {label} broke the connection: {cause}.")))
        }
    }
}

/// A response whose status is not one of success.
pub struct ErrorResponse<'a> {
    pub label: &'a str,
    pub endpoint: &'a Endpoint,
    pub status: StatusCode,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
    /// The body as a paragraph to append to a message.
    pub quoted_body: String,
    pub proxy_note: String,
    pub had_session: bool,
    pub sent_token: bool,
    /// The request's id, once the handshake is over.
    pub request_id: Option<i64>,
}

impl ErrorResponse<'_> {
    /// `None` where the status leaves the meaning to the body.
    pub fn classify(&self) -> Option<TransportError> {
        let status = self.status;
        let quoted_body = &self.quoted_body;
        let retry_after = http::retry_after(self.headers);
        let error = match status.as_u16() {
            300..400 => TransportError::Blocked(self.redirect()),
            401 => TransportError::Blocked(self.fault(Blame::Suite, &self.unauthorized())),
            429 => self.busy(retry_after),
            // Proxies also send a bare 503 when the server fails in the middle of a request.
            503 if retry_after.is_some() && !self.is_reply() => self.busy(retry_after),
            // The specification asks for 404, but servers that follow the official examples send 400.
            400 | 404 if self.had_session && self.names_lost_session() => self.expired(),
            _ if self.is_reply() && !self.headers.contains_key(WWW_AUTHENTICATE) => return None,
            403 => {
                let what =
                    format!("denied access (HTTP 403). Check that its `headers` or `auth` allow this.{quoted_body}");
                TransportError::Blocked(self.fault(Blame::Suite, &what))
            }
            404 if self.had_session => self.expired(),
            502..=504 => {
                let what = format!(
                    "answered HTTP {status} with no MCP reply. Check it, and any proxy before it.{quoted_body}"
                );
                TransportError::Gateway(self.fault(Blame::Server, &what))
            }
            _ => return None,
        };
        Some(error)
    }

    /// The MCP server itself has answered this very request with an error, which an eval may be there to test.
    fn is_reply(&self) -> bool {
        let body: Value = serde_json::from_slice(self.body).unwrap_or_default();
        self.request_id.is_some_and(|id| body["id"] == id) && body.get("error").is_some()
    }

    /// A tool's own error may speak of some other session, so a reply counts only in the specification's form, or in
    /// the words of the official examples.
    fn names_lost_session(&self) -> bool {
        let body = String::from_utf8_lossy(self.body).to_lowercase();
        let is_of_transport = body.contains("no valid session id") || body.contains("mcp-session-id");
        is_of_transport || (body.contains("session") && (self.status == StatusCode::NOT_FOUND || !self.is_reply()))
    }

    fn unauthorized(&self) -> String {
        let login = login_command(self.endpoint, &[]);
        if !self.endpoint.credentials.uses_login() {
            let what = "rejected the credentials (HTTP 401). Check the server's `headers` or `auth`: a key may be \
                        wrong, or a token out of date or meant for another server.";
            format!("{what}{}", self.quoted_body)
        } else if self.sent_token {
            format!(
                "rejected the token of its login, even after a refresh (HTTP 401). Run `{login}`. {PARAMS_ADVICE}{}",
                self.quoted_body
            )
        } else if self.header(WWW_AUTHENTICATE).contains("resource_metadata") {
            format!("wants an OAuth login (HTTP 401). Run `{login}`. In CI, give it `auth`, or a token with --header.")
        } else if self.endpoint.headers.is_empty() {
            format!(
                "wants credentials (HTTP 401). Give an API key or a token with --header \"Name: value\", or in the \
                 server's `headers` or `auth`. If it uses OAuth, run `{login}`."
            )
        } else {
            format!(
                "rejected the credentials (HTTP 401). Check the server's `headers`. If it uses OAuth, run `{login}`."
            )
        }
    }

    fn redirect(&self) -> Fault {
        let to = self.header(LOCATION).split('?').next().unwrap_or_default();
        let what =
            format!("redirects to {to}, where its headers must not follow. If you trust it, give it as the URL.");
        self.fault(Blame::Server, &what)
    }

    fn busy(&self, retry_after: Option<Duration>) -> TransportError {
        let what = format!(
            "turns requests away (HTTP {}) for longer than mcp-evals waits. Lower `concurrency`, or try again \
             later.{}",
            self.status, self.quoted_body
        );
        TransportError::Busy { fault: self.fault(Blame::Server, &what), retry_after }
    }

    fn expired(&self) -> TransportError {
        let what = format!(
            "no longer knows the session (HTTP {}). It may have restarted, or let the session expire. Behind a load \
             balancer, a session must stay on one instance.",
            self.status.as_u16()
        );
        TransportError::Expired(self.fault(Blame::Server, &what))
    }

    fn header(&self, name: HeaderName) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    fn fault(&self, blame: Blame, what: &str) -> Fault {
        Fault::new(blame, format!("The server {} {what}{}", self.label, self.proxy_note))
    }
}

/// The JSON-RPC error that is the whole of `body`, or one event in it.
pub fn rpc_error(body: &[u8]) -> Option<&[u8]> {
    let events = body.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(b"data:"));
    std::iter::once(body).chain(events).find(|candidate| {
        let message: Value = serde_json::from_slice(candidate).unwrap_or_default();
        message.get("jsonrpc").is_some() && message.get("error").is_some()
    })
}
