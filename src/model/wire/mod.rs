//! The wire formats. Each writes a call as its provider wants it, and reads the reply leniently.

mod chat;
mod format;
mod messages;
mod object;
mod parts;
mod responses;

pub use format::{Call, Format, Settings, Toolset};
