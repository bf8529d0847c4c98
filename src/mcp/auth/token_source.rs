//! Where a run's OAuth tokens come from. Sessions and processes take turns at a source, and one that finds a newer
//! token there takes it, so that a refresh token is spent only once.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use super::advice::login_command;
use super::authorization_server::{AuthorizationServer, Refresh};
use super::credentials::OAuthSettings;
use super::discovery::is_same_issuer;
use super::grant::{Client, Grant};
use super::host_login::NamedUrls;
use super::refusal::quote;
use super::requests::Requests;
use super::store::GrantFile;
use crate::mcp::target::Endpoint;
use crate::record::{Fault, Result};
use crate::support::environment::Environment;
use crate::support::sync::locked;

type SharedGrant = Arc<tokio::sync::Mutex<Option<Grant>>>;

/// Why a session wants a token.
#[derive(Clone, Default)]
pub struct Need {
    /// The access token that will not do.
    pub stale_token: Option<String>,
    /// From the response that refused it.
    pub challenge: Option<String>,
    /// Set if it was refused for lack of these scopes.
    pub scopes: Option<Vec<String>>,
    /// There is a token to go on with, so a busy authorization server is not waited for.
    pub has_fallback: bool,
}

impl Need {
    fn is_met_by(&self, grant: &Grant) -> bool {
        let has_scopes = self.scopes.iter().flatten().all(|scope| grant.scopes.contains(scope));
        let is_fresh = !grant.access_token.is_empty() && self.stale_token.as_ref() != Some(&grant.access_token);
        is_fresh && has_scopes && !grant.is_due()
    }

    fn challenge_or_that_of(&self, grant: Option<&Grant>) -> Option<String> {
        self.challenge.clone().or_else(|| grant?.challenge.clone())
    }
}

pub struct TokenSource {
    endpoint: Endpoint,
    settings: OAuthSettings,
    environment: Environment,
}

impl TokenSource {
    pub fn new(endpoint: &Endpoint, environment: &Environment) -> Self {
        let settings = endpoint.credentials.oauth_settings();
        Self { endpoint: endpoint.clone(), settings, environment: environment.clone() }
    }

    /// `None` if the server has no `auth`, and the user has not logged in.
    pub async fn grant(&self, need: &Need) -> Result<Option<Grant>> {
        let was_refused = need.stale_token.is_some() || need.scopes.is_some();
        let fallback = if was_refused { None } else { self.current().await };
        let need = &Need { has_fallback: fallback.is_some(), ..need.clone() };
        let outcome = match &self.settings.refresh_token {
            _ if self.settings.uses_login() => self.by_login(need).await,
            Some(token) => self.by_refresh_token(token, need).await.map(Some),
            None => self.by_client_credentials(need).await.map(Some),
        };
        match (outcome, fallback) {
            // Renewal starts early, so the old token may still be good. If not, its 401 leads to another attempt.
            (Err(_), Some(old)) => Ok(Some(Grant { renew_at: None, ..old })),
            (outcome, _) => outcome,
        }
    }

    /// The last token for these settings, even if it is due.
    async fn current(&self) -> Option<Grant> {
        let grant = match &self.settings.refresh_token {
            _ if self.settings.uses_login() => self.login_file().read().ok()?.filter(|grant| self.fits_settings(grant)),
            Some(token) => self.refresh_file(token).read().ok()?.filter(|grant| self.was_refreshed_as_set(grant)),
            None => self.shared_grant().lock().await.clone(),
        };
        grant.filter(|grant| !grant.access_token.is_empty())
    }

    fn login_file(&self) -> GrantFile {
        GrantFile::of_login(&self.endpoint.resource(), &self.environment)
    }

    fn refresh_file(&self, given_token: &str) -> GrantFile {
        GrantFile::of_refresh_token(&self.endpoint.resource(), &self.client().id, given_token, &self.environment)
    }

    fn shared_grant(&self) -> SharedGrant {
        static GRANTS: LazyLock<Mutex<HashMap<Endpoint, SharedGrant>>> = LazyLock::new(Mutex::default);
        locked(&GRANTS).entry(self.endpoint.clone()).or_default().clone()
    }

    async fn by_login(&self, need: &Need) -> Result<Option<Grant>> {
        let file = self.login_file();
        let read = || -> Result<_> { Ok(file.read()?.filter(|grant| self.fits_settings(grant))) };
        let Some(grant) = read()? else { return self.without_login() };
        // Whether a token that cannot be refreshed is still good is for the server to say.
        let is_worth_trying = need.stale_token.is_none() && grant.refresh_token.is_none();
        if need.is_met_by(&grant) || is_worth_trying {
            return Ok(Some(grant));
        }
        let locked_file = file.lock().await?;
        let Some(mut grant) = read()? else { return self.without_login() };
        if need.is_met_by(&grant) {
            return Ok(Some(grant));
        }
        if let Some(scopes) = &need.scopes {
            let command = login_command(&self.endpoint, &grant.scopes_with(scopes));
            return Err(self.lacks_scopes(&grant, scopes, &format!("Run `{command}`.")));
        }
        let advice = format!("Run `{}`.", login_command(&self.endpoint, &grant.scopes));
        let ended = format!("The login to {} is no longer valid", self.endpoint.url_label());
        if grant.refresh_token.is_none() {
            return Err(Fault::suite(format!("{ended}. {advice}")));
        }
        // The host's file may have got a new secret since the login.
        grant.client.secret = self.settings.client_secret.clone().or(grant.client.secret);
        grant.params.extend(self.settings.all_params());
        match self.discover(need, Some(&grant), grant.named_urls.clone()).await?.refresh(&grant, &[], &advice).await? {
            Refresh::Done(fresh) => {
                locked_file.write(&fresh)?;
                Ok(Some(*fresh))
            }
            Refresh::Unfinished(kept, fault) => {
                locked_file.write(&kept)?;
                Err(fault)
            }
            Refresh::Rejected(reason) => {
                // Or every other trial would present the dead token again.
                locked_file.write(&Grant { refresh_token: None, ..grant })?;
                Err(Fault::suite(format!("{ended}: {reason}. {advice}")))
            }
        }
    }

