//! Logging in with the authorization code grant, and out again.

use std::path::PathBuf;

use reqwest::Url;

use super::authorization_server::{AuthorizationServer, OFFLINE_ACCESS};
use super::callback::{Listener, parameter};
use super::discovery::is_same_issuer;
use super::grant::{Client, Grant};
use super::params;
use super::refusal::quote;
use super::requests::Requests;
use super::store::GrantFile;
use crate::mcp::target::{Endpoint, Target, TargetKind};
use crate::record::{Fault, Result};
use crate::support::environment::Environment;
use crate::support::secrets::Secrets;

/// How a service refuses a scope. Keycloak says the first to a client that lacks `offline_access`, the second to a user
/// who lacks that role, and the third to a registration that its policy forbids.
const SCOPE_REFUSALS: [&str; 4] = ["invalid_scope", "not_allowed", "insufficient_scope", "invalid_client_metadata"];

/// The scopes that a login asks for.
struct Scopes {
    all: Vec<String>,
    /// The user did not ask for `offline_access`, so a login can do without it.
    may_drop_offline_access: bool,
}

impl Scopes {
    /// Whether that changed them.
    fn drop_offline_access(&mut self) -> bool {
        self.all.extract_if(.., |scope| self.may_drop_offline_access && scope == OFFLINE_ACCESS).count() > 0
    }
}

/// A login that waits for the user.
pub struct Login {
    /// The page on which the user logs in.
    pub url: Url,
    scopes: Scopes,
    server: AuthorizationServer,
    client: Client,
    listener: Listener,
    file: GrantFile,
    secrets: Secrets,
}

impl Login {
    /// The client is that of the server's `auth`, or the one that the user gave last time, or a newly registered one.
    pub async fn start(target: &Target, redirect_uri: Option<&str>, environment: &Environment) -> Result<Self> {
        let endpoint = endpoint_of(target)?;
        let settings = endpoint.credentials.oauth_settings();
        let file = GrantFile::of_login(&endpoint.resource(), environment);
        // A file that cannot be read is about to be replaced.
        let earlier = file.read().ok().flatten();
        let requests = Requests::new(endpoint, environment);
        let mut server = AuthorizationServer::discover(requests, None, settings.named_urls(), earlier.as_ref()).await?;
        if !server.has_metadata && server.challenge.is_none() {
            return Err(Fault::suite(format!(
                "The server {target} asks for no credentials and publishes no OAuth metadata, so there is nothing to \
                 log in to. If it should, check the URL."
            )));
        }

        let earlier = earlier.filter(|grant| is_same_issuer(&grant.issuer, server.issuer()));
        if let Some(grant) = &earlier {
            server.set_params(grant.params.clone().into_iter().chain(settings.all_params()).collect());
        }
        let earlier = earlier.map(|grant| grant.client).filter(|client| client.is_preregistered);
        let known = match settings.client_id {
            Some(id) => {
                let same = earlier.filter(|client| client.id == id).unwrap_or_default();
                Some(Client { id, secret: settings.client_secret.or(same.secret), is_preregistered: true, ..same })
            }
            None => earlier,
        };
        let redirect_uri = redirect_uri.map(str::to_owned).or_else(|| settings.host?.redirect_uri);
        let redirect_uri = redirect_uri.or_else(|| known.as_ref()?.redirect_uri.clone());
        let listener = Listener::bind(redirect_uri.as_deref()).await?;
        let mut scopes = Scopes {
            all: server.scopes_for_login(&settings.scopes).await,
            may_drop_offline_access: !settings.scopes.iter().any(|scope| scope == OFFLINE_ACCESS),
        };
        let client = match known {
            Some(client) => Client { redirect_uri, ..client },
            None => match server.register(&listener.redirect_uri, &scopes.all).await {
                Err(_) if server.refused_with(&SCOPE_REFUSALS) && scopes.drop_offline_access() => {
                    server.register(&listener.redirect_uri, &scopes.all).await?
                }
                registered => registered?,
            },
        };
        let url = server.authorization_url(&client, &listener.redirect_uri, &scopes.all).await?;
        Ok(Self { url, scopes, server, client, listener, file, secrets: environment.secrets.clone() })
    }

