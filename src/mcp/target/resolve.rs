//! Telling the kinds of server apart, and checking their settings.

use std::fmt;
use std::time::Duration;

use rmcp::model::ProtocolVersion;

use super::decorators;
use super::endpoint::Endpoint;
use super::host_config::Extras;
use super::http_launch::HttpLaunch;
use super::label::{command_label, url_label};
use super::launch::Launch;
use super::port::{self, SAMPLE_PORT};
use super::{entry, env_file, host_config};
use crate::mcp::auth::{Credentials, add_auth_secrets};
use crate::mcp::protocol::known_version;
use crate::record::{Fault, Finding, Result};
use crate::suite::{Dispatcher, HiddenTools, ServerSettings, ServerSpec};
use crate::support::environment::Environment;
use crate::support::files::shown_from;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum TargetKind {
    Process(Launch),
    Http(Endpoint),
    HttpProcess(Box<HttpLaunch>),
}

/// Equal targets start the same server. It displays as a short label that holds no secret.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Target {
    label: String,
    pub(in crate::mcp) kind: TargetKind,
    pub(in crate::mcp) protocol: Option<String>,
    /// Its file, if it has one, has its whole path.
    pub(in crate::mcp) dispatcher: Option<Dispatcher>,
    extras: Extras,
}

impl Target {
    /// Otherwise it is a service that is already running, whose state outlives each session.
    pub fn is_started_by_us(&self) -> bool {
        !matches!(self.kind, TargetKind::Http(_))
    }

    /// Expands `${VAR}`, finds files and registers secrets. It starts nothing.
    pub fn resolve(spec: &ServerSpec, environment: &Environment) -> Result<Self> {
        let mut target = Self::from_settings(&settings_of(spec, environment)?, Extras::default(), environment)?;
        target.label = environment.secrets.redact(&target.label).into_owned();
        target.dispatcher = spec.dispatcher().cloned();
        if let Some(Dispatcher { catalog: HiddenTools::File(file), .. }) = &mut target.dispatcher {
            let path = environment.path(&file);
            if !path.is_file() {
                return Err(Fault::suite(format!(
                    "`dispatcher.catalog` names the file {file}, which does not exist. Paths start from the working \
                     directory. For a call, write {{ tool: NAME }}."
                )));
            }
            *file = path.to_string_lossy().into_owned();
        }
        Ok(target)
    }

    /// Whether the settings have placeholders that only a trial can fill.
    pub fn needs_trial_values(spec: &ServerSpec) -> bool {
        let mut text = serde_json::json!(spec).to_string();
        if let ServerSpec::Settings(settings) = spec
            && settings.url.as_deref().is_some_and(port::is_in)
            && (settings.command.is_some() || settings.path.is_some())
        {
            text = port::fill(&text, SAMPLE_PORT);
        }
        // The JSON of the settings themselves never has two opening braces in a row.
        text.contains("{{")
    }

    /// Registers the secrets of a server that cannot be resolved yet, since a prompt may reach a model before it is.
    /// What is wrong with the server is left for `resolve` to report.
    pub fn add_secrets(spec: &ServerSpec, environment: &Environment) {
        let Ok(settings) = settings_of(spec, environment) else { return };
        let path = settings.path.as_deref().and_then(|path| environment.expand(path).ok()).unwrap_or_default();
        let configured = host_config::read(&path, &settings, environment).ok().flatten();
        add_secrets_of(&configured.map_or(settings, |(configured, _)| configured), environment);
    }

    /// For a JavaScript file, the same server as hosts start it: with plain `node`.
    pub fn without_loader(&self) -> Option<Self> {
        let kind = match &self.kind {
            TargetKind::Process(launch) => TargetKind::Process(launch.without_loader()?),
            TargetKind::HttpProcess(server) => TargetKind::HttpProcess(server.without_loader()?.into()),
            TargetKind::Http(_) => return None,
        };
        Some(Self { kind, ..self.clone() })
    }

    fn from_settings(settings: &ServerSettings, extras: Extras, environment: &Environment) -> Result<Self> {
        add_secrets_of(settings, environment);
        let protocol = settings.protocol.as_deref().map(|name| checked_protocol(name, environment)).transpose()?;
        let process_settings = if settings.url.is_some() { &HttpLaunch::process_settings(settings) } else { settings };
        let (label, mut launch) = match (&settings.command, &settings.path, &settings.url) {
            (Some(command), None, _) => {
                (command_label(command, &settings.args), Launch::of_command(command, process_settings, environment)?)
            }
            (None, Some(path), _) => {
                let expanded = environment.expand(path)?;
                if let Some((configured, extras)) = host_config::read(&expanded, settings, environment)? {
                    return Ok(Self { label: path.clone(), ..Self::from_settings(&configured, extras, environment)? });
                }
                (path.clone(), Launch::of_entry(entry::find(&expanded, environment)?, process_settings, environment)?)
            }
            (None, None, Some(url)) if port::is_in(url) => {
                return Err(Fault::suite(
                    "{{port}} is a free port for a server that mcp-evals starts. Add its `command` or `path`.",
                ));
            }
            (None, None, Some(url)) => {
                let mut endpoint = Endpoint::new(url, settings, environment)?;
                if let Credentials::OAuth(oauth) = &mut endpoint.credentials {
                    oauth.host.clone_from(&extras.login);
                }
                return Ok(Self {
                    label: url_label(url),
                    kind: TargetKind::Http(endpoint),
                    protocol,
                    dispatcher: None,
                    extras,
                });
            }
            (Some(_), Some(_), _) => return Err(Fault::suite("A server takes `command` or `path`, not both.")),
            (None, None, None) => return Err(Fault::suite("A server needs a `command`, a `path` or a `url`.")),
        };
        launch.unset.clone_from(&extras.unset);
        let kind = if settings.url.is_some() {
            TargetKind::HttpProcess(HttpLaunch::new(launch, settings, environment)?.into())
        } else if launch.is_told_port() {
            return Err(Fault::suite(
                "The server is given {{port}}, but has no `url`. Add one, such as http://127.0.0.1:{{port}}/mcp.",
            ));
        } else {
            TargetKind::Process(launch)
        };
        Ok(Self { label, kind, protocol, dispatcher: None, extras })
    }

