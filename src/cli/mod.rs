//! The `mcp-eval` command.

mod arguments;
mod check;
mod console;
mod credentials;
mod destination;
mod dispatch;
mod improve;
mod init;
mod journal;
mod judge;
mod load;
mod login;
mod operands;
mod output;
mod progress;
mod run;
mod saved;
mod sources;
mod suites;
mod watch;

pub use console::{Console, Context, Terminal};
pub use dispatch::main;
