//! Recordings of a model's replies. The server's side is kept only to tell whether those replies still apply.

mod file;
mod inputs;
mod native;
mod placeholders;
mod replayer;
mod tools;
mod wrappers;

pub use file::{Recording, Sample, SampleId};
pub use replayer::ReplaySettings;
pub use wrappers::Recorder;
