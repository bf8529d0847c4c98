//! Streamable HTTP.

mod client;
mod errors;
mod events;
mod parameter_headers;
mod sender;

pub use sender::HttpTransport;
