//! The one way in which a process group is ended: the end of its stdin, a wait, SIGTERM, a wait, SIGKILL.
//!
//! Several callers may drive one shutdown, with or without an async runtime. Each signal is still sent only once,
//! since a second SIGTERM makes many servers give up saving. For that reason too, the server gets its SIGTERM before
//! the rest of its group: a launcher would pass a second one on, or die of it and hide the server's exit code.

use std::process::ExitStatus;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::grace::Grace;
use super::platform::{self, Group};
use super::trace::ProcessTrace;
use crate::support::sync::locked;

const FIRST_POLL: Duration = Duration::from_millis(1);
const LONGEST_POLL: Duration = Duration::from_millis(25);
/// A process that is stuck in the kernel outlasts even SIGKILL.
const AFTER_KILL: Duration = Duration::from_millis(250);

/// For a launcher such as `npm` to pass on its server's exit code. A file watcher never does.
const AFTER_SERVER: Duration = Duration::from_secs(2);

/// The last thing that was done to end a group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Running,
    InputEnded,
    Terminated,
    Killed,
}

pub struct ShutdownOutcome {
    pub phase: Phase,
    /// How the first process exited, if it did so before any signal of ours.
    pub own_exit: Option<ExitStatus>,
    /// How it exited, if it did so with an error after SIGTERM.
    pub failed_exit: Option<ExitStatus>,
    /// The first process ran on after the server, and so did not pass on its exit code.
    pub has_outlived_server: bool,
}

pub struct Shutdown {
    state: Mutex<State>,
    exit: watch::Receiver<Option<ExitStatus>>,
    /// Tells whoever holds the process's stdin to close it.
    pub end_of_input: CancellationToken,
    pub trace: ProcessTrace,
}

struct State {
    /// Dropped once it is empty, since its id may then pass to an unrelated process.
    group: Option<Group>,
    grace: Grace,
    phase: Phase,
    since: Instant,
    own_exit: Option<ExitStatus>,
    /// None for what is no server, and is ended as a whole.
    server: Option<ServerSign>,
    /// Set while the server has had its SIGTERM, and the rest of the group has not.
    terminated: Option<Terminated>,
    has_outlived_server: bool,
}

/// What tells a server from its launchers and its children.
#[derive(Clone, Copy)]
pub enum ServerSign {
    ReadsStdin,
    ListensOn(u16),
}

impl ServerSign {
    fn port(self) -> Option<u16> {
        if let Self::ListensOn(port) = self { Some(port) } else { None }
    }
}

struct Terminated {
    processes: Vec<u32>,
    last_seen: Instant,
}

impl Shutdown {
    pub fn new(group: Group, grace: Grace, exit: watch::Receiver<Option<ExitStatus>>, trace: ProcessTrace) -> Self {
        let state = State {
            group: Some(group),
            grace,
            phase: Phase::Running,
            since: Instant::now(),
            own_exit: None,
            server: None,
            terminated: None,
            has_outlived_server: false,
        };
        Self { state: Mutex::new(state), exit, end_of_input: CancellationToken::new(), trace }
    }

    pub fn status(&self) -> Option<ExitStatus> {
        *self.exit.borrow()
    }

    /// Waits for the first process alone.
    pub fn exited(&self) -> impl Future<Output = Option<ExitStatus>> + use<> {
        let mut exit = self.exit.clone();
        async move { *exit.wait_for(Option::is_some).await.ok()? }
    }

    pub fn end_grace(&self) {
        locked(&self.state).grace.before_terminate = Duration::ZERO;
    }

    pub fn set_server(&self, sign: ServerSign) {
        locked(&self.state).server = Some(sign);
    }

    pub fn note_server_is_up(&self) {
        if let State { group: Some(group), server: Some(sign), phase: Phase::Running, .. } = &*locked(&self.state) {
            group.name_server_to_watchdog(sign.port());
        }
    }

    pub fn track_detached(&self) {
        if let Some(group) = &mut locked(&self.state).group {
            group.track_detached();
        }
    }

