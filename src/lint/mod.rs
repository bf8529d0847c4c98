//! What a tool list shows about a server without any call: what breaks clients, and what misleads a model.

mod ajv;
mod confusion;
mod context;
mod directories;
mod findability;
mod inspect;
mod patterns;
mod repetition;
mod schemas;
mod words;

pub use context::{context_sizes, too_many_tokens};
pub use inspect::{inspect, slow_start, undescribed_arguments};
pub use patterns::Patterns;
