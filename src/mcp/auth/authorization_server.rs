//! Finding a server's authorization server, and asking it for tokens.

use std::sync::Arc;

use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, ClientCredentialsConfig, CredentialStore,
    InMemoryCredentialStore, OAuthClientConfig, StoredCredentials,
};
use serde_json::json;

use super::credentials::split_scopes;
use super::discovery::{self, find_metadata, is_same_issuer};
use super::grant::{Client, Grant};
use super::host_login::NamedUrls;
use super::params::{self, Params};
use super::refusal::{explain, quote};
use super::requests::Requests;
use crate::mcp::target::Endpoint;
use crate::record::{Fault, Result};
use crate::support::secrets::Secrets;

const CLIENT_NAME: &str = "mcp-evals";
pub const OFFLINE_ACCESS: &str = "offline_access";

pub enum Refresh {
    Done(Box<Grant>),
    /// It gave a new refresh token, which must be kept, but no access token that will do.
    Unfinished(Box<Grant>, Fault),
    /// The token is of no more use. Holds the reason.
    Rejected(String),
}

pub struct AuthorizationServer {
    manager: AuthorizationManager,
    /// Where the manager reads and leaves tokens.
    tokens: InMemoryCredentialStore,
    metadata: AuthorizationMetadata,
    /// False where the endpoints are the defaults of protocol 2025-03-26.
    pub has_metadata: bool,
    is_issuer_trusted: bool,
    pub challenge: Option<String>,
    named_urls: NamedUrls,
    requests: Arc<Requests>,
    endpoint: Endpoint,
    secrets: Secrets,
}

impl AuthorizationServer {
    /// Asks the server for a challenge unless one is given. An issuer that the user named for an `earlier` grant stays trusted.
    pub async fn discover(
        requests: Requests,
        challenge: Option<String>,
        named_urls: NamedUrls,
        earlier: Option<&Grant>,
    ) -> Result<Self> {
        let requests = Arc::new(requests);
        let (endpoint, secrets) = (requests.endpoint.clone(), requests.environment.secrets.clone());
        let challenge = match challenge {
            Some(challenge) => Some(challenge),
            None => requests.ask_for_challenge().await?,
        };
        let tokens = InMemoryCredentialStore::new();
        let issuer = endpoint.credentials.oauth_settings().issuer;
        let set_up = async {
            let mut manager =
                AuthorizationManager::new_with_oauth_http_client(endpoint.resource(), requests.clone()).await?;
            manager.set_credential_store(tokens.clone());
            if let Some(issuer) = &issuer {
                manager.set_expected_issuer(issuer)?;
            }
            Ok(manager)
        };
        let mut manager = set_up.await.map_err(|error| discovery::failure(&requests, &error, "Check the URL."))?;
        let earlier_issuer = earlier.filter(|grant| grant.is_issuer_trusted).map(|grant| grant.issuer.as_str());
        let trusted = issuer.as_deref().or(earlier_issuer);
        let found = match find_metadata(&mut manager, &requests, challenge.as_deref(), trusted).await {
            Ok(found) => Some(found),
            // People name the endpoints where the server's metadata is of no use.
            Err(_) if named_urls.has_both() => None,
            Err(fault) => return Err(fault),
        };
        let is_discovered = found.as_ref().is_some_and(|found| found.is_published);
        let has_metadata = is_discovered || named_urls.has_both();
        if !has_metadata && !named_urls.is_empty() {
            return Err(Fault::suite(format!(
                "The server {} publishes no OAuth metadata, so its `oauth` needs both `authorizationUrl` and `tokenUrl`.",
                endpoint.url_label()
            )));
        }
        // Beside named endpoints, none is guessed.
        let found = found.filter(|_| is_discovered || named_urls.is_empty());
        let metadata = named_urls.replace_in(found.map(|found| found.metadata).unwrap_or_default());
        manager.set_metadata(metadata.clone());
        let is_issuer_trusted =
            trusted.zip(metadata.issuer.as_deref()).is_some_and(|(one, other)| is_same_issuer(one, other));
        // The user vouches for these endpoints, and so for a login page on another origin.
        manager.set_allow_missing_response_issuer(is_issuer_trusted || named_urls.has_both());
        Ok(Self {
            manager,
            tokens,
            metadata,
            has_metadata,
            is_issuer_trusted,
            challenge,
            named_urls,
            requests,
            endpoint,
            secrets,
        })
    }

