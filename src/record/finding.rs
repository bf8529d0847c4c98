//! Something about a server that its author should change.

use serde::{Deserialize, Serialize};

/// The id of a bad exit after the last reply, which may be a crash, and so costs a run its tick.
pub const UNCLEAN_EXIT: &str = "unclean-exit";
/// So does this one, since that may have happened.
pub const UNSEEN_EXIT: &str = "unseen-exit";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Breaks some client or provider.
    Error,
    Advice,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    /// Stable and kebab-case, such as `stdout-noise`.
    pub id: String,
    /// Such as `stdout` or `search: inputSchema.properties.tags`.
    pub place: String,
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rejected_by: Vec<String>,
    pub fix: String,
}

impl Finding {
    pub fn is_about_exit(&self) -> bool {
        self.id == UNCLEAN_EXIT || self.is_unseen_exit()
    }

    /// A server that had to be killed never came to its own exit. On stdio, that is an error of its own.
    pub fn is_unseen_exit(&self) -> bool {
        self.id == UNSEEN_EXIT || (self.id == "killed" && self.severity != Severity::Error)
    }

    pub fn advice(id: &str, place: impl Into<String>, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            severity: Severity::Advice,
            id: id.into(),
            place: place.into(),
            message: message.into(),
            rejected_by: Vec::new(),
            fix: fix.into(),
        }
    }

    /// Makes this an error, and names who refuses the server for it.
    pub fn rejected_by(self, clients: &[&str]) -> Self {
        Self { severity: Severity::Error, rejected_by: clients.iter().map(|&name| name.into()).collect(), ..self }
    }
}
