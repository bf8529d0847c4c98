//! One child process and its group, and the list of all groups that are still running.

use std::collections::BTreeMap;
use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::watch;

use super::platform::{self, Group};
use crate::sync::locked;

const POLL: Duration = Duration::from_millis(1);
const GRACE_AT_EXIT: Duration = Duration::from_millis(200);
const BACKGROUND_POLL: Duration = Duration::from_secs(1);

/// A group is signalled only while it is listed here: once it is empty, its id may pass to a stranger.
static RUNNING: Mutex<BTreeMap<u64, Arc<Group>>> = Mutex::new(BTreeMap::new());

pub struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

/// Dropping it kills the group.
pub struct Process {
    key: u64,
    exit: watch::Receiver<Option<ExitStatus>>,
}

impl Process {
    pub fn spawn(mut command: Command) -> io::Result<(Self, Pipes)> {
        static NEXT_KEY: AtomicU64 = AtomicU64::new(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, group) = Group::spawn(&mut command)?;
        let (report_exit, exit) = watch::channel(None);
        let process = Self { key: NEXT_KEY.fetch_add(1, Ordering::Relaxed), exit };
        locked(&RUNNING).insert(process.key, Arc::new(group));

        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        // Without pidfd, tokio's own `wait` needs SIGCHLD, which Node takes over. A blocked thread needs neither.
        std::thread::Builder::new().stack_size(128 * 1024).spawn(move || report_exit.send(child.wait().ok()))?;
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else { return Err(io::ErrorKind::BrokenPipe.into()) };
        let (stdin, stdout) = (ChildStdin::from_std(stdin)?, ChildStdout::from_std(stdout)?);
        Ok((process, Pipes { stdin, stdout, stderr: ChildStderr::from_std(stderr)? }))
    }

    pub fn status(&self) -> Option<ExitStatus> {
        *self.exit.borrow()
    }

    /// Waits for the first process alone. The future does not keep the group alive.
    pub fn exited(&self) -> impl Future<Output = Option<ExitStatus>> + use<> {
        let mut exit = self.exit.clone();
        async move { *exit.wait_for(Option::is_some).await.ok()? }
    }

    /// Waits until nothing in the group runs.
    pub async fn gone(&self) {
        self.poll_until_gone(POLL).await;
    }

    /// Leaves what still runs in the group alone until it ends, or the host does.
    pub fn release(self) {
        tokio::spawn(async move { self.poll_until_gone(BACKGROUND_POLL).await });
    }

    pub(super) fn group(&self) -> Option<Arc<Group>> {
        locked(&RUNNING).get(&self.key).cloned()
    }

    async fn poll_until_gone(&self, interval: Duration) {
        self.exited().await;
        while self.group().is_some_and(|group| !group.is_empty()) {
            tokio::time::sleep(interval).await;
        }
        locked(&RUNNING).remove(&self.key);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let group = locked(&RUNNING).remove(&self.key);
        if let Some(group) = group {
            group.adopt_strays();
            group.kill();
        }
    }
}

/// Ends every server and background step of this process. It blocks, for the host's exit hook.
pub fn kill_all() {
    let groups = std::mem::take(&mut *locked(&RUNNING));
    groups.values().for_each(|group| group.adopt_strays());
    for signal in [Group::terminate, Group::kill] {
        groups.values().filter(|group| !group.is_empty()).for_each(|group| signal(group));
        let deadline = Instant::now() + GRACE_AT_EXIT;
        while groups.values().any(|group| !group.is_empty()) && Instant::now() < deadline {
            std::thread::sleep(POLL);
        }
    }
    drop(groups);
    platform::finish();
}

/// Completes "The server ...".
pub fn describe_exit(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exited with code {code}"),
        None => format!("was killed by {}", status.to_string().replace("signal:", "signal")),
    }
}