    /// False for a tool that the host's configuration hides.
    pub(in crate::mcp) fn offers(&self, tool: &str) -> bool {
        self.extras.offers(tool)
    }

    /// How long the host's configuration lets the server take to start; zero if it does not say.
    pub(in crate::mcp) fn start_time(&self) -> Duration {
        self.extras.start_time
    }

    /// What is known before the server starts.
    pub(in crate::mcp) fn findings(&self) -> Vec<Finding> {
        let mut findings = self.extras.findings(&self.label);
        if self.launch().is_some_and(|launch| launch.lacks_decorator_metadata) {
            findings.push(decorators::finding(&self.label));
        }
        findings
    }

    /// A paragraph to append to the fault of a start that failed; usually empty.
    pub(in crate::mcp) fn start_note(&self) -> String {
        match self.launch() {
            Some(Launch { missing_runner: Some(name), .. }) => {
                format!("\nIts #! line names {name}, which was not found, so it ran without. Install {name}.")
            }
            Some(Launch { lacks_decorator_metadata: true, .. }) => decorators::start_note(),
            _ => String::new(),
        }
    }

    fn launch(&self) -> Option<&Launch> {
        match &self.kind {
            TargetKind::Process(launch) => Some(launch),
            TargetKind::HttpProcess(server) => Some(server.launch()),
            TargetKind::Http(_) => None,
        }
    }

    /// What to try when the server ended at once with nothing to say.
    pub(in crate::mcp) fn entry_advice(&self) -> String {
        let TargetKind::Process(Launch { source: Some(file), cwd, .. }) = &self.kind else {
            return "Check the command and its arguments: many servers need one such as `stdio`.".into();
        };
        if file.extension().is_some_and(|extension| extension == "py") {
            return "Name the file that runs the server, or one that holds a FastMCP or MCPServer object and has no \
                    `__main__` block. Arguments go after --."
                .into();
        }
        if file.is_dir() {
            return "Check the script that its pyproject.toml names. Arguments go after --.".into();
        }
        let Some(entry) = entry::of_enclosing_package(file) else {
            return "Name the file that connects the server to a stdio transport, such as the package's `bin` or \
                    `main`. Arguments go after --."
                .into();
        };
        let shown = shown_from(&entry, cwd);
        format!("Try {shown}, which its package.json gives as `bin` or `main`.")
    }

    /// What to try when the server runs but never answers.
    pub(in crate::mcp) fn no_answer_advice(&self) -> &'static str {
        match self.kind {
            TargetKind::Process(_) => {
                "It must speak MCP on stdio, one JSON message a line. If it listens on HTTP, add its `url` to \
                 the suite's `server`; if it is slow to start, raise --timeout."
            }
            TargetKind::Http(_) | TargetKind::HttpProcess(_) => {
                "Check that the URL is the server's MCP endpoint, for Streamable HTTP or HTTP+SSE. If it is slow to \
                 start, raise --timeout."
            }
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

pub fn settings_of(spec: &ServerSpec, environment: &Environment) -> Result<ServerSettings> {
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
    let mut args: Vec<_> = words.chain(settings.args.iter().map(expanded)).collect();
    let env = settings.env.iter().map(|(name, value)| (name.clone(), expanded(value))).collect();
    secrets.add_command_line(&args, &env);
    if let Some(url) = &settings.url {
        secrets.add_address("url", &port::fill(&expanded(url), SAMPLE_PORT));
    }
    for (name, value) in &settings.headers {
        secrets.add_header(name, &expanded(value));
    }
    if let Some(auth) = &settings.auth {
        add_auth_secrets(auth, environment);
    }
    // A variable such as DOTENV_CONFIG_PATH may name a file too.
    args.extend(env.into_values());
    args.extend(settings.path.iter().map(|path| environment.path(expanded(path)).display().to_string()));
    let cwd = environment.path(settings.cwd.as_ref().map(expanded).unwrap_or_default());
    env_file::add_secrets_near(&cwd, &args, environment);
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
