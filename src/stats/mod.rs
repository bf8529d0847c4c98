//! The figures of one run, as pure functions of it.
//!
//! Two rules hold throughout. An eval is the unit, however many trials it has. An errored trial is neither a pass
//! nor a failure: it is left out of each rate and counted on its own.

mod audit;
mod errors;
mod eval;
mod judges;
mod kappa;
pub mod math;
#[cfg(test)]
mod reference_tests;
mod scorecard;
mod summary;

pub use audit::{AuditTotals, judge_noticed};
pub use eval::{EvalStats, Measured, measured};
pub use judges::{Agreement, JudgeFigures, Reference};
pub use math::Rate;
pub use scorecard::{Scorecard, ToolRow};
pub use summary::{Summary, by_eval};
