//! The HTTP requests of OAuth: where they may go, and how much they may read.

use std::sync::Mutex;
use std::time::Duration;

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, WWW_AUTHENTICATE};
use reqwest::{Request, StatusCode, Url};
use rmcp::transport::auth::{OAuthAddressPolicy, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest};
use serde_json::{Value, json};

use super::params::Params;
use super::token_reply::{self, Response, json_of};
use super::token_request;
use crate::mcp::target::{Endpoint, url_label};
use crate::record::{Fault, Result};
use crate::support::environment::Environment;
use crate::support::http::{NoResponse, client, is_event_stream, is_loopback, retry_after};
use crate::support::sync::locked;

const TIMEOUT: Duration = Duration::from_secs(30);
const RETRIES: u32 = 3;
const FIRST_DELAY: Duration = Duration::from_millis(500);
/// For one request, in all. Other processes wait for the lock meanwhile.
const MAX_WAIT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 1024 * 1024;
const SECRET_FIELDS: [&str; 4] = ["refresh_token", "id_token", "client_secret", "registration_access_token"];
const WELL_KNOWN_NAMES: [&str; 3] = ["oauth-protected-resource", "oauth-authorization-server", "openid-configuration"];

/// What rmcp's errors leave out.
#[derive(Clone, Default)]
pub struct Outcome {
    pub status: StatusCode,
    /// The token endpoint, if it gave neither a token nor an OAuth error.
    pub refused_by: Option<String>,
    reply: Value,
}

pub struct Requests {
    pub endpoint: Endpoint,
    pub environment: Environment,
    retries: u32,
    params: Mutex<Params>,
    /// The fault is that of a request that got no response.
    last_outcome: Mutex<Result<Outcome>>,
}

impl Requests {
    pub fn new(endpoint: &Endpoint, environment: &Environment) -> Self {
        Self {
            endpoint: endpoint.clone(),
            environment: environment.clone(),
            retries: RETRIES,
            params: endpoint.credentials.oauth_settings().all_params().into(),
            last_outcome: Ok(Outcome::default()).into(),
        }
    }

    pub fn without_retries(self) -> Self {
        Self { retries: 0, ..self }
    }

    pub fn last_outcome(&self) -> Result<Outcome> {
        locked(&self.last_outcome).clone()
    }

    /// As JSON, and null if there was none.
    pub fn last_reply(&self) -> Value {
        self.last_outcome().unwrap_or_default().reply
    }

    pub fn params(&self) -> Params {
        locked(&self.params).clone()
    }

    pub fn set_params(&self, params: Params) {
        *locked(&self.params) = params;
    }

    /// The challenge of a server that refuses a request with no token. Some let anyone have the handshake, so this
    /// asks for the tools.
    pub async fn ask_for_challenge(&self) -> Result<Option<String>> {
        let request = client(&self.environment, self.endpoint.url.as_str())?
            .post(self.endpoint.url.clone())
            .header(ACCEPT, "application/json, text/event-stream")
            .header(CONTENT_TYPE, "application/json")
            .body(json!({ "jsonrpc": "2.0", "id": 0, "method": "tools/list" }).to_string())
            .build()
            .map_err(|error| no_response(&self.endpoint.url, error))?;
        let response = self.send(request).await?;
        Ok((response.status() == StatusCode::UNAUTHORIZED).then(|| challenge_in(response.headers())))
    }

    /// A server chooses these addresses, so it must not turn us to the local network or to an unencrypted connection.
    pub fn check_address(&self, url: &Url) -> Result<()> {
        let server = &self.endpoint.url;
        let is_reachable =
            OAuthAddressPolicy::new(server).allows_url(url) && (is_loopback(server) || !is_loopback(url));
        let may_be_plain = is_loopback(url) || (server.scheme() == "http" && !is_loopback(server));
        let problem = if url.origin() == server.origin() {
            return Ok(());
        } else if url.scheme() != "https" && !(url.scheme() == "http" && may_be_plain) {
            "does not use HTTPS"
        } else if !is_reachable {
            "is a local or private address"
        } else {
            return Ok(());
        };
        let named = self.endpoint.credentials.oauth_settings().named_urls();
        let is_named = [named.authorization, named.token].iter().flatten().any(|named| url.as_str().starts_with(named));
        let source = if is_named { "setting" } else { "metadata" };
        Err(Fault::server(format!(
            "The OAuth {source} of {} names {}, which {problem}. Correct the {source}, or give a token in `headers`.",
            self.endpoint.url_label(),
            url_label(url.as_str())
        )))
    }

    /// Gives the response that rmcp is to read, and what really came.
    async fn exchange(&self, request: Request) -> Result<(Response, Outcome)> {
        if !token_request::is_one(&request) {
            let response = self.send(request).await?;
            let outcome = Outcome { status: response.status(), refused_by: None, reply: json_of(&response) };
            return Ok((response, outcome));
        }
        let token_endpoint = label(request.url());
        let received = self.ask_for_token(request).await?;
        let (status, standard) = (received.status(), token_reply::in_standard_form(&received));
        let refused_by = standard.is_none().then_some(token_endpoint);
        let response = standard.unwrap_or(received);
        let reply = json_of(&response);
        Ok((response, Outcome { status, refused_by, reply }))
    }

