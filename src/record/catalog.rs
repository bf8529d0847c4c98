//! What a server offers an agent: its instructions and its tools, as it listed them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::digest::digest;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// Unrepaired; null where the server gave none.
    #[serde(default)]
    pub input_schema: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub annotations: Option<Value>,
    /// `required`, `optional` or `forbidden`. None where a report does not say, so that nothing is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_support: Option<String>,
    /// The key under `other_servers`, for a tool that is not of the server under test.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_server: Option<String>,
    /// Only on a server that has a `dispatcher`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dispatch: Option<Dispatch>,
    /// `title`, `icons` and `_meta`, which only a host is given.
    #[serde(skip)]
    pub extras: Map<String, Value>,
}

/// A tool's part on a server whose tools are behind a dispatcher.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dispatch {
    /// With the names of its arguments for the inner tool and for that tool's arguments. With `searches`, a call
    /// that names no inner tool is a search.
    Dispatcher {
        name: String,
        args: String,
        searches: bool,
    },
    Search,
    /// The server does not list it, so no agent is offered it.
    Hidden,
    HiddenSearch,
}

impl Tool {
    pub fn is_read_only(&self) -> bool {
        self.is_search() || self.annotations.as_ref().is_some_and(|hints| hints["readOnlyHint"] == true)
    }

    pub fn is_search(&self) -> bool {
        matches!(
            self.dispatch,
            Some(Dispatch::Search | Dispatch::HiddenSearch | Dispatch::Dispatcher { searches: true, .. })
        )
    }

    pub fn is_hidden(&self) -> bool {
        matches!(self.dispatch, Some(Dispatch::Hidden | Dispatch::HiddenSearch))
    }

    pub fn is_dispatcher(&self) -> bool {
        matches!(self.dispatch, Some(Dispatch::Dispatcher { .. }))
    }

    /// MCP Apps lets a tool be meant for the app's own page, and not for a model.
    pub fn is_only_for_app(&self) -> bool {
        let visibility = self.extras.get("_meta").and_then(|meta| meta["ui"]["visibility"].as_array());
        visibility.is_some_and(|audiences| audiences.iter().all(|audience| audience != "model"))
    }

    /// The name that its own server has for it.
    pub fn own_name(&self) -> &str {
        let prefix = self.other_server.as_deref().map(|server| name_beside(server, ""));
        self.name.strip_prefix(&prefix.unwrap_or_default()).unwrap_or(&self.name)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    /// A digest of the instructions and tools: equal ids mean that a model is shown the same.
    pub id: String,
    pub name: String,
    pub version: String,
    pub protocol: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub instructions: String,
    /// Each name once, in the server's order.
    pub tools: Vec<Tool>,
    /// The instructions of each of `other_servers`, by its key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub other_instructions: BTreeMap<String, String>,
    /// In a list that was changed before the agent got it, the `id` of the server's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
}

/// What a tool of one of `other_servers` is called. It can then never pass for a tool of the server under test.
pub fn name_beside(other_server: &str, tool: &str) -> String {
    format!("{other_server}__{tool}")
}

impl Catalog {
    pub fn new(instructions: String, tools: Vec<Tool>) -> Self {
        let shown: Vec<_> = tools.iter().map(|tool| Tool { task_support: None, ..tool.clone() }).collect();
        let id = digest(&serde_json::to_string(&(&instructions, shown)).unwrap_or_default());
        Self { id, instructions, tools, ..Self::default() }
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// With only some of its tools, and the same id.
    pub fn only(&self, is_kept: impl Fn(&Tool) -> bool) -> Self {
        Self {
            id: self.id.clone(),
            name: self.name.clone(),
            version: self.version.clone(),
            protocol: self.protocol.clone(),
            instructions: self.instructions.clone(),
            tools: self.tools.iter().filter(|tool| is_kept(tool)).cloned().collect(),
            other_instructions: self.other_instructions.clone(),
            source: self.source.clone(),
        }
    }

    /// What `tools/list` has.
    pub fn listed(&self) -> Self {
        self.only(|tool| !tool.is_hidden())
    }

    pub fn is_search(&self, name: &str) -> bool {
        self.tool(name).is_some_and(Tool::is_search)
    }

    /// This catalog, and after its tools those that only `earlier` has.
    pub fn with_tools_of(self: &Arc<Self>, earlier: &Self) -> Arc<Self> {
        let gone: Vec<_> = earlier.tools.iter().filter(|tool| self.tool(&tool.name).is_none()).cloned().collect();
        let mut all = self.clone();
        if !gone.is_empty() {
            Arc::make_mut(&mut all).tools.extend(gone);
        }
        all
    }

    /// Every tool of these lists, which are in the order of a conversation. None for no list.
    pub fn merged(lists: impl IntoIterator<Item = Arc<Self>>) -> Option<Arc<Self>> {
        lists.into_iter().reduce(|earlier, next| next.with_tools_of(&earlier))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().map(|tool| tool.name.as_str())
    }
}
