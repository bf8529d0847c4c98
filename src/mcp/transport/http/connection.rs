//! Sends one session's HTTP requests with its token and its cookies.

use bytes::Bytes;
use reqwest::cookie::{CookieStore, Jar};
use reqwest::header::{AUTHORIZATION, CONTENT_ENCODING, COOKIE, HeaderMap, HeaderValue, SET_COOKIE};
use reqwest::{Method, Response, Url};

use super::errors;
use crate::mcp::auth::Authenticator;
use crate::mcp::target::{Endpoint, url_label};
use crate::mcp::transport::error::TransportError;
use crate::mcp::transport::trace::MessageTrace;
use crate::record::{Fault, Result};
use crate::support::environment::Environment;
use crate::support::{http, text};

/// Marks a response whose request had a token from the authenticator.
#[derive(Clone)]
pub struct SentToken;

pub struct Connection {
    http: http::Client,
    /// A load balancer keeps a session on one instance with a cookie. No other session sees it.
    cookies: Jar,
    pub authenticator: Authenticator,
    pub endpoint: Endpoint,
    pub label: String,
    pub trace: MessageTrace,
}

impl Connection {
    pub fn new(endpoint: &Endpoint, label: String, environment: &Environment) -> Result<Self> {
        Ok(Self {
            http: http::client(environment, endpoint.url.as_str())?,
            cookies: Jar::default(),
            authenticator: Authenticator::new(endpoint, environment),
            endpoint: endpoint.clone(),
            label,
            trace: MessageTrace::of_new_session(&environment.trace),
        })
    }

    /// Sends again with a new token once after a 401, and once after a 403 for lack of scope. Both mean "not done".
    pub async fn send(
        &self,
        method: &Method,
        url: &Url,
        headers: &HeaderMap,
        body: &Bytes,
    ) -> Result<Response, TransportError> {
        let mut token = self.authenticator.header().await.map_err(TransportError::Blocked)?;
        let mut refusals = Vec::new();
        loop {
            let mut headers = self.with_cookies(headers.clone(), url);
            headers.extend(token.clone().map(|token| (AUTHORIZATION, token)));
            let mut response = self.send_once(method, url, headers, body.clone()).await?;
            if token.is_some() {
                response.extensions_mut().insert(SentToken);
            }
            if refusals.contains(&response.status()) {
                return Ok(response);
            }
            refusals.push(response.status());
            token =
                self.authenticator.header_after(token.as_ref(), &response).await.map_err(TransportError::Blocked)?;
            if token.is_none() {
                return self.refuse_unknown_encoding(response);
            }
        }
    }

    /// `what` completes "The server ...".
    pub fn broken(&self, what: &str) -> TransportError {
        TransportError::Broken(Fault::server(format!("The server {} {what}", self.label)))
    }

    pub fn proxy_note(&self) -> String {
        self.http.proxy_note(&self.endpoint.url)
    }

    async fn send_once(
        &self,
        method: &Method,
        url: &Url,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response, TransportError> {
        let request_line = || format!("{method} {}", url_label(url.as_str()));
        self.trace.sent_text(|| format!("{} {}", request_line(), String::from_utf8_lossy(&body)));
        match self.http.send(self.http.request(method.clone(), url.clone()).headers(headers).body(body)).await {
            Ok(response) => {
                self.trace.received_text(|| format!("HTTP {} for {}", response.status(), request_line()));
                self.cookies.set_cookies(&mut response.headers().get_all(SET_COOKIE).iter(), response.url());
                Ok(response)
            }
            Err(error) => {
                self.trace.received_text(|| format!("no response for {}: {error}", request_line()));
                Err(errors::network_error(error, &self.label))
            }
        }
    }

    /// A cookie that the user set keeps its value.
    fn with_cookies(&self, mut headers: HeaderMap, url: &Url) -> HeaderMap {
        let Some(received) = self.cookies.cookies(url) else { return headers };
        let mut cookies = headers.get(COOKIE).map(split_cookies).unwrap_or_default();
        let given_names: Vec<_> = cookies.iter().map(|cookie| cookie_name(cookie)).collect();
        cookies
            .extend(split_cookies(&received).into_iter().filter(|cookie| !given_names.contains(&cookie_name(cookie))));
        if let Ok(all) = HeaderValue::try_from(cookies.join("; ")) {
            headers.insert(COOKIE, all);
        }
        headers
    }

    /// reqwest removes the header of an encoding that it decodes. Some servers put a charset there, which is harmless.
    fn refuse_unknown_encoding(&self, response: Response) -> Result<Response, TransportError> {
        let encoding =
            response.headers().get(CONTENT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let is_compressed = ["zip", "deflate", "br", "zstd", "compress"].iter().any(|word| encoding.contains(word));
        if !is_compressed || !response.status().is_success() {
            return Ok(response);
        }
        let encoding = text::excerpt(encoding, 80);
        Err(self
            .broken(&format!("encoded its reply as \"{encoding}\". Use one of gzip, deflate, br and zstd, or none.")))
    }
}

fn split_cookies(header: &HeaderValue) -> Vec<&str> {
    let text = str::from_utf8(header.as_bytes()).unwrap_or_default();
    text.split(';').map(str::trim).filter(|cookie| !cookie.is_empty()).collect()
}

fn cookie_name(cookie: &str) -> &str {
    cookie.split('=').next().unwrap_or_default()
}
