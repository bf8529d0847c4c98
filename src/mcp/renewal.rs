//! Starting a new HTTP session when the server has forgotten the old one, as the specification requires.

use tokio::sync::Mutex;

use crate::record::{Fault, Result};

#[derive(Default)]
struct State {
    session_number: u64,
    /// A tool that is not read-only was called, so the server may keep something for this session.
    has_changes: bool,
    /// The same for the session before this one.
    lost_changes: bool,
}

#[derive(Default)]
pub struct Renewal(Mutex<State>);

impl Renewal {
    /// Waits for a renewal that is under way, so that no request overtakes its handshake.
    pub async fn session_number(&self) -> u64 {
        self.0.lock().await.session_number
    }

    pub async fn note_change(&self) {
        self.0.lock().await.has_changes = true;
    }

    /// Replaces the session numbered `expired` by running `handshake`, unless another request has done so. `Ok` means
    /// that the request which ended in `fault` may be sent again.
    pub async fn renew(&self, expired: u64, fault: Fault, handshake: impl Future<Output = Result<()>>) -> Result<()> {
        let mut state = self.0.lock().await;
        if state.session_number == expired {
            handshake.await?;
            *state = State { session_number: expired + 1, has_changes: false, lost_changes: state.has_changes };
        }
        // Checks on a session that lacks what earlier calls put there could pass or fail for the wrong reason.
        if state.lost_changes {
            let message = format!("{fault} What earlier calls left in the session is lost, so the trial cannot go on.");
            return Err(Fault { message, ..fault });
        }
        Ok(())
    }
}
