//! One attempt at a model call: over HTTP, or through an AI SDK object in JavaScript.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use reqwest::header::HeaderValue;
use serde_json::Value;

use super::endpoint::{Endpoint, Route};
use super::failure::{Cause, Failure};
use super::headers;
use super::wire::Format;
use crate::record::Fault;
use crate::support::environment::Environment;
use crate::support::files::MEGABYTE;
use crate::support::http::{self, NoResponse};
use crate::support::text;

pub const TIMEOUT_VARIABLE: &str = "MCP_EVALS_MODEL_TIMEOUT";
/// As in the official SDKs (openai 7.83, @anthropic-ai/sdk 1.25).
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_REPLY_BYTES: u64 = 32 * MEGABYTE;

pub trait ObjectCaller: Send + Sync {
    /// Calls `doGenerate`, and gives the JSON text of `{ value }` or `{ error }`. Dropping the future aborts the call.
    fn generate(&self, id: u64, options_json: String) -> BoxFuture<'static, String>;
}

pub enum Transport {
    Http { client: http::Client, endpoint: Endpoint },
    Object { caller: Arc<dyn ObjectCaller>, id: u64, version: u8 },
}

pub struct Response {
    /// None from an AI SDK object.
    pub status: Option<u16>,
    pub body: Value,
}

impl Transport {
    pub fn route_count(&self) -> usize {
        match self {
            Self::Http { endpoint, .. } => endpoint.routes.len(),
            Self::Object { .. } => 1,
        }
    }

    pub fn format(&self, route: usize) -> Format {
        match self {
            Self::Http { endpoint, .. } => Format::Http(endpoint.routes[route].api),
            Self::Object { version, .. } => Format::Object(*version),
        }
    }

    pub fn port(&self) -> Option<u16> {
        match self {
            Self::Http { endpoint, .. } => endpoint.routes[0].url.port(),
            Self::Object { .. } => None,
        }
    }

    /// What the model's `auth` command gives, if it has one. The command runs again if its token is the `rejected` one.
    pub async fn token(&self, rejected: Option<&HeaderValue>) -> Result<Option<HeaderValue>, Failure> {
        let Self::Http { endpoint: Endpoint { auth: Some(command), .. }, .. } = self else { return Ok(None) };
        command.header(rejected).await.map(Some).map_err(|fault| Failure::new(Cause::NoToken, fault.message))
    }

    pub async fn send(
        &self,
        route: usize,
        token: Option<&HeaderValue>,
        body: String,
        timeout: Duration,
    ) -> Result<Response, Failure> {
        match tokio::time::timeout(timeout, self.send_untimed(route, token, body)).await {
            Ok(result) => result,
            Err(_) => Err(Failure::new(Cause::TimedOut, "")),
        }
    }

    async fn send_untimed(&self, route: usize, token: Option<&HeaderValue>, body: String) -> Result<Response, Failure> {
        match self {
            Self::Http { client, endpoint } => {
                let Route { api, url } = &endpoint.routes[route];
                let mut headers = endpoint.headers.clone();
                if let Some((name, value)) = token.map(|token| headers::of_token(*api, token)) {
                    headers.insert(name, value);
                }
                post(client, client.post(url.clone()).headers(headers).body(body)).await
            }
            Self::Object { caller, id, .. } => {
                let mut outcome = parse(&caller.generate(*id, body).await)?;
                match outcome.get_mut("value") {
                    Some(value) => Ok(Response { status: None, body: value.take() }),
                    None => Err(Failure::from_thrown(&outcome["error"])),
                }
            }
        }
    }
}

/// How long one attempt may take.
pub fn timeout(environment: &Environment) -> Result<Duration, Fault> {
    let Some(given) = environment.var(TIMEOUT_VARIABLE) else { return Ok(DEFAULT_TIMEOUT) };
    match given.parse() {
        Ok(millis) if millis > 0 => Ok(Duration::from_millis(millis)),
        _ => Err(Fault::suite(format!("{TIMEOUT_VARIABLE} is \"{given}\". Give it in milliseconds."))),
    }
}

async fn post(client: &http::Client, request: reqwest::RequestBuilder) -> Result<Response, Failure> {
    let mut response = client.send(request).await.map_err(network_failure)?;
    let bytes = read_bytes(&mut response).await?;
    let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(&bytes);
    let status = response.status();
    if !status.is_success() {
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        return Err(Failure::from_response(status.as_u16(), header, &text));
    }
    let body = parse(&text)?;
    match Failure::in_successful_response(&body) {
        Some(failure) => Err(failure),
        None => Ok(Response { status: Some(status.as_u16()), body }),
    }
}

async fn read_bytes(response: &mut reqwest::Response) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(network_failure)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() as u64 > MAX_REPLY_BYTES {
            let message = format!("the reply is over the limit of {} MB", MAX_REPLY_BYTES / MEGABYTE);
            return Err(Failure::new(Cause::Rejected, message));
        }
    }
    Ok(bytes)
}

fn network_failure(error: impl Into<NoResponse>) -> Failure {
    match error.into() {
        NoResponse::Obstructed(why) => Failure::new(Cause::Unreachable, why),
        NoResponse::Unreachable(cause) => Failure::unreachable(&cause),
        NoResponse::Broken(cause) => Failure::new(Cause::Transient, cause),
    }
}

fn parse(body: &str) -> Result<Value, Failure> {
    serde_json::from_str(body)
        .or_else(|_| serde_json::from_str(&text::without_lone_surrogates(body)))
        .map_err(|_| Failure::new(Cause::Transient, format!("the reply is not JSON: {body}")))
}
