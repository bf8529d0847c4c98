//! Streamable HTTP.

mod auth;
mod events;
mod mirror;
mod refusal;
mod remote;
mod transport;

pub use transport::Http;
