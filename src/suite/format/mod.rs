//! The suite format. Its doc comments become the editor help of the JSON Schema, and `conform` checks files against
//! that schema, so the untagged enums here never have to explain a mistake.

mod arguments;
mod elicitation;
mod eval;
mod expectations;
mod function;
mod matcher;
mod one_or_many;
mod settings;
mod step;
mod stub;
mod suite;
mod suite_pass_rate;
mod tool_pattern;

pub use arguments::*;
pub use elicitation::*;
pub use eval::*;
pub use expectations::*;
pub use function::*;
pub use matcher::*;
pub use one_or_many::*;
pub use settings::*;
pub use step::*;
pub use stub::*;
pub use suite::*;
pub use tool_pattern::*;
