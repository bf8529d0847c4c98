//! The core of mcp-evals. Each module imports only from those above it, and a test holds them to that.
// The order is the point, so rustfmt must not sort the lines: the blank ones keep them apart.

// Under `cargo test` napi registers no export, so nothing has a caller. The ordinary build finds dead code.
#![cfg_attr(test, allow(dead_code, unused_imports))]

mod record;

mod support;

mod process;

mod suite;

mod mcp;

mod model;

mod agent;

mod judge;

mod snapshot;

mod checks;

mod status;

mod lint;

mod recording;

mod trial;

mod stats;

mod compare;

mod runner;

mod audit;

mod rejudge;

mod draft;

mod improve;

mod report;

mod github;

mod cli;

mod node;

#[cfg(test)]
mod layers;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() }
}
