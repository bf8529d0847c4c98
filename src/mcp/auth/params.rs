//! The parameters that a user adds to the login page's URL and to every token request.

use std::collections::BTreeMap;

use reqwest::Url;

use crate::record::{Fault, Result};
use crate::support::environment::Environment;
use crate::support::secrets::Secrets;

/// A parameter replaces ours of that name, and one with an empty value only removes it.
pub type Params = BTreeMap<String, String>;

pub const ADVICE: &str = "If the service wants another parameter, such as `audience`, give it to `mcp-eval login` as \
                          --param NAME=VALUE, or in `auth.params`.";

/// These have a key of their own in `auth`.
const SETTINGS: [&str; 4] = ["client_id", "client_secret", "refresh_token", "scope"];
/// These tie a login to the process that started it. A `request` or a `request_uri` could override them.
const RESERVED: [&str; 11] = [
    "code",
    "code_challenge",
    "code_challenge_method",
    "code_verifier",
    "grant_type",
    "redirect_uri",
    "request",
    "request_uri",
    "response_mode",
    "response_type",
    "state",
];

/// With their variables expanded.
pub fn checked(written: &Params, environment: &Environment) -> Result<Params> {
    let mut params = Params::new();
    for (name, written) in written {
        // Some services ignore the case of a name.
        let plain_name = name.trim().to_ascii_lowercase();
        let value = environment.expand(written)?.trim().to_owned();
        let problem = if plain_name.is_empty() {
            "has no name. Give it one"
        } else if SETTINGS.contains(&plain_name.as_str()) {
            "has a setting of its own. Use that key of `auth`, or that option of `mcp-eval login`"
        } else if RESERVED.contains(&plain_name.as_str()) {
            "keeps a login safe, so it cannot be replaced. Remove it. For another redirect address, use --redirect-uri"
        } else if value.is_empty() && !written.is_empty() {
            "is empty. Give it a value, or set its variable"
        } else {
            params.insert(name.clone(), value);
            continue;
        };
        return Err(Fault::suite(format!("The OAuth parameter `{name}` {problem}.")));
    }
    Ok(params)
}

pub fn add_secret(name: &str, value: &str, secrets: &Secrets) {
    // RFC 7521's two credentials.
    if matches!(name, "assertion" | "client_assertion") {
        secrets.add_credential(name, value);
    } else {
        secrets.add_variable(name, value);
    }
}

pub fn add_to_query(url: &mut Url, params: &Params) {
    let kept: Vec<_> = url.query_pairs().into_owned().filter(|(name, _)| !params.contains_key(name)).collect();
    url.query_pairs_mut().clear().extend_pairs(kept).extend_pairs(params.iter().filter(|(_, value)| !value.is_empty()));
}
