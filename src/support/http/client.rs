//! Sends a request, and says what stood in its way.

use std::collections::HashMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderValue};
use reqwest::{IntoUrl, Method, Request, RequestBuilder, Response, StatusCode, Url, redirect};

use super::proxy::Proxy;
use super::trust::{self, ExtraRoots};
use crate::record::{Fault, Result};
use crate::support::environment::Environment;
use crate::support::sync::locked;

const MAX_REDIRECTS: usize = 5;

#[derive(Clone)]
pub struct Client {
    inner: reqwest::Client,
    proxy: Option<Arc<Proxy>>,
    extra_roots: Arc<ExtraRoots>,
}

#[derive(Debug, thiserror::Error)]
pub enum NoResponse {
    /// A proxy or a certificate stood in the way. The text names it and the way out, and ends a sentence.
    #[error("{0}")]
    Obstructed(String),
    /// The request was not sent.
    #[error("{0}")]
    Unreachable(String),
    /// The request may have been carried out.
    #[error("{0}")]
    Broken(String),
}

impl From<reqwest::Error> for NoResponse {
    fn from(error: reqwest::Error) -> Self {
        let is_unsent = error.is_connect() || error.is_builder();
        let cause = cause(&error.without_url());
        if is_unsent { Self::Unreachable(cause) } else { Self::Broken(cause) }
    }
}

/// All that makes one client differ from another.
#[derive(PartialEq, Eq, Hash)]
struct Settings {
    uses_tls: bool,
    is_answered_by_proxy: bool,
    proxy: Option<Arc<Proxy>>,
    extra_roots: Option<PathBuf>,
}

/// A client for requests to the origin of `url`. It follows redirects only within an origin, since any header may
/// hold a credential.
pub fn client(environment: &Environment, url: &str) -> Result<Client> {
    static CLIENTS: LazyLock<Mutex<HashMap<Settings, Client>>> = LazyLock::new(Mutex::default);
    let url = Url::parse(url).map_err(|error| {
        environment.secrets.add_address("url", url);
        Fault::suite(format!("\"{}\" is not a URL: {error}.", environment.secrets.redact(url)))
    })?;
    let proxy = Proxy::for_url(environment, &url)?.map(Arc::new);
    let settings = Settings {
        uses_tls: url.scheme() == "https" || proxy.as_ref().is_some_and(|proxy| proxy.url.scheme() == "https"),
        is_answered_by_proxy: proxy.as_ref().is_some_and(|proxy| proxy.answers_for(&url)),
        proxy,
        extra_roots: environment.var(trust::VARIABLE).map(|path| environment.path(path)),
    };
    let mut clients = locked(&CLIENTS);
    if let Some(client) = clients.get(&settings) {
        return Ok(client.clone());
    }
    let client = Client::new(&settings, &environment.node)?;
    clients.insert(settings, client.clone());
    Ok(client)
}

/// The innermost cause, such as "Connection refused". The outer ones only repeat the URL, which may hold a secret.
fn cause(error: &(dyn Error + 'static)) -> String {
    match error.source() {
        Some(source) => cause(source),
        None => error.to_string(),
    }
}

impl Client {
    fn new(settings: &Settings, node: &Path) -> Result<Self> {
        let within_origin = redirect::Policy::custom(|attempt| {
            let stays = attempt.previous().first().is_some_and(|first| first.origin() == attempt.url().origin());
            if stays && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
        });
        // A compressed reply is read, but not asked for: middleware that compresses tends to hold events back.
        let uncompressed = HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("identity"))]);
        let mut builder = reqwest::Client::builder()
            .default_headers(uncompressed)
            .user_agent(concat!("mcp-evals/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(30))
            .redirect(within_origin)
            .no_proxy();
        if let Some(proxy) = &settings.proxy {
            builder = builder.proxy(reqwest::Proxy::all(proxy.url.clone()).map_err(|_| proxy.refusal())?);
        }
        // tinyproxy closes after each reply without saying so, which would break the next request.
        if settings.is_answered_by_proxy {
            builder = builder.pool_max_idle_per_host(0);
        }
        let extra_roots = ExtraRoots::read(settings.extra_roots.as_deref().filter(|_| settings.uses_tls));
        builder = if settings.uses_tls {
            builder.tls_backend_preconfigured(extra_roots.tls_config(node)?)
        } else {
            builder.tls_certs_only([])
        };
        let inner =
            builder.build().map_err(|error| Fault::system(format!("Cannot set up HTTP: {}.", cause(&error))))?;
        Ok(Self { inner, proxy: settings.proxy.clone(), extra_roots: extra_roots.into() })
    }

    pub fn request(&self, method: Method, url: impl IntoUrl) -> RequestBuilder {
        self.inner.request(method, url)
    }

    pub fn post(&self, url: impl IntoUrl) -> RequestBuilder {
        self.inner.post(url)
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Response, NoResponse> {
        self.execute(request.build()?).await
    }

    pub async fn execute(&self, request: Request) -> Result<Response, NoResponse> {
        let response = self.inner.execute(request).await.map_err(|error| self.explain(error))?;
        match &self.proxy {
            Some(proxy) if response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
                Err(NoResponse::Obstructed(proxy.wants_login()))
            }
            _ => Ok(response),
        }
    }

    /// A paragraph to append to a message about an error status from `url`; usually empty.
    pub fn proxy_note(&self, url: &Url) -> String {
        let proxy = self.proxy.as_ref().filter(|proxy| proxy.answers_for(url));
        proxy.map(|proxy| format!("\nThat answer may come from {proxy}.")).unwrap_or_default()
    }

    fn explain(&self, error: reqwest::Error) -> NoResponse {
        let ends_at_proxy = self.proxy.as_ref().zip(error.url()).is_some_and(|(proxy, url)| proxy.answers_for(url));
        if !error.is_connect() && !ends_at_proxy {
            return error.into();
        }
        let host = error.url().and_then(Url::host_str).unwrap_or_default();
        NoResponse::Obstructed(match (self.extra_roots.explain(&error, host), &self.proxy) {
            (Some(refusal), Some(proxy)) => format!("{refusal} The certificate may be that of {proxy}."),
            (Some(refusal), None) => refusal,
            (None, Some(proxy)) if !error.is_connect() => format!(
                "the connection to {proxy} broke ({}). Either the server behind it failed, or the proxy's kind or login \
                 is wrong.",
                cause(&error)
            ),
            (None, Some(proxy)) => proxy.explain(&cause(&error), host),
            (None, None) => return error.into(),
        })
    }
}
