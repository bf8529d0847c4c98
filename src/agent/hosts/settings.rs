//! Reading a host's settings. The user's way to their model is carried over, and nothing else of theirs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::record::{Fault, Result};
use crate::support::environment::Environment;
use crate::support::files::{self, MEGABYTE};
use crate::support::secrets::Secrets;

const MAX_BYTES: u64 = 256 * MEGABYTE;
/// What any host may need in order to reach a gateway.
const NETWORK_VARIABLES: &str = "*_PROXY NODE_EXTRA_CA_CERTS NODE_TLS_REJECT_UNAUTHORIZED SSL_CERT_*";
/// Each holds the path of a host's settings, login or certificates.
const PATH_VARIABLES: &str = "CLAUDE_CONFIG_DIR CODEX_HOME XDG_DATA_HOME XDG_STATE_HOME GOOGLE_APPLICATION_CREDENTIALS \
                              AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE NODE_EXTRA_CA_CERTS SSL_CERT_FILE";

/// What a host gets of the user's own setup.
#[derive(Default)]
pub struct Carried {
    /// In the host's own shape.
    pub settings: Value,
    pub vars: BTreeMap<String, String>,
    /// What else it lets through, which we cannot stop.
    pub caveats: Vec<String>,
}

pub struct SettingsFile {
    pub path: PathBuf,
    /// Null where there is no such file.
    pub value: Value,
}

impl SettingsFile {
    /// TOML by its extension, and else JSON with comments. One that cannot be read is an error, since it may name a
    /// gateway.
    pub fn read(path: PathBuf) -> Result<Self> {
        let text = text_if_present(&path)?;
        Self::parse(path, &text)
    }

    pub fn parse(path: PathBuf, text: &str) -> Result<Self> {
        // A parser's own message may quote a line that holds a key.
        let parsed = if path.extension().is_some_and(|extension| extension == "toml") {
            toml::from_str(text).map_err(|error| error.span().map_or(0, |span| span.start))
        } else {
            jsonc_parser::parse_to_serde_value(text, &Default::default()).map_err(|error| error.range().start)
        };
        let invalid = |at: usize| {
            let line = 1 + text.bytes().take(at).filter(|byte| *byte == b'\n').count();
            let path = path.display();
            Fault::suite(format!(
                "{path} has a syntax error on line {line}. Fix it: it may name your model or gateway."
            ))
        };
        Ok(Self { value: parsed.map_err(invalid)?, path })
    }

    /// For a setting that wins over ours. `effect` follows "which".
    pub fn refusal(&self, title: &str, setting: &str, effect: &str) -> Fault {
        Fault::suite(format!(
            "{title} is not run: {} sets `{setting}`, which {effect} and cannot be turned off for one run. Have it \
             removed, or use another agent.",
            self.path.display()
        ))
    }

    /// Those of the object under `key`.
    pub fn names(&self, key: &str) -> impl Iterator<Item = &String> {
        self.value[key].as_object().into_iter().flat_map(|entries| entries.keys())
    }
}

pub fn text(path: &Path) -> Result<String> {
    files::read_text(path, MAX_BYTES)
}

pub fn text_if_present(path: &Path) -> Result<String> {
    if path.is_file() { text(path) } else { Ok(String::new()) }
}

/// The folder that `variable` names, or else `name` in the user's home.
pub fn home_folder(environment: &Environment, variable: &str, name: &str) -> PathBuf {
    environment.var(variable).map_or_else(|| home(environment).join(name), |folder| environment.path(folder))
}

/// A host runs in another folder, where a relative path would lead nowhere.
pub fn anchor_paths(environment: &mut Environment) {
    for name in PATH_VARIABLES.split_whitespace() {
        if let Some(path) = environment.var(name).filter(|path| !path.starts_with('~')) {
            let whole = environment.path(path).to_string_lossy().into_owned();
            environment.vars.insert(name.into(), whole);
        }
    }
}

