//! Reading an authorization server's metadata, and deciding whether to trust the issuer that it names.

use reqwest::Url;
use rmcp::transport::auth::{AuthError, AuthorizationManager, AuthorizationMetadata};

use super::refusal::{explain, quote};
use super::requests::Requests;
use crate::record::{Blame, Fault, Result};

pub struct Discovered {
    pub metadata: AuthorizationMetadata,
    /// False where the endpoints are the defaults of protocol 2025-03-26.
    pub is_published: bool,
}

/// RFC 8414 wants the metadata to name the issuer at whose address it was found, and that of Atlassian, Slack and
/// Entra's `/common` does not. Such metadata is taken if it names the `trusted` issuer.
pub async fn find_metadata(
    manager: &mut AuthorizationManager,
    requests: &Requests,
    challenge: Option<&str>,
    trusted: Option<&str>,
) -> Result<Discovered> {
    let error = match manager.resolve_metadata_from_challenge(challenge).await {
        Ok(found) => return Ok(Discovered { is_published: found.source.is_discovered(), metadata: found.metadata }),
        Err(error) => error,
    };
    let AuthError::AuthorizationServerMismatch { received_issuer: issuer, .. } = &error else {
        return Err(failure(requests, &error, "Check the server's OAuth metadata, and `issuer` if you gave one."));
    };
    // Any server can claim the trusted name, so the name alone must not earn the credentials.
    let metadata = serde_json::from_value::<AuthorizationMetadata>(requests.last_reply()).ok();
    let Some(metadata) = metadata.filter(|metadata| is_same_origin(&metadata.token_endpoint, issuer)) else {
        let advice = "Its token endpoint is not on that issuer's origin, so it gets no credentials. Correct the \
                      metadata, or give a token in `headers`.";
        return Err(failure(requests, &error, advice));
    };
    if !trusted.is_some_and(|trusted| is_same_issuer(trusted, issuer)) {
        let shown = quote(&requests.environment.secrets, issuer);
        // The server chose the name, and the user will paste it into a shell.
        let word = shlex::try_quote(&shown).unwrap_or("URL".into());
        let advice = format!(
            "If you trust that issuer, add `--issuer {word}` to `mcp-eval login`, or set it as `issuer` in `auth`."
        );
        return Err(failure(requests, &error, &advice));
    }
    // rmcp would compare the trailing slash, which `is_same_issuer` has let pass.
    manager.set_expected_issuer(issuer).map_err(|error| failure(requests, &error, ""))?;
    Ok(Discovered { metadata, is_published: true })
}

pub fn is_same_issuer(one: &str, other: &str) -> bool {
    one.trim_end_matches('/') == other.trim_end_matches('/')
}

pub fn failure(requests: &Requests, error: &AuthError, advice: &str) -> Fault {
    Fault { blame: Blame::Server, ..explain(requests, "discovery", error, advice) }
}

fn is_same_origin(one: &str, other: &str) -> bool {
    matches!((Url::parse(one), Url::parse(other)), (Ok(one), Ok(other)) if one.origin() == other.origin())
}
