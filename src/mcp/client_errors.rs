//! The JSON-RPC errors that turn a request away because of this client, and so say nothing about a tool.

use rmcp::model::ErrorData;

use super::protocol::{TASKS_EXTENSION, error_text};
use super::rpc::Rpc;
use crate::support::text;

const HEADER_MISMATCH: i32 = -32020;
const MISSING_CAPABILITY: i32 = -32021;
const UNSUPPORTED_VERSION: i32 = -32022;
/// Of protocol 2025-11-25.
const NEEDS_URL_ELICITATION: i32 = -32042;
const MAX_QUOTED_CHARS: usize = 300;

/// The cause and the way out, if `error` is one of those. It completes "The server refused the call ...".
pub fn explain(rpc: &Rpc, error: &ErrorData) -> Option<String> {
    let quoted = |said: &str| text::excerpt(&rpc.transport.incoming.secrets.redact(said), MAX_QUOTED_CHARS);
    let said = || quoted(&error_text(error));
    let required = error.data.as_ref().and_then(|data| data.get("requiredCapabilities"));
    let wants_tasks = required.is_some_and(|required| required["extensions"][TASKS_EXTENSION].is_object());
    Some(match error.code.0 {
        _ if wants_tasks && !rpc.is_stateless() => {
            "since it runs only as a task of protocol 2026-07-28. Set `protocol` to that in the suite's `server`."
                .into()
        }
        MISSING_CAPABILITY => {
            let what = required.map_or_else(said, |required| quoted(&required.to_string()));
            format!(
                "since mcp-evals lacks a capability ({what}). Let the tool work without it, or give the eval `skip`."
            )
        }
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
