//! What an authorization server has granted. This is a stored format.

use reqwest::header::HeaderValue;
use serde::{Deserialize, Serialize};

use super::host_login::NamedUrls;
use super::params::{self, Params};
use crate::record::{Fault, Result};
use crate::support::secrets::Secrets;

/// A token is renewed this long before it expires, or halfway if its life is short.
const RENEWAL_MARGIN_MS: i64 = 30_000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    pub secret: Option<String>,
    /// The user registered it, so the next login uses it again.
    pub is_preregistered: bool,
    /// Set where the user chose it.
    pub redirect_uri: Option<String>,
    /// The `token_endpoint_auth_method` that its registration gave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auth_method: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Grant {
    /// The authorization server's issuer, or its token endpoint if it names none.
    pub issuer: String,
    /// The user named that issuer, so it stays trusted where its metadata is found at another address.
    #[serde(default)]
    pub is_issuer_trusted: bool,
    /// The server's `WWW-Authenticate` header, which leads to the authorization server.
    pub challenge: Option<String>,
    /// Kept so that a refresh goes to the same place, however the server is named later.
    #[serde(default, skip_serializing_if = "NamedUrls::is_empty")]
    pub named_urls: NamedUrls,
    pub client: Client,
    pub access_token: String,
    pub refresh_token: Option<String>,
    pub scopes: Vec<String>,
    /// The `scope` setting under which it was refreshed.
    pub requested_scopes: Vec<String>,
    /// What the login asked for. Entra may grant a scope under a name that it does not take back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub login_scopes: Vec<String>,
    #[serde(default, skip_serializing_if = "Params::is_empty")]
    pub params: Params,
    /// In milliseconds since the Unix epoch.
    pub renew_at: Option<i64>,
}

impl Grant {
    pub(super) fn renewal_time(lifetime_seconds: u64) -> i64 {
        let lifetime = i64::try_from(lifetime_seconds).unwrap_or(i64::MAX).saturating_mul(1000);
        now().saturating_add(lifetime - RENEWAL_MARGIN_MS.min(lifetime / 2))
    }

    pub(super) fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= now())
    }

    pub(super) fn header(&self) -> Result<HeaderValue> {
        HeaderValue::try_from(format!("Bearer {}", self.access_token))
            .map_err(|_| Fault::server("The authorization server gave a token with a character that HTTP forbids."))
    }

    /// What is of use for another server.
    pub(super) fn without_access_token(self) -> Self {
        Self { access_token: String::new(), renew_at: Some(0), challenge: None, ..self }
    }

    /// Its own scopes, then those of `more` that it lacks.
    pub(super) fn scopes_with(&self, more: &[String]) -> Vec<String> {
        let lacking = more.iter().filter(|scope| !self.scopes.contains(scope));
        self.scopes.iter().chain(lacking).cloned().collect()
    }

    /// With no access token, so that the next request refreshes again.
    pub(super) fn with_refresh_token_of(&self, fresh: &Self) -> Self {
        Self { access_token: String::new(), refresh_token: fresh.refresh_token.clone(), ..self.clone() }
    }

    pub(super) fn add_secrets(&self, secrets: &Secrets) {
        secrets.add(&self.access_token);
        self.params.iter().for_each(|(name, value)| params::add_secret(name, value, secrets));
        for (name, value) in [("refresh_token", &self.refresh_token), ("client_secret", &self.client.secret)] {
            if let Some(value) = value {
                secrets.add_credential(name, value);
            }
        }
    }
}

fn now() -> i64 {
    chrono::Utc::now().timestamp_millis()
}
