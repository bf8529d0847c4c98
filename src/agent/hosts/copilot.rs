//! GitHub Copilot CLI.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::adapter::{Adapter, Invocation, Output, RelayedServer, Setup, Start, string, tokens};
use super::settings::{Carried, SettingsFile, add_secrets, home_folder, merge, only};
use crate::record::{Result, Usage};
use crate::support::environment::Environment;

pub const ADAPTER: Adapter = Adapter {
    name: "copilot",
    title: "Copilot CLI",
    program: "copilot",
    package: "@github/copilot",
    login: "copilot login",
    providers: &["anthropic", "openai", "gemini", "google"],
    reports_cost: false,
    takes_system: false,
    first_turn_runs_alone: false,
    carry,
    start,
    read,
    read_log: |_, _| {},
};

/// An empty list of tools would allow them all.
const NO_TOOL: &str = "no-tool-of-its-own";
const KEPT: &str = "model proxyUrl proxyKerberosServicePrincipal storeTokenPlaintext";
const PROVIDERS: &str = "providers.json";
const SETTINGS: &str = "settings.json";
/// It says who is logged in, and holds the token where there is no keychain. It cannot be linked as it is, since it
/// also lists the plugins, and no setting turns them all off.
const STATE: &str = "config.json";
const KEPT_STATE: &str =
    "lastLoggedInUser loggedInUsers authTokens copilotTokens last_logged_in_user logged_in_users copilot_tokens";

fn folder_of_user(environment: &Environment) -> PathBuf {
    home_folder(environment, "COPILOT_HOME", ".copilot")
}

fn carry(setup: &Setup) -> Result<Carried> {
    let folder = folder_of_user(setup.environment);
    let read = |name: &str| SettingsFile::read(folder.join(name)).map(|file| file.value);
    add_secrets("", &read(PROVIDERS)?, &setup.environment.secrets);
    let settings = json!({ SETTINGS: only(&read(SETTINGS)?, KEPT), STATE: only(&read(STATE)?, KEPT_STATE) });
    Ok(Carried { settings, ..Carried::default() })
}

fn start(invocation: &Invocation) -> Start {
    let mut start = Start::with_args(
        "--output-format=json --disable-builtin-mcps --no-custom-instructions --no-auto-update --no-ask-user \
         --no-remote-export",
    );
    start.option("--model", invocation.model);
    start.option("--resume", invocation.resume);
    start.vars.push(("COPILOT_ALLOW_ALL", None));
    // A home of its own has none of the user's servers, hooks or plugins. `--trust-folder` would let a setting turn
    // off the hooks, but it is refused beside `--resume`.
    let (home, of_user) = (invocation.private.join("home"), folder_of_user(invocation.environment));
    start.set("COPILOT_HOME", home.to_string_lossy());
    start.links.push((of_user.join(PROVIDERS), home.join(PROVIDERS)));
    start.files.push((home.join(STATE), invocation.settings[STATE].clone()));
    let mut settings = invocation.settings[SETTINGS].clone();
    merge(&mut settings, json!({ "disableAllHooks": true, "ide": { "autoConnect": false } }));
    start.files.push((home.join(SETTINGS), settings));

    let names: Vec<_> = invocation.servers.iter().map(|server| server.name.as_str()).collect();
    start.option("--available-tools", Some(&if names.is_empty() { NO_TOOL.into() } else { names.join(",") }));
    for name in names {
        start.option("--allow-tool", Some(name));
    }

    let entry = |server: &RelayedServer| json!({ "type": "http", "url": server.url, "headers": invocation.headers(), "tools": ["*"] });
    let config = invocation.private.join("mcp.json");
    start.option("--additional-mcp-config", Some(&format!("@{}", config.display())));
    start.files.push((config, json!({ "mcpServers": invocation.server_entries(entry) })));
    let usage_file = invocation.private.join("usage.json");
    start.option("--usage-output-file", usage_file.to_str());
    Start { usage_file: Some(usage_file), ..start }
}

fn read(event: &Value, output: &mut Output) {
    let turn = &mut output.turn;
    let data = &event["data"];
    match event["type"].as_str().unwrap_or_default() {
        "model.call_start" => {
            turn.piece.clear();
            turn.reply += 1;
        }
        "assistant.message_delta" => turn.piece += data["deltaContent"].as_str().unwrap_or_default(),
        "assistant.message" => {
            turn.piece.clear();
            turn.answer = string(&data["content"]).unwrap_or_default();
            turn.models.extend(string(&data["model"]));
        }
        // A call that worked and gave no message was cut, and it has the model go on.
        "model.call_final_result" if data["result"] == "success" => turn.keep_piece(),
        "tool.execution_start" => {
            turn.discard_answer();
            turn.begin_call(&data["toolCallId"], &data["toolName"], &data["arguments"]);
        }
        "tool.execution_complete" => {
            let is_unknown = |said: &&str| said.starts_with("Tool '") && said.ends_with("' does not exist.");
            turn.end_call(&data["toolCallId"], data["error"]["message"].as_str().filter(is_unknown));
        }
        "session.error" => turn.error = Some(string(&data["message"]).unwrap_or_default()),
        "result" => {
            turn.is_finished = true;
            output.session = string(&event["sessionId"]);
        }
        _ => {}
    }
    if let Some(by_model) = event["modelMetrics"].as_object() {
        output.usage = by_model.values().map(|metrics| usage(&metrics["usage"])).sum();
    }
}

fn usage(counts: &Value) -> Usage {
    Usage {
        input: tokens(&counts["inputTokens"]),
        output: tokens(&counts["outputTokens"]),
        cache_read: tokens(&counts["cacheReadTokens"]),
        cache_write: tokens(&counts["cacheWriteTokens"]),
    }
}