    fn fits_settings(&self, grant: &Grant) -> bool {
        let OAuthSettings { client_id, issuer, .. } = &self.settings;
        client_id.as_ref().is_none_or(|id| *id == grant.client.id)
            && issuer.as_ref().is_none_or(|issuer| is_same_issuer(issuer, &grant.issuer))
    }

    fn was_refreshed_as_set(&self, grant: &Grant) -> bool {
        grant.requested_scopes == self.settings.scopes && grant.params == self.settings.all_params()
    }

    /// A suite that has `auth` must not be run as nobody, on a server that allows it.
    fn without_login(&self) -> Result<Option<Grant>> {
        if !self.settings.requires_token() {
            return Ok(None);
        }
        let label = self.endpoint.url_label();
        let problem = match &self.settings.host {
            Some(host) => format!("The server {} is set up for OAuth", host.locator),
            None => format!("The `auth` of {label} has no `client_secret` or `refresh_token`"),
        };
        Err(Fault::suite(format!("{problem}, and no login matches it. Run `{}`.", login_command(&self.endpoint, &[]))))
    }

    async fn by_refresh_token(&self, given_token: &str, need: &Need) -> Result<Grant> {
        let client = self.client();
        let file = self.refresh_file(given_token);
        let locked_file = file.lock().await?;
        let stored = file.read()?;
        if let Some(grant) = &stored {
            if need.is_met_by(grant) && self.was_refreshed_as_set(grant) {
                return Ok(grant.clone());
            }
            if let Some(scopes) = &need.scopes {
                let advice =
                    "Get a refresh token with more from `mcp-eval login --print-token --scope`, and check `scope`.";
                return Err(self.lacks_scopes(grant, scopes, advice));
            }
        }
        let advice = match self.settings.client_id {
            Some(_) => "Check `client_id`, `client_secret` and `scope`.",
            None => "Give `auth` the `client_id` that the token was issued to.",
        };
        let mut server = self.discover(need, stored.as_ref(), self.settings.named_urls()).await?;
        let params = self.settings.all_params();
        let old = match stored {
            Some(grant) => Grant { client, params, ..grant },
            None => Grant {
                issuer: server.issuer().into(),
                client,
                params,
                refresh_token: Some(given_token.into()),
                ..Grant::default()
            },
        };
        match server.refresh(&old, &self.settings.scopes, advice).await? {
            Refresh::Done(fresh) => {
                locked_file.write(&fresh)?;
                Ok(*fresh)
            }
            Refresh::Unfinished(kept, fault) => {
                locked_file.write(&kept)?;
                Err(fault)
            }
            Refresh::Rejected(reason) => {
                // A test server that has restarted may know the given token again.
                locked_file.remove()?;
                Err(Fault::suite(format!(
                    "The `refresh_token` for {} was rejected: {reason}. It may have expired, or been replaced when \
                     another machine used it. Get a new one from `mcp-eval login --print-token`. {advice}",
                    self.endpoint.url_label()
                )))
            }
        }
    }

    /// These tokens can be had again at any time, so they are never stored.
    async fn by_client_credentials(&self, need: &Need) -> Result<Grant> {
        let shared = self.shared_grant();
        let mut current = shared.lock().await;
        let mut scopes = self.settings.scopes.clone();
        if let Some(grant) = &*current {
            // A later run in this process has a set of secrets of its own.
            grant.add_secrets(&self.environment.secrets);
            if need.is_met_by(grant) {
                return Ok(grant.clone());
            }
            match &need.scopes {
                // The user may have narrowed `scope` to keep the evals from writing.
                Some(wanted) if !scopes.is_empty() => {
                    return Err(self.lacks_scopes(grant, wanted, "If the evals may use it, add it to `auth.scope`."));
                }
                wanted if scopes.is_empty() => scopes = grant.scopes_with(wanted.as_deref().unwrap_or_default()),
                _ => {}
            }
        }
        let mut server = self.discover(need, current.as_ref(), self.settings.named_urls()).await?;
        let fresh = server.exchange_client_credentials(&self.client(), &scopes).await?;
        Ok(current.insert(fresh).clone())
    }

    /// OAuth reads an empty parameter as none, so an empty id stands for a client that is not named.
    fn client(&self) -> Client {
        let id = self.settings.client_id.clone().unwrap_or_default();
        Client { id, secret: self.settings.client_secret.clone(), ..Client::default() }
    }

    async fn discover(&self, need: &Need, grant: Option<&Grant>, urls: NamedUrls) -> Result<AuthorizationServer> {
        let requests = Requests::new(&self.endpoint, &self.environment);
        let requests = if need.has_fallback { requests.without_retries() } else { requests };
        AuthorizationServer::discover(requests, need.challenge_or_that_of(grant), urls, grant).await
    }

    fn lacks_scopes(&self, grant: &Grant, wanted: &[String], advice: &str) -> Fault {
        let label = self.endpoint.url_label();
        if wanted.iter().all(|scope| grant.scopes.contains(scope)) {
            return Fault::suite(format!(
                "The server {label} wants more scope (HTTP 403), but names none that the token lacks. Check what the \
                 account may do, and which scope the tool needs."
            ));
        }
        let wanted = quote(&self.environment.secrets, &wanted.join(" "));
        Fault::suite(format!("The server {label} wants the scope \"{wanted}\" (HTTP 403). {advice}"))
    }
}
