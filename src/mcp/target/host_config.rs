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

/// The configured server with `own` settings on top, or `None` where `locator` names no JSON file.
pub fn read(locator: &str, own: &ServerSettings, environment: &Environment) -> Result<Option<ServerSettings>> {
    let lower_case = locator.to_ascii_lowercase();
    let (file, name) = match lower_case.find(".json#") {
        Some(at) => (&locator[..at + ".json".len()], Some(&locator[at + ".json#".len()..])),
        None if lower_case.ends_with(".json") => (locator, None),
        None => return Ok(None),
    };
    // Editors allow comments and trailing commas here.
    let config: Value =
        jsonc_parser::parse_to_serde_value(&files::read_text(&environment.path(file), MAX_BYTES)?, &Default::default())
            .map_err(|error| Fault::suite(format!("{file} is not valid JSON: {error}.")))?;
    let entry = choose(&config, file, name)?;
    let wrong = |what: &str| Fault::suite(format!("The server {locator} {what}."));

    // VS Code and Cursor define this variable themselves.
    let text = |value: &Value| match value {
        Value::String(text) => text.replace("${workspaceFolder}", &environment.cwd.to_string_lossy()),
        other => other.to_string(),
    };
    let field = |names: &[&str]| names.iter().map(|name| &entry[name]).find(|value| !value.is_null()).map(text);
    let map = |name: &str, own: &BTreeMap<String, String>| match &entry[name] {
        Value::Null => Ok(own.clone()),
        Value::Object(map) => {
            Ok(map.iter().map(|(key, value)| (key.clone(), text(value))).chain(own.clone()).collect())
        }
        _ => Err(wrong(&format!("needs an object as `{name}`"))),
    };
    let args = match &entry["args"] {
        Value::Null => own.args.clone(),
        Value::Array(args) => args.iter().map(text).chain(own.args.clone()).collect(),
        _ => return Err(wrong("needs a list as `args`")),
    };
    let settings = ServerSettings {
        command: field(&["command"]),
        url: field(&["url", "serverUrl", "httpUrl"]),
        path: None,
        args,
        env: map("env", &own.env)?,
        headers: map("headers", &own.headers)?,
        cwd: own.cwd.clone().or(field(&["cwd"])),
        ..own.clone()
    };
    if settings.command.is_some() == settings.url.is_some() {
        return Err(wrong("needs either a `command` or a `url`"));
    }
    if serde_json::to_string(&settings).is_ok_and(|json| json.contains("${input:")) {
        return Err(wrong("uses ${input:...}, which only an editor can ask for. Use ${VAR} in its place"));
    }
    Ok(Some(settings))
}

fn choose<'a>(config: &'a Value, file: &str, name: Option<&str>) -> Result<&'a Value> {
    // VS Code calls it `servers`.
    let servers = config["mcpServers"].as_object().or(config["servers"].as_object()).filter(|all| !all.is_empty());
    let servers = servers.ok_or_else(|| Fault::suite(format!("{file} lists no server under `mcpServers`.")))?;
    let chosen = match name {
        Some(name) => servers.get(name),
        None => servers.values().next().filter(|_| servers.len() == 1),
    };
    chosen.ok_or_else(|| {
        let names = text::excerpt(&servers.keys().cloned().collect::<Vec<_>>().join(", "), 300);
        let problem = name.map_or("has several servers".into(), |name| format!("has no server named {name}"));
        Fault::suite(format!("{file} {problem}. Write {file}#NAME with one of: {names}."))
    })
}
