//! Child processes that are ended together with all that they started.

mod child;
mod grace;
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

pub use child::{Process, describe_exit, end_all, kill_all};
pub use grace::Grace;
pub use output::Output;
pub use platform::shell_command;
pub use shutdown::{Ending, Stage};
pub use variables::{find_program, search_path};
