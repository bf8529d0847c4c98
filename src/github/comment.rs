//! Keeps one comment on the pull request for each `comment_tag`.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use super::api::{Api, Failure};
use crate::record::digest;
use crate::support::environment::Environment;

/// GitHub refuses a comment of more than 65,536 characters.
pub(super) const MAX_BYTES: usize = 65_000;
const MAX_PAGES: usize = 100;
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];
const DEADLINE: Duration = Duration::from_secs(60);
const JOB_LOGIN: &str = "github-actions[bot]";

/// The comment's first line. Open pull requests hold it, so it must not change.
pub(super) fn marker(tag: Option<&str>) -> String {
    match tag {
        Some(tag) => format!("<!-- mcp-evals {} -->", digest(tag)),
        None => "<!-- mcp-evals -->".to_owned(),
    }
}

/// `body` starts with `marker`.
pub(super) async fn post(environment: &Environment, pull: u64, marker: &str, body: &str) -> Result<(), Failure> {
    let api = Api::new(environment)?;
    let attempts = async {
        for delay in RETRY_DELAYS {
            match create_or_update(&api, pull, marker, body).await {
                Err(failure) if failure.is_temporary() => tokio::time::sleep(delay).await,
                settled => return settled,
            }
        }
        create_or_update(&api, pull, marker, body).await
    };
    tokio::time::timeout(DEADLINE, attempts).await.unwrap_or_else(|_| Err(Failure::new("GitHub took too long")))
}

/// Each attempt looks again, since a request that failed may have made the comment all the same.
async fn create_or_update(api: &Api<'_>, pull: u64, marker: &str, body: &str) -> Result<(), Failure> {
    let (method, path) = match find(api, pull, marker).await? {
        Some(id) => (Method::PATCH, format!("comments/{id}")),
        None => (Method::POST, format!("{pull}/comments")),
    };
    api.issues(method, &path, Some(&json!({ "body": body }))).await?;
    Ok(())
}

/// Anyone can write the marker, so the author must match as well.
async fn find(api: &Api<'_>, pull: u64, marker: &str) -> Result<Option<u64>, Failure> {
    let mut marked = Vec::new();
    for number in 1..=MAX_PAGES {
        let page = api.issues(Method::GET, &format!("{pull}/comments?per_page=100&page={number}"), None).await?;
        let is_marked = |comment: &&Value| comment["body"].as_str().is_some_and(|body| body.starts_with(marker));
        marked.extend(page.body.as_array().into_iter().flatten().filter(is_marked).cloned());
        if !page.has_next {
            break;
        }
    }
    if marked.is_empty() {
        return Ok(None);
    }
    let login = api.login().await?.unwrap_or_else(|| JOB_LOGIN.to_owned());
    Ok(marked.iter().find(|comment| comment["user"]["login"] == *login).and_then(|comment| comment["id"].as_u64()))
}
