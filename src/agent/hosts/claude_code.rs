//! Claude Code.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::adapter::{Adapter, Invocation, Output, RelayedServer, Setup, Start, TurnOutput, string, tokens};
use super::settings::{
    Carried, SettingsFile, add_secrets, home_folder, is_carried, merge, model_of_agent, only, system_folder,
};
use crate::record::{Result, Usage};
use crate::support::text;

pub const ADAPTER: Adapter = Adapter {
    name: "claude-code",
    title: "Claude Code",
    program: "claude",
    package: "@anthropic-ai/claude-code",
    login: "claude /login",
    providers: &["anthropic"],
    reports_cost: true,
    takes_system: true,
    first_turn_runs_alone: false,
    carry,
    start,
    read,
    read_log: |_, _| {},
};

const TOOL_SEARCH: &str = "ToolSearch";
const SWITCHES: [(&str, &str); 3] =
    [("CLAUDE_CODE_PLUGIN_DIRS", ""), ("CLAUDE_CODE_PLUGIN_SEED_DIR", ""), ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1")];
const KEPT: &str = "model fallbackModel availableModels enforceAvailableModels modelOverrides \
                    effortLevel alwaysThinkingEnabled forceLoginMethod forceLoginOrgUUID \
                    forceLoginGatewayUrl";
/// Commands that give it a login.
const HELPERS: &str = "apiKeyHelper proxyAuthHelper awsAuthRefresh awsCredentialExport gcpAuthRefresh";
/// Of its settings' `env`: providers, logins, what a gateway needs turned off, and a refusal of telemetry.
const KEPT_VARIABLES: &str = "ANTHROPIC_* AWS_* AZURE_* GOOGLE_* GCLOUD_* CLOUDSDK_* CLOUD_ML_* VERTEX_* API_TIMEOUT_MS \
    CLAUDE_CODE_USE_* CLAUDE_CODE_SKIP_*_AUTH CLAUDE_CODE_OAUTH_* CLAUDE_CODE_API_KEY_* CLAUDE_CODE_CLIENT_* \
    CLAUDE_CODE_CERT_STORE CLAUDE_CODE_PROXY_* CLAUDE_CODE_EXTRA_BODY CLAUDE_CODE_MAX_OUTPUT_TOKENS ENABLE_TOOL_SEARCH \
    CLAUDE_CODE_EFFORT_LEVEL MAX_THINKING_TOKENS CLAUDE_CODE_DISABLE_* DISABLE_* DO_NOT_TRACK";
/// Those that change how Claude Code itself behaves. Any other may be there for a helper.
const OWN_VARIABLES: &str = "CLAUDE* MCP_* MAX_* BASH_* ENABLE_* FORCE_* USE_* OTEL_* NODE_OPTIONS BUN_*";

fn carry(setup: &Setup) -> Result<Carried> {
    let (on_macos, on_windows) = ("/Library/Application Support/ClaudeCode", r"C:\Program Files\ClaudeCode");
    let managed = system_folder(setup.environment, "/etc/claude-code", on_macos, on_windows);
    let servers = SettingsFile::read(managed.join("managed-mcp.json"))?;
    if !servers.value.is_null() {
        return Err(servers.refusal(ADAPTER.title, "mcpServers", "puts other servers in the place of yours"));
    }
    let policy = SettingsFile::read(managed.join("managed-settings.json"))?;
    if policy.value["permissions"]["deny"].as_array().into_iter().flatten().any(|rule| rule == "mcp__*" || rule == "*")
    {
        return Err(policy.refusal(ADAPTER.title, "permissions.deny", "hides the server's tools"));
    }
    let environment = setup.environment;
    let read =
        |usual: &str, name: &str| SettingsFile::read(home_folder(environment, "CLAUDE_CONFIG_DIR", usual).join(name));
    let (state, file) = (read("", ".claude.json")?, read(".claude", "settings.json")?);
    add_secrets("", &only(&state.value, "primaryApiKey"), &environment.secrets);
    let mut settings = only(&file.value, HELPERS);
    let has_helper = settings != json!({});
    merge(&mut settings, only(&file.value, KEPT));
    if let Some(agent) = file.value["agent"].as_str() {
        let model = model_of_agent(&file.path.with_file_name("agents").join(format!("{agent}.md")))?;
        if let Some(model) = model.filter(|model| model != "inherit") {
            settings["model"] = model.into();
        }
    }

    let mut vars = BTreeMap::new();
    for (name, value) in [&state, &file].into_iter().filter_map(|file| file.value["env"].as_object()).flatten() {
        let is_kept = is_carried(name, KEPT_VARIABLES) || (has_helper && !is_carried(name, OWN_VARIABLES));
        if is_kept && !value.is_null() {
            vars.insert(name.clone(), text::of_json(value).into_owned());
        }
    }
    // It applies the `env` of `.claude.json` whatever its options, and only our settings come after that.
    for name in state.names("env") {
        settings["env"][name] = vars.get(name).or(environment.vars.get(name)).map_or("", String::as_str).into();
    }
    Ok(Carried { settings, vars, caveats: Vec::new() })
}

fn start(invocation: &Invocation) -> Start {
    // `--bare` would do much of this, but it ignores a subscription.
    let mut start = Start::with_args(
        "-p --output-format=stream-json --verbose --strict-mcp-config --setting-sources= --disable-slash-commands \
         --no-chrome --permission-mode=dontAsk",
    );
    start.option("--model", invocation.model);
    start.option("--resume", invocation.resume);
    if !invocation.has_several_turns {
        start.args.push("--no-session-persistence".into());
    }
    let (path, mut settings) = (invocation.private.join("settings.json"), invocation.settings.clone());
    for (name, value) in SWITCHES {
        start.set(name, value);
        settings["env"][name] = value.into();
    }
    start.option("--settings", path.to_str());
    start.files.push((path, settings));
    // Inside Claude Code's own shell, it would take itself for a nested session.
    start.vars.push(("CLAUDECODE", None));
    if invocation.servers.is_empty() {
        start.option("--tools", Some(""));
        start.option("--system-prompt", Some(invocation.system));
        start.set("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
        return start;
    }

    let config = invocation.private.join("mcp.json");
    start.option("--mcp-config", config.to_str());
    let entry = |server: &RelayedServer| json!({ "type": "http", "url": server.url, "headers": invocation.headers() });
    start.files.push((config, json!({ "mcpServers": invocation.server_entries(entry) })));
    let allowed: Vec<_> = invocation.servers.iter().map(|server| format!("mcp__{}", server.name)).collect();
    start.option("--allowedTools", Some(&allowed.join(",")));
    // With this one tool of its own, the server's are deferred until the model searches, as users have it.
    start.option("--tools", Some(TOOL_SEARCH));
    start.option("--append-system-prompt", Some(invocation.system).filter(|text| !text.is_empty()));
    start
}

fn read(event: &Value, output: &mut Output) {
    let turn = &mut output.turn;
    if event["subtype"] == "api_retry" && event["error"] == "authentication_failed" && tokens(&event["attempt"]) > 1 {
        turn.error = Some("authentication failed".into());
        turn.is_refused = true;
    }
    if event["subtype"] == "permission_denied" {
        turn.deny_call(&event["tool_use_id"]);
    }
    read_message(event, turn);
    if event["type"] != "result" {
        return;
    }
    turn.is_finished = true;
    let said = string(&event["result"]).unwrap_or_default();
    if matches!(event["stop_reason"].as_str(), Some("max_tokens" | "refusal")) {
        turn.cut_off = string(&event["stop_reason"]);
    } else if event["is_error"] == true && turn.cut_off.is_none() {
        turn.error = Some(if said.is_empty() { format!("{} {}", event["subtype"], event["errors"]) } else { said });
    } else {
        turn.answer = said;
    }
    let counts = &event["usage"];
    let cache_read = tokens(&counts["cache_read_input_tokens"]);
    let cache_write = tokens(&counts["cache_creation_input_tokens"]);
    let input = tokens(&counts["input_tokens"]).saturating_add(cache_read).saturating_add(cache_write);
    output.usage = output.usage + Usage { input, output: tokens(&counts["output_tokens"]), cache_read, cache_write };
    output.cost = event["total_cost_usd"].as_f64();
    output.session = string(&event["session_id"]);
}

fn read_message(event: &Value, turn: &mut TurnOutput) {
    let is_reply = event["type"] == "assistant";
    if is_reply && event["message"]["id"] != turn.reply_id {
        turn.reply_id = event["message"]["id"].clone();
        turn.reply += 1;
    }
    // It words an error as a reply of the model `<synthetic>`.
    turn.models.extend(string(&event["message"]["model"]).filter(|model| is_reply && model != "<synthetic>"));
    if event["error"] == "max_output_tokens" {
        turn.cut_off = Some("max_tokens".into());
    }
    for block in event["message"]["content"].as_array().into_iter().flatten() {
        let text = block["text"].as_str().unwrap_or_default();
        match block["type"].as_str().unwrap_or_default() {
            "text" if is_reply => turn.piece += text,
            // Its result has only what the model wrote after this request to go on.
            "text" if text.starts_with("Output token limit hit") => turn.keep_piece(),
            "tool_use" => {
                turn.discard_answer();
                if block["name"] != TOOL_SEARCH {
                    turn.begin_call(&block["id"], &block["name"], &block["input"]);
                }
            }
            "tool_result" => turn.end_call(&block["tool_use_id"], rejection(block)),
            _ => {}
        }
    }
}

fn rejection(result: &Value) -> Option<&str> {
    let said = result["content"].as_str().filter(|_| result["is_error"] == true)?;
    let reason = said.strip_prefix("<tool_use_error>")?.split("</tool_use_error>").next()?;
    ["Error: No such tool", "InputValidationError"].iter().any(|start| reason.starts_with(start)).then_some(reason)
}
