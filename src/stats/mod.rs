//! The figures of one run, as pure functions of it.
//!
//! Two rules hold throughout. An eval is the unit, however many trials it has, except in first picks. An errored trial
//! is neither a pass nor a failure: it is left out of each rate and counted on its own.

mod audit;
mod counts;
mod errors;
mod eval;
mod judges;
mod kappa;
pub mod math;
mod picks;
#[cfg(test)]
mod reference_tests;
mod scorecard;
mod summary;

pub use audit::{AuditTotals, judge_noticed};
pub use counts::{TrialValues, rise_test, standard_rise};
pub use eval::{EvalStats, Measured, erring_calls, measured};
pub use judges::{Agreement, JudgeFigures, Reference};
pub use math::Rate;
pub use picks::{Confusion, Mistake, ToolPicks, first_picks, model_trials, right_share};
pub use scorecard::{Scorecard, ToolRow};
pub use summary::{Summary, by_eval};