    pub fn has_other_listener(&self, port: u16) -> bool {
        self.track_detached();
        locked(&self.state).group.as_ref().is_none_or(|group| group.has_other_listener(port))
    }

    /// Whether nothing in the group runs. The first process may be only a launcher, so its exit is not enough.
    pub fn is_over(&self) -> bool {
        let status = self.status();
        let mut state = locked(&self.state);
        if matches!(state.phase, Phase::Running | Phase::InputEnded) {
            state.own_exit = status;
        }
        if status.is_some() && state.group.as_ref().is_some_and(Group::is_empty) {
            state.group = None;
        }
        state.group.is_none()
    }

    /// Returns once the group is gone.
    pub async fn finish(&self) -> ShutdownOutcome {
        let mut poll = FIRST_POLL;
        while !self.advance() {
            if self.status().is_some() {
                sleep(poll).await;
                poll = LONGEST_POLL.min(poll * 2);
            } else if let Ok(None) = timeout(LONGEST_POLL, self.exited()).await {
                // Someone else has reaped the process, so its exit will never be reported.
                sleep(LONGEST_POLL).await;
            }
        }
        let state = locked(&self.state);
        let is_after_sigterm = cfg!(unix) && state.phase == Phase::Terminated && state.own_exit.is_none();
        // A shell gives 143 for a child that SIGTERM ended.
        let has_failed = |status: &ExitStatus| is_after_sigterm && !matches!(status.code(), None | Some(0 | 143));
        ShutdownOutcome {
            phase: state.phase,
            own_exit: state.own_exit,
            failed_exit: self.status().filter(has_failed),
            has_outlived_server: state.has_outlived_server,
        }
    }

    /// Takes the steps that are due, and says whether the shutdown is over.
    fn advance(&self) -> bool {
        if self.is_over() {
            return true;
        }
        let mut state = locked(&self.state);
        let State { group: Some(group), grace, phase, since, server, terminated, has_outlived_server, .. } =
            &mut *state
        else {
            return true;
        };
        if *phase == Phase::Running {
            group.track_detached();
            self.trace.line(|| "is being stopped: stdin closed".into());
            self.end_of_input.cancel();
            *phase = Phase::InputEnded;
            *since = Instant::now();
        }
        if *phase == Phase::InputEnded && since.elapsed() >= grace.before_terminate {
            group.track_detached();
            let processes = server.map(|sign| group.terminate_server(sign.port(), &self.trace)).unwrap_or_default();
            if processes.is_empty() {
                group.terminate(&self.trace);
            } else {
                *terminated = Some(Terminated { processes, last_seen: Instant::now() });
            }
            *phase = Phase::Terminated;
            *since = Instant::now();
        }
        if let Some(Terminated { processes, last_seen }) = terminated {
            if processes.iter().any(|process| platform::is_running(*process)) {
                *last_seen = Instant::now();
            } else if *phase == Phase::Terminated {
                // The rest has a grace of its own.
                *since = Instant::now();
                if self.status().is_some() || last_seen.elapsed() >= AFTER_SERVER {
                    *has_outlived_server = self.status().is_none();
                    group.terminate(&self.trace);
                    *terminated = None;
                }
            }
        }
        if *phase == Phase::Terminated && since.elapsed() >= grace.before_kill {
            group.track_detached();
            group.kill(&self.trace);
            *phase = Phase::Killed;
            *since = Instant::now();
        }
        if *phase == Phase::Killed && since.elapsed() >= AFTER_KILL {
            state.group = None;
        }
        state.group.is_none()
    }
}

/// Ends the groups side by side, for callers that cannot await.
pub fn finish_blocking(mut shutdowns: Vec<&Shutdown>) {
    let mut poll = FIRST_POLL;
    loop {
        shutdowns.retain(|shutdown| !shutdown.advance());
        if shutdowns.is_empty() {
            return;
        }
        std::thread::sleep(poll);
        poll = LONGEST_POLL.min(poll * 2);
    }
}
