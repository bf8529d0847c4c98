//! Pinging a server before it is closed, to see whether it outlived its last reply.

use std::pin::pin;
use std::time::Duration;

use reqwest::Url;
use serde_json::json;
use tokio::time::timeout;

use crate::mcp::rpc::{Rpc, RpcError};
use crate::mcp::transport::{StdioTransport, refuses_connections};
use crate::process::describe_exit;

/// A server may be busy, or ignore pings. Neither is a crash.
const PING_WAIT: Duration = Duration::from_secs(1);
/// A request that times out is cancelled, which must not happen to a ping.
const NO_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

/// Each text completes "The server ...".
pub enum BadExit {
    /// Any exit while stdin is open, or a failing one with a ping unanswered.
    Crash(String),
    /// A failing exit after both pings were answered and stdin was closed, and before SIGTERM.
    Unclean(String),
}

/// Pings the server, and shuts it down.
pub async fn close_and_observe(rpc: &Rpc, stdio: &StdioTransport) -> Option<BadExit> {
    // Kept until the server is gone: dropping it would send a cancellation, on which some servers crash.
    let mut pings = pin!(ping_twice(rpc));
    let has_answered = !stdio.has_ended() && timeout(PING_WAIT, &mut pings).await == Ok(true);
    if stdio.has_ended() {
        let how = stdio.explain_disconnect().await.how;
        stdio.close().await;
        return Some(BadExit::Crash(how));
    }
    let how = describe_exit(stdio.close().await?);
    Some(if has_answered { BadExit::Unclean(how) } else { BadExit::Crash(how) })
}

/// For an HTTP server on this machine.
pub async fn has_stopped_listening(rpc: &Rpc, url: &Url) -> bool {
    // A process that is dying still accepts connections, and a ping waits until it has died.
    timeout(PING_WAIT, ping_twice(rpc)).await.ok();
    refuses_connections(url).await
}

/// Whether both were answered. An event loop may answer one request ahead of a timer that is already due, but not two.
async fn ping_twice(rpc: &Rpc) -> bool {
    // Protocol 2026-07-28 has no `ping`.
    let method = if rpc.is_stateless() { "server/discover" } else { "ping" };
    let mut has_answered = true;
    for _ in 0..2 {
        // An error in reply shows as well as a result that the server lives.
        has_answered &= matches!(rpc.request(method, json!({}), NO_TIMEOUT).await, Ok(_) | Err(RpcError::Refused(_)));
    }
    has_answered
}
