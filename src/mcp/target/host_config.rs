//! `mcp.json#name`: one server from the configuration file of a host.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::record::{Fault, Result};
use crate::suite::ServerSettings;
use crate::support::environment::Environment;
use crate::support::files::{self, MEGABYTE};
use crate::support::text;

/// A host may keep its history in the same file.
const MAX_BYTES: u64 = 16 * MEGABYTE;
const URL_KEYS: [&str; 3] = ["url", "serverUrl", "httpUrl"];

/// The configured server with `own` settings on top, or `None` where `locator` names no JSON file.
pub fn read(locator: &str, own: &ServerSettings, environment: &Environment) -> Result<Option<ServerSettings>> {
    let Some((file, name)) = split_locator(locator) else { return Ok(None) };
    let config = read_config(file, environment)?;
    let entry = ServerEntry { fields: choose(&config, file, name)?, locator, environment };

    let mut args = entry.args()?;
    args.extend(own.args.clone());
    let mut env = entry.map("env")?;
    env.extend(own.env.clone());
    let mut headers = entry.map("headers")?;
    headers.extend(own.headers.clone());
    let settings = ServerSettings {
        command: entry.text("command"),
        url: URL_KEYS.iter().find_map(|key| entry.text(key)),
        path: None,
        args,
        env,
        headers,
        cwd: own.cwd.clone().or(entry.text("cwd")),
        ..own.clone()
    };
    if settings.command.is_some() == settings.url.is_some() {
        return Err(entry.fault("needs either a `command` or a `url`"));
    }
    if serde_json::to_string(&settings).is_ok_and(|json| json.contains("${input:")) {
        return Err(entry.fault("uses ${input:...}, which only an editor can ask for. Use ${VAR} in its place"));
    }
    Ok(Some(settings))
}

/// The file and the server's name in `file.json#name`.
fn split_locator(locator: &str) -> Option<(&str, Option<&str>)> {
    let lower_case = locator.to_ascii_lowercase();
    match lower_case.find(".json#") {
        Some(at) => Some((&locator[..at + ".json".len()], Some(&locator[at + ".json#".len()..]))),
        None if lower_case.ends_with(".json") => Some((locator, None)),
        None => None,
    }
}

fn read_config(file: &str, environment: &Environment) -> Result<Value> {
    let source = files::read_text(&environment.path(file), MAX_BYTES)?;
    // Editors allow comments and trailing commas here.
    jsonc_parser::parse_to_serde_value(&source, &Default::default())
        .map_err(|error| Fault::suite(format!("{file} is not valid JSON: {error}.")))
}

struct ServerEntry<'a> {
    fields: &'a Value,
    locator: &'a str,
    environment: &'a Environment,
}

impl ServerEntry<'_> {
    fn text(&self, key: &str) -> Option<String> {
        match &self.fields[key] {
            Value::Null => None,
            value => Some(self.text_of(value)),
        }
    }

    fn args(&self) -> Result<Vec<String>> {
        match &self.fields["args"] {
            Value::Null => Ok(Vec::new()),
            Value::Array(args) => Ok(args.iter().map(|arg| self.text_of(arg)).collect()),
            _ => Err(self.fault("needs a list as `args`")),
        }
    }

    fn map(&self, key: &str) -> Result<BTreeMap<String, String>> {
        match &self.fields[key] {
            Value::Null => Ok(BTreeMap::new()),
            Value::Object(map) => Ok(map.iter().map(|(name, value)| (name.clone(), self.text_of(value))).collect()),
            _ => Err(self.fault(&format!("needs an object as `{key}`"))),
        }
    }

    fn text_of(&self, value: &Value) -> String {
        match value {
            // VS Code and Cursor define this variable themselves.
            Value::String(text) => text.replace("${workspaceFolder}", &self.environment.cwd.to_string_lossy()),
            other => other.to_string(),
        }
    }

    fn fault(&self, what: &str) -> Fault {
        Fault::suite(format!("The server {} {what}.", self.locator))
    }
}

fn choose<'a>(config: &'a Value, file: &str, name: Option<&str>) -> Result<&'a Value> {
    // VS Code calls it `servers`.
    let servers = config["mcpServers"].as_object().or(config["servers"].as_object()).filter(|all| !all.is_empty());
    let servers = servers.ok_or_else(|| Fault::suite(format!("{file} lists no server under `mcpServers`.")))?;
    let chosen = match name {
        Some(name) => servers.get(name),
        None if servers.len() == 1 => servers.values().next(),
        None => None,
    };
    chosen.ok_or_else(|| {
        let names = text::excerpt(&servers.keys().cloned().collect::<Vec<_>>().join(", "), 300);
        let problem = match name {
            Some(name) => format!("has no server named {name}"),
            None => "has several servers".into(),
        };
        Fault::suite(format!("{file} {problem}. Write {file}#NAME with one of: {names}."))
    })
}
