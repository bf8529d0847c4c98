//! One child process and its group, and the list of all groups that are still running.

use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use std::{io, thread};

use futures::future::join_all;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::grace::Grace;
use super::platform::{self, Group};
use super::shutdown::{ServerSign, Shutdown, ShutdownOutcome, finish_blocking};
use super::trace::ProcessTrace;
use crate::support::environment::Background;
use crate::support::sync::locked;
use crate::support::trace::Trace;

const BACKGROUND_POLL: Duration = Duration::from_secs(1);
const DETACHED_POLL: Duration = Duration::from_millis(250);
const THREAD_STACK_BYTES: usize = 128 * 1024;

static RUNNING: Mutex<Vec<Weak<Shutdown>>> = Mutex::new(Vec::new());

pub struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

/// Dropping it ends the group in the background, with its full grace.
pub struct Process(Arc<Shutdown>);

impl Process {
    pub fn spawn(mut command: Command, grace: Grace, trace: &Trace) -> io::Result<(Self, Pipes)> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, group) = Group::spawn(&mut command, grace)?;
        let trace = ProcessTrace::start(trace, child.id(), &command);
        let (report_exit, exit) = watch::channel(None);
        let process = Self(Arc::new(Shutdown::new(group, grace, exit, trace.clone())));
        register(&process.0);

        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        // Without pidfd, tokio's own `wait` needs SIGCHLD, which Node takes over. A blocked thread needs neither.
        thread_builder(&trace).spawn(move || {
            let status = child.wait().ok();
            if let Some(status) = status {
                trace.line(|| describe_exit(status));
            }
            report_exit.send(status).ok();
        })?;
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else { return Err(io::ErrorKind::BrokenPipe.into()) };
        let pipes = Pipes {
            stdin: ChildStdin::from_std(stdin)?,
            stdout: ChildStdout::from_std(stdout)?,
            stderr: ChildStderr::from_std(stderr)?,
        };
        Ok((process, pipes))
    }

    pub fn trace(&self) -> &ProcessTrace {
        &self.0.trace
    }

    pub fn status(&self) -> Option<ExitStatus> {
        self.0.status()
    }

    /// Waits for the first process alone. The future does not keep the group alive.
    pub fn exited(&self) -> impl Future<Output = Option<ExitStatus>> + use<> {
        self.0.exited()
    }

    /// Whether nothing in the group runs.
    pub fn is_over(&self) -> bool {
        self.0.is_over()
    }

    /// Whether a process outside the group is known to listen on `port`. Only Linux tells.
    pub fn has_other_listener(&self, port: u16) -> bool {
        self.0.has_other_listener(port)
    }

    /// Cancelled when whoever holds the process's stdin must close it.
    pub fn end_of_input(&self) -> CancellationToken {
        self.0.end_of_input.clone()
    }

    /// Keeps note of the descendants that leave the group, which could no longer be found after a crash.
    pub fn keep_tracking_detached(&self) {
        let shutdown = self.0.clone();
        tokio::spawn(async move {
            while timeout(DETACHED_POLL, shutdown.exited()).await.is_err() {
                shutdown.track_detached();
            }
        });
    }

    /// For a server, which may run behind a launcher.
    pub fn set_server(&self, sign: ServerSign) {
        self.0.set_server(sign);
    }

    /// The server can be told from its launchers from now on.
    pub fn note_server_is_up(&self) {
        self.0.note_server_is_up();
    }

    /// Takes away the wait between the end of stdin and SIGTERM.
    pub fn end_grace(&self) {
        self.0.end_grace();
    }

    /// Returns once the group is gone.
    pub async fn shut_down(&self) -> ShutdownOutcome {
        self.0.finish().await
    }

    /// Leaves what still runs in the group alone until it ends, `background` is stopped, or the host ends.
    pub fn release(self, background: &Background) {
        let mut listener = background.listen();
        tokio::spawn(async move {
            while !self.0.is_over() {
                tokio::select! {
                    Ok(()) = listener.changed() => {
                        self.shut_down().await;
                    }
                    () = sleep(BACKGROUND_POLL) => {}
                }
            }
        });
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.0.is_over() {
            return;
        }
        // A thread, since a task would not run if the runtime is what is being dropped.
        let shutdown = self.0.clone();
        if thread_builder(&self.0.trace).spawn(move || finish_blocking(vec![&shutdown])).is_err() {
            finish_blocking(vec![&self.0]);
        }
    }
}

/// Ends every server and background step of this process, each with its full grace.
pub async fn end_all() {
    let shutdowns = running();
    join_all(shutdowns.iter().map(|shutdown| shutdown.finish())).await;
}

/// As `end_all`, but it blocks, for the host's exit hook.
pub fn kill_all() {
    finish_blocking(running().iter().map(Arc::as_ref).collect());
    platform::clean_up();
}

/// Completes "The server ...".
pub fn describe_exit(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exited with code {code}"),
        None => format!("was killed by {}", status.to_string().replace("signal:", "signal")),
    }
}

fn register(shutdown: &Arc<Shutdown>) {
    let mut running = locked(&RUNNING);
    running.retain(|other| other.strong_count() > 0);
    running.push(Arc::downgrade(shutdown));
}

fn running() -> Vec<Arc<Shutdown>> {
    locked(&RUNNING).iter().filter_map(Weak::upgrade).collect()
}

/// Waiting needs little stack, but redacting a line of the trace may need more.
fn thread_builder(trace: &ProcessTrace) -> thread::Builder {
    let builder = thread::Builder::new();
    if trace.is_on() { builder } else { builder.stack_size(THREAD_STACK_BYTES) }
}
