//! Telling the kinds of server apart, and checking their settings.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use rmcp::model::ProtocolVersion;

use super::endpoint::Endpoint;
use super::launch::Launch;
use super::{entry, host_config};
use crate::mcp::handshake::known_version;
use crate::record::{Fault, Result};
use crate::suite::{ServerSettings, ServerSpec};
use crate::support::environment::Environment;
use crate::support::secrets;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Reach {
    Process(Launch),
    Http(Endpoint),
}

/// Equal targets start the same server. It displays as a short label that holds no secret.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Target {
    label: String,
    pub(in crate::mcp) reach: Reach,
    pub(in crate::mcp) protocol: Option<String>,
}

impl Target {
    /// Expands `${VAR}`, finds files and registers secrets. It starts nothing.
    pub fn resolve(spec: &ServerSpec, environment: &Environment) -> Result<Self> {
        let mut target = Self::from_settings(&settings_of(spec, environment)?, environment)?;
        target.label = environment.secrets.redact(&target.label).into_owned();
        Ok(target)
    }

    /// Registers the secrets of a server that cannot be resolved yet, since a prompt may reach a model before it is.
    /// What is wrong with the server is left for `resolve` to report.
    pub fn add_secrets(spec: &ServerSpec, environment: &Environment) {
        let Ok(settings) = settings_of(spec, environment) else { return };
        let path = settings.path.as_deref().and_then(|path| environment.expand(path).ok()).unwrap_or_default();
        let configured = host_config::read(&path, &settings, environment).ok().flatten();
        add_secrets_of(&configured.unwrap_or(settings), environment);
    }

    fn from_settings(settings: &ServerSettings, environment: &Environment) -> Result<Self> {
        add_secrets_of(settings, environment);
        let protocol = settings.protocol.as_deref().map(|name| checked_protocol(name, environment)).transpose()?;
        let (label, reach) = match (&settings.command, &settings.path, &settings.url) {
            (Some(command), None, None) => (
                command_label(command, &settings.args),
                Reach::Process(Launch::of_command(command, settings, environment)?),
            ),
            (None, None, Some(url)) => (url_label(url), Reach::Http(Endpoint::new(url, settings, environment)?)),
            (None, Some(path), None) => {
                let expanded = environment.expand(path)?;
                if let Some(configured) = host_config::read(&expanded, settings, environment)? {
                    return Ok(Self { label: path.clone(), ..Self::from_settings(&configured, environment)? });
                }
                let entry = entry::find(&expanded, environment)?;
                (path.clone(), Reach::Process(Launch::of_entry(entry, settings, environment)?))
            }
            _ => return Err(Fault::suite("A server takes exactly one of `command`, `path` and `url`.")),
        };
        Ok(Self { label, reach, protocol })
    }

    /// What to try when the server ended at once with nothing to say.
    pub(in crate::mcp) fn entry_advice(&self) -> String {
        match &self.reach {
            Reach::Process(Launch { source: Some(file), cwd, .. }) => match entry::of_enclosing_package(file) {
                Some(entry) => {
                    let shown = entry.strip_prefix(cwd).unwrap_or(&entry).display();
                    format!("Try {shown}, which its package.json gives as `bin` or `main`.")
                }
                None => "Name the file that connects the server to a stdio transport, such as the package's `bin` or \
                         `main`. Arguments go after --."
                    .into(),
            },
            _ => "Check the command and its arguments: many servers need one such as `stdio`.".into(),
        }
    }

