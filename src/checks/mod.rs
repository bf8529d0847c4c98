//! The checks of a suite, as functions of a transcript. They see text as it was, and report it redacted.

mod checker;
mod facts;
mod scores;
mod texts;
mod tools;

pub use checker::Checker;
pub use facts::Schemas;
pub use scores::verdict_checks;
