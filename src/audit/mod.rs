//! `mcp-eval audit`: runs each eval that passes again with faults planted, to see whether it can fail.

mod backend;
mod checked;
mod figures;
mod hooks;
mod mutate;
mod noticed;
mod trials;
mod values;

pub use trials::{Audit, ModelCalls, model_calls};
