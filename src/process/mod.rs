//! Child processes that are ended together with all that they started.

mod child;
mod grace;
mod output;
mod port;
#[cfg(unix)]
mod procfs;
mod search_path;
mod shell;
mod shutdown;
mod token_command;
mod trace;
#[cfg(unix)]
mod unix;
#[cfg(unix)]
mod watchdog;
#[cfg(windows)]
mod windows;

pub use child::{Process, describe_exit, end_all, kill_all};
pub use grace::Grace;
pub use output::Output;
pub use port::PortClaim;
pub use search_path::{find_program, search_path};
pub use shell::{run_shell, run_shell_strictly};
pub use shutdown::{Phase, ServerSign, ShutdownOutcome};
pub use token_command::TokenCommand;
pub use trace::ProcessTrace;
#[cfg(unix)]
use unix as platform;
#[cfg(unix)]
pub use unix::Group;
#[cfg(windows)]
use windows as platform;