    /// A service may list both ways to send a secret and hold each client to one, as the Python SDK does. For a client
    /// that the user gave, only a refusal tells which.
    async fn ask_for_token(&self, mut request: Request) -> Result<Response> {
        token_request::add_params(&mut request, &self.params());
        let other_way = token_request::with_secret_moved(&request);
        // A secret that was percent-encoded first is no longer found within the header.
        for sent in [&request].into_iter().chain(&other_way) {
            let header = sent.headers().get(AUTHORIZATION).and_then(|header| header.to_str().ok());
            self.environment.secrets.add(header.unwrap_or_default().trim_start_matches("Basic "));
        }
        let first = self.send(request).await?;
        let Some(other_way) = other_way.filter(|_| token_reply::refuses_client(&first)) else { return Ok(first) };
        let second = self.send(other_way).await?;
        // A service that has no other way calls it a bad request.
        let is_no_better = token_reply::refuses_client(&second) || json_of(&second)["error"] == "invalid_request";
        Ok(if is_no_better { first } else { second })
    }

    /// Sends again after a 429 or a 503. After any other failure, a code or a refresh token may have been spent.
    async fn send(&self, request: Request) -> Result<Response> {
        let mut waited = Duration::ZERO;
        for attempt in 0..self.retries {
            let Some(copy) = request.try_clone() else { break };
            let response = self.send_once(copy).await?;
            let delay = retry_after(response.headers()).unwrap_or(FIRST_DELAY * 2u32.pow(attempt));
            waited = waited.saturating_add(delay);
            if !matches!(response.status().as_u16(), 429 | 503) || waited > MAX_WAIT {
                return Ok(response);
            }
            tokio::time::sleep(delay).await;
        }
        self.send_once(request).await
    }

    /// Redirects are followed only within an origin, whatever rmcp asks for.
    async fn send_once(&self, mut request: Request) -> Result<Response> {
        let url = request.url().clone();
        self.check_address(&url)?;
        // A gateway before the server may want its headers on every path.
        if url.origin() == self.endpoint.url.origin() {
            for (name, value) in self.endpoint.headers.iter().filter(|(name, _)| name != AUTHORIZATION) {
                request.headers_mut().entry(name).or_insert(value.clone());
            }
        }
        *request.timeout_mut() = Some(TIMEOUT);
        let request_line = format!("{} {}", request.method(), label(&url));
        let sent = client(&self.environment, url.as_str())?.execute(request).await;
        let mut received = sent.map_err(|error| no_response(&url, error))?;
        self.environment.trace.line("oauth", || format!("HTTP {} for {request_line}", received.status()));

        let mut response = Response::default();
        *response.status_mut() = received.status();
        *response.headers_mut() = received.headers().clone();
        // Discovery also asks the MCP endpoint, whose stream has no end.
        if is_event_stream(&received) {
            return Ok(response);
        }
        while let Some(chunk) = received.chunk().await.map_err(|error| no_response(&url, error))? {
            if response.body().len() + chunk.len() > MAX_BODY_BYTES {
                return Err(Fault::server(format!("The reply to {request_line} is over OAuth's limit of 1 MB.")));
            }
            response.body_mut().extend_from_slice(&chunk);
        }
        self.add_secrets(&json_of(&response));
        Ok(response)
    }

    /// At once, since the error for a reply that cannot be used may quote it.
    fn add_secrets(&self, body: &Value) {
        let secrets = &self.environment.secrets;
        secrets.add(body["access_token"].as_str().unwrap_or_default());
        for field in SECRET_FIELDS {
            secrets.add_credential(field, body[field].as_str().unwrap_or_default());
        }
    }
}

impl OAuthHttpClient for Requests {
    fn execute(&self, operation: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let exchanged = self.exchange(Request::try_from(operation.request)?).await;
            *locked(&self.last_outcome) = exchanged.as_ref().map(|(_, outcome)| outcome.clone()).map_err(Fault::clone);
            Ok(exchanged?.0)
        })
    }
}

/// All of a response's `WWW-Authenticate` headers as one.
pub fn challenge_in(headers: &HeaderMap) -> String {
    let values = headers.get_all(WWW_AUTHENTICATE).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    values.collect::<Vec<_>>().join(", ")
}

/// As `url_label`, which would also hide the long names of the metadata documents.
fn label(url: &Url) -> String {
    let label = url_label(url.as_str());
    match url.path().split('/').find(|segment| WELL_KNOWN_NAMES.contains(segment)) {
        Some(name) => label.replacen(".well-known/…", &format!(".well-known/{name}"), 1),
        None => label,
    }
}

fn no_response(url: &Url, error: impl Into<NoResponse>) -> Fault {
    let url = label(url);
    match error.into() {
        NoResponse::Obstructed(why) => Fault::suite(format!("OAuth cannot connect to {url}: {why}")),
        cause => Fault::server(format!(
            "OAuth got no reply from {url}: {cause}. Check the URL, and that the server there is running."
        )),
    }
}
