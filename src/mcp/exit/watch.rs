//! What one session knows about its server's death, and whether it has said so.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep_until};

use super::observe::{BadExit, close_and_observe, has_stopped_listening};
use crate::mcp::rpc::Rpc;
use crate::record::{Fault, Finding, UNCLEAN_EXIT, UNSEEN_EXIT};
use crate::support::http;
use crate::support::sync::locked;

/// Stdin stays open this long after the last reply. Once it has ended, an exit with code 0 looks like a normal shutdown.
const AFTER_LAST_REPLY: Duration = Duration::from_millis(10);
/// How much of its grace an HTTP server gets after a request that leaves nothing to save.
const AFTER_READING: Duration = Duration::from_millis(250);

pub struct ExitWatch {
    state: Mutex<State>,
    closed: OnceCell<Option<Fault>>,
}

struct State {
    /// Such as "the call to add".
    last_answered: String,
    /// The server is left alone until then, for the work that it does after a reply.
    quiet_until: Instant,
    /// Requests that are under way, or were given up.
    unanswered: usize,
    /// The first account of the death, so that all who ask get the same.
    death: Option<Fault>,
    is_reported: bool,
    is_closing: bool,
}

impl ExitWatch {
    /// For a server that has just listed its tools.
    pub fn new(rpc: &Rpc) -> Self {
        let state = State {
            last_answered: "tools/list".into(),
            quiet_until: Instant::now() + quiet_time(rpc, false),
            unanswered: 0,
            death: None,
            is_reported: false,
            is_closing: false,
        };
        Self { state: Mutex::new(state), closed: OnceCell::new() }
    }

    pub fn note_request(&self) {
        locked(&self.state).unanswered += 1;
    }

    pub fn is_idle(&self) -> bool {
        locked(&self.state).unanswered == 0
    }

    pub fn note_reply(&self, rpc: &Rpc, request: &str, may_have_written: bool) {
        let mut state = locked(&self.state);
        state.unanswered -= 1;
        state.last_answered = request.to_owned();
        state.quiet_until = state.quiet_until.max(Instant::now() + quiet_time(rpc, may_have_written));
    }

    /// If the server is dead, the fault of the request that it died in is the best account.
    pub fn note_failure(&self, rpc: &Rpc, fault: &Fault) {
        if rpc.transport.process_has_ended() {
            locked(&self.state).death.get_or_insert_with(|| fault.clone());
        }
    }

    /// A request has returned a crash, so whatever becomes of the process is no news.
    pub fn note_reported(&self) {
        locked(&self.state).is_reported = true;
    }

    /// The fault of a server that has died of itself, reported or not.
    pub async fn death(&self, rpc: &Rpc) -> Option<Fault> {
        {
            let state = locked(&self.state);
            if state.death.is_some() || state.is_closing || !rpc.transport.process_has_ended() {
                return state.death.clone();
            }
        }
        let how = rpc.transport.explain_death().await?;
        Some(self.record_death(rpc, &how, ""))
    }

    pub async fn crash(&self, rpc: &Rpc) -> Option<Fault> {
        let death = self.death(rpc).await;
        if locked(&self.state).is_reported { None } else { death }
    }

    pub async fn close(&self, rpc: &Rpc) -> Option<Fault> {
        self.closed.get_or_init(|| self.close_once(rpc)).await.clone()
    }

    async fn close_once(&self, rpc: &Rpc) -> Option<Fault> {
        let is_dead = self.death(rpc).await.is_some();
        locked(&self.state).is_closing = true;
        // A server that is stopped in the middle of a call may well exit badly.
        if !is_dead && self.is_idle() {
            self.watch_exit(rpc).await;
        }
        rpc.transport.close().await;
        self.crash(rpc).await
    }

    async fn watch_exit(&self, rpc: &Rpc) {
        let transport = &rpc.transport;
        // A proxy may answer in the place of a server on another machine.
        if transport.url().is_some_and(|url| !http::is_loopback(url)) {
            if transport.has_lost_stream() {
                transport.add_finding(lost_stream());
            }
            return;
        }
        let quiet_until = locked(&self.state).quiet_until;
        sleep_until(quiet_until).await;
        if let Some(url) = transport.url() {
            if has_stopped_listening(rpc, url).await || transport.process_has_ended() {
                let how = transport.explain_death().await;
                self.record_death(rpc, how.as_deref().unwrap_or("stopped listening"), "");
            }
            if let Some(process) = transport.http_process() {
                process.end_grace();
            }
        }
        let Some(stdio) = transport.stdio() else { return };
        match close_and_observe(rpc, stdio).await {
            Some(BadExit::Crash(how)) => {
                self.record_death(rpc, &how, ", and before it answered two pings");
            }
            Some(BadExit::Unclean(how)) => transport.add_finding(unclean_exit(&how, &stdio.last_lines())),
            None => {}
        }
    }

    fn record_death(&self, rpc: &Rpc, how: &str, circumstance: &str) -> Fault {
        let mut state = locked(&self.state);
        let fault = rpc.transport.fault(&format!("{how} after it answered {}{circumstance}.", state.last_answered));
        state.death.get_or_insert(fault).clone()
    }
}

/// An HTTP server does not exit by itself, so nothing shows when its work is done. Its grace starts at the reply, and
/// passes while the model writes its answer.
fn quiet_time(rpc: &Rpc, may_have_written: bool) -> Duration {
    let grace = rpc.transport.http_process().map_or(Duration::ZERO, |process| process.grace.before_terminate);
    let needed = if may_have_written { grace } else { grace.min(AFTER_READING) };
    needed.max(AFTER_LAST_REPLY)
}

fn lost_stream() -> Finding {
    let message = "The stream of the server's HTTP+SSE session ended before the trial did, so it may have crashed.";
    Finding::advice(UNSEEN_EXIT, "stream", message, "Read the server's log. If a proxy ends idle streams, send pings.")
}

/// `stderr` is a paragraph to append.
fn unclean_exit(how: &str, stderr: &str) -> Finding {
    let message = format!("The server {how} after its stdin ended. It may have crashed, or failed to save.{stderr}");
    let fix = "Fix any error that it shows, take the end of stdin as a request to stop, and exit with code 0.";
    Finding::advice(UNCLEAN_EXIT, "shutdown", message, fix)
}
