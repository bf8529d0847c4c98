//! The judge: what it is shown of a transcript, and how its verdict is read.

mod brief;
mod verdict;

pub use brief::{Case, RUBRIC};
pub use verdict::{correction, read_verdict, unfinished, verdict_schema};
