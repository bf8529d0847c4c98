//! The `Authorization` header of one session's requests, whatever its source.

use reqwest::header::HeaderValue;
use reqwest::{Response, StatusCode};
use rmcp::transport::auth::WWWAuthenticateParams;

use super::credentials::{Credentials, split_scopes};
use super::oauth::OAuth;
use super::requests::challenge_in;
use super::token_source::TokenSource;
use crate::mcp::target::Endpoint;
use crate::process::TokenCommand;
use crate::record::Result;
use crate::support::environment::Environment;

pub enum Authenticator {
    None,
    Command(Box<TokenCommand>),
    OAuth(OAuth),
}

impl Authenticator {
    pub fn new(endpoint: &Endpoint, environment: &Environment) -> Self {
        match &endpoint.credentials {
            Credentials::Fixed => Self::None,
            Credentials::Command(command) => Self::Command(TokenCommand::new("server", command, environment).into()),
            Credentials::OAuth(_) => Self::OAuth(OAuth::new(TokenSource::new(endpoint, environment))),
        }
    }

    pub async fn header(&self) -> Result<Option<HeaderValue>> {
        match self {
            Self::None => Ok(None),
            Self::Command(command) => command.header(None).await.map(Some),
            Self::OAuth(oauth) => oauth.header().await,
        }
    }

    /// The header to try next, if `response` says that the request was not carried out because of the one `sent`.
    pub async fn header_after(&self, sent: Option<&HeaderValue>, response: &Response) -> Result<Option<HeaderValue>> {
        match (self, response.status()) {
            (Self::Command(command), StatusCode::UNAUTHORIZED) => command.header(sent).await.map(Some),
            (Self::OAuth(oauth), StatusCode::UNAUTHORIZED) => {
                oauth.header_after(sent, challenge_in(response.headers()), None).await
            }
            (Self::OAuth(oauth), StatusCode::FORBIDDEN) => {
                let challenge = challenge_in(response.headers());
                let parameters = WWWAuthenticateParams::parse(&challenge, response.url());
                if !parameters.is_insufficient_scope() {
                    return Ok(None);
                }
                oauth.header_after(sent, challenge, Some(split_scopes(&parameters.scope.unwrap_or_default()))).await
            }
            _ => Ok(None),
        }
    }

    pub fn is_waiting_for_token(&self) -> bool {
        match self {
            Self::None => false,
            Self::Command(command) => command.is_running(),
            Self::OAuth(oauth) => oauth.is_busy(),
        }
    }

    /// Waits for a refresh that is under way, whose token would be lost if the process ended.
    pub async fn finish(&self) {
        if let Self::OAuth(oauth) = self {
            oauth.wait_until_idle().await;
        }
    }
}
