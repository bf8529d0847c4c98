//! What answers an eval's prompts with the server's tools.

mod builtin;
mod calls;
pub mod hosts;
mod interface;
mod repeating;

pub use builtin::{BuiltinAgent, for_model, instructions};
pub use interface::Agent;
pub use repeating::RepeatingAgent;
