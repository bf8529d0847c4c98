//! The secrets of every entry in a host's file, since a tool of the server under test may read that file.

use serde_json::{Map, Value};

use super::file::Found;
use super::folders::{Folders, without_tilde};
use super::keys::URL_KEYS;
use crate::mcp::target::env_file;
use crate::support::environment::Environment;
use crate::support::text;

pub fn add_all(found: &Found, folders: &Folders, environment: &Environment) {
    // The chosen entry comes first, so that its marks have no numbers.
    add_within(&found.entry, folders, environment);
    if let Some(document) = found.document.as_object() {
        add_within(document, folders, environment);
    }
}

/// Hosts nest their entries in many ways, so this goes by the keys alone.
fn add_within(fields: &Map<String, Value>, folders: &Folders, environment: &Environment) {
    let secrets = &environment.secrets;
    for (key, value) in fields {
        let named = value.as_object().into_iter().flatten().filter_map(|(name, value)| Some((name, written(value)?)));
        match (key.as_str(), value) {
            ("env" | "environment" | "oauth" | "auth", _) => {
                named.for_each(|(name, value)| secrets.add_variable(name, &value));
            }
            ("headers" | "http_headers", _) => named.for_each(|(name, value)| secrets.add_header(name, &value)),
            ("args" | "command", Value::Array(words)) => {
                let words: Vec<_> = words.iter().map(|word| written(word).unwrap_or_default()).collect();
                secrets.add_command_line(&words, &Default::default());
            }
            ("envFile", Value::String(path)) => {
                let path = without_tilde(path.trim_start_matches("${workspaceFolder}/"), environment);
                env_file::add_secrets_in(&folders.start.join(path), secrets);
            }
            (key, _) if URL_KEYS.contains(&key) => secrets.add_address("url", &written(value).unwrap_or_default()),
            _ => {}
        }
        if let Value::Object(inner) = value {
            add_within(inner, folders, environment);
        }
    }
}

/// None for a reference to a variable, which is no secret itself and must stay readable in messages.
fn written(value: &Value) -> Option<String> {
    let text = (value.is_string() || value.is_number()).then(|| text::of_json(value))?;
    let starts_reference = text.split(' ').any(|word| word.starts_with('$'));
    let is_reference = starts_reference || ["${", "{env:", "{file:"].iter().any(|start| text.contains(start));
    (!is_reference).then(|| text.into_owned())
}