    /// False where the user named both endpoints: no issuer is known then, and the server cannot mix two up.
    pub fn checks_issuer(&self) -> bool {
        !self.named_urls.has_both()
    }

    /// As rmcp names the source of a token.
    pub fn issuer(&self) -> &str {
        self.metadata.issuer.as_deref().unwrap_or(&self.metadata.token_endpoint)
    }

    /// In place of those of the server's `auth`.
    pub fn set_params(&self, params: Params) {
        self.requests.set_params(params);
    }

    /// `given`, or else those that the server asks for, with the scope that earns a refresh token.
    pub async fn scopes_for_login(&self, given: &[String]) -> Vec<String> {
        if given.is_empty() {
            return self.manager.select_initial_scopes(&[]).await;
        }
        let has_offline_access = |scopes: &[String]| scopes.iter().any(|scope| scope == OFFLINE_ACCESS);
        let mut scopes = given.to_vec();
        if self.metadata.scopes_supported.as_deref().is_some_and(has_offline_access) && !has_offline_access(given) {
            scopes.push(OFFLINE_ACCESS.into());
        }
        scopes
    }

    pub async fn register(&mut self, redirect_uri: &str, scopes: &[String]) -> Result<Client> {
        let advice = if self.has_metadata {
            "Check --scope, or register a client with the service, and give --client-id and --redirect-uri."
        } else {
            "The server publishes no OAuth metadata. If it takes an API key, give that with --header in place of a login."
        };
        let registered = self.manager.register_client(CLIENT_NAME, redirect_uri, &as_strs(scopes)).await;
        let config = registered.map_err(|error| self.fault("client registration", &error, advice))?;
        let auth_method = self.requests.last_reply()["token_endpoint_auth_method"].as_str().map(str::to_owned);
        Ok(Client { id: config.client_id, secret: config.client_secret, auth_method, ..Client::default() })
    }

    /// The page on which the user logs in.
    pub async fn authorization_url(&mut self, client: &Client, redirect_uri: &str, scopes: &[String]) -> Result<Url> {
        let build = async {
            self.configure_client(client, redirect_uri)?;
            Ok(Url::parse(&self.manager.get_authorization_url(&as_strs(scopes)).await?)?)
        };
        let mut url = build.await.map_err(|error| self.fault("login", &error, "Check the server's OAuth metadata."))?;
        self.requests.check_address(&url)?;
        params::add_to_query(&mut url, &self.requests.params());
        Ok(url)
    }

    pub async fn exchange_code(&self, client: &Client, code: &str, state: &str, issuer: Option<&str>) -> Result<Grant> {
        if let Err(error) = self.manager.exchange_code_for_token_with_issuer(code, state, issuer).await {
            let advice = match error {
                AuthError::AuthorizationServerMissingIssuer { .. } => {
                    "If its login page is on another origin and you trust that issuer, name it with --issuer.".into()
                }
                AuthError::AuthorizationServerMismatch { .. } => {
                    "The reply came from another server, so it is not used.".into()
                }
                _ => format!(
                    "Check --client-id and --client-secret if you gave them, and log in again. {}",
                    params::ADVICE
                ),
            };
            return Err(self.fault("login", &error, &advice));
        }
        self.granted(client).await
    }

