//! What a host's configuration file says about logging in to a server.

use rmcp::transport::auth::AuthorizationMetadata;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::params::Params;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct HostLogin {
    /// Such as `mcp.json#shop`.
    pub locator: String,
    /// The client is the file's. Hosts use one only to log a user in, even if it has a secret.
    pub has_client: bool,
    pub urls: NamedUrls,
    pub redirect_uri: Option<String>,
    pub params: Params,
}

/// Endpoints that take the place of those in the server's metadata. This is a stored format.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NamedUrls {
    pub authorization: Option<String>,
    pub token: Option<String>,
}

impl NamedUrls {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn has_both(&self) -> bool {
        self.authorization.is_some() && self.token.is_some()
    }

    pub(super) fn replace_in(&self, mut metadata: AuthorizationMetadata) -> AuthorizationMetadata {
        if let Some(url) = &self.authorization {
            metadata.authorization_endpoint.clone_from(url);
        }
        if let Some(url) = &self.token {
            metadata.token_endpoint.clone_from(url);
        }
        // Then the endpoint alone says where a token came from, whether or not the server has metadata.
        if self.has_both() {
            metadata.issuer = None;
            // Gemini CLI, whose keys these are, sends the secret in the body.
            let methods = ("token_endpoint_auth_methods_supported".into(), json!(["client_secret_post"]));
            metadata.additional_fields = [methods].into();
        }
        metadata
    }
}