    /// What to try when the server runs but never answers.
    pub(in crate::mcp) fn silence_advice(&self) -> &'static str {
        match self.reach {
            Reach::Process(_) => {
                "It must speak MCP on stdio, one JSON message a line. If it listens on HTTP, start it and give its \
                 URL; if it is slow to start, raise --timeout."
            }
            Reach::Http(_) => "Check that the URL is the server's Streamable HTTP endpoint.",
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.label)
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

fn settings_of(spec: &ServerSpec, environment: &Environment) -> Result<ServerSettings> {
    Ok(match spec {
        ServerSpec::Settings(settings) => ServerSettings::clone(settings),
        ServerSpec::Locator(url) if is_url(&environment.expand(url)?) => {
            ServerSettings { url: Some(url.clone()), ..Default::default() }
        }
        ServerSpec::Locator(path) => ServerSettings { path: Some(path.clone()), ..Default::default() },
    })
}

/// Comes before any check of the settings, since a refusal may quote them.
fn add_secrets_of(settings: &ServerSettings, environment: &Environment) {
    let secrets = &environment.secrets;
    let expanded = |text: &String| environment.expand(text).unwrap_or_default();
    // A whole command line is often given as `command` by mistake.
    let command = settings.command.as_ref().map(expanded).unwrap_or_default();
    let words = command.split_whitespace().map(str::to_owned);
    let args: Vec<_> = words.chain(settings.args.iter().map(expanded)).collect();
    let env = settings.env.iter().map(|(name, value)| (name.clone(), expanded(value))).collect();
    secrets.add_command_line(&args, &env);
    if let Some(url) = &settings.url {
        secrets.add_address("url", &expanded(url));
    }
    for (name, value) in &settings.headers {
        secrets.add_header(name, &expanded(value));
    }
}

pub(super) fn expand_values(
    map: &BTreeMap<String, String>,
    environment: &Environment,
) -> Result<BTreeMap<String, String>> {
    map.iter().map(|(name, value)| Ok((name.clone(), environment.expand(value)?))).collect()
}

/// Refuses settings that would be ignored: whoever wrote them believes that they take effect.
pub(super) fn refuse_unused(keys: &[(&str, bool)], kind: &str) -> Result<()> {
    match keys.iter().find(|(_, is_set)| *is_set) {
        Some((key, _)) => Err(Fault::suite(format!("`{key}` has no effect on a server {kind}. Remove it."))),
        None => Ok(()),
    }
}

fn is_url(locator: &str) -> bool {
    locator.split_once("://").is_some_and(|(scheme, _)| scheme.bytes().all(|byte| byte.is_ascii_alphabetic()))
}

fn checked_protocol(name: &str, environment: &Environment) -> Result<String> {
    let name = environment.expand(name)?;
    if known_version(&name).is_some() {
        return Ok(name);
    }
    let known: Vec<_> = ProtocolVersion::KNOWN_VERSIONS.iter().map(ProtocolVersion::as_str).collect();
    Err(Fault::suite(format!("The protocol version {name} is not known. Use one of {}.", known.join(", "))))
}

/// The program and the script or package that it runs. Other arguments may be credentials.
fn command_label(command: &str, args: &[String]) -> String {
    let subject = args.iter().find(|arg| !["-y", "--yes", "-m", "-u", "run"].contains(&arg.as_str()));
    let is_name = |arg: &&String| {
        let may_be_token = !arg.contains(['/', '\\', '.']) && secrets::is_generated(arg);
        !arg.starts_with('-') && !arg.contains(['=', ' ']) && !arg.contains("://") && !may_be_token
    };
    let program = Path::new(command).file_name().map_or(command.into(), |name| name.to_string_lossy());
    subject.filter(is_name).map_or_else(|| program.to_string(), |subject| format!("{program} {subject}"))
}

/// Without the credentials, the query, and each part of the path that could be a token.
fn url_label(url: &str) -> String {
    const MAX_SHOWN_LENGTH: usize = 11;
    let bare = url.split(['?', '#']).next().unwrap_or_default();
    let Some((scheme, rest)) = bare.split_once("://") else { return bare.to_owned() };
    let mut parts = rest.split('/');
    let host = parts.next().and_then(|authority| authority.rsplit('@').next()).unwrap_or_default();
    let mut label = format!("{scheme}://{host}");
    for part in parts {
        let is_variable = part.starts_with("${") && part.ends_with('}');
        let is_plain = part.len() <= MAX_SHOWN_LENGTH && secrets::is_readable(part);
        label.push('/');
        label.push_str(if is_variable || is_plain { part } else { "…" });
    }
    label
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_leave_credentials_out() {
        assert_eq!(url_label("https://me:p@ss@example.com/a@b/mcp?key=1#x"), "https://example.com/a@b/mcp");
        assert_eq!(url_label("https://example.com/v1/k3x9q2/${TEAM}/mcp"), "https://example.com/v1/…/${TEAM}/mcp");
        let label =
            |args: &[&str]| command_label("/usr/bin/npx", &args.iter().map(|&arg| arg.into()).collect::<Vec<_>>());
        assert_eq!(label(&["-y", "@acme/server", "hunter2"]), "npx @acme/server");
        assert_eq!(label(&["a8f3k2m9x7q1b5"]), "npx");
        assert_eq!(label(&["--token", "hunter2"]), "npx");
        assert_eq!(label(&["postgres://me:hunter2@db"]), "npx");
    }
}
