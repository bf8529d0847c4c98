//! Requests to GitHub's API.

use std::time::Duration;

use reqwest::header::{ACCEPT, LINK};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::inputs::input;
use crate::support::environment::Environment;
use crate::support::{http, text};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REASON_CHARS: usize = 200;

#[derive(Debug)]
pub(super) struct Failure {
    /// None where no answer came, or no request was made.
    pub status: Option<StatusCode>,
    pub message: String,
}

impl Failure {
    pub fn new(message: impl ToString) -> Self {
        Self { status: None, message: message.to_string() }
    }

    pub fn is_temporary(&self) -> bool {
        self.status.is_none_or(|status| status.is_server_error())
    }
}

pub(super) struct Page {
    pub body: Value,
    pub has_next: bool,
}

pub(super) struct Api<'a> {
    client: http::Client,
    token: &'a str,
    issues_url: String,
    graphql_url: String,
}

impl<'a> Api<'a> {
    pub fn new(environment: &'a Environment) -> Result<Self, Failure> {
        let var = |name| environment.var(name).ok_or_else(|| Failure::new(format!("{name} is not set")));
        let token = match input(environment, "github_token") {
            Some(token) => token,
            None => var("GITHUB_TOKEN")?,
        };
        let root = var("GITHUB_API_URL")?.trim_end_matches('/');
        Ok(Self {
            client: http::client(environment, root).map_err(Failure::new)?,
            token,
            issues_url: format!("{root}/repos/{}/issues", var("GITHUB_REPOSITORY")?),
            graphql_url: environment.var("GITHUB_GRAPHQL_URL").map_or_else(|| format!("{root}/graphql"), str::to_owned),
        })
    }

    /// `path` is below the repository's issues, which include its pull requests.
    pub async fn issues(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Page, Failure> {
        self.send(method, &format!("{}/{path}", self.issues_url), body).await
    }

    /// Whose token this is. REST's `/user` refuses an app's token, the job's own included; GraphQL answers for all.
    pub async fn login(&self) -> Result<Option<String>, Failure> {
        match self.send(Method::POST, &self.graphql_url, Some(&json!({ "query": "{ viewer { login } }" }))).await {
            Ok(page) => Ok(page.body["data"]["viewer"]["login"].as_str().map(str::to_owned)),
            Err(failure) if failure.is_temporary() => Err(failure),
            Err(_) => Ok(None),
        }
    }

    async fn send(&self, method: Method, url: &str, body: Option<&Value>) -> Result<Page, Failure> {
        let mut request = self
            .client
            .request(method, url)
            .bearer_auth(self.token)
            .timeout(REQUEST_TIMEOUT)
            .header(ACCEPT, "application/vnd.github+json");
        if let Some(body) = body {
            request = request.json(body);
        }
        let response =
            self.client.send(request).await.map_err(|error| Failure::new(format!("GitHub did not answer: {error}")))?;
        let status = response.status();
        let links = response.headers().get(LINK).and_then(|links| links.to_str().ok());
        let has_next = links.is_some_and(|links| links.contains("rel=\"next\""));
        let body = response.json::<Value>().await;
        if status.is_success() {
            let body = body.map_err(|error| Failure::new(format!("GitHub's answer was unreadable: {error}")))?;
            return Ok(Page { body, has_next });
        }
        let body = body.unwrap_or_default();
        let reason = body["message"].as_str().or(status.canonical_reason()).unwrap_or_default();
        let message = format!("GitHub answered {} ({})", status.as_u16(), text::excerpt(reason, MAX_REASON_CHARS));
        Err(Failure { status: Some(status), message })
    }
}
