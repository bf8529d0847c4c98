//! The one way in which a process group is ended: the end of its stdin, a wait, SIGTERM, a wait, SIGKILL.
//!
//! Several callers may drive one shutdown, with or without an async runtime. Each signal is still sent only once,
//! since a second SIGTERM makes many servers give up saving.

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
const AFTER_LISTENERS: Duration = Duration::from_millis(500);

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
    /// Whoever listens on it gets SIGTERM first, since a launcher that dies of the signal hides its server's exit code.
    port: Option<u16>,
    listeners: Option<Listeners>,
}

/// The processes that have had their SIGTERM, while the rest of the group has not.
struct Listeners {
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
            port: None,
            listeners: None,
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

    pub fn set_port(&self, port: u16) {
        locked(&self.state).port = Some(port);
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
        ShutdownOutcome { phase: state.phase, own_exit: state.own_exit, failed_exit: self.status().filter(has_failed) }
    }

    /// Takes the steps that are due, and says whether the shutdown is over.
    fn advance(&self) -> bool {
        if self.is_over() {
            return true;
        }
        let mut state = locked(&self.state);
        let State { group: Some(group), grace, phase, since, port, listeners, .. } = &mut *state else { return true };
        if *phase == Phase::Running {
            group.track_detached();
            self.trace.line(|| "is being stopped: stdin closed".into());
            self.end_of_input.cancel();
            *phase = Phase::InputEnded;
            *since = Instant::now();
        }
        if *phase == Phase::InputEnded && since.elapsed() >= grace.before_terminate {
            group.track_detached();
            let processes = port.map(|port| group.terminate_listeners(port, &self.trace)).unwrap_or_default();
            if processes.is_empty() {
                group.terminate(&self.trace);
            } else {
                *listeners = Some(Listeners { processes, last_seen: Instant::now() });
            }
            *phase = Phase::Terminated;
            *since = Instant::now();
        }
        if let Some(Listeners { processes, last_seen }) = listeners {
            if processes.iter().any(|process| platform::is_running(*process)) {
                *last_seen = Instant::now();
            } else if self.status().is_some() || last_seen.elapsed() >= AFTER_LISTENERS.min(grace.before_kill / 2) {
                group.terminate(&self.trace);
                *listeners = None;
                *since = Instant::now();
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
