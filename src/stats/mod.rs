//! Every figure that a report shows, and the exit code, as pure functions of saved runs.
//!
//! Two rules hold throughout. An eval is the unit, however many trials it has. An errored trial is neither a pass
//! nor a failure: it is left out of each rate and counted on its own.

mod analysis;
mod audit;
mod baseline;
mod changes;
mod departure;
mod eval;
mod fall;
mod gate;
mod history;
mod math;
mod merge;
mod models;
mod pairing;
mod scorecard;
mod shift;
mod summary;
#[cfg(test)]
mod tests;

pub use analysis::{Analysis, analyse};
pub use audit::{AuditTotals, MutationTotals, judge_noticed};
pub use baseline::{Comparison, Direction, Figures, Flip, Standing, Suspect, Suspicion, Swap, Uncompared};
pub use changes::{ChangeKind, ServerChange};
pub use departure::{Departure, DepartureKind};
pub use eval::{EvalStats, status_of};
pub use gate::{Cause, Conclusion, Excuse, carry_history, extra_trials_wanted, p_value};
pub use math::Rate;
pub use merge::merge;
pub use models::ModelRow;
pub use pairing::{EvalId, Exclusion};
pub use scorecard::{Picked, Scorecard, ToolRow};
pub use shift::{Shift, Shifts};
pub use summary::{Counts, Summary};
