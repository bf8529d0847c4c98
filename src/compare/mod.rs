//! A run beside others: its baseline, its shards, or the same evals under another model. This ends in the exit code.

mod analysis;
mod baseline;
mod chain;
mod changes;
mod compatibility;
mod contrast;
mod delta;
mod divergence;
mod fall;
mod flip;
mod gain;
mod gate;
mod history;
mod merge;
mod models;
mod names;
mod pairing;
mod reasons;
mod ruling;
mod stored;
#[cfg(test)]
mod tests;
mod tool_changes;

pub use analysis::{Analysis, analyse, analyse_as_outdated, analyse_as_stored};
pub use baseline::{Comparison, Figures, Suspect, Suspicion, Swap};
pub use chain::carry_history;
pub use changes::ServerChange;
pub use compatibility::Class;
pub use delta::{PairedDelta, PairedDeltas};
pub use flip::{Direction, Flip};
pub use gain::Gain;
pub use gate::{Conclusion, Excuse, extra_trials_wanted, p_value};
pub use merge::merge;
pub use models::ModelRow;
pub use names::name_as_in;
pub use reasons::{Effect, Reason, ReasonKind};
pub use ruling::Cause;
pub use stored::StoredComparisons;
pub use tool_changes::{ToolChanges, baseline_lists, require_tool_list};
