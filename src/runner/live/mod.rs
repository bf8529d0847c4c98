//! The live server and the live model, as a trial's `ToolBackend` and `ModelClient`.

pub mod backend;
pub mod model;
pub mod prediction;
pub mod prefetch;
