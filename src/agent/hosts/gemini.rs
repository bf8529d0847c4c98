//! Gemini CLI.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::adapter::{Adapter, Invocation, Output, RelayedServer, Setup, Start, string, tokens};
use super::settings::{self, Carried, SettingsFile, at, home_folder, is_carried, merge, only, text_if_present};
use crate::mcp::parse_env_file;
use crate::record::{Result, Usage};
use crate::support::environment::Environment;

pub const ADAPTER: Adapter = Adapter {
    name: "gemini",
    title: "Gemini CLI",
    program: "gemini",
    package: "@google/gemini-cli",
    login: "gemini",
    providers: &["gemini", "google"],
    reports_cost: false,
    takes_system: false,
    first_turn_runs_alone: false,
    carry,
    start,
    read,
    read_log: |_, _| {},
};

/// An empty list of servers would allow them all.
const NO_SERVER: &str = "no-server-of-the-user";
const KEPT: &str = "security.auth model.name model.requestTimeoutMs modelConfigs billing advanced.dnsResolutionOrder";
const KEPT_VARIABLES: &str = "GEMINI_API_* GEMINI_MODEL GEMINI_DEFAULT_AUTH_TYPE GEMINI_FORCE_* GEMINI_CLI_CUSTOM_HEADERS \
                              GEMINI_CLI_USE_COMPUTE_ADC GOOGLE_* CODE_ASSIST_*";
/// They give the model instructions or folders, or keep our settings from applying.
const UNSET: [&str; 4] =
    ["GEMINI_SYSTEM_MD", "GEMINI_WRITE_SYSTEM_MD", "GEMINI_CLI_IDE_WORKSPACE_PATH", "GEMINI_RESTRICTED_MODE"];
const LOGINS: [&str; 3] = ["oauth_creds.json", "google_accounts.json", "gemini-credentials.json"];
const FOLDER: &str = ".gemini";

fn home_of_user(environment: &Environment) -> PathBuf {
    home_folder(environment, "GEMINI_CLI_HOME", "")
}

fn carry(setup: &Setup) -> Result<Carried> {
    let environment = setup.environment;
    check_system_settings(environment)?;
    let home = home_of_user(environment);
    let env_files = [home.join(FOLDER).join(".env"), home.join(".env")];
    let of_user = env_files.iter().find(|path| path.is_file() && **path != environment.path(".env"));
    let mut vars = parse_env_file(&of_user.map(|path| text_if_present(path)).transpose()?.unwrap_or_default());
    vars.retain(|name, _| is_carried(name, KEPT_VARIABLES) && !environment.vars.contains_key(name));
    let file = SettingsFile::read(home.join(FOLDER).join("settings.json"))?;
    Ok(Carried { settings: only(&file.value, KEPT), vars, caveats: Vec::new() })
}

/// An administrator's settings win over ours. Their defaults do not, but lists of folders are added up.
fn check_system_settings(environment: &Environment) -> Result<()> {
    const FOLDERS: (&str, &str) = ("context.includeDirectories", "shows the model other folders");
    let named = |variable: &str| environment.var(variable).map(|path| environment.path(path));
    let on_macos = "/Library/Application Support/GeminiCli";
    let usual = settings::system_folder(environment, "/etc/gemini-cli", on_macos, "gemini-cli").join("settings.json");
    check_policies(&usual.with_file_name("policies"))?;
    let system = named("GEMINI_CLI_SYSTEM_SETTINGS_PATH").unwrap_or(usual);
    let defaults = named("GEMINI_CLI_SYSTEM_DEFAULTS_PATH").unwrap_or(system.with_file_name("system-defaults.json"));
    let winning = [
        FOLDERS,
        ("tools.core", "gives the model Gemini CLI's own tools"),
        ("tools.discoveryCommand", "runs a command for more tools"),
    ];
    for (path, keys) in [(system, &winning[..]), (defaults, &[FOLDERS])] {
        let file = SettingsFile::read(path)?;
        let is_set = |key: &str| ![json!(null), json!(""), json!([])].contains(at(&file.value, key));
        if let Some((key, effect)) = keys.iter().find(|(key, _)| is_set(key)) {
            return Err(file.refusal(ADAPTER.title, key, effect));
        }
    }
    Ok(())
}

