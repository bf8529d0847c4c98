//! Drafting a first suite from a server's tool list.

mod evals;
mod server;
mod tasks;
mod yaml;

pub use evals::{Draft, arrange};
pub use server::{RecordedServer, record_server};
pub use tasks::{Task, draft_tasks};
pub use yaml::{Header, render};
