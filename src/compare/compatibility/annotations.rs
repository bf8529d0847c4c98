//! Whether a change in a tool's annotations withdraws a promise.

use serde_json::Value;

use super::impact::Impact;

struct Promise {
    hint: &'static str,
    /// The value that makes the promise. MCP's default for each hint is the opposite.
    value: bool,
    follows_from_read_only: bool,
    /// Completes "It no longer promises".
    words: &'static str,
}

const PROMISES: [Promise; 4] = [
    Promise { hint: "readOnlyHint", value: true, follows_from_read_only: true, words: "to be read-only" },
    Promise { hint: "destructiveHint", value: false, follows_from_read_only: true, words: "to destroy nothing" },
    Promise { hint: "idempotentHint", value: true, follows_from_read_only: true, words: "that a call can be repeated" },
    Promise { hint: "openWorldHint", value: false, follows_from_read_only: false, words: "to reach no outside system" },
];

/// `changed` is the key that differs, or None where the annotations came or went as a whole.
pub fn annotation_impact(before: Option<&Value>, after: Option<&Value>, changed: Option<&str>) -> Impact {
    if changed == Some("title") {
        return Impact::of_wording();
    }
    let before = before.unwrap_or(&Value::Null);
    let after = after.unwrap_or(&Value::Null);
    for promise in PROMISES.iter().filter(|promise| changed.is_none_or(|key| key == promise.hint)) {
        let is_implied = promise.follows_from_read_only && after["readOnlyHint"] == true;
        if before[promise.hint] == promise.value && after[promise.hint] != promise.value && !is_implied {
            return Impact::breaking(format!("It no longer promises {}.", promise.words));
        }
    }
    Impact::harmless("No promise is withdrawn.")
}
