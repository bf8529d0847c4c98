//! The OAuth settings of one server's entry. Each is taken as it is read, so that those left over can be named.

use reqwest::Url;
use serde_json::{Map, Value};

use super::file::Found;
use super::host::Host;
use super::keys::Keys;
use super::variables::{Variables, literal};
use crate::mcp::auth::{HostLogin, NamedUrls, Params, can_listen_at};
use crate::record::Result;
use crate::suite::Auth;
use crate::support::secrets::Secrets;
use crate::support::text;

// What hosts call each setting.
const CLIENT_ID: [&str; 4] = ["clientId", "client_id", "CLIENT_ID", "oauthClientId"];
const CLIENT_SECRET: [&str; 3] = ["clientSecret", "client_secret", "CLIENT_SECRET"];
const SCOPE: [&str; 3] = ["scope", "scopes", "oauthScopes"];
const REDIRECT_URI: [&str; 4] = ["redirectUri", "redirect_uri", "callback_url", "mcp_oauth_callback_url"];
const PORT: [&str; 4] = ["callbackPort", "callback_port", "redirectPort", "mcp_oauth_callback_port"];
const PARAMS: [(&str, &str); 2] = [("audience", "audiences"), ("resource", "oauth_resource")];

/// These stand beside `oauth`, and not in it.
const OF_ENTRY: [&str; 4] = ["scopes", "oauthClientId", "oauthScopes", "oauth_resource"];
/// Codex has these for all its servers.
const OF_FILE: [&str; 2] = ["mcp_oauth_callback_url", "mcp_oauth_callback_port"];

pub struct OAuthKeys<'a> {
    written: Map<String, Value>,
    host: Host,
    variables: &'a Variables<'a>,
}

impl<'a> OAuthKeys<'a> {
    /// Empty where OAuth is turned off.
    pub fn take(keys: &mut Keys, found: &Found, variables: &'a Variables<'a>) -> Self {
        let mut written: Map<_, _> = OF_FILE.iter().map(|&key| (key.to_owned(), found.document[key].clone())).collect();
        written.extend(OF_ENTRY.map(|key| (key.to_owned(), keys.take(key))));
        for key in ["oauth", "auth"] {
            // `oauth: false` only turns a login off, and a run never starts one.
            if keys.peek(key).is_object() || keys.peek(key).is_boolean() {
                written.extend(keys.take(key).as_object().cloned().unwrap_or_default());
            }
        }
        written.retain(|_, value| !value.is_null());
        if written.shift_remove("enabled") == Some(false.into()) {
            written.clear();
        }
        Self { written, host: found.host, variables }
    }

    /// The host's client beneath the suite's `own` settings, unless those have credentials themselves.
    pub fn client(&mut self, own: Option<&Auth>, secrets: &Secrets) -> Result<Option<Auth>> {
        let own = own.cloned().unwrap_or_default();
        if (Auth { scope: None, issuer: None, params: Params::new(), ..own.clone() }) != Auth::default() {
            self.remove(&[&CLIENT_ID[..], &CLIENT_SECRET, &SCOPE].concat());
            return Ok(None);
        }
        let (id, secret, scope) = (self.text(&CLIENT_ID)?, self.text(&CLIENT_SECRET)?, self.text(&SCOPE)?);
        if let Some(secret) = &secret {
            secrets.add_credential("client_secret", secret);
        }
        let [client_id, client_secret, scope] = [id, secret, scope].map(|value| value.as_deref().map(literal));
        let has_client = client_id.is_some() || client_secret.is_some() || scope.is_some();
        Ok(has_client.then(|| Auth { client_id, client_secret, scope: own.scope.or(scope), ..own }))
    }

    /// `None` if the entry says nothing about a login.
    pub fn login(&mut self, locator: &str, has_client: bool, keys: &Keys) -> Result<Option<HostLogin>> {
        let urls = NamedUrls { authorization: self.url("authorizationUrl", keys)?, token: self.url("tokenUrl", keys)? };
        let redirect_uri = self.redirect_uri(keys)?;
        let mut params = Params::new();
        for (name, key) in PARAMS {
            params.extend(self.text(&[key])?.filter(|value| !value.is_empty()).map(|value| (name.to_owned(), value)));
        }
        let has_any = has_client || !urls.is_empty() || redirect_uri.is_some() || !params.is_empty();
        Ok(has_any.then(|| HostLogin { locator: locator.into(), has_client, urls, redirect_uri, params }))
    }

    pub fn left_over(self) -> Vec<String> {
        self.written.keys().map(|key| format!("oauth.{key}")).collect()
    }

    /// A service compares it letter by letter, so a port stands for the address that the host would make of it.
    fn redirect_uri(&mut self, keys: &Keys) -> Result<Option<String>> {
        let host = if self.written.contains_key("redirectPort") { Host::Copilot } else { self.host };
        let port = match self.text(&PORT)?.map(|port| port.parse::<u16>()) {
            None => None,
            Some(Ok(port @ 1..)) => Some(port),
            Some(_) => return Err(keys.fault("needs a number from 1 to 65535 as the port of its OAuth callback")),
        };
        if let Some(written) = self.peek(&REDIRECT_URI)?
            && let Ok(mut url) = Url::parse(&written)
        {
            let complete = match url.port() {
                Some(_) => Some(written),
                None => port.and_then(|port| url.set_port(Some(port)).ok()).map(|()| url.into()),
            };
            // Any other is left over, and a client that registers itself does without it.
            if let Some(uri) = complete.filter(|uri| can_listen_at(uri)) {
                self.remove(&REDIRECT_URI);
                return Ok(Some(uri));
            }
        }
        Ok(port.map(|port| match host {
            Host::Opencode => format!("http://127.0.0.1:{port}/mcp/oauth/callback"),
            Host::Codex => format!("http://127.0.0.1:{port}/callback"),
            Host::Copilot => format!("http://127.0.0.1:{port}/"),
            _ => format!("http://localhost:{port}/callback"),
        }))
    }

    fn url(&mut self, key: &str, keys: &Keys) -> Result<Option<String>> {
        match self.text(&[key])?.map(|url| Url::parse(&url)) {
            None => Ok(None),
            Some(Ok(url)) if matches!(url.scheme(), "http" | "https") => Ok(Some(url.into())),
            Some(_) => Err(keys.fault(&format!("needs an http:// or https:// address as `oauth.{key}`"))),
        }
    }

    fn text(&mut self, names: &[&str]) -> Result<Option<String>> {
        let value = self.peek(names)?;
        self.remove(names);
        Ok(value)
    }

    /// The first of `names` that is there, expanded. The items of a list are joined by spaces.
    fn peek(&self, names: &[&str]) -> Result<Option<String>> {
        let Some(value) = names.iter().find_map(|&name| self.written.get(name)) else { return Ok(None) };
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        self.variables.expand(&items.iter().map(text::of_json).collect::<Vec<_>>().join(" ")).map(Some)
    }

    fn remove(&mut self, names: &[&str]) {
        self.written.retain(|key, _| !names.contains(&key.as_str()));
    }
}
