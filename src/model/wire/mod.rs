//! The wire formats. Each writes a call as its provider wants it, and reads the reply leniently.

mod cache;
mod call;
mod chat;
mod format;
mod messages;
mod object;
mod parts;
mod responses;

pub use cache::ToolsetCache;
pub use call::{Call, Settings};
pub use format::{Format, ToolStyle};
