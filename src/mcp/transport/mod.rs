//! Carrying messages to and from a server, over stdio or HTTP.

mod decode;
mod dispatch;
mod error;
mod http;
mod incoming;
mod lines;
mod retry;
mod stdio;
mod trace;

pub use dispatch::Transport;
pub use error::TransportError;
pub use retry::Retries;
pub use stdio::StdioTransport;
