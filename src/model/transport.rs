//! One attempt at a model call: over HTTP, or through an AI SDK object in JavaScript.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;

use super::endpoint::Endpoint;
use super::failure::{Cause, Failure};
use super::wire::Format;
use crate::support::files::MEGABYTE;
use crate::support::{http, text};

const MAX_REPLY_BYTES: u64 = 32 * MEGABYTE;

pub trait ObjectCaller: Send + Sync {
    /// Calls `doGenerate`, and gives the JSON text of `{ value }` or `{ error }`. Dropping the future aborts the call.
    fn generate(&self, id: u64, options_json: String) -> BoxFuture<'static, String>;
}

pub enum Transport {
    Http { client: reqwest::Client, endpoint: Endpoint },
    Object { caller: Arc<dyn ObjectCaller>, id: u64, version: u8 },
}

impl Transport {
    pub fn routes(&self) -> usize {
        match self {
            Self::Http { endpoint, .. } => endpoint.routes.len(),
            Self::Object { .. } => 1,
        }
    }

    pub fn format(&self, route: usize) -> Format {
        match self {
            Self::Http { endpoint, .. } => Format::Http(endpoint.routes[route].0),
            Self::Object { version, .. } => Format::Object(*version),
        }
    }

    pub async fn send(&self, route: usize, body: String) -> Result<Value, Failure> {
        match self {
            Self::Http { client, endpoint } => {
                post(client.post(endpoint.routes[route].1.clone()).headers(endpoint.headers.clone()).body(body)).await
            }
            Self::Object { caller, id, .. } => {
                let mut answer = parse(&caller.generate(*id, body).await)?;
                answer.get_mut("value").map(Value::take).ok_or_else(|| Failure::of_thrown(&answer["error"]))
            }
        }
    }
}

async fn post(request: reqwest::RequestBuilder) -> Result<Value, Failure> {
    let broken = |error: reqwest::Error| {
        Failure::new(if error.is_connect() { Cause::Unreachable } else { Cause::Transient }, http::cause(&error))
    };
    let mut response = request.send().await.map_err(broken)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() as u64 > MAX_REPLY_BYTES {
            let said = format!("the reply is over the limit of {} MB", MAX_REPLY_BYTES / MEGABYTE);
            return Err(Failure::new(Cause::Rejected, said));
        }
    }
    let (body, _) = encoding_rs::UTF_8.decode_with_bom_removal(&bytes);
    if !response.status().is_success() {
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        return Err(Failure::of_response(response.status().as_u16(), header, &body));
    }
    let reply = parse(&body)?;
    Failure::within(&reply).map_or(Ok(reply), Err)
}

fn parse(body: &str) -> Result<Value, Failure> {
    serde_json::from_str(body)
        .or_else(|_| serde_json::from_str(&text::without_lone_surrogates(body)))
        .map_err(|_| Failure::new(Cause::Transient, format!("the reply is not JSON: {body}")))
}
