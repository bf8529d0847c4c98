//! Whether and when to send a message again after a transport error.

use std::time::Duration;

use super::error::TransportError;

const FIRST_DELAY: Duration = Duration::from_millis(250);
const BUSY_RETRIES: u32 = 6;
const GATEWAY_RETRIES: u32 = 2;
/// For one message, in all. It outlasts a limit that is counted by the minute.
const MAX_WAIT: Duration = Duration::from_secs(90);

/// The attempts of one message.
pub struct Retries {
    /// Carrying the message out twice would do no harm.
    is_repeatable: bool,
    count: u32,
    waited: Duration,
}

impl Retries {
    pub fn new(is_repeatable: bool) -> Self {
        Self { is_repeatable, count: 0, waited: Duration::ZERO }
    }

    pub fn repeatable() -> Self {
        Self::new(true)
    }

    /// Waits for the next attempt, and says whether there is to be one.
    pub async fn wait(&mut self, error: &TransportError) -> bool {
        let backoff = FIRST_DELAY * 2u32.pow(self.count);
        let delay = match error {
            TransportError::Busy { retry_after, .. } if self.count < BUSY_RETRIES => retry_after.unwrap_or(backoff),
            TransportError::Gateway(_) if self.is_repeatable && self.count < GATEWAY_RETRIES => backoff,
            _ => return false,
        };
        self.count += 1;
        self.waited = self.waited.saturating_add(delay);
        if self.waited > MAX_WAIT {
            return false;
        }
        // Jitter keeps parallel trials from all coming back at once. It only adds, so Retry-After is never undercut.
        tokio::time::sleep(delay.mul_f64(1.0 + fastrand::f64() / 10.0)).await;
        true
    }
}
