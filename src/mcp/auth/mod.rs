//! The credentials that an HTTP server is given, beyond fixed headers.

mod command;

pub use command::TokenCommand;