/// Its events show nothing of a tool that a policy hides.
fn check_policies(folder: &Path) -> Result<()> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "toml")) {
        let file = SettingsFile::read(path)?;
        let hides_all = |rule: &Value| {
            let is_any = |key: &str| rule[key].is_null() || rule[key] == "*" || rule[key] == "mcp_*";
            rule["decision"] == "deny"
                && ["mcpName", "toolName", "argsPattern", "toolAnnotations", "modes"].into_iter().all(is_any)
                && !(rule["mcpName"].is_null() && rule["toolName"].is_null())
        };
        if file.value["rule"].as_array().is_some_and(|rules| rules.iter().any(hides_all)) {
            return Err(file.refusal(ADAPTER.title, "rule.decision", "hides the server's tools"));
        }
    }
    Ok(())
}

fn start(invocation: &Invocation) -> Start {
    let mut start =
        Start::with_args("--output-format=stream-json --skip-trust --extensions=none --approval-mode=default");
    start.option("--model", invocation.model);
    start.option("--resume", invocation.resume);
    let names = invocation.servers.iter().map(|server| server.name.as_str());
    for name in names.clone().chain([NO_SERVER]) {
        start.option("--allowed-mcp-server-names", Some(name));
    }
    start.set("GEMINI_CLI_TRUST_WORKSPACE", "true");
    // In a container it could not reach the relay.
    start.set("GEMINI_SANDBOX", "false");
    start.vars.extend(UNSET.map(|name| (name, None)));

    // A home of its own has none of the user's instructions, policies or folders.
    let (home, of_user) = (invocation.private.join("home"), home_of_user(invocation.environment).join(FOLDER));
    start.set("GEMINI_CLI_HOME", home.to_string_lossy());
    start.links.extend(LOGINS.map(|name| (of_user.join(name), home.join(FOLDER).join(name))));
    // It loads the nearest such file, which might else be the project's. This one assigns nothing.
    start.files.push((invocation.cwd.join(FOLDER).join(".env"), json!({})));

    let entry = |server: &RelayedServer| json!({ "type": "http", "url": server.url, "headers": invocation.headers(), "trust": true });
    let mut settings = json!({
        "mcpServers": invocation.server_entries(entry),
        "tools": { "core": names.map(|name| format!("mcp_{name}_*")).collect::<Vec<_>>(), "discoveryCommand": "" },
        // The temporary folder may lie within a project.
        "context": { "memoryBoundaryMarkers": [] },
        "skills": { "enabled": false },
        "hooksConfig": { "enabled": false },
        "privacy": { "usageStatisticsEnabled": false },
    });
    merge(&mut settings, invocation.settings.clone());
    start.files.push((home.join(FOLDER).join("settings.json"), settings));
    start
}

fn read(event: &Value, output: &mut Output) {
    let turn = &mut output.turn;
    match event["type"].as_str().unwrap_or_default() {
        "init" => output.session = string(&event["session_id"]),
        "message" if event["role"] == "assistant" => turn.answer += event["content"].as_str().unwrap_or_default(),
        "tool_use" => {
            turn.discard_answer();
            turn.begin_call(&event["tool_id"], &event["tool_name"], &event["parameters"]);
        }
        "tool_result" => {
            let error = &event["error"];
            if error["type"] == "policy_violation" {
                turn.deny_call(&event["tool_id"]);
            }
            let is_rejected = matches!(error["type"].as_str(), Some("tool_not_registered" | "invalid_tool_params"));
            turn.end_call(&event["tool_id"], error["message"].as_str().filter(|_| is_rejected));
            turn.reply += usize::from(!turn.has_open_calls());
        }
        // Such as a loop that it detected, or a reply that was blocked.
        "error" if event["severity"] == "error" => turn.cut_off = string(&event["message"]),
        "result" => {
            turn.is_finished = true;
            if event["status"] != "success" && turn.cut_off.is_none() {
                turn.error = Some(string(&event["error"]["message"]).unwrap_or_default());
            }
            let counts = &event["stats"];
            turn.models.extend(counts["models"].as_object().into_iter().flat_map(|by_model| by_model.keys().cloned()));
            let input = tokens(&counts["input_tokens"]);
            // Thinking is counted only in the total.
            let rest = tokens(&counts["total_tokens"]).saturating_sub(input).max(tokens(&counts["output_tokens"]));
            let cache_read = tokens(&counts["cached"]);
            output.usage = output.usage + Usage { input, output: rest, cache_read, cache_write: 0 };
        }
        _ => {}
    }
}
