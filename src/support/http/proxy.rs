//! Which proxy the environment names for an address.

use std::fmt;
use std::net::IpAddr;

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::Url;

use crate::record::{Fault, Result};
use crate::support::environment::Environment;

const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Proxy {
    /// It may hold a password.
    pub url: Url,
    variable: String,
}

impl Proxy {
    pub fn for_url(environment: &Environment, url: &Url) -> Result<Option<Self>> {
        let named = variable(environment, &format!("{}_proxy", url.scheme())).or(variable(environment, "all_proxy"));
        let is_exempt = || variable(environment, "no_proxy").is_some_and(|(_, list)| is_listed(url, list));
        let Some((variable, address)) = named.filter(|_| !is_loopback(url) && !is_exempt()) else { return Ok(None) };
        match parse(address) {
            Some(url) => Ok(Some(Self { url, variable })),
            None => Err(refusal(&variable)),
        }
    }

    /// With no tunnel, a proxy reads the request and answers in the server's place, and nothing tells the two apart.
    pub fn answers_for(&self, url: &Url) -> bool {
        url.scheme() == "http" && !self.url.scheme().starts_with("socks")
    }

    pub fn refusal(&self) -> Fault {
        refusal(&self.variable)
    }

    /// For a connection to `host` that failed with `cause`.
    pub fn explain(&self, cause: &str, host: &str) -> String {
        // hyper's words for a 407 to CONNECT, and for its like in SOCKS. It does not export those errors' types.
        if ["authorization required", "authentication", "credentials"].iter().any(|words| cause.contains(words)) {
            return self.wants_login();
        }
        let cause = if cause.ends_with("unsuccessful") { "it refused, or could not reach that host" } else { cause };
        format!(
            "{self} gave no connection to {host} ({cause}). Check the proxy's address and login, or add {host} to NO_PROXY."
        )
    }

    pub fn wants_login(&self) -> String {
        if self.url.username().is_empty() {
            let (variable, scheme, authority) = (&self.variable, self.url.scheme(), self.url.authority());
            format!("{self} wants a login. Set {variable} to {scheme}://USER:PASSWORD@{authority}.")
        } else {
            format!("{self} refused the user name and password that it holds. Check them; only Basic logins are sent.")
        }
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host_and_port = self.url.authority().rsplit('@').next().unwrap_or_default();
        write!(formatter, "the proxy {host_and_port} in {}", self.variable)
    }
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback() || address.is_unspecified())
}

/// Its name as it is spelt, and its value.
fn variable<'a>(environment: &'a Environment, name: &str) -> Option<(String, &'a str)> {
    let spellings = [name.to_owned(), name.to_ascii_uppercase()];
    spellings.into_iter().find_map(|name| environment.var(&name).map(|value| (name, value)))
}

fn parse(address: &str) -> Option<Url> {
    let (scheme, rest) = address.split_once("://").unwrap_or(("http", address));
    // GNOME writes `socks://`. npm's agents take it for SOCKS5, with names looked up by the proxy.
    let scheme = if scheme.eq_ignore_ascii_case("socks") { "socks5h" } else { scheme };
    let url = Url::parse(&format!("{scheme}://{rest}")).ok()?;
    // Otherwise a password with `#` or `/` would be cut there, and its start taken for the port.
    let has_whole_login = !rest.contains('@') || url.authority().contains('@');
    (SCHEMES.contains(&url.scheme()) && url.has_host() && has_whole_login).then_some(url)
}

/// The address is not shown, since it may hold a password.
fn refusal(variable: &str) -> Fault {
    Fault::suite(format!(
        "{variable} is not the address of a proxy. Write it as http://host:port or socks5h://host:port, and \
         percent-encode a password."
    ))
}

/// Also takes `*.example.com`, `example.com:8443` and spaces between entries, as Node does.
fn is_listed(url: &Url, no_proxy: &str) -> bool {
    let port = format!(":{}", url.port_or_known_default().unwrap_or_default());
    let entries = no_proxy.split([',', ' ']).map(|entry| entry.strip_suffix(&port).unwrap_or(entry));
    let hosts: Vec<_> = entries.map(|entry| entry.trim_start_matches("*.")).collect();
    let matcher = Matcher::builder().all("http://proxy").no(hosts.join(",").to_lowercase()).build_lossy();
    url.origin().ascii_serialization().parse().is_ok_and(|origin| matcher.intercept(&origin).is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy_for(url: &str, vars: &[(&str, &str)]) -> Result<Option<String>> {
        let vars = vars.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let proxy = Proxy::for_url(&Environment { vars, ..Default::default() }, &url.parse().unwrap())?;
        Ok(proxy.map(|proxy| proxy.url.to_string()))
    }

    #[test]
    fn the_proxy_follows_the_scheme_and_skips_loopback() {
        let vars = [("HTTPS_PROXY", "http://secure.test"), ("http_proxy", "me:pw@plain.test:81")];
        assert_eq!(proxy_for("https://models.test", &vars), Ok(Some("http://secure.test/".into())));
        assert_eq!(proxy_for("http://models.test", &vars), Ok(Some("http://me:pw@plain.test:81/".into())));
        for url in ["http://localhost:1", "https://127.0.0.2", "http://[::1]:1"] {
            assert_eq!(proxy_for(url, &vars), Ok(None), "{url}");
        }
    }

    #[test]
    fn a_host_in_no_proxy_needs_no_valid_proxy() {
        for (list, url, is_exempt) in [
            ("*", "https://a.corp.test", true),
            ("x.test, .corp.test", "https://a.corp.test", true),
            ("x.test *.CORP.test", "https://a.corp.test", true),
            ("corp.test:443", "https://a.corp.test", true),
            ("10.0.0.0/8", "http://10.1.2.3:81", true),
            ("corp.test:8443", "https://a.corp.test", false),
            ("corp.test", "https://mycorp.test", false),
        ] {
            let proxy = proxy_for(url, &[("ALL_PROXY", "ftp://proxy.test"), ("NO_PROXY", list)]);
            assert_eq!(proxy, if is_exempt { Ok(None) } else { Err(refusal("ALL_PROXY")) }, "{list}");
        }
    }

    #[test]
    fn a_password_is_never_taken_for_a_port() {
        assert!(parse("http://me:12#34@proxy.test:81").is_none());
        assert_eq!(parse("http://me:1@2@proxy.test:81").unwrap().host_str(), Some("proxy.test"));
    }
}
