//! `mcp-eval improve`: has a model reword the tools from one part of a suite, and tests that on the other part.

mod brief;
mod estimate;
mod evidence;
mod experiment;
mod rewriter;
mod split;

pub use experiment::{Experiment, Runs};
