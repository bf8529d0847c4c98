//! The core of mcp-evals. Each group of modules imports only from the groups above it.

// Values and plumbing.
pub mod catalog;
pub mod environment;
pub mod fault;
pub mod files;
pub mod finding;
pub mod http;
pub mod numbers;
pub mod redact;
pub mod renewed;
pub mod schema;
pub mod secrets;
pub mod spec;
pub mod sync;
pub mod text;
pub mod transcript;

// What a run reads, talks to and yields.
pub mod mcp;
pub mod model;
pub mod outcome;
pub mod suite;

// Functions of a transcript, a tool list or a set of outcomes.
pub mod agent;
pub mod checks;
pub mod draft;
pub mod judge;
pub mod lint;
pub mod recording;
pub mod stats;

// Scheduling and rendering.
pub mod report;
pub mod runner;

// The edges.
pub mod cli;
pub mod github;

// The only code that knows Node.
mod node;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() }
}
