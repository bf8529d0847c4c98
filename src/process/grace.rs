//! How long a process may take to exit.

use std::time::Duration;

/// What the official TypeScript and Python clients allow between the end of stdin and SIGTERM.
const BEFORE_TERMINATE: Duration = Duration::from_secs(2);
const BEFORE_KILL: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Grace {
    /// From the end of stdin to SIGTERM.
    pub before_terminate: Duration,
    /// From SIGTERM to SIGKILL.
    pub before_kill: Duration,
}

impl Grace {
    /// A step does not watch its stdin, and on Windows nothing else can ask it to end.
    pub const OF_STEP: Self = Self {
        before_terminate: Duration::ZERO,
        before_kill: if cfg!(windows) { Duration::ZERO } else { BEFORE_KILL },
    };

    /// `shutdown` sets both waits, since SIGTERM ends a server that has no handler for it as surely as SIGKILL does.
    pub fn of_server(shutdown_ms: Option<u32>) -> Self {
        match shutdown_ms {
            Some(millis) => {
                let wait = Duration::from_millis(millis.into());
                Self { before_terminate: wait, before_kill: wait }
            }
            None => Self { before_terminate: BEFORE_TERMINATE, before_kill: BEFORE_KILL },
        }
    }

    /// An HTTP server does not watch its stdin, and so uses up its first wait. `shutdown` can only shorten that.
    pub fn of_http_server(shutdown_ms: Option<u32>) -> Self {
        let grace = Self::of_server(shutdown_ms);
        let before_kill = if shutdown_ms.is_some() { grace.before_kill } else { Self::OF_STEP.before_kill };
        Self { before_terminate: grace.before_terminate.min(BEFORE_TERMINATE), before_kill }
    }
}
