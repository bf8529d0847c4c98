//! `mcp.json#name`: one server from the configuration file of a host, read as that host reads it.

mod entry;
mod extras;
mod file;
mod folders;
mod host;
mod keys;
mod oauth;
mod secrets;
mod variables;

pub use entry::read;
pub use extras::Extras;
