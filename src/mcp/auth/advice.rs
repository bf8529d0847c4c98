//! The `login` command that a message tells the user to run.

use crate::mcp::target::Endpoint;

const MAX_COMMAND_BYTES: usize = 2000;

/// It asks for `scopes` as well as those of the server's `auth`.
pub fn login_command(endpoint: &Endpoint, scopes: &[String]) -> String {
    let settings = endpoint.credentials.oauth_settings();
    let label = endpoint.url_label();
    // A label leaves out the parts of a path that may be secret.
    let url = if label == endpoint.resource().as_str() { label.as_str() } else { "URL" };
    let more_scopes = scopes.iter().filter(|scope| !settings.scopes.contains(scope));
    let scope = settings.scopes.iter().chain(more_scopes).cloned().collect::<Vec<_>>().join(" ");
    let params: Vec<_> = settings.params.iter().map(|(name, value)| format!("{name}={value}")).collect();

    let mut words = vec!["mcp-eval", "login", settings.host.as_ref().map_or(url, |host| &host.locator)];
    if let Some(client_id) = settings.client_id.as_ref().filter(|_| !settings.has_client_of_host()) {
        words.extend(["--client-id", client_id]);
    }
    if let Some(issuer) = &settings.issuer {
        words.extend(["--issuer", issuer]);
    }
    words.extend(params.iter().flat_map(|param| ["--param", param]));
    if !scope.is_empty() && scope.len() <= MAX_COMMAND_BYTES {
        words.extend(["--scope", &scope]);
    }
    // The server chose the scopes, and the user will paste them into a shell.
    shlex::try_join(words).unwrap_or_else(|_| "mcp-eval login URL".into())
}
