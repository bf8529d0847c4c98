//! A server's `auth` setting, checked and with its variables expanded.

use super::host_login::{HostLogin, NamedUrls};
use super::params::{self, Params};
use crate::record::{Fault, Result};
use crate::suite::Auth;
use crate::support::environment::Environment;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Credentials {
    /// The headers or the URL hold them.
    Fixed,
    /// Prints a bearer token. The shell expands its variables, so their values never become code.
    Command(String),
    OAuth(Box<OAuthSettings>),
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct OAuthSettings {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub refresh_token: Option<String>,
    pub scopes: Vec<String>,
    pub issuer: Option<String>,
    pub params: Params,
    pub host: Option<HostLogin>,
}

impl Credentials {
    pub fn new(auth: Option<&Auth>, has_authorization_header: bool, environment: &Environment) -> Result<Self> {
        let Some(auth) = auth else {
            return Ok(if has_authorization_header { Self::Fixed } else { Self::OAuth(Box::default()) });
        };
        let has_oauth_keys = Auth { command: None, ..auth.clone() } != Auth::default();
        match (&auth.command, has_oauth_keys) {
            (Some(command), false) => Ok(Self::Command(command.clone())),
            (None, true) => Ok(Self::OAuth(OAuthSettings::new(auth, environment)?.into())),
            (Some(_), true) => {
                Err(Fault::suite("`auth.command` takes no other key beside it. Remove one or the other."))
            }
            (None, false) => Err(Fault::suite(
                "`auth` is empty. Give it `command`, or `client_id` and `client_secret`, or `refresh_token`. To use \
                 the token of `mcp-eval login`, remove it.",
            )),
        }
    }

    /// Whether `mcp-eval login` is the way to get a token.
    pub fn uses_login(&self) -> bool {
        matches!(self, Self::OAuth(settings) if settings.uses_login())
    }

    /// The defaults, where the credentials are not OAuth's.
    pub(super) fn oauth_settings(&self) -> OAuthSettings {
        match self {
            Self::OAuth(settings) => *settings.clone(),
            Self::Fixed | Self::Command(_) => OAuthSettings::default(),
        }
    }
}

impl OAuthSettings {
    pub(super) fn uses_login(&self) -> bool {
        self.has_client_of_host() || (self.client_secret.is_none() && self.refresh_token.is_none())
    }

    pub(super) fn has_client_of_host(&self) -> bool {
        self.host.as_ref().is_some_and(|host| host.has_client)
    }

    /// A host's redirect address or parameters only say how to log in, should the server ask.
    pub(super) fn requires_token(&self) -> bool {
        let names_urls = self.host.as_ref().is_some_and(|host| !host.urls.is_empty());
        names_urls || Self { host: None, ..self.clone() } != Self::default()
    }

    /// Those of a host's file, with those of `auth` on top.
    pub(super) fn all_params(&self) -> Params {
        self.host.iter().flat_map(|host| host.params.clone()).chain(self.params.clone()).collect()
    }

    /// None beside an `issuer`, which alone may get the credentials.
    pub(super) fn named_urls(&self) -> NamedUrls {
        self.host.as_ref().filter(|_| self.issuer.is_none()).map(|host| host.urls.clone()).unwrap_or_default()
    }

    fn new(auth: &Auth, environment: &Environment) -> Result<Self> {
        let expand = |key: &str, value: &Option<String>| {
            let Some(value) = value else { return Ok(None) };
            let expanded = environment.expand(value)?.trim().to_owned();
            // A secret that a CI job lacks arrives empty, and must not select another grant.
            if expanded.is_empty() {
                return Err(Fault::suite(format!("`auth.{key}` is empty. Give it a value, or set its variable.")));
            }
            Ok(Some(expanded))
        };
        if auth.client_secret.is_some() && auth.client_id.is_none() {
            return Err(Fault::suite("`auth.client_secret` needs the `client_id` that it belongs to."));
        }
        Ok(Self {
            client_id: expand("client_id", &auth.client_id)?,
            client_secret: expand("client_secret", &auth.client_secret)?,
            refresh_token: expand("refresh_token", &auth.refresh_token)?,
            scopes: split_scopes(&expand("scope", &auth.scope)?.unwrap_or_default()),
            issuer: expand("issuer", &auth.issuer)?,
            params: params::checked(&auth.params, environment)?,
            host: None,
        })
    }
}

pub fn add_auth_secrets(auth: &Auth, environment: &Environment) {
    for (key, value) in [("client_secret", &auth.client_secret), ("refresh_token", &auth.refresh_token)] {
        if let Some(Ok(value)) = value.as_deref().map(|value| environment.expand(value)) {
            environment.secrets.add_credential(key, &value);
        }
    }
    for (name, value) in &auth.params {
        params::add_secret(name, &environment.expand(value).unwrap_or_default(), &environment.secrets);
    }
}

pub fn split_scopes(scope: &str) -> Vec<String> {
    scope.split_whitespace().map(str::to_owned).collect()
}
