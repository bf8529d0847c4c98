//! A JavaScript function that a suite names: a `check` or a stub.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Function {
    /// file#export, until it is loaded.
    Named(String),
    #[schemars(skip)]
    Loaded {
        #[serde(rename = "$check")]
        function: LoadedFunction,
    },
}

/// It stays in JavaScript, and is called by `id`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LoadedFunction {
    #[serde(skip_serializing)]
    pub id: u64,
    pub name: String,
    /// A digest of its source, so that a baseline can tell when it was edited.
    pub source: String,
}
