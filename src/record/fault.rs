//! What went wrong, and whose fault it was.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Blame {
    Server,
    Agent,
    Provider,
    Judge,
    /// The suite, the command line or the set-up around them.
    Suite,
    /// A bug in mcp-evals, or trouble with the machine, such as a full disk.
    System,
}

/// The message is for users: it names the cause and the way out.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub blame: Blame,
    pub message: String,
    /// Every later attempt would end the same way (a wrong key, no credit, a retired model), so the run stops.
    #[serde(skip)]
    pub fatal: bool,
}

impl Fault {
    pub fn new(blame: Blame, message: impl Into<String>) -> Self {
        Self { blame, message: message.into(), fatal: false }
    }

    pub fn server(message: impl Into<String>) -> Self {
        Self::new(Blame::Server, message)
    }

    pub fn provider(message: impl Into<String>) -> Self {
        Self::new(Blame::Provider, message)
    }

    pub fn suite(message: impl Into<String>) -> Self {
        Self::new(Blame::Suite, message)
    }

    pub fn system(message: impl Into<String>) -> Self {
        Self::new(Blame::System, message)
    }

    pub fn fatal(self) -> Self {
        Self { fatal: true, ..self }
    }
}

/// Why a trial ended early.
#[derive(Debug, Clone)]
pub enum Halt {
    /// It could not be carried out, so it errored.
    Fault(Fault),
    /// The server crashed or hung, so it failed.
    Crash(Fault),
    /// The agent was cut off, was filtered or said nothing, so it failed.
    NoAnswer(Fault),
    /// The run is stopping.
    Skip,
}

impl Halt {
    pub fn into_fault(self) -> Option<Fault> {
        match self {
            Self::Fault(fault) | Self::Crash(fault) | Self::NoAnswer(fault) => Some(fault),
            Self::Skip => None,
        }
    }
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

pub type Result<T, E = Fault> = std::result::Result<T, E>;