    /// With no `scopes`, the new token has those of the old one. RFC 6749 leaves them out of the request then, and
    /// Salesforce refuses a request that has them. Entra refuses one that lacks them, or grants others, so it is asked
    /// a second time.
    pub async fn refresh(&mut self, old: &Grant, scopes: &[String], advice: &str) -> Result<Refresh> {
        // The token is only withheld: it is still good if the server goes back.
        if !is_same_issuer(&old.issuer, self.issuer()) {
            let server = self.endpoint.url_label();
            return Err(Fault::suite(format!(
                "The server {server} now uses another authorization server than the one that gave the token. {advice}"
            )));
        }
        self.set_params(old.params.clone());
        let mut outcome = self.refresh_once(old, scopes, advice).await;
        let known_scopes = [&old.login_scopes, &old.scopes].into_iter().find(|scopes| !scopes.is_empty()).cloned();
        let named = known_scopes.unwrap_or(self.manager.select_initial_scopes(&[]).await);
        if scopes.is_empty() && !named.is_empty() {
            match &outcome {
                Err(_) if self.refused_with(&["invalid_request", "invalid_scope", "invalid_target"]) => {
                    outcome = self.refresh_once(old, &named, advice).await;
                    // The login may have been granted less than it asked for.
                    if outcome.is_err() && self.refused_with(&["invalid_scope"]) && old.scopes != named {
                        outcome = self.refresh_once(old, &old.scopes, advice).await;
                    }
                }
                Ok(Refresh::Done(fresh)) if self.left_out_any_of(&old.scopes) => {
                    // `fresh` has the only good refresh token, so a failure must not replace it.
                    outcome = match self.refresh_once(fresh, &named, advice).await {
                        Err(fault) => return Ok(Refresh::Unfinished(old.with_refresh_token_of(fresh).into(), fault)),
                        second => second,
                    };
                }
                _ => {}
            }
        }
        if let Ok(Refresh::Done(fresh)) = &mut outcome {
            fresh.requested_scopes = scopes.to_vec();
            fresh.login_scopes.clone_from(&old.login_scopes);
            // A refresh never changes what the refresh token is good for.
            if scopes.is_empty() && !old.scopes.is_empty() {
                fresh.scopes.clone_from(&old.scopes);
            }
        }
        outcome
    }

    async fn refresh_once(&mut self, old: &Grant, scopes: &[String], advice: &str) -> Result<Refresh> {
        let refresh = async {
            let response = json!({ "access_token": "", "token_type": "bearer", "refresh_token": old.refresh_token });
            let stored =
                StoredCredentials::new(old.client.id.clone(), serde_json::from_value(response).ok(), Vec::new(), None);
            self.tokens.save(stored.with_issuer(Some(self.issuer().to_owned()))).await?;
            self.configure_client(&old.client, self.endpoint.resource().as_str())?;
            self.manager.set_refresh_scopes(scopes);
            self.manager.refresh_token().await
        };
        match refresh.await {
            Ok(_) => Ok(Refresh::Done(self.granted(&old.client).await?.into())),
            Err(AuthError::TokenRefreshRejected(reason)) => Ok(Refresh::Rejected(quote(&self.secrets, &reason))),
            Err(error) => Err(self.fault("token refresh", &error, &format!("{advice} {}", params::ADVICE))),
        }
    }

    /// Whether the last reply was an error with one of these codes.
    pub fn refused_with(&self, codes: &[&str]) -> bool {
        self.requests.last_reply()["error"].as_str().is_some_and(|code| codes.contains(&code))
    }

    /// Whether the last reply listed its token's scopes, and lacked one of these.
    fn left_out_any_of(&self, scopes: &[String]) -> bool {
        let listed = split_scopes(self.requests.last_reply()["scope"].as_str().unwrap_or_default());
        !listed.is_empty() && scopes.iter().any(|scope| scope != OFFLINE_ACCESS && !listed.contains(scope))
    }

