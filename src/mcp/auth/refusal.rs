//! The message for an OAuth request that failed.

use reqwest::StatusCode;
use rmcp::transport::auth::AuthError;

use super::requests::{Outcome, Requests};
use crate::record::Fault;
use crate::support::secrets::Secrets;
use crate::support::text;

const MAX_REASON_CHARS: usize = 400;
/// The last is Slack's.
const TEMPORARY: [&str; 3] = ["temporarily_unavailable", "server_error", "ratelimited"];

/// `advice` is for where the authorization server is in order, and has refused.
pub fn explain(requests: &Requests, step: &str, error: &AuthError, advice: &str) -> Fault {
    let failed = format!("The OAuth {step} for {} failed", requests.endpoint.url_label());
    match requests.last_outcome() {
        Err(fault) => fault,
        Ok(Outcome { status, .. }) if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
            Fault::server(format!("{failed} with HTTP {status}. Check the authorization server, or try again later."))
        }
        Ok(_) if let Some(code) = requests.last_reply()["error"].as_str().filter(|code| TEMPORARY.contains(code)) => {
            Fault::server(format!("{failed} with `{code}`. Check the authorization server, or try again later."))
        }
        Ok(Outcome { status, refused_by: Some(url), .. }) => {
            let advice = match status.as_u16() {
                400 | 401 | 403 | 422 => advice,
                _ => "Check the server's OAuth metadata, or the `tokenUrl` in its host's file.",
            };
            Fault::suite(format!("{failed}: the token endpoint {url} answered HTTP {status}, with no token. {advice}"))
        }
        Ok(_) => {
            Fault::suite(format!("{failed}: {}. {advice}", quote(&requests.environment.secrets, &error.to_string())))
        }
    }
}

/// Makes an authorization server's own words fit for a message.
pub fn quote(secrets: &Secrets, reason: &str) -> String {
    text::excerpt(secrets.redact(reason).trim_end_matches('.'), MAX_REASON_CHARS)
}
