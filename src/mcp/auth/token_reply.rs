//! The replies of token endpoints, in the one form that rmcp reads. A token that it could not read would be lost, with
//! the refresh token that was spent on it.

use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use serde_json::{Value, json};

pub type Response = http::Response<Vec<u8>>;

/// What GitHub and Slack say in place of `invalid_grant`.
const DEAD_REFRESH_TOKEN: [&str; 2] = ["bad_refresh_token", "invalid_refresh_token"];

/// `None` if the reply has neither a token nor an OAuth error. The body says which it has: Supabase gives a token with
/// 201, and GitHub and Slack give an error with 200.
pub fn in_standard_form(response: &Response) -> Option<Response> {
    let reply = json_of(response);
    let (status, body) = match token_in(&reply).filter(|_| response.status().is_success()) {
        Some(token) => (StatusCode::OK, token),
        None if response.status() == StatusCode::NOT_FOUND => return None,
        None => (StatusCode::BAD_REQUEST, error_in(&reply)?),
    };
    let mut standard = Response::new(body.to_string().into());
    *standard.status_mut() = status;
    standard.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    Some(standard)
}

/// Such a refusal comes before a code or a refresh token is spent.
pub fn refuses_client(response: &Response) -> bool {
    response.status() == StatusCode::UNAUTHORIZED
        || matches!(json_of(response)["error"].as_str(), Some("invalid_client" | "unauthorized_client"))
}

pub fn json_of(response: &Response) -> Value {
    serde_json::from_slice(response.body()).unwrap_or_default()
}

fn token_in(reply: &Value) -> Option<Value> {
    // The official TypeScript SDK takes a lifetime such as `"3600"` or `3599.5`, so services get away with them.
    let lifetime = &reply["expires_in"];
    let seconds = lifetime.as_f64().or_else(|| lifetime.as_str()?.trim().parse().ok());
    let scope = match &reply["scope"] {
        Value::Array(scopes) => Some(scopes.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")),
        scope => scope.as_str().map(str::to_owned),
    };
    Some(json!({
        "access_token": text(&reply["access_token"])?,
        "token_type": "bearer",
        // An empty one must not replace the one that we have.
        "refresh_token": text(&reply["refresh_token"]),
        // With no usable lifetime, the token serves until the server refuses it.
        "expires_in": seconds.filter(|seconds| *seconds >= 0.0).map(|seconds| seconds as u64),
        "scope": scope,
    }))
}

fn error_in(reply: &Value) -> Option<Value> {
    let (code, description) = (text(&reply["error"])?, text(&reply["error_description"]));
    Some(if DEAD_REFRESH_TOKEN.contains(&code) {
        json!({ "error": "invalid_grant", "error_description": description.unwrap_or(code) })
    } else {
        json!({ "error": code, "error_description": description })
    })
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}
