//! Taking turns, which keeps the default order while the work around each turn overlaps.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct TurnQueue(watch::Sender<State>);

#[derive(Default)]
struct State {
    issued: usize,
    /// The width of each ticket that is in the queue, by its number.
    present: BTreeMap<usize, usize>,
}

/// It leaves the queue when its last clone is dropped.
#[derive(Clone)]
pub struct Ticket(Arc<Member>);

struct Member {
    queue: TurnQueue,
    number: usize,
}

impl TurnQueue {
    /// Whether there is another clone of it, as each ticket holds.
    pub fn is_in_use(&self) -> bool {
        self.0.sender_count() > 1
    }

    /// `width` is how many may have their turn at once while this ticket has its own.
    pub fn join(&self, width: usize) -> Ticket {
        let mut number = 0;
        self.0.send_if_modified(|state| {
            number = state.issued;
            state.issued += 1;
            state.present.insert(number, width);
            false
        });
        Ticket(Arc::new(Member { queue: self.clone(), number }))
    }
}

impl State {
    fn is_within(&self, number: usize, turns: usize) -> bool {
        let mut width = self.present.get(&number).copied().unwrap_or(1);
        for (ahead, (_, their_width)) in (1..).zip(self.present.range(..number)) {
            width = width.min(*their_width);
            if ahead >= width + turns {
                return false;
            }
        }
        true
    }
}

impl Ticket {
    /// Ends once its turn is at most so many turns away.
    pub fn within(&self, turns: usize) -> impl Future<Output = ()> + use<> {
        let mut states = self.0.queue.0.subscribe();
        let number = self.0.number;
        async move { drop(states.wait_for(|state| state.is_within(number, turns)).await) }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.queue.0.send_modify(|state| {
            state.present.remove(&self.number);
        });
    }
}

/// What must end before a trial may touch its server.
#[derive(Default)]
pub struct TurnRequest {
    /// Taken at once: in the suite's order or, for a `grade` call, in its server's queue.
    pub ticket: Option<Ticket>,
    /// The server's queue and a width, to be joined when the turn of `ticket` has come.
    pub then: Option<(TurnQueue, usize)>,
}

/// Hold it until the server has exited.
pub struct QueueTurn {
    _on_server: Option<Ticket>,
    _first_ticket: Option<Ticket>,
}

impl TurnRequest {
    /// Ends once the turn of `ticket` is at most so many turns away.
    pub fn within(&self, turns: usize) -> impl Future<Output = ()> + use<> {
        let waiting = self.ticket.as_ref().map(|ticket| ticket.within(turns));
        async move {
            if let Some(waiting) = waiting {
                waiting.await;
            }
        }
    }

    /// Waits until a server may start.
    pub async fn wait(self) -> QueueTurn {
        self.within(0).await;
        let on_server = self.then.map(|(queue, width)| queue.join(width));
        if let Some(ticket) = &on_server {
            ticket.within(0).await;
        }
        QueueTurn { _on_server: on_server, _first_ticket: self.ticket }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_earliest_have_their_turn_as_far_as_each_allows(
            widths in prop::collection::vec(1usize..4, 8),
            leaving in Just((0..8).collect::<Vec<usize>>()).prop_shuffle(),
        ) {
            let queue = TurnQueue::default();
            let mut tickets: Vec<_> = widths.iter().map(|&width| Some((queue.join(width), width))).collect();
            for leaver in leaving {
                tickets[leaver] = None;
                let present: Vec<_> = tickets.iter().flatten().collect();
                for (ahead, (ticket, _)) in present.iter().enumerate() {
                    let all_allow_it = present[..=ahead].iter().all(|(_, width)| ahead < *width);
                    prop_assert_eq!(ticket.within(0).now_or_never().is_some(), all_allow_it);
                }
            }
        }
    }
}
