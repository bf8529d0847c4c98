//! What Codex gets of its `config.toml`. Its keyring entry is tied to CODEX_HOME, so that folder stays where it can, and
//! the settings go on its command line.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use reqwest::Url;
use serde_json::{Value, json};

use super::adapter::{Setup, string};
use super::settings::{self, Carried, SettingsFile, at, home_folder, merge, only, text_if_present};
use crate::mcp::parse_env_file;
use crate::record::{Fault, Result};
use crate::support::environment::Environment;
use crate::support::secrets::Secrets;

const KEPT: &str = "model model_provider model_providers model_catalog_json model_context_window oss_provider \
                    model_reasoning_effort model_reasoning_summary model_verbosity service_tier \
                    openai_base_url chatgpt_base_url cli_auth_credentials_store forced_login_method \
                    forced_chatgpt_workspace_id features.secret_auth_storage features.respect_system_proxy";
/// Turned off as settings, since `--disable` refuses a name that its version does not know.
pub const FEATURES: &str = "shell_tool view_image image_generation multi_agent apps plugins goals sleep_tool \
                            tool_suggest hooks browser_use computer_use memories unbounded_connection_retries";

const OWN_TOOL: &str = "Codex keeps its own apply_patch tool, which cannot be turned off. Its sandbox is read-only.";
const STORE: &str = "cli_auth_credentials_store";
/// An administrator's `config.toml` gives way to the command line. The other two files win over it.
const SYSTEM_FILES: [&str; 3] = ["config.toml", "managed_config.toml", "requirements.toml"];

pub fn folder_of_user(environment: &Environment) -> PathBuf {
    home_folder(environment, "CODEX_HOME", ".codex")
}

/// No setting keeps this file from the model. Only another CODEX_HOME does.
pub fn global_instructions(folder: &Path) -> Option<PathBuf> {
    let has_text = |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    ["AGENTS.override.md", "AGENTS.md"].map(|name| folder.join(name)).into_iter().find(has_text)
}

pub fn carry(setup: &Setup) -> Result<Carried> {
    let environment = setup.environment;
    let folder = folder_of_user(environment);
    let mut carried = Carried { caveats: vec![OWN_TOOL.into()], ..Carried::default() };
    // Codex loads this file itself.
    let own_vars = parse_env_file(&text_if_present(&folder.join(".env"))?);
    own_vars.iter().for_each(|(name, value)| environment.secrets.add_variable(name, value));
    let mut kept = of_user(&folder, setup.extra_option("-p", "--profile"))?;
    settings::add_secrets("", &kept, &environment.secrets);
    anchor(kept.get_mut("model_catalog_json"), &folder);
    let chosen = kept["model_provider"].clone();
    if let Some(providers) = kept.get_mut("model_providers").and_then(Value::as_object_mut) {
        for provider in providers.values_mut() {
            let key_name = provider["env_key"].as_str().unwrap_or_default();
            for key in own_vars.get(key_name).into_iter().chain(environment.vars.get(key_name)) {
                environment.secrets.add_credential(key_name, key);
                environment.secrets.add_model_variable(key_name);
            }
            for (header, name) in provider["env_http_headers"].as_object().into_iter().flatten() {
                let Some((name, value)) = name.as_str().and_then(|name| Some((name, environment.var(name)?))) else {
                    continue;
                };
                environment.secrets.add_header(header, value);
                if environment.secrets.redact(value) != value {
                    environment.secrets.add_model_variable(name);
                }
            }
            anchor(provider.get_mut("credential_file"), &folder);
            anchor(provider.pointer_mut("/auth/cwd"), &folder);
            move_keys_to_variables(provider, &mut carried.vars);
        }
        providers
            .retain(|name, provider| chosen == **name || secret_within("", provider, &environment.secrets).is_none());
    }
    if let Some(setting) = secret_within("", &kept, &environment.secrets) {
        return Err(Fault::suite(format!(
            "Codex is not run: its settings in {} have a secret in `{setting}`, and other users could see it on \
             Codex's command line. Give it through `env_key` or `env_http_headers`.",
            folder.display()
        )));
    }
    let system = settings::system_folder(environment, "/etc/codex", "/etc/codex", r"OpenAI\Codex");
    if let Some(instructions) = global_instructions(&folder)
        && uses_keyring(&kept, &folder, &system, setup.extra_args)?
    {
        return Err(Fault::suite(format!(
            "Codex is not run: it would give the model {}, and its login is in a keyring (`{STORE}`), where it is found only \
             with that folder. Rename the file for this run, or set CODEX_HOME to a new folder and run `codex login`.",
            instructions.display()
        )));
    }
    carried.settings = kept;
    merge(&mut carried.settings, system_servers_off(&system)?);
    Ok(carried)
}

