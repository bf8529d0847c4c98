//! Calling a language model: providers, wire formats, retries and prices.

mod arguments;
mod bad_call;
mod call;
mod client;
mod endpoint;
mod explain;
mod extra_body;
mod failure;
mod headers;
mod limiter;
mod message;
mod models;
mod naming;
mod portability;
mod prices;
mod providers;
mod reasoning;
mod retry;
mod schema;
mod thinking;
mod trace;
mod transport;
mod truncation;
mod wait;
mod wire;

pub use call::Model;
pub use client::{ConversationStart, JsonQuestion, ModelClient, Reading, ask_for_json};
pub use headers::hide_headers;
pub use message::{CallResult, Message, Reply, Request, RequestedCall, Stop, closed_object};
pub use models::{Models, guard_keys, settings_key};
pub use portability::portability_findings;
pub use providers::{DEFAULT_MODEL, label, replaced};
pub use transport::{ObjectCaller, TIMEOUT_VARIABLE, timeout};
