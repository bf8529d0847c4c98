//! opencode.

use serde_json::{Value, json};

use super::adapter::{Adapter, Invocation, Output, RelayedServer, Start, TurnOutput, string, tokens};
use super::failure::is_usage_limit;
use super::opencode_settings::{CONFIG_VARIABLE, carry};
use super::settings::merge;
use crate::record::Usage;

pub const ADAPTER: Adapter = Adapter {
    name: "opencode",
    title: "opencode",
    program: "opencode",
    package: "opencode-ai",
    login: "opencode auth login",
    providers: &[],
    reports_cost: true,
    takes_system: false,
    first_turn_runs_alone: false,
    carry,
    start,
    read,
    read_log,
};

/// An agent's own permissions come after all others, an administrator's too, and no other file configures this one.
const AGENT: &str = "mcp-evals";
const UNSET: [&str; 4] = ["OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_PERMISSION", "OPENCODE_AUTO_SHARE"];
const SWITCHES: [&str; 5] = [
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_PROJECT_CONFIG",
    "OPENCODE_DISABLE_CLAUDE_CODE",
    "OPENCODE_DISABLE_EXTERNAL_SKILLS",
    "OPENCODE_DISABLE_SHARE",
];

fn start(invocation: &Invocation) -> Start {
    // With a title, it makes no model call to think of one. Only its log names the model.
    let mut start = Start::with_args("run --pure --format=json --title=mcp-evals --print-logs --log-level=INFO");
    start.option("--agent", Some(AGENT));
    start.option("--model", invocation.model);
    start.option("--session", invocation.resume);
    for switch in SWITCHES {
        start.set(switch, "1");
    }
    // The user's settings name their other servers. The login is kept elsewhere.
    start.set("XDG_CONFIG_HOME", invocation.private.to_string_lossy());
    // This alone hides `~/.opencode`, and leaves HOME for a provider's own login.
    start.set("OPENCODE_TEST_HOME", invocation.private.to_string_lossy());
    start.vars.extend(UNSET.map(|name| (name, None)));

    let entry = |server: &RelayedServer| json!({ "type": "remote", "url": server.url, "headers": invocation.headers(), "oauth": false });
    let mut permission = json!({ "*": "deny" });
    for server in invocation.servers {
        permission[format!("{}_*", server.name)] = "allow".into();
    }
    let mut config = invocation.settings.clone();
    let agents = json!({ AGENT: { "mode": "primary", "permission": permission } });
    let servers = invocation.server_entries(entry);
    merge(&mut config, json!({ "mcp": servers, "permission": permission, "agent": agents, "share": "disabled" }));
    start.set(CONFIG_VARIABLE, config.to_string());
    start
}

fn read(event: &Value, output: &mut Output) {
    let turn = &mut output.turn;
    let part = &event["part"];
    output.session = string(&event["sessionID"]).or(output.session.take());
    match event["type"].as_str().unwrap_or_default() {
        "step_start" => turn.answer.clear(),
        "text" => turn.answer += part["text"].as_str().unwrap_or_default(),
        "tool_use" => {
            let is_unknown = |said: &&str| said.starts_with("Model tried to call unavailable tool");
            turn.begin_call(&part["callID"], &part["tool"], &part["state"]["input"]);
            turn.end_call(&part["callID"], part["state"]["error"].as_str().filter(is_unknown));
        }
        "error" => turn.error = Some(error_text(&event["error"])),
        "step_finish" => {
            turn.is_finished = true;
            turn.cut_off = string(&part["reason"]).filter(|reason| reason == "length" || reason == "content-filter");
            let counts = &part["tokens"];
            let (cache_read, cache_write) = (tokens(&counts["cache"]["read"]), tokens(&counts["cache"]["write"]));
            let input = tokens(&counts["input"]).saturating_add(cache_read).saturating_add(cache_write);
            let written = tokens(&counts["output"]).saturating_add(tokens(&counts["reasoning"]));
            output.usage = output.usage + Usage { input, output: written, cache_read, cache_write };
            // It gives 0 for a model whose price it does not know.
            if let Some(cost) = part["cost"].as_f64().filter(|cost| *cost > 0.0) {
                output.cost = Some(output.cost.unwrap_or(0.0) + cost);
            }
        }
        _ => {}
    }
}

fn read_log(line: &str, turn: &mut TurnOutput) {
    let field = |name: &str| Some(line.split_once(&format!(" {name}="))?.1.split(' ').next()?.trim_matches('"'));
    if field("message") == Some("stream") {
        // Its events come later than its calls, and this log does not.
        turn.reply += 1;
        turn.models.extend(field("providerID").zip(field("modelID")).map(|(by, model)| format!("{by}/{model}")));
    }
    // It tries again until the limit resets, and its events show nothing of that.
    if let Some((_, said)) = line.split_once(" error.error=")
        && line.contains(r#" message="stream error" "#)
        && is_usage_limit(said)
    {
        turn.error = Some(said.trim().trim_matches('"').into());
        turn.is_refused = true;
    }
}

fn error_text(error: &Value) -> String {
    let message = error["data"]["message"].as_str().unwrap_or_default();
    match (error["name"].as_str(), error["data"]["statusCode"].as_u64()) {
        (_, Some(status)) => format!("HTTP {status}: {message}"),
        // This is all that it says of a provider with no login, and of a model that it does not know.
        (Some("UnknownError"), _) if message.starts_with("Unexpected server error") => {
            "no login for this model's provider, or no such model (`opencode models` lists them)".into()
        }
        (name, _) => format!("{}: {message}", name.unwrap_or("error")),
    }
}
