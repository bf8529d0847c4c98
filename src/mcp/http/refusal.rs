//! Plain words for an HTTP server that cannot be reached, or that turns us away. Each completes "The server ...".

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, LOCATION, WWW_AUTHENTICATE};

use crate::mcp::target::Endpoint;

const CREDENTIALS: &str = "Give the suite's `server` a token in `headers`, or an `auth` command that prints one";

pub const LEGACY_SSE: &str = "uses the legacy HTTP+SSE transport, which is deprecated and not supported here. Give its \
    Streamable HTTP endpoint, often /mcp, or bridge it: -- npx -y mcp-remote URL --transport sse-only";

pub fn unreachable(error: reqwest::Error) -> String {
    let error = error.without_url();
    let cause = crate::http::cause(&error);
    match error.is_connect() {
        true => format!("cannot be reached: {cause}. Check the URL, and that the server is running."),
        false => format!("broke the connection: {cause}."),
    }
}

/// For the statuses whose meaning does not depend on the body.
pub fn of_status(status: StatusCode, headers: &HeaderMap, endpoint: &Endpoint) -> Option<String> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let has_credentials = endpoint.auth_command.is_some() || !endpoint.headers.is_empty();
    let offers_oauth = header(WWW_AUTHENTICATE).contains("resource_metadata");
    Some(match status {
        StatusCode::UNAUTHORIZED if !has_credentials && offers_oauth => format!(
            "wants an OAuth login (HTTP 401), which mcp-evals does not perform. {CREDENTIALS}; or log in through a \
             bridge: -- npx -y mcp-remote URL"
        ),
        StatusCode::UNAUTHORIZED if !has_credentials => {
            format!("wants credentials (HTTP 401), such as an API key or an OAuth token. {CREDENTIALS}.")
        }
        StatusCode::UNAUTHORIZED => {
            "rejected the credentials (HTTP 401). Check the server's `headers` or `auth`: a key may be wrong, or an \
             OAuth token out of date."
                .into()
        }
        _ if status.is_redirection() => {
            let to = header(LOCATION).split('?').next().unwrap_or_default();
            format!("redirects to {to}, where its headers must not follow. If you trust it, give it as the URL.")
        }
        _ => return None,
    })
}