    /// Fails where `save` would.
    pub async fn check_storage(&self) -> Result<()> {
        self.file.lock().await.map(drop)
    }

    /// The address to which the browser was sent back.
    pub async fn wait_for_browser(&self) -> Result<Url> {
        self.listener.wait_for(&self.state()).await
    }

    /// The same from text that the user pasted, if it belongs to this login.
    pub fn read_pasted(&self, text: &str) -> Option<Url> {
        let (_, query) = text.trim().split_once('?')?;
        let url = Url::parse(&format!("http://localhost/?{query}")).ok()?;
        let has_outcome = parameter(&url, "code").or(parameter(&url, "error")).is_some();
        (has_outcome && parameter(&url, "state") == Some(self.state())).then_some(url)
    }

    /// `None` if the service refused an `offline_access` that the user had not asked for. The login then waits again,
    /// at a `url` without that scope.
    pub async fn finish(&mut self, callback: &Url) -> Result<Option<Grant>> {
        let fault = match self.redeem(callback).await {
            Ok(grant) => return Ok(Some(Grant { login_scopes: self.scopes.all.clone(), ..grant })),
            Err(fault) => fault,
        };
        let is_about_scope = match parameter(callback, "error") {
            Some(code) => SCOPE_REFUSALS.contains(&code.as_str()),
            None => self.server.refused_with(&SCOPE_REFUSALS),
        };
        if !is_about_scope || !self.scopes.drop_offline_access() {
            return Err(fault);
        }
        self.url = self.server.authorization_url(&self.client, &self.listener.redirect_uri, &self.scopes.all).await?;
        Ok(None)
    }

    fn state(&self) -> String {
        self.url.query_pairs().filter(|(name, _)| name == "state").last().unwrap_or_default().1.into_owned()
    }

    async fn redeem(&self, callback: &Url) -> Result<Grant> {
        let issuer = parameter(callback, "iss").filter(|_| self.server.checks_issuer());
        if let Some(code) = parameter(callback, "code") {
            self.secrets.add_credential("code", &code);
            return self.server.exchange_code(&self.client, &code, &self.state(), issuer.as_deref()).await;
        }
        // RFC 9207: an error from another issuer is not to be taken for this one's.
        if issuer.is_some_and(|issuer| issuer != self.server.issuer()) {
            return Err(Fault::server("The browser came back from another authorization server. Log in again."));
        }
        let reasons: Vec<_> =
            ["error", "error_description"].iter().filter_map(|name| parameter(callback, name)).collect();
        let reason =
            if reasons.is_empty() { "no reason was given".into() } else { quote(&self.secrets, &reasons.join(": ")) };
        Err(Fault::suite(format!(
            "The login was refused: {reason}. Check the account and --scope, and log in again. {}",
            params::ADVICE
        )))
    }

    /// Gives the file's path.
    pub async fn save(&self, grant: &Grant) -> Result<PathBuf> {
        self.file.lock().await?.write(grant)
    }
}

/// Whether there were tokens to delete.
pub async fn logout(target: &Target, environment: &Environment) -> Result<bool> {
    let mut had_tokens = false;
    for file in GrantFile::all_of(&endpoint_of(target)?.resource(), environment) {
        had_tokens |= file.lock().await?.remove()?;
    }
    Ok(had_tokens)
}

fn endpoint_of(target: &Target) -> Result<&Endpoint> {
    let TargetKind::Http(endpoint) = &target.kind else {
        return Err(Fault::suite(format!(
            "{target} is a program, and only a server with a URL has a login. Give its URL."
        )));
    };
    Ok(endpoint)
}
