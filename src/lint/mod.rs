//! What a tool list shows about a server without any call: what breaks clients, and what misleads a model.

mod ajv;
mod confusion;
mod context;
mod inspect;
mod patterns;
mod schemas;

pub use context::context_sizes;
pub use inspect::{inspect, slow_start};
pub use patterns::Patterns;
