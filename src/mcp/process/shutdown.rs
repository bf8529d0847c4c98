//! Ending a server: the end of its stdin, a short wait, SIGTERM, a short wait, SIGKILL.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::timeout;

use super::child::Process;
use crate::sync::locked;

const GRACE: Duration = Duration::from_millis(350);
const AFTER_KILL: Duration = Duration::from_millis(250);
/// A server that sat out a whole wait this many times in a row is not going to use it, and gets `BRIEF` instead.
const PATIENCE: u8 = 2;
const BRIEF: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    EndOfInput,
    Terminate,
}

impl Stage {
    async fn wait(self, server: &str, exit: impl Future) {
        static OVERRUNS: Mutex<BTreeMap<(String, Stage), u8>> = Mutex::new(BTreeMap::new());
        let key = (server.to_owned(), self);
        let overruns = locked(&OVERRUNS).get(&key).copied().unwrap_or(0);
        match timeout(if overruns < PATIENCE { GRACE } else { BRIEF }, exit).await {
            Ok(_) => locked(&OVERRUNS).remove(&key),
            Err(_) => locked(&OVERRUNS).insert(key, overruns.saturating_add(1)),
        };
    }
}

/// Returns once the group is gone, within a second. `server` names it across its restarts.
pub async fn shut_down(process: &Process, server: &str, close_input: impl FnOnce()) {
    let Some(group) = process.group() else { return };
    group.adopt_strays();
    let launcher_has_left = process.status().is_some_and(|status| status.success());
    close_input();
    // Helpers that a server leaves behind do not read its stdin, so waiting for them here would be in vain.
    if launcher_has_left {
        Stage::EndOfInput.wait(server, process.gone()).await;
    } else {
        Stage::EndOfInput.wait(server, process.exited()).await;
    }
    if !group.is_empty() {
        group.terminate();
        Stage::Terminate.wait(server, process.gone()).await;
    }
    if !group.is_empty() {
        group.kill();
    }
    timeout(AFTER_KILL, process.gone()).await.ok();
}
