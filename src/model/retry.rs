//! When to try a model call again, and when to stop the run.

use std::time::{Duration, Instant};

use super::failure::{Cause, Failure};
use crate::record::Fault;

const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(16);
/// The most that one call waits between its attempts, in all.
pub const MAX_WAIT: Duration = Duration::from_secs(180);
/// With no success for this long, longer than a per-minute limit lasts, calls give up early. A throttled run takes its
/// attempts one at a time, so their number alone would not bound it.
const LONG_OUTAGE: Duration = Duration::from_secs(90);
/// A run stops once this many calls in a row have run out of attempts, over at least this long.
const OUTAGE_CALLS: u32 = 3;
const OUTAGE_TIME: Duration = Duration::from_secs(30);
const MAX_TIMEOUTS: u32 = 2;

/// A model's successes and failures over the run.
#[derive(Default)]
pub struct Health {
    successes: u64,
    failing_since: Option<Instant>,
    /// The calls that have run out of attempts since the last success.
    exhausted_calls: u32,
    /// Providers put request ids in their errors; repeating the first lets reports merge them.
    first_fatal: Option<Fault>,
}

impl Health {
    pub fn record_success(&mut self) {
        *self = Self { successes: self.successes + 1, ..Self::default() };
    }

    /// Counts a call that has failed for good. Gives the fault to report, which is fatal in an outage.
    pub fn record_fault(&mut self, mut fault: Fault, cause: Cause) -> Fault {
        let is_retried = self.max_attempts(cause).is_some();
        if is_retried && !fault.fatal {
            self.exhausted_calls += 1;
            let was_never_reached = cause == Cause::Unreachable && self.successes == 0;
            fault.fatal = was_never_reached || self.is_outage();
        }
        if !fault.fatal {
            return fault;
        }
        self.first_fatal.get_or_insert(fault).clone()
    }

    fn is_outage(&self) -> bool {
        self.exhausted_calls >= OUTAGE_CALLS && self.failing_for() >= OUTAGE_TIME
    }

    fn failing_for(&self) -> Duration {
        self.failing_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// None for a cause that waiting does not fix.
    fn max_attempts(&self, cause: Cause) -> Option<u32> {
        let usual = match cause {
            Cause::Unreachable if self.successes == 0 => 3,
            Cause::Unreachable | Cause::Transient | Cause::TimedOut => 6,
            Cause::RateLimited => 9,
            _ => return None,
        };
        Some(if self.failing_for() > LONG_OUTAGE { 2 } else { usual })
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
    /// Counts a failed attempt, and gives the wait before the next, if there is to be one.
    pub fn next_delay(&mut self, failure: &Failure, health: &mut Health) -> Option<Duration> {
        let max_attempts = health.max_attempts(failure.cause)?;
        if health.failing_since.is_none() {
            health.failing_since = Some(Instant::now());
        }
        // While other calls get through, a rate limit is only a queue.
        let is_queueing = failure.cause == Cause::RateLimited && health.successes > self.successes_seen;
        self.successes_seen = health.successes;
        if !is_queueing || self.failures == 0 {
            self.failures += 1;
        }
        if failure.cause == Cause::TimedOut {
            self.timeouts += 1;
        }

        let doubling_delay = (FIRST_DELAY * 2u32.pow(self.failures - 1)).min(MAX_DELAY);
        let delay = failure.retry_after.unwrap_or(doubling_delay);
        self.waited = self.waited.saturating_add(delay);
        if self.failures >= max_attempts || self.timeouts >= MAX_TIMEOUTS || self.waited > MAX_WAIT {
            return None;
        }
        // Jitter only adds, so that the wait is never shorter than Retry-After.
        let jitter = delay.min(MAX_DELAY).mul_f64(fastrand::f64() / 4.0);
        Some(delay + jitter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delays(cause: Cause, retry_after: Option<u64>) -> Vec<Duration> {
        let failure = Failure { retry_after: retry_after.map(Duration::from_secs), ..Failure::new(cause, "") };
        let mut backoff = Backoff::default();
        let mut health = Health::default();
        std::iter::from_fn(|| backoff.next_delay(&failure, &mut health)).collect()
    }

    fn next_fault_is_fatal(health: &mut Health) -> bool {
        health.record_fault(Fault::provider("down"), Cause::Transient).fatal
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
        let mut health = Health { failing_since: Instant::now().checked_sub(LONG_OUTAGE * 2), ..Health::default() };
        let mut backoff = Backoff::default();
        let failure = Failure::new(Cause::RateLimited, "");
        assert_eq!(std::iter::from_fn(|| backoff.next_delay(&failure, &mut health)).count(), 1);
    }

    #[test]
    fn an_outage_takes_several_calls_and_some_time() {
        let mut brief = Health { failing_since: Some(Instant::now()), ..Health::default() };
        assert!((0..100).all(|_| !next_fault_is_fatal(&mut brief)));
        let mut long = Health { failing_since: Instant::now().checked_sub(OUTAGE_TIME), ..Health::default() };
        assert_eq!([(); 3].map(|()| next_fault_is_fatal(&mut long)), [false, false, true]);
        long.record_success();
        assert!(!next_fault_is_fatal(&mut long));
    }
}
