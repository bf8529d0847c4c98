//! The HTTP client that providers, servers and GitHub share.

mod client;
mod headers;
mod proxy;
mod trust;

pub use client::{Client, NoResponse, client};
pub use headers::{EVENT_STREAM, is_event_stream, parse_retry_after, retry_after};
pub use proxy::is_loopback;
