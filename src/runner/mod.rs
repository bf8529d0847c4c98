//! Runs evals: which ones, in what order, and on which server process.

mod attempt;
mod audit;
mod engine;
mod function;
mod guess;
mod job;
mod line;
mod mutation;
mod nested;
mod open_files;
mod options;
mod plan;
mod returned;
mod scene;
mod schedule;
mod scope;
mod server_lines;
mod servers;
mod stage;
mod voice;
mod workspace;

pub use engine::Engine;
pub use nested::Nested;
pub use options::{DEFAULT_TIMEOUT_MS, Host, Options, Recordings};
pub use plan::Plan;
pub use schedule::run;
pub use scope::{Grading, Scope};
