//! How users give the credentials of an HTTP server.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Takes `command`, or `client_id` with `client_secret`, or `refresh_token`. After `mcp-eval login`, none is needed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Auth {
    /// A shell command that prints a bearer token. It is run again after a 401.
    pub command: Option<String>,
    /// The id of a registered OAuth client.
    pub client_id: Option<String>,
    /// The client's secret. Without `refresh_token`, it selects the client credentials grant.
    pub client_secret: Option<String>,
    /// An OAuth refresh token, as `mcp-eval login --print-token` gives.
    pub refresh_token: Option<String>,
    /// The OAuth scopes to ask for, separated by spaces.
    pub scope: Option<String>,
    /// The only authorization server that may be given these credentials. It is accepted even if its metadata is found
    /// at another address.
    pub issuer: Option<String>,
    /// More parameters for OAuth's requests, such as `audience`. An empty value leaves a parameter out.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub params: BTreeMap<String, String>,
}
