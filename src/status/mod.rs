//! Decides statuses from the facts of a trial. `trial.rs` is the only writer of a trial's status, whether that trial is
//! of a prompt, of a `run` function, or is judged again.

mod eval;
mod scores;
#[cfg(test)]
mod tests;
mod trial;
mod working_call;

pub use eval::{of_eval, reaches};
pub use scores::verdict_checks;
pub use trial::{conclude, decide, end, halted, take_verdict};
pub use working_call::{require_working_call, require_working_turns};
