//! What a suite answers when the server asks its user to fill in a form.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum Elicitation {
    Action(ElicitationAction),
    Filled {
        /// Values by field. The form's other fields get their defaults.
        accept: Map<String, Value>,
    },
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ElicitationAction {
    Accept,
    Decline,
    Cancel,
}

impl Elicitation {
    pub fn values(&self) -> Option<&Map<String, Value>> {
        match self {
            Self::Action(_) => None,
            Self::Filled { accept } => Some(accept),
        }
    }
}
