//! Taking turns, which keeps the default order while the work around each turn overlaps.

use std::collections::BTreeMap;

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Line(watch::Sender<State>);

#[derive(Default)]
struct State {
    issued: usize,
    /// The width of each ticket that is in the line, by its number.
    present: BTreeMap<usize, usize>,
}

/// Dropping it leaves the line.
pub struct Ticket {
    line: Line,
    number: usize,
}

impl Line {
    /// `width` is how many may have their turn at once while this ticket has its own.
    pub fn join(&self, width: usize) -> Ticket {
        let mut number = 0;
        self.0.send_if_modified(|state| {
            number = state.issued;
            state.issued += 1;
            state.present.insert(number, width);
            false
        });
        Ticket { line: self.clone(), number }
    }
}

impl State {
    fn is_within(&self, number: usize, places: usize) -> bool {
        let mut width = self.present.get(&number).copied().unwrap_or(1);
        for (ahead, (_, their_width)) in (1..).zip(self.present.range(..number)) {
            width = width.min(*their_width);
            if ahead >= width + places {
                return false;
            }
        }
        true
    }
}

impl Ticket {
    /// Ends once its turn is at most so many places away.
    pub fn within(&self, places: usize) -> impl Future<Output = ()> + use<> {
        let mut states = self.line.0.subscribe();
        let number = self.number;
        async move { drop(states.wait_for(|state| state.is_within(number, places)).await) }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.line.0.send_modify(|state| {
            state.present.remove(&self.number);
        });
    }
}

/// What must end before a trial may touch its server.
#[derive(Default)]
pub struct Place {
    /// Taken at once: in the suite's order or, for a `grade` call, in its server's line.
    pub ticket: Option<Ticket>,
    /// The server's line and a width, to be joined when the ticket's turn has come.
    pub next: Option<(Line, usize)>,
}

impl Place {
    /// Ends once the ticket's turn is at most so many places away.
    pub fn within(&self, places: usize) -> impl Future<Output = ()> + use<> {
        let waiting = self.ticket.as_ref().map(|ticket| ticket.within(places));
        async move {
            if let Some(waiting) = waiting {
                waiting.await;
            }
        }
    }

    /// Waits until a server may start. Hold what it gives until that server has exited.
    pub async fn arrive(&self) -> Option<Ticket> {
        self.within(0).await;
        let (line, width) = self.next.as_ref()?;
        let ticket = line.join(*width);
        ticket.within(0).await;
        Some(ticket)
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
            let line = Line::default();
            let mut tickets: Vec<_> = widths.iter().map(|&width| Some((line.join(width), width))).collect();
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
