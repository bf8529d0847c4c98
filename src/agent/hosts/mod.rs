//! Real MCP hosts as the agent or the judge, and what each does to a server.

mod adapter;
mod agent;
mod choice;
mod claude_code;
mod codex;
mod codex_settings;
mod constraints;
mod copilot;
mod delivery;
mod failure;
mod findings;
mod gemini;
mod limits;
mod opencode;
mod opencode_settings;
mod session;
mod settings;

pub use agent::HostAgent;
pub use choice::HostChoice;
pub use findings::{catalog_findings, result_findings};
pub use limits::LIMITS;
pub use session::{Host, HostAnswer};
