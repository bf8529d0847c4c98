//! What answers an eval's prompts with the server's tools.

mod builtin;
mod interface;

pub use builtin::{BuiltinAgent, instructions};
pub use interface::Agent;