fn uses_keyring(of_user: &Value, folder: &Path, system: &Path, extra_args: &[String]) -> Result<bool> {
    let mut stores = vec![of_user[STORE].clone()];
    for name in SYSTEM_FILES {
        stores.push(SettingsFile::read(system.join(name))?.value[STORE].clone());
    }
    let provider = &of_user["model_providers"][of_user["model_provider"].as_str().unwrap_or_default()];
    // Under `auto`, Codex keeps the file only where it has no keyring.
    let is_keyring = |store: &Value| store == "keyring" || (store == "auto" && !folder.join("auth.json").is_file());
    let is_in_keyring =
        stores.iter().any(is_keyring) || extra_args.iter().any(|arg| arg.contains(STORE) && !arg.contains("file"));
    let needs_login = provider.is_null() || provider["requires_openai_auth"] == true;
    Ok((needs_login && is_in_keyring) || provider["gateway_oauth"].is_object())
}

/// `--ignore-user-config` makes Codex pass over a profile too. That is a file of its own, or in older versions a table.
fn of_user(folder: &Path, profile: Option<&str>) -> Result<Value> {
    let config = SettingsFile::read(folder.join("config.toml"))?.value;
    let mut kept = only(&config, KEPT);
    if let Some(name) = profile.or(config["profile"].as_str()) {
        merge(&mut kept, only(&config["profiles"][name], KEPT));
        merge(&mut kept, only(&SettingsFile::read(folder.join(format!("{name}.config.toml")))?.value, KEPT));
    }
    Ok(kept)
}

/// A relative path starts from the folder of its file.
fn anchor(setting: Option<&mut Value>, folder: &Path) {
    if let Some(Value::String(path)) = setting
        && !path.starts_with('~')
    {
        *path = folder.join(&path).to_string_lossy().into_owned();
    }
}

fn move_keys_to_variables(provider: &mut Value, vars: &mut BTreeMap<String, String>) {
    let Some(entries) = provider.as_object_mut() else { return };
    let mut variable_for = |value: &Value| {
        let name = format!("MCP_EVALS_CODEX_VALUE_{}", vars.len());
        vars.insert(name.clone(), string(value)?);
        Some(name)
    };
    let mut moved = json!({});
    if let Some(token) = entries.shift_remove("experimental_bearer_token") {
        moved["env_key"] = json!(variable_for(&token));
    }
    if let Some(Value::Object(headers)) = entries.shift_remove("http_headers") {
        moved["env_http_headers"] = headers.iter().map(|(name, value)| (name, variable_for(value))).collect();
    }
    // Where both are set, Codex goes by the variable.
    merge(&mut moved, provider.take());
    *provider = moved;
}

/// The first setting that holds one. A generated part of a URL's path is taken for an id, as gateways have them.
fn secret_within(key: &str, value: &Value, secrets: &Secrets) -> Option<String> {
    match value {
        Value::Object(entries) => entries
            .iter()
            .find_map(|(name, value)| secret_within(format!("{key}.{name}").trim_start_matches('.'), value, secrets)),
        Value::Array(items) => items.iter().find_map(|item| secret_within(key, item, secrets)),
        Value::String(text) => {
            let path = Url::parse(text).ok().filter(|url| url.has_host() && url.path() != "/");
            let text = path.map_or(text.clone(), |url| text.replacen(url.path(), "/", 1));
            (secrets.redact(&text) != text).then(|| key.to_owned())
        }
        _ => None,
    }
}

fn system_servers_off(folder: &Path) -> Result<Value> {
    let mut off = json!({});
    for name in SYSTEM_FILES {
        let file = SettingsFile::read(folder.join(name))?;
        let wins = name != "config.toml";
        let mut features = FEATURES.split_whitespace().map(|feature| format!("features.{feature}"));
        // Hooks that are forced on are the administrator's own, and give the model nothing.
        if wins && let Some(key) = features.find(|key| at(&file.value, key) == true && key != "features.hooks") {
            return Err(file.refusal("Codex", &key, "gives the model more than your server's tools"));
        }
        if wins && file.value["web_search"].as_str().is_some_and(|mode| mode != "disabled") {
            return Err(file.refusal("Codex", "web_search", "gives the model the web"));
        }
        // In `requirements.toml`, these only say which servers are allowed.
        for server in file.names("mcp_servers").filter(|_| name != "requirements.toml") {
            if wins && file.value["mcp_servers"][server]["enabled"] == true {
                return Err(file.refusal("Codex", &format!("mcp_servers.{server}.enabled"), "starts another server"));
            }
            off["mcp_servers"][server]["enabled"] = false.into();
        }
    }
    Ok(off)
}
