//! When to try a model call again, and when to take the provider for dead.

use std::time::{Duration, Instant};

use super::failure::{Cause, Failure};
use crate::record::Fault;

const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(16);
/// The most that one call waits between its attempts, in all.
pub const MAX_WAIT: Duration = Duration::from_secs(180);
/// With no success for this long, longer than a per-minute limit lasts, calls give up early. A throttled run takes its
/// attempts one at a time, so their number alone would not bound it.
const PATIENCE: Duration = Duration::from_secs(90);
/// A run stops once this many calls in a row have run out of attempts, over at least this long.
const OUTAGE: (u32, Duration) = (3, Duration::from_secs(30));

/// How a model has fared over the run.
#[derive(Default)]
pub struct Health {
    pub successes: u64,
    failing_since: Option<Instant>,
    given_up: u32,
    /// Providers put request ids in their errors; repeating the first lets reports merge them.
    pub fatal: Option<Fault>,
}

impl Health {
    pub fn succeeded(&mut self) {
        *self = Self { successes: self.successes + 1, ..Self::default() };
    }

    /// Notes a call that ran out of attempts, and says whether that makes an outage.
    pub fn gave_up(&mut self) -> bool {
        self.given_up += 1;
        self.given_up >= OUTAGE.0 && self.failing_since.is_some_and(|since| since.elapsed() >= OUTAGE.1)
    }
}

/// The attempts of one call.
#[derive(Default)]
pub struct Backoff {
    failures: u32,
    timeouts: u32,
    waited: Duration,
    successes_seen: u64,
}

impl Backoff {
    /// How long to wait before the next attempt, if there is to be one.
    pub fn after(&mut self, failure: &Failure, health: &mut Health) -> Option<Duration> {
        let attempts = match failure.cause {
            Cause::Unreachable if health.successes == 0 => 3,
            Cause::Unreachable | Cause::Transient | Cause::TimedOut => 6,
            Cause::RateLimited => 9,
            _ => return None,
        };
        let is_hopeless = health.failing_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE;
        let attempts = if is_hopeless { 2 } else { attempts };
        // While other calls get through, a rate limit is only a queue.
        let is_queueing = failure.cause == Cause::RateLimited && health.successes > self.successes_seen;
        self.successes_seen = health.successes;
        self.failures += u32::from(!is_queueing || self.failures == 0);
        self.timeouts += u32::from(failure.cause == Cause::TimedOut);

        let own = (FIRST_DELAY * 2u32.pow(self.failures - 1)).min(MAX_DELAY);
        let delay = failure.retry_after.unwrap_or(own);
        self.waited = self.waited.saturating_add(delay);
        let goes_on = self.failures < attempts && self.timeouts < 2 && self.waited <= MAX_WAIT;
        // Jitter only adds, so that Retry-After is never undercut.
        goes_on.then(|| delay + delay.min(MAX_DELAY).mul_f64(fastrand::f64() / 4.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delays(cause: Cause, retry_after: Option<u64>) -> Vec<Duration> {
        let failure = Failure { retry_after: retry_after.map(Duration::from_secs), ..Failure::new(cause, "") };
        let (mut backoff, mut health) = (Backoff::default(), Health::default());
        std::iter::from_fn(|| backoff.after(&failure, &mut health)).collect()
    }

    #[test]
    fn every_kind_of_waiting_ends() {
        assert_eq!(delays(Cause::Transient, None).len(), 5);
        assert_eq!(delays(Cause::TimedOut, None).len(), 1);
        assert_eq!(delays(Cause::BadKey, None).len(), 0);
        assert_eq!(delays(Cause::RateLimited, Some(u64::MAX)).len(), 0);
        let minutes = delays(Cause::RateLimited, Some(60));
        assert!(minutes.len() == 3 && minutes.iter().all(|delay| (60..=64).contains(&delay.as_secs())));
    }

    #[test]
    fn a_long_outage_cuts_the_attempts_short() {
        let mut health = Health { failing_since: Instant::now().checked_sub(PATIENCE * 2), ..Health::default() };
        let (mut backoff, failure) = (Backoff::default(), Failure::new(Cause::RateLimited, ""));
        assert_eq!(std::iter::from_fn(|| backoff.after(&failure, &mut health)).count(), 1);
    }

    #[test]
    fn an_outage_takes_several_calls_and_some_time() {
        let mut brief = Health { failing_since: Some(Instant::now()), ..Health::default() };
        assert!((0..100).all(|_| !brief.gave_up()));
        let mut long = Health { failing_since: Instant::now().checked_sub(OUTAGE.1), ..Health::default() };
        assert_eq!([(); 3].map(|()| long.gave_up()), [false, false, true]);
        long.succeeded();
        assert!(!long.gave_up());
    }
}
