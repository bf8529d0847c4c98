//! A run beside others: its baseline, its shards, or the same evals under another model. This ends in the exit code.

mod analysis;
mod baseline;
mod changes;
mod delta;
mod divergence;
mod fall;
mod gate;
mod history;
mod merge;
mod models;
mod pairing;
mod stored;
#[cfg(test)]
mod tests;

pub use analysis::{Analysis, analyse, analyse_as_stored};
pub use baseline::{Comparison, Direction, Figures, Flip, Suspect, Suspicion, Swap};
pub use changes::ServerChange;
pub use delta::{PairedDelta, PairedDeltas};
pub use gate::{Cause, Conclusion, Excuse, carry_history, extra_trials_wanted, p_value};
pub use merge::merge;
pub use models::ModelRow;
pub use stored::StoredComparisons;
