//! The errors that turn a request away because of this client, and so say nothing about a tool.

use rmcp::model::ErrorData;

use super::protocol::{TASKS_EXTENSION, error_text};
use super::rpc::Rpc;
use super::server_requests::NO_SAMPLING;
use crate::support::text;

const HEADER_MISMATCH: i32 = -32020;
const MISSING_CAPABILITY: i32 = -32021;
const UNSUPPORTED_VERSION: i32 = -32022;
/// Of protocol 2025-11-25.
const NEEDS_URL_ELICITATION: i32 = -32042;
/// The official SDKs give these as a tool's own error: the first two in TypeScript, and the last in Python.
const OF_SDKS: [&str; 3] = ["MCP error -32021: ", "Client does not support ", "MCP error -32600: Cannot send '"];
const MAX_QUOTED_CHARS: usize = 300;

/// The cause and the way out, if `error` is one of those. It completes "The server refused the call ...".
pub fn explain(rpc: &Rpc, error: &ErrorData) -> Option<String> {
    let said = || quoted(rpc, &error_text(error));
    let required = error.data.as_ref().and_then(|data| data.get("requiredCapabilities"));
    let wants_tasks = required.is_some_and(|required| required["extensions"][TASKS_EXTENSION].is_object());
    Some(match error.code.0 {
        _ if wants_tasks && !rpc.is_stateless() => {
            "since it runs only as a task of protocol 2026-07-28. Set `protocol` to that in the suite's `server`."
                .into()
        }
        MISSING_CAPABILITY => lacking(&required.map_or_else(said, |required| quoted(rpc, &required.to_string()))),
        NEEDS_URL_ELICITATION => {
            format!("until someone opens a page ({}). Do that before the run, or give the eval `skip`.", said())
        }
        // Before 2026-07-28 a server was free to use these two codes for errors of its own.
        HEADER_MISMATCH | UNSUPPORTED_VERSION if rpc.is_stateless() => {
            format!("for its headers or its protocol ({}). Check `headers`, `protocol` and any proxy.", said())
        }
        _ => return None,
    })
}

/// The same for a tool's error with this `text`. One that the tool has put in its own words is its own.
pub fn explain_result(rpc: &Rpc, text: &str) -> Option<String> {
    let is_about_client = text.contains(NO_SAMPLING) || OF_SDKS.iter().any(|start| text.starts_with(start));
    is_about_client.then(|| lacking(&quoted(rpc, text)))
}

fn lacking(what: &str) -> String {
    format!("since mcp-evals lacks a capability ({what}). Let the tool work without it, or give the eval `skip`.")
}

fn quoted(rpc: &Rpc, said: &str) -> String {
    text::excerpt(&rpc.transport.incoming.secrets.redact(said), MAX_QUOTED_CHARS)
}
