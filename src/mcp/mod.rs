//! The MCP client: finding a server, starting or reaching it, and talking to it however broken it is.
//!
//! rmcp runs the handshake and the request loop. The transports are our own, because rmcp's drop or refuse what is
//! off-spec, and that is what a test tool has to see.

mod answers;
mod backend;
mod connection;
mod decode;
mod exit;
mod findings;
mod handshake;
mod http;
mod inbox;
mod lines;
mod link;
mod listing;
mod render;
mod renewal;
mod retry;
mod session;
mod setback;
mod stdio;
mod target;

pub use backend::{Sent, ToolBackend, send};
pub use findings::{SPECIFICATION, TYPESCRIPT_SDK};
pub use session::{Request, Response, Session};
pub use target::Target;
