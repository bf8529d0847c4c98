//! Runs evals: which ones, in what order, on which server process and with which models.

mod bridge;
mod budget;
mod context;
mod job;
mod js_eval;
mod launch;
mod live;
mod observations;
mod open_files;
mod options;
mod ordinary;
mod plan;
mod pool;
mod preflight;
mod procedure;
mod process_state;
mod queue;
mod roles;
mod schedule;
mod server_queues;
mod variant;
mod workspace;

pub use bridge::{Bridge, GradeCall, SuiteCall};
pub use context::RunContext;
pub use job::{Job, JobTrial};
pub use launch::{Launch, Launched};
pub use options::{DEFAULT_TIMEOUT_MS, Options, Recordings};
pub use ordinary::{Ordinary, calls_outside_evals, run_variant};
pub use plan::Plan;
pub use procedure::Procedure;
pub use process_state::ProcessState;
pub use queue::QueuePlace;
pub use roles::ModelRoles;
pub use schedule::run;
pub use variant::{Nested, Variant};
