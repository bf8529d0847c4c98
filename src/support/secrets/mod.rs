//! The values that must not reach a model, the output or a file.

mod argument;
mod credentials;
mod escapes;
mod flag;
mod login;
pub mod mark;
mod match_rule;
mod matcher;
mod name;
mod pattern;
mod restore;
mod secret;
mod set;
mod shape;
#[cfg(test)]
mod tests;
mod unknown;

pub use self::argument::spans_in_argument;
pub use self::name::is_secret_name;
pub use self::secret::is_secret_variable;
pub use self::set::Secrets;
pub use self::shape::{is_generated, is_readable};
pub use unknown::{without_generated_words, without_possible_keys};
