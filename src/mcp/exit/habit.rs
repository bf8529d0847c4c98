//! Telling a crash from a server that always exits badly, by starting it once more and calling nothing.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use super::observe::{Cue, OddExit, close_and_observe};
use crate::mcp::handshake;
use crate::mcp::listing::list_tools;
use crate::mcp::target::Target;
use crate::record::Finding;
use crate::support::environment::Environment;
use crate::support::sync::locked;

/// Sessions share nothing else in which to keep this. It only saves starts: any other exit is tried afresh.
static HABITS: LazyLock<Mutex<HashMap<Target, OddExit>>> = LazyLock::new(Mutex::default);

pub struct Control<'a> {
    pub target: &'a Target,
    pub environment: &'a Environment,
    pub start_timeout: Duration,
    /// How long stdin stays open, so that a server which dies at a set time does so before any cue.
    pub quiet: Duration,
}

impl Control<'_> {
    /// Whether the server ends in the same way, on the same cue, when no call was made.
    pub async fn is_habit(&self, exit: &OddExit) -> bool {
        if exit.cue == Cue::Nothing {
            return false;
        }
        if locked(&HABITS).get(self.target) == Some(exit) {
            return true;
        }
        let is_repeated = self.run().await.as_ref() == Some(exit);
        if is_repeated {
            locked(&HABITS).insert(self.target.clone(), exit.clone());
        }
        is_repeated
    }

    async fn run(&self) -> Option<OddExit> {
        let connection = handshake::connect(self.target, self.environment, self.start_timeout).await.ok()?;
        list_tools(&connection, self.start_timeout).await.ok();
        close_and_observe(&connection, connection.link.stdio()?, self.quiet).await
    }
}

pub fn finding(habit: &OddExit) -> Finding {
    let (cue, fix) = match habit.cue {
        Cue::Ping => ("it was pinged", "Answer ping with an empty result, and any unknown method with error -32601."),
        _ => ("its stdin ended", "Take the end of stdin as a request to stop, and exit with code 0."),
    };
    let message = format!("The server {} when {cue}. It does so even if no tool was called.", habit.how);
    Finding::advice("unclean-exit", "shutdown", message, fix)
}
