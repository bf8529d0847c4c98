//! What a change means for a client.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Breaking,
    /// No client breaks, but only an eval can tell what it does to a model.
    Wording,
    Harmless,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Impact {
    pub class: Class,
    pub reason: String,
}

impl Impact {
    pub fn breaking(reason: impl Into<String>) -> Self {
        Self { class: Class::Breaking, reason: reason.into() }
    }

    pub fn harmless(reason: impl Into<String>) -> Self {
        Self { class: Class::Harmless, reason: reason.into() }
    }

    pub fn of_wording() -> Self {
        Self {
            class: Class::Wording,
            reason: "No client breaks on wording, but a model may choose differently.".into(),
        }
    }
}
