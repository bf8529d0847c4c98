//! The MCP client: finding a server, starting or reaching it, and talking to it however broken it is.
//!
//! rmcp runs the handshake and the request loop. The transports are our own, because rmcp's drop or refuse what is
//! off-spec, and that is what a test tool has to see.

mod auth;
mod backend;
mod client_errors;
pub mod dispatcher;
mod elicitation;
mod exit;
mod findings;
mod handshake;
mod listing;
mod probe;
mod protocol;
pub mod relay;
mod renewal;
mod results;
mod rpc;
mod server_requests;
mod session;
mod target;
mod tasks;
mod transport;

pub use auth::{Grant, Login, finish_refreshes, finishing_refreshes, logout};
pub use backend::{Sent, ToolBackend, send};
pub use elicitation::FormAnswer;
pub use findings::{SPECIFICATION, TYPESCRIPT_SDK};
pub use probe::{Probe, probe};
pub use results::text_of_blob;
pub use session::{Request, Response, Session};
pub use target::{Target, parse_env_file, settings_of};
