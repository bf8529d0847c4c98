//! Streamable HTTP.

mod auth;
mod events;
mod mirror;
mod refusal;
mod remote;
mod transport;

pub use mirror::header_marks;
pub use transport::Http;
