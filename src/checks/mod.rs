//! The checks of a suite, as functions of a transcript. They see text as it was, and report it redacted.

mod arguments;
mod assignment;
mod checker;
mod declined;
mod errors;
mod expectations;
mod facts;
mod limits;
mod matching;
mod results;
mod texts;
mod tools;

pub use checker::Checker;
pub use facts::Schemas;