    /// With no `scopes`, it asks for those that the server names.
    pub async fn exchange_client_credentials(&mut self, client: &Client, scopes: &[String]) -> Result<Grant> {
        let mut scopes = scopes.to_vec();
        if scopes.is_empty() {
            scopes = self.manager.select_initial_scopes(&[]).await;
            scopes.retain(|scope| scope != OFFLINE_ACCESS);
        }
        let exchange = async {
            let config = ClientCredentialsConfig::ClientSecret {
                client_id: client.id.clone(),
                client_secret: client.secret.clone().unwrap_or_default(),
                scopes: scopes.clone(),
                resource: self.resource_indicator(client).await?,
            };
            self.manager.validate_client_credentials_metadata(&config)?;
            self.manager.configure_client_credentials(&config)?;
            self.manager.exchange_client_credentials(&config).await
        };
        if let Err(error) = exchange.await {
            let advice = "Check `client_id`, `client_secret` and `scope`. If the client is one for logging in, give \
                          them to `mcp-eval login` and remove them from `auth`.";
            return Err(self.fault("client credentials grant", &error, &format!("{advice} {}", params::ADVICE)));
        }
        let grant = self.granted(client).await?;
        // A reply with no scope grants what was asked for.
        Ok(if grant.scopes.is_empty() { Grant { scopes, ..grant } } else { grant })
    }

    fn configure_client(&mut self, client: &Client, redirect_uri: &str) -> Result<(), AuthError> {
        let mut metadata = self.metadata.clone();
        // rmcp chooses the method by the metadata alone. A secret that came with `none` is for the form.
        if let Some(registered) = client.auth_method.as_deref() {
            let method = if registered == "client_secret_basic" { registered } else { "client_secret_post" };
            metadata.additional_fields.insert("token_endpoint_auth_methods_supported".into(), json!([method]));
        }
        self.manager.set_metadata(metadata);
        let mut config = OAuthClientConfig::new(&client.id, redirect_uri);
        config.client_secret.clone_from(&client.secret);
        self.manager.configure_client(config)
    }

    /// The `resource` of the server's metadata, which rmcp has checked but shows only in an authorization URL.
    async fn resource_indicator(&mut self, client: &Client) -> Result<Option<String>, AuthError> {
        // The URL is never opened, so it is no matter whether the server would serve it.
        let mut metadata = self.metadata.clone();
        metadata.response_types_supported = None;
        metadata.code_challenge_methods_supported = None;
        self.manager.set_metadata(metadata);
        self.manager.configure_client_id(&client.id)?;
        let url = Url::parse(&self.manager.get_authorization_url(&[]).await?)?;
        Ok(url.query_pairs().filter(|(name, _)| name == "resource").last().map(|(_, value)| value.into_owned()))
    }

    /// What the manager's last exchange gave.
    async fn granted(&self, client: &Client) -> Result<Grant> {
        let stored = self.tokens.load().await.ok().flatten();
        let response = json!(stored.as_ref().map(|stored| &stored.token_response));
        let token = |name: &str| response[name].as_str().filter(|token| !token.is_empty()).map(str::to_owned);
        Ok(Grant {
            issuer: self.issuer().to_owned(),
            is_issuer_trusted: self.is_issuer_trusted,
            challenge: self.challenge.clone(),
            named_urls: self.named_urls.clone(),
            client: client.clone(),
            access_token: token("access_token")
                .ok_or(Fault::server("The authorization server gave an empty token."))?,
            refresh_token: token("refresh_token"),
            scopes: stored
                .into_iter()
                .flat_map(|stored| stored.granted_scopes)
                .filter(|scope| !scope.is_empty())
                .collect(),
            requested_scopes: Vec::new(),
            login_scopes: Vec::new(),
            params: self.requests.params(),
            renew_at: response["expires_in"].as_u64().map(Grant::renewal_time),
        })
    }

    fn fault(&self, step: &str, error: &AuthError, advice: &str) -> Fault {
        explain(&self.requests, step, error, advice)
    }
}

fn as_strs(scopes: &[String]) -> Vec<&str> {
    scopes.iter().map(String::as_str).collect()
}
