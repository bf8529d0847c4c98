//! The listener on loopback to which the browser returns after a login.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use crate::record::{Fault, Result};
use crate::support::http::is_loopback;

const MAX_REQUEST_BYTES: u64 = 64 * 1024;
const REQUEST_WAIT: Duration = Duration::from_secs(10);

pub struct Listener {
    listener: TcpListener,
    /// As it was written, since an authorization server compares it letter by letter.
    pub redirect_uri: String,
}

impl Listener {
    /// On a free port, unless `redirect_uri` names one.
    pub async fn bind(redirect_uri: Option<&str>) -> Result<Self> {
        let address = redirect_uri.map_or(Ok((Ipv4Addr::LOCALHOST.into(), 0)), address_of)?;
        let cannot_listen = |error: io::Error| {
            Fault::suite(format!(
                "Cannot listen on port {} for the browser: {error}. Free the port, or give another --redirect-uri.",
                address.1
            ))
        };
        let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
        let bound = listener.local_addr().map_err(cannot_listen)?;
        let redirect_uri = redirect_uri.map_or_else(|| format!("http://{bound}/callback"), str::to_owned);
        Ok(Self { listener, redirect_uri })
    }

    /// The URL of the first request that carries `state`. Any program on this machine can send others.
    pub async fn wait_for(&self, state: &str) -> Result<Url> {
        // Browsers open connections on which they send nothing.
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => {
                    let (stream, _) = accepted.map_err(|error| {
                        Fault::suite(format!("Cannot accept the browser's connection: {error}. Log in again."))
                    })?;
                    connections.push(timeout(REQUEST_WAIT, answer(stream, state)));
                }
                Some(outcome) = connections.next() => {
                    if let Ok(Some(url)) = outcome {
                        return Ok(url);
                    }
                }
            }
        }
    }
}

pub fn can_listen_at(redirect_uri: &str) -> bool {
    address_of(redirect_uri).is_ok()
}

pub fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

fn address_of(redirect_uri: &str) -> Result<(IpAddr, u16)> {
    let refusal = || Fault::suite("--redirect-uri must be on this machine, such as http://localhost:8976/callback.");
    let url =
        Url::parse(redirect_uri).ok().filter(|url| url.scheme() == "http" && is_loopback(url)).ok_or_else(refusal)?;
    let address =
        url.host_str().unwrap_or_default().trim_matches(['[', ']']).parse().unwrap_or(IpAddr::V4(Ipv4Addr::LOCALHOST));
    match url.port_or_known_default() {
        Some(port @ 1..) if address.is_loopback() => Ok((address, port)),
        _ => Err(refusal()),
    }
}

async fn answer(mut stream: TcpStream, state: &str) -> Option<Url> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
    let request_line = lines.next_line().await.ok()??;
    // Closing with headers unread would reset the connection.
    while lines.next_line().await.is_ok_and(|line| line.is_some_and(|line| !line.is_empty())) {}

    let url = request_line.split(' ').nth(1).and_then(|target| Url::parse(&format!("http://localhost{target}")).ok());
    let url = url.filter(|url| parameter(url, "state").as_deref() == Some(state));
    let (status, page) = match url {
        Some(_) => ("200 OK", "You can close this tab. The terminal shows whether the login worked."),
        None => ("400 Bad Request", "This is not the login that mcp-eval is waiting for."),
    };
    let headers = format!("Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close", page.len());
    stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{page}").as_bytes()).await.ok();
    url
}
