//! The hosts whose files differ in meaning, and not only in the names of their keys.

use std::path::Path;

use serde_json::Value;

const GEMINI_KEYS: [&str; 4] = ["httpUrl", "trust", "includeTools", "excludeTools"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Host {
    /// Claude Code, Claude Desktop, Cursor and Windsurf, and any file in their form.
    Common,
    VsCode,
    Gemini,
    Copilot,
    Codex,
    Opencode,
    Zed,
}

impl Host {
    /// `by_table` is the host that the key above the servers points to. Gemini, Copilot and opencode share theirs with others.
    pub fn of(by_table: Self, file: &Path, entry: &Value) -> Self {
        let name = file.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let is_gemini = ["settings.json", "gemini-extension.json"].contains(&name)
            || GEMINI_KEYS.iter().any(|key| entry.get(key).is_some());
        // Copilot shares `.mcp.json` with Claude Code, which knows none of these.
        let is_copilot = name == "mcp-config.json"
            || file.ends_with(".github/mcp.json")
            || (name == ".mcp.json"
                && (entry["tools"].is_array() || entry["type"] == "local" || entry["oauthClientId"].is_string()));
        match by_table {
            Self::VsCode if name.starts_with("opencode.") => Self::Opencode,
            Self::Common if is_copilot => Self::Copilot,
            Self::Common if is_gemini => Self::Gemini,
            host => host,
        }
    }
}
