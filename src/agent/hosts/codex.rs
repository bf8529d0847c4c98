//! Codex.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::adapter::{Adapter, Invocation, Output, Start, TOKEN_VARIABLE, TurnOutput, string, tokens};
use super::codex_settings::{FEATURES, carry, folder_of_user, global_instructions};
use crate::record::Usage;
use crate::support::pattern;

pub const ADAPTER: Adapter = Adapter {
    name: "codex",
    title: "Codex",
    program: "codex",
    package: "@openai/codex",
    login: "codex login",
    providers: &["openai"],
    reports_cost: false,
    takes_system: true,
    first_turn_runs_alone: true,
    carry,
    start,
    read,
    read_log,
};

const SETTINGS: [&str; 8] = [
    r#"sandbox_mode="read-only""#,
    r#"approval_policy="never""#,
    r#"web_search="disabled""#,
    "notify=[]",
    // The temporary folder may lie within a project.
    "project_doc_max_bytes=0",
    "agents.enabled=false",
    "analytics.enabled=false",
    "skills.include_instructions=false",
];

/// Codex writes a refreshed token into the file as it stands, so a link keeps the user's login current.
const LINKED: [&str; 2] = ["auth.json", ".env"];

fn start(invocation: &Invocation) -> Start {
    // As an option, the sandbox wins over an administrator's `managed_config.toml`.
    let mut start = Start::with_args("exec --sandbox=read-only");
    if let Some(session) = invocation.resume {
        start.args.extend(["resume".into(), session.into()]);
    }
    start.args.extend(Start::with_args("--json --ignore-user-config --ignore-rules --skip-git-repo-check").args);
    if !invocation.has_several_turns {
        start.args.push("--ephemeral".into());
    }
    start.option("--model", invocation.model);

    let carried = invocation.settings.as_object().into_iter().flatten();
    let mut settings: Vec<_> = carried.map(|(key, value)| format!("{key}={}", as_toml(value))).collect();
    settings.extend(SETTINGS.map(str::to_owned));
    settings.extend(FEATURES.split_whitespace().map(|feature| format!("features.{feature}=false")));
    settings.push(format!("skills.config={}", as_toml(&skills_off(invocation.prompt))));
    if !invocation.system.is_empty() {
        // A JSON string is a TOML string too.
        settings.push(format!("developer_instructions={}", json!(invocation.system)));
    }
    for server in invocation.servers {
        settings.push(format!(
            r#"mcp_servers.{}={{url="{}",bearer_token_env_var="{TOKEN_VARIABLE}",required=true,default_tools_approval_mode="approve"}}"#,
            server.name, server.url
        ));
    }
    for setting in settings {
        start.option("--config", Some(&setting));
    }
    let of_user = folder_of_user(invocation.environment);
    if global_instructions(&of_user).is_some() {
        let home = invocation.private.join("home");
        start.set("CODEX_HOME", home.to_string_lossy());
        start.links.extend(LINKED.map(|name| (of_user.join(name), home.join(name))));
    }
    start.set(TOKEN_VARIABLE, invocation.token);
    // Only its log names the model, the end of a reply, and a call to a tool that does not exist.
    start.set("RUST_LOG", "error,codex_exec=info,codex_core::session::turn=trace,codex_otel.log_only[{output}]=info");
    start.args.push("-".into());
    start
}

/// Codex puts in a user's skill wherever a prompt has `$` and its name. Skills can be turned off only by name.
fn skills_off(prompt: &str) -> Value {
    static MENTION: LazyLock<Regex> = LazyLock::new(|| pattern::fixed(r"\$([0-9_:-]*[A-Za-z][A-Za-z0-9_:-]{0,128})"));
    let names: BTreeSet<_> = MENTION.captures_iter(prompt).map(|found| found.extract::<1>().1[0]).collect();
    names.into_iter().map(|name| json!({ "name": name, "enabled": false })).collect()
}

fn as_toml(value: &Value) -> String {
    match value {
        Value::Object(entries) => {
            let entries = entries.iter().map(|(key, value)| format!("{}={}", json!(key), as_toml(value)));
            format!("{{{}}}", Vec::from_iter(entries).join(","))
        }
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(as_toml)).join(",")),
        plain => plain.to_string(),
    }
}

fn read(event: &Value, output: &mut Output) {
    let turn = &mut output.turn;
    match event["type"].as_str().unwrap_or_default() {
        "thread.started" => output.session = string(&event["thread_id"]),
        "item.completed" => match event["item"]["type"].as_str().unwrap_or_default() {
            "agent_message" => turn.answer = string(&event["item"]["text"]).unwrap_or_default(),
            "mcp_tool_call" => turn.discard_answer(),
            own @ ("command_execution" | "file_change" | "web_search") => turn.own_tools.push(own.into()),
            _ => {}
        },
        "turn.failed" => {
            let said = event["error"]["message"].as_str().unwrap_or_default();
            turn.cut_off = said.split_once("Incomplete response returned, reason: ").map(|(_, reason)| reason.into());
            turn.error = Some(said.into());
        }
        "turn.completed" => {
            let counts = &event["usage"];
            turn.is_finished = true;
            output.usage = Usage {
                input: tokens(&counts["input_tokens"]),
                output: tokens(&counts["output_tokens"]),
                cache_read: tokens(&counts["cached_input_tokens"]),
                cache_write: tokens(&counts["cache_write_input_tokens"]),
            };
        }
        _ => {}
    }
}

fn read_log(line: &str, turn: &mut TurnOutput) {
    let model = || line.split_once("SessionConfiguredEvent")?.1.split_once(" model: \"")?.1.split('"').next();
    turn.models.extend(model().map(str::to_owned));
    turn.reply += usize::from(line.contains("post sampling token usage"));
    let direct = line.split_once("codex_core::tools::router: error=unsupported call: ").map(|(_, name)| name);
    let in_script = || line.strip_prefix("TypeError: tools.")?.strip_suffix(" is not a function");
    if let Some(name) = direct.or_else(in_script) {
        // The name of each relayed server ends so.
        let own = name.split_once("_mcp").map_or(name, |(_, own)| own.trim_start_matches("__"));
        let (id, reason) = (json!(name), "There is no such tool. Codex does not say what its arguments were.");
        turn.begin_call(&id, &json!(own), &json!({}));
        turn.end_call(&id, Some(reason));
    }
}
