//! The credentials that an HTTP server is given, beyond fixed headers.
//!
//! rmcp speaks OAuth. This folder decides when it does, keeps the tokens, and explains what goes wrong.

mod advice;
mod authenticator;
mod authorization_server;
mod callback;
mod credentials;
mod discovery;
mod grant;
mod host_login;
mod login;
mod oauth;
mod params;
mod pending;
mod refusal;
mod requests;
mod store;
mod token_reply;
mod token_request;
mod token_source;

pub use advice::login_command;
pub use authenticator::Authenticator;
pub use callback::can_listen_at;
pub use credentials::{Credentials, add_auth_secrets};
pub use grant::Grant;
pub use host_login::{HostLogin, NamedUrls};
pub use login::{Login, logout};
pub use params::{ADVICE as PARAMS_ADVICE, Params};
pub use pending::{finish_refreshes, finishing_refreshes};
