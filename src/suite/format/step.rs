//! What a suite does without an agent: a direct call, and the steps around an eval.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::elicitation::Elicitation;
use super::expectations::TextCheck;

/// Takes one of `tool`, `resource` and `prompt`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub tool: Option<String>,
    /// A resource's URI.
    pub resource: Option<String>,
    /// The name of one of the server's prompts.
    pub prompt: Option<String>,
    #[serde(default)]
    #[schemars(extend("type" = ["object", "string"], "pattern" = "^\\{\\{ *row\\."))]
    pub args: Map<String, Value>,
}

/// Takes one of `tool` and `run`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub tool: Option<String>,
    #[serde(default)]
    #[schemars(extend("type" = ["object", "string"], "pattern" = "^\\{\\{ *row\\."))]
    pub args: Map<String, Value>,
    /// A shell command.
    pub run: Option<String>,
    /// A name for the result, to use later as {{name}} or {{name.field}}.
    pub save: Option<String>,
    pub output: Option<TextCheck>,
    /// The answer to the tool's forms. By default it is the one at the top of the suite, and not the eval's.
    pub elicitation: Option<Elicitation>,
    /// It is from the top of the suite.
    #[serde(skip)]
    pub is_common: bool,
}
