//! One trial of an eval: set up, converse, verify, clean up, assess, and then judge.
//!
//! It knows its server, agent and judge only by their traits. Which ones it gets, and when it may begin, is decided by
//! the runner.

mod assess;
mod code;
mod converse;
mod execute;
mod hooks;
mod retries;
mod run;
mod server;
mod spec;
mod state;
mod steps;
mod stubs;
#[cfg(test)]
mod tests;

pub use assess::judge;
pub use hooks::{HookResult, run_hook};
#[cfg(test)]
pub use retries::TRIES;
pub use run::run;
pub use spec::{FunctionCaller, Participants, TrialResult, TrialSpec};
