//! The API calls that one trial of a `run` function has made.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::watch;

use crate::runner::job::Question;
use crate::runner::launch::Launched;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CallKind {
    /// `grade` or `runEvals`.
    Grade,
    /// `evaluate` or `runAllEvals`.
    Suite,
}

pub struct EndedCall {
    pub kind: CallKind,
    pub question: Question,
    pub launched: Launched,
}

/// Clones share their state.
#[derive(Clone, Default)]
pub struct CallLog(watch::Sender<Calls>);

#[derive(Default)]
struct Calls {
    grades: usize,
    suites: usize,
    active: usize,
    /// By the order in which they were made.
    ended: BTreeMap<usize, EndedCall>,
}

/// A call that is under way. Dropping it ends that.
pub struct ActiveCall {
    log: CallLog,
    kind: CallKind,
    /// From 1, among the calls of its kind.
    pub number: usize,
    /// The same, among all calls.
    order: usize,
}

impl CallLog {
    pub fn begin(&self, kind: CallKind) -> ActiveCall {
        let mut call = ActiveCall { log: self.clone(), kind, number: 0, order: 0 };
        self.0.send_modify(|calls| {
            let of_kind = match kind {
                CallKind::Grade => &mut calls.grades,
                CallKind::Suite => &mut calls.suites,
            };
            *of_kind += 1;
            call.number = *of_kind;
            call.order = calls.grades + calls.suites;
            calls.active += 1;
        });
        call
    }

    /// Ends once no call has been active for `limit`.
    pub async fn idle_for(&self, limit: Duration) {
        let mut calls = self.0.subscribe();
        loop {
            drop(calls.wait_for(|calls| calls.active == 0).await);
            if tokio::time::timeout(limit, calls.changed()).await.is_err() {
                return;
            }
        }
    }

    /// Waits for calls that the function did not await, since their servers must exit before the next eval's starts.
    pub async fn take_all(&self) -> Vec<EndedCall> {
        drop(self.0.subscribe().wait_for(|calls| calls.active == 0).await);
        let mut ended = BTreeMap::new();
        self.0.send_modify(|calls| ended = std::mem::take(&mut calls.ended));
        ended.into_values().collect()
    }
}

impl ActiveCall {
    pub fn keep(&self, question: Question, launched: Launched) {
        self.log.0.send_modify(|calls| {
            calls.ended.insert(self.order, EndedCall { kind: self.kind, question, launched });
        });
    }
}

impl Drop for ActiveCall {
    fn drop(&mut self) {
        self.log.0.send_modify(|calls| calls.active -= 1);
    }
}
