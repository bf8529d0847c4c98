//! The command's signals, for when an eval's code blocks Node's thread and the handlers in `cli.js` cannot run.

use std::io;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::record::Exit;

/// Where Node's thread is free, it exits within this time, and runs its exit hooks.
const WAIT_FOR_NODE: Duration = Duration::from_millis(500);

/// The first signal interrupts the run, and the second ends the process. The watchdog then sees to the servers.
pub async fn follow(interrupt: CancellationToken) -> io::Result<()> {
    next_signal().await?;
    interrupt.cancel();
    next_signal().await?;
    tokio::time::sleep(WAIT_FOR_NODE).await;
    // SAFETY: the call takes an integer and runs no exit hook, so it cannot race with Node's thread.
    unsafe { libc::_exit(Exit::Interrupted as i32) }
}

/// Tokio also calls the handler that was there before its own, which is Node's.
#[cfg(unix)]
async fn next_signal() -> io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = hangup.recv() => Ok(()),
    }
}

#[cfg(windows)]
async fn next_signal() -> io::Result<()> {
    tokio::signal::ctrl_c().await
}
