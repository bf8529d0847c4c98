//! `mcp-eval audit`: runs each eval that passes again with faults planted, to see whether it can fail.

mod backend;
mod checked;
mod figures;
mod mutate;
mod noticed;
mod procedure;
mod values;
mod variants;

pub use procedure::{Audit, ModelCalls, model_calls};
