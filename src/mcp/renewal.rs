//! Starting a new HTTP session when the server has forgotten the old one, as the specification requires.

use std::time::Duration;

use rmcp::Service;
use rmcp::model::ClientNotification;
use tokio::sync::Mutex;

use super::connection::{Connection, Failure};
use super::setback::Setback;
use crate::record::Fault;

#[derive(Clone, Copy, Default)]
pub struct SessionState {
    renewals: u64,
    /// A tool that is not read-only was called, so the server may keep something for this session.
    has_changes: bool,
    /// The same for the session before this one.
    lost_changes: bool,
}

#[derive(Default)]
pub struct Renewal(Mutex<SessionState>);

impl Renewal {
    /// Waits for a renewal that is under way, so that no request overtakes its handshake.
    pub async fn state(&self) -> SessionState {
        *self.0.lock().await
    }

    pub async fn note_change(&self) {
        self.0.lock().await.has_changes = true;
    }

    /// Replaces the session that was current at `expired`, unless another request has. `Ok` means that the request
    /// may be sent again.
    pub async fn renew(
        &self,
        connection: &Connection,
        expired: SessionState,
        fault: Fault,
        timeout: Duration,
    ) -> Result<(), Failure> {
        let mut state = self.0.lock().await;
        if state.renewals == expired.renewals {
            if let Err(failure) = initialize(connection, timeout).await {
                let fault = failure.into_fault(&connection.link, "the handshake of a new session").await;
                return Err(Failure::Setback(Setback::Blocked(fault)));
            }
            *state = SessionState { renewals: state.renewals + 1, has_changes: false, lost_changes: state.has_changes };
        }
        // Checks on a session that lacks what earlier calls put there could pass or fail for the wrong reason.
        if state.lost_changes {
            let message = format!("{fault} What earlier calls left in the session is lost, so the trial cannot go on.");
            return Err(Failure::Setback(Setback::Blocked(Fault { message, ..fault })));
        }
        Ok(())
    }
}

async fn initialize(connection: &Connection, timeout: Duration) -> Result<(), Failure> {
    let params = serde_json::to_value(connection.service.service().get_info()).unwrap_or_default();
    connection.ask_in_session("initialize", &params, timeout).await?;
    let initialized = ClientNotification::InitializedNotification(Default::default());
    match tokio::time::timeout(timeout, connection.service.send_notification(initialized)).await {
        Ok(Ok(())) => {}
        Ok(Err(_)) => return Err(Failure::Ended),
        Err(_) => return Err(Failure::TimedOut(timeout)),
    }
    // The server may have restarted with other tools.
    connection.link.inbox.note_tool_change();
    Ok(())
}
