//! The HTTP client that providers, servers and GitHub share.

use std::collections::HashMap;
use std::error::Error;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, SystemTime};

use reqwest::header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Certificate, Client, ClientBuilder, NoProxy, Proxy, Response, Url, redirect};

use crate::record::{Fault, Result};
use crate::support::environment::Environment;
use crate::support::sync::locked;

pub const EVENT_STREAM: &str = "text/event-stream";
const MAX_REDIRECTS: usize = 5;

/// All that makes one client differ from another.
#[derive(PartialEq, Eq, Hash)]
struct Settings {
    uses_tls: bool,
    proxy: Option<String>,
    no_proxy: String,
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
    let settings = Settings::new(environment, &url);
    let mut clients = locked(&CLIENTS);
    if let Some(client) = clients.get(&settings) {
        return Ok(client.clone());
    }
    let client = settings.build(&environment.node)?;
    clients.insert(settings, client.clone());
    Ok(client)
}

/// The innermost cause, such as "Connection refused". The outer ones only repeat the URL, which may hold a secret.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    match error.source() {
        Some(source) => cause(source),
        None => error.to_string(),
    }
}

impl Settings {
    fn new(environment: &Environment, url: &Url) -> Self {
        let var = |name: &str| environment.var(name).or_else(|| environment.var(&name.to_ascii_uppercase()));
        let proxy =
            if is_loopback(url) { None } else { var(&format!("{}_proxy", url.scheme())).or_else(|| var("all_proxy")) };
        Self {
            uses_tls: url.scheme() == "https" || proxy.is_some_and(|proxy| proxy.starts_with("https:")),
            proxy: proxy.map(str::to_owned),
            no_proxy: var("no_proxy").unwrap_or_default().to_owned(),
            extra_roots: environment.var("NODE_EXTRA_CA_CERTS").map(|path| environment.path(path)),
        }
    }

    fn build(&self, node: &Path) -> Result<Client> {
        if !self.uses_tls {
            return finish(self.builder()?.tls_certs_only([]));
        }
        let extra = self.extra_certificates();
        let with_system_roots = finish(self.builder()?.tls_certs_merge(extra.clone()));
        // Slim container images have no certificate store, but Node carries its own.
        if with_system_roots.is_err()
            && let Some(roots) = node_roots(node)
        {
            return finish(self.builder()?.tls_certs_only(roots.into_iter().chain(extra)));
        }
        with_system_roots
    }

    /// Like Node, which has already warned of it, this goes on without a file that cannot be read.
    fn extra_certificates(&self) -> Vec<Certificate> {
        let Some(path) = &self.extra_roots else { return Vec::new() };
        let pem = std::fs::read(path).unwrap_or_default();
        Certificate::from_pem_bundle(&pem).unwrap_or_default()
    }

    fn builder(&self) -> Result<ClientBuilder> {
        let within_origin = redirect::Policy::custom(|attempt| {
            let stays = attempt.previous().first().is_some_and(|first| first.origin() == attempt.url().origin());
            if stays && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
        });
        // A compressed reply is read, but not asked for: middleware that compresses tends to hold events back.
        let uncompressed = HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("identity"))]);
        let builder = Client::builder()
            .default_headers(uncompressed)
            .user_agent(concat!("mcp-evals/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(30))
            .redirect(within_origin)
            .no_proxy();
        let Some(address) = &self.proxy else { return Ok(builder) };
        // The address is not shown, since it may hold a password.
        let proxy = Proxy::all(address).map_err(|_| {
            Fault::suite("HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not a URL. Write it as http://host:port.")
        })?;
        Ok(builder.proxy(proxy.no_proxy(NoProxy::from_string(&self.no_proxy))))
    }
}

fn finish(builder: ClientBuilder) -> Result<Client> {
    builder.build().map_err(|error| {
        let cause = cause(&error);
        Fault::suite(format!("Cannot set up HTTPS: {cause}. Name a certificate bundle in NODE_EXTRA_CA_CERTS."))
    })
}

fn node_roots(node: &Path) -> Option<Vec<Certificate>> {
    let printed = std::process::Command::new(node).args(["-p", "tls.rootCertificates.join('\\n')"]).output().ok()?;
    Certificate::from_pem_bundle(&printed.stdout).ok().filter(|roots| !roots.is_empty())
}

pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    parse_retry_after(headers.get(RETRY_AFTER)?.to_str().ok()?)
}

/// The wait that a `Retry-After` header asks for, in seconds or as a date.
pub fn parse_retry_after(value: &str) -> Option<Duration> {
    if let Ok(seconds) = value.trim().parse::<f64>() {
        let is_wait = seconds.is_finite() && seconds >= 0.0;
        return is_wait.then(|| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    }
    let date = httpdate::parse_http_date(value.trim()).ok()?;
    // A date that has passed may only mean that the clocks differ.
    Some(date.duration_since(SystemTime::now()).unwrap_or(Duration::from_secs(1)))
}

pub fn is_event_stream(response: &Response) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    content_type.is_some_and(|value| value.to_ascii_lowercase().starts_with(EVENT_STREAM))
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback() || address.is_unspecified())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proxy_follows_the_scheme_and_skips_loopback() {
        let vars = [("HTTPS_PROXY", "http://secure.test"), ("http_proxy", "http://plain.test")];
        let environment = Environment { vars: vars.map(|(k, v)| (k.into(), v.into())).into(), ..Default::default() };
        let proxy = |url: &str| Settings::new(&environment, &url.parse().unwrap()).proxy;
        assert_eq!(proxy("https://models.test").as_deref(), Some("http://secure.test"));
        assert_eq!(proxy("http://models.test").as_deref(), Some("http://plain.test"));
        for url in ["http://localhost:1", "https://127.0.0.2", "http://[::1]:1"] {
            assert_eq!(proxy(url), None, "{url}");
        }
    }
}
