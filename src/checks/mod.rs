//! The checks of a suite, as functions of a transcript. They see text as it was, and report it redacted.

mod arguments;
mod assignment;
mod call_pattern;
mod checker;
mod declined;
mod errors;
mod expectations;
mod facts;
mod forbidden;
mod limits;
mod matching;
mod pairing;
mod picks;
#[cfg(test)]
mod reference_tests;
mod results;
mod texts;
mod tools;
mod wanted;

pub use arguments::impossibility;
pub use checker::Checker;
pub use facts::{bad_arguments, call_facts};
pub use matching::Fit;
pub use wanted::Wanted;
