//! How many model calls may be under way: any number until a 429, then half, and more again with each success.

use std::sync::{Mutex, MutexGuard};

use tokio::sync::Notify;

use crate::support::sync::locked;

const GAIN_PER_SUCCESS: f64 = 0.25;

#[derive(Default)]
pub struct Limiter {
    state: Mutex<State>,
    /// Keeps waiting calls in order; only the first listens to `freed`.
    queue: tokio::sync::Mutex<()>,
    freed: Notify,
}

#[derive(Default)]
struct State {
    held: usize,
    limit: Option<f64>,
    slowdowns: u64,
}

pub struct Permit<'a> {
    limiter: &'a Limiter,
    slowdowns_before: u64,
}

impl Limiter {
    pub async fn acquire(&self) -> Permit<'_> {
        let _turn = self.queue.lock().await;
        loop {
            if let Some(permit) = self.try_acquire() {
                return permit;
            }
            self.freed.notified().await;
        }
    }

    fn try_acquire(&self) -> Option<Permit<'_>> {
        let mut state = self.state();
        if state.limit.is_some_and(|limit| (state.held + 1) as f64 > limit) {
            return None;
        }
        state.held += 1;
        Some(Permit { limiter: self, slowdowns_before: state.slowdowns })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }
}

impl Permit<'_> {
    pub fn record_success(self) {
        if let Some(limit) = &mut self.limiter.state().limit {
            *limit += GAIN_PER_SUCCESS;
        }
    }

    /// A burst of refusals counts once: the calls that were sent before a slowdown say nothing about it.
    pub fn record_rate_limit(&self) {
        let mut state = self.limiter.state();
        if state.slowdowns == self.slowdowns_before {
            state.slowdowns += 1;
            state.limit = Some((state.held as f64 / 2.0).max(1.0));
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.limiter.state().held -= 1;
        self.limiter.freed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn halves_once_for_a_burst_and_recovers() {
        let limiter = Limiter::default();
        let take = || std::iter::from_fn(|| limiter.acquire().now_or_never()).take(16).collect::<Vec<_>>();
        for permit in &take() {
            permit.record_rate_limit();
        }
        assert_eq!(take().len(), 8);
        for _ in 0..4 {
            for permit in take() {
                permit.record_success();
            }
        }
        assert_eq!(take().len(), 16);
    }
}
