//! Child processes that are ended together with all that they started.

mod child;
mod grace;
mod output;
#[cfg(unix)]
mod procfs;
mod shell;
mod shutdown;
#[cfg(unix)]
mod unix;
mod variables;
#[cfg(unix)]
mod watchdog;
#[cfg(windows)]
mod windows;

pub use child::{Process, describe_exit, end_all, kill_all};
pub use grace::Grace;
pub use output::Output;
pub use platform::shell_command;
pub use shell::run_shell;
pub use shutdown::{Ending, Stage};
#[cfg(unix)]
use unix as platform;
pub use variables::{find_program, search_path};
#[cfg(windows)]
use windows as platform;
