//! Every report, as a function of a run that is already redacted.
//!
//! `wording` says things once, as a `document`; the terminal, Markdown and HTML only decide how that looks.

#[cfg(test)]
mod agreement_tests;
mod document;
mod format;
mod html;
mod json;
mod junit;
mod layout;
mod markdown;
mod progress;
mod results;
mod safe;
mod style;
mod terminal;
#[cfg(test)]
mod tests;
mod units;
mod wording;

pub use format::{Format, write};
pub use json::read;
pub use markdown::markdown;
pub use progress::Progress;
pub use results::results_block;
pub use safe::plain;
pub use style::Style;
pub use terminal::{explain, explain_warnings, score_table, summary};
pub use wording::rate_line;
