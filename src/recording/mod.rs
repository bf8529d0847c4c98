//! Recordings of a model's replies. The server's side is kept only to tell whether those replies still apply.

mod file;
mod portable;
mod tape;

pub use file::{Recording, SampleId};
pub use tape::{Mismatch, Tape};
