//! The `--verbose` lines for the messages of one server process or HTTP session.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::support::trace::Trace;

const TOPIC: &str = "mcp";

#[derive(Clone)]
pub struct MessageTrace {
    trace: Trace,
    peer: Peer,
}

#[derive(Clone, Copy)]
enum Peer {
    Process(u32),
    /// A number of our own. The server's id for the session is a credential.
    Session(u64),
}

impl MessageTrace {
    pub fn of_process(trace: &Trace, pid: u32) -> Self {
        Self { trace: trace.clone(), peer: Peer::Process(pid) }
    }

    pub fn of_new_session(trace: &Trace) -> Self {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        Self { trace: trace.clone(), peer: Peer::Session(NEXT_NUMBER.fetch_add(1, Ordering::Relaxed)) }
    }

    pub fn sent(&self, message: &[u8]) {
        self.sent_text(|| String::from_utf8_lossy(message).into_owned());
    }

    /// Takes the bytes as they came, so that the trace also shows what is no valid message.
    pub fn received(&self, message: &[u8]) {
        if !message.trim_ascii().is_empty() {
            self.received_text(|| String::from_utf8_lossy(message).into_owned());
        }
    }

    pub fn received_oversized(&self) {
        self.received_text(|| "a message over the size limit".into());
    }

    pub fn sent_text(&self, text: impl FnOnce() -> String) {
        self.trace.line(TOPIC, || format!("to {}: {}", self.peer, text()));
    }

    pub fn received_text(&self, text: impl FnOnce() -> String) {
        self.trace.line(TOPIC, || format!("from {}: {}", self.peer, text()));
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Process(pid) => write!(formatter, "pid {pid}"),
            Self::Session(number) => write!(formatter, "session {number}"),
        }
    }
}
