//! The live server and the live model, as a trial's `ToolBackend` and `ModelClient`.

pub mod backend;
pub mod host;
pub mod model;
pub mod needed_tools;
pub mod other_servers;
pub mod overlay;
pub mod prediction;
pub mod prefetch;
mod search_results;
