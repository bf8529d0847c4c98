//! What a server offers an agent: its instructions and its tools, as it listed them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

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
}

impl Tool {
    pub fn is_read_only(&self) -> bool {
        self.annotations.as_ref().is_some_and(|hints| hints["readOnlyHint"] == true)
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
}

impl Catalog {
    pub fn new(instructions: String, tools: Vec<Tool>) -> Self {
        let id = digest(&serde_json::to_string(&(&instructions, &tools)).unwrap_or_default());
        Self { id, instructions, tools, ..Self::default() }
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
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

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().map(|tool| tool.name.as_str())
    }
}
