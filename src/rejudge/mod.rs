//! `mcp-eval judge`: judges a saved run again, with no server and no agent.

mod labels;
mod plan;
mod verdicts;

pub use labels::apply_labels;
pub use plan::{JudgeOptions, JudgePlan};
pub use verdicts::judge_again;