/// The `model` in the front matter of an agent's Markdown file, if there is such a file.
pub fn model_of_agent(path: &Path) -> Result<Option<String>> {
    let markdown = text_if_present(path)?;
    let front_matter = markdown.strip_prefix("---").unwrap_or_default();
    let mut lines = front_matter.lines().take_while(|line| line.trim_end() != "---");
    let value = lines.find_map(|line| line.strip_prefix("model:")?.split_whitespace().next());
    Ok(value.map(|value| value.trim_matches(['"', '\'']).to_owned()))
}

pub fn home(environment: &Environment) -> PathBuf {
    let variable = if cfg!(windows) { "USERPROFILE" } else { "HOME" };
    // With no home at all, the root keeps a path from leading into the project.
    environment.var(variable).map(PathBuf::from).or_else(std::env::home_dir).unwrap_or_else(|| "/".into())
}

/// Where an administrator keeps a host's settings. A relative `on_windows` lies in ProgramData.
pub fn system_folder(environment: &Environment, on_linux: &str, on_macos: &str, on_windows: &str) -> PathBuf {
    if cfg!(windows) {
        return Path::new(environment.var("ProgramData").unwrap_or(r"C:\ProgramData")).join(on_windows);
    }
    if cfg!(target_os = "macos") { on_macos.into() } else { on_linux.into() }
}

/// The value of a key such as `model.name`.
pub fn at<'a>(settings: &'a Value, key: &str) -> &'a Value {
    key.split('.').fold(settings, |value, part| &value[part])
}

/// An object with only these keys, which are written as for `at` with spaces between them.
pub fn only(settings: &Value, keys: &str) -> Value {
    let mut kept = json!({});
    for key in keys.split_whitespace().filter(|key| !at(settings, key).is_null()) {
        merge(&mut kept, key.rsplit('.').fold(at(settings, key).clone(), |value, part| json!({ part: value })));
    }
    kept
}

/// As hosts layer their settings: objects are merged, and any other value of `upper` takes the place of the lower one.
pub fn merge(lower: &mut Value, upper: Value) {
    match (lower, upper) {
        (_, Value::Null) => {}
        (Value::Object(lower), Value::Object(upper)) => {
            for (key, value) in upper {
                merge(lower.entry(key).or_insert(Value::Null), value);
            }
        }
        (lower, upper) => *lower = upper,
    }
}

/// Whether a variable is about the network, or fits one of `patterns`, in each of which one `*` stands for any text.
pub fn is_carried(name: &str, patterns: &str) -> bool {
    let name = name.to_ascii_uppercase();
    patterns.split_whitespace().chain(NETWORK_VARIABLES.split_whitespace()).any(|pattern| {
        match pattern.split_once('*') {
            Some((start, end)) => name.starts_with(start) && name.ends_with(end),
            None => name == pattern,
        }
    })
}

impl Carried {
    pub fn add_secrets(&self, secrets: &Secrets) {
        add_secrets("", &self.settings, secrets);
        for (name, value) in &self.vars {
            secrets.add_variable(name, value);
            if name.ends_with("_HEADERS") {
                for (header, value) in value.split(['\n', ',']).filter_map(|line| line.split_once(':')) {
                    secrets.add_header(header.trim(), value);
                }
            }
        }
    }
}

pub fn add_secrets(key: &str, value: &Value, secrets: &Secrets) {
    match value {
        // Codex's `env_key` and its like hold the names of variables.
        _ if key.starts_with("env_") => {}
        Value::String(text) => secrets.add_variable(key, text),
        Value::Array(items) => {
            let words: Vec<_> = items.iter().filter_map(|item| Some(item.as_str()?.to_owned())).collect();
            secrets.add_command_line(&words, &BTreeMap::new());
            items.iter().filter(|item| item.is_object()).for_each(|item| add_secrets(key, item, secrets));
        }
        Value::Object(entries) => {
            for (name, value) in entries {
                match value.as_str() {
                    Some(text) if key.ends_with("headers") => secrets.add_header(name, text),
                    _ => add_secrets(name, value, secrets),
                }
            }
        }
        _ => {}
    }
}
