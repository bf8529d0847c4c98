//! How users name a server.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::auth::Auth;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum ServerSpec {
    /// A file, a package directory, an http(s) URL or `mcp.json#name`.
    Locator(String),
    Settings(Box<ServerSettings>),
}

/// Takes `command`, `path` or `url`. With `url` and one of the others, the server is started and then reached there.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServerSettings {
    /// A program that speaks MCP on stdio or, with `url`, on HTTP.
    pub command: Option<String>,
    /// A file, a package directory or `mcp.json#name`.
    pub path: Option<String>,
    pub args: Vec<String>,
    /// Added to the server's environment.
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
    /// An HTTP endpoint. For a server that is started, {{port}} here and in `args` or `env` is a free port.
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub auth: Option<Auth>,
    /// The protocol version to ask for, such as 2026-07-28.
    pub protocol: Option<String>,
    /// The time that the process may take to exit, in milliseconds or as in "30s". It replaces the 2 s before SIGTERM
    /// and the 10 s before SIGKILL.
    #[schemars(range(min = 1, max = 86_400_000), extend("type" = ["integer", "string", "null"]))]
    pub shutdown: Option<u32>,
    /// The tool behind which the server's real tools hide. A call through it counts as a call of the inner tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dispatcher: Option<Dispatcher>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dispatcher {
    /// Or several that take the same arguments.
    pub tool: ToolNames,
    /// Its argument that names the inner tool.
    pub name: String,
    /// Its argument that holds the inner tool's arguments; or "*" where those stand beside the name.
    pub args: String,
    /// Tools that look up the inner tools. They always run, and are never a wrong pick.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub search: Vec<String>,
    /// A call that gives every inner tool with its schema as JSON, or a JSON file of them.
    pub catalog: HiddenTools,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum ToolNames {
    One(String),
    Several(Vec<String>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum HiddenTools {
    File(String),
    Call {
        tool: String,
        #[serde(default, skip_serializing_if = "Map::is_empty")]
        args: Map<String, Value>,
    },
}

impl ServerSpec {
    pub fn dispatcher(&self) -> Option<&Dispatcher> {
        match self {
            Self::Settings(settings) => settings.dispatcher.as_ref(),
            Self::Locator(_) => None,
        }
    }
}

impl Dispatcher {
    pub fn tools(&self) -> &[String] {
        match &self.tool {
            ToolNames::One(name) => std::slice::from_ref(name),
            ToolNames::Several(names) => names,
        }
    }

    /// The tool that the call of `catalog` counts as.
    pub fn catalog_tool(&self) -> Option<&str> {
        let HiddenTools::Call { tool, args } = &self.catalog else { return None };
        let inner = args.get(&self.name).and_then(Value::as_str).filter(|_| self.tools().contains(tool));
        Some(inner.unwrap_or(tool))
    }

    pub fn is_search(&self, tool: &str) -> bool {
        self.search.iter().any(|search| search == tool) || self.catalog_tool() == Some(tool)
    }
}
