//! A run beside others: its baseline, its shards, or the same evals under another model. This ends in the exit code.

mod analysis;
mod baseline;
mod calls;
mod chain;
mod changed_results;
mod changes;
mod compatibility;
mod contrast;
mod delta;
mod divergence;
mod extra_trials;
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
mod server_faults;
mod stored;
#[cfg(test)]
mod tests;
mod tool_changes;

pub use analysis::{Analysis, analyse, analyse_as_outdated, analyse_as_stored};
pub use baseline::{Comparison, Figures, Suspect, Suspicion, Swap};
pub use calls::is_shell_command;
pub use chain::carry_history;
pub use changed_results::{ChangeList, ChangedResult};
pub use changes::ServerChange;
pub use compatibility::Class;
pub use delta::{PairedDelta, PairedDeltas};
pub use extra_trials::ExtraTrials;
pub use flip::{Direction, Flip};
pub use gain::Gain;
pub use gate::{Conclusion, Excuse, p_value};
pub use merge::merge;
pub use models::ModelRow;
pub use names::name_as_in;
pub use reasons::{Effect, Reason, ReasonKind};
pub use stored::StoredComparisons;
pub use tool_changes::{ToolChanges, baseline_lists, require_tool_list};
