//! Child processes that are ended together with all that they started.

mod child;
mod output;
#[cfg(unix)]
mod procfs;
mod shutdown;
#[cfg(unix)]
mod unix;
mod variables;
#[cfg(unix)]
mod watchdog;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use unix as platform;
#[cfg(windows)]
use windows as platform;

pub use child::{Process, describe_exit, kill_all};
pub use output::Output;
pub use platform::shell_command;
pub use shutdown::shut_down;
pub use variables::{find_program, search_path};
