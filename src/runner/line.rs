//! Taking turns, which keeps the default order while the work around each turn overlaps.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use tokio::sync::watch;

/// Every server that is not declared independent, across all runs and `grade` calls of this process.
static SERVERS: LazyLock<Line> = LazyLock::new(Line::default);

#[derive(Clone, Default)]
pub struct Line(watch::Sender<State>);

#[derive(Default)]
struct State {
    issued: usize,
    front: usize,
    /// Those behind the front that have left early.
    gone: BTreeSet<usize>,
}

/// Dropping it leaves the line.
pub struct Ticket {
    line: Line,
    number: usize,
}

impl Line {
    pub fn join(&self) -> Ticket {
        let mut number = 0;
        self.0.send_if_modified(|state| {
            (number, state.issued) = (state.issued, state.issued + 1);
            false
        });
        Ticket { line: self.clone(), number }
    }
}

impl Ticket {
    /// Ends once at most `ahead` others are in front.
    fn within(&self, ahead: usize) -> impl Future<Output = ()> + use<> {
        let (mut states, number) = (self.line.0.subscribe(), self.number);
        async move { drop(states.wait_for(|state| state.front + ahead >= number).await) }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.line.0.send_modify(|state| {
            state.gone.insert(self.number);
            while state.gone.remove(&state.front) {
                state.front += 1;
            }
        });
    }
}

/// What must end before a trial may touch its server.
pub enum Place {
    Independent,
    InSuite(Ticket),
    /// A `grade` call, which has no suite to order it.
    AmongServers(Ticket),
}

impl Place {
    pub fn among_servers() -> Self {
        Self::AmongServers(SERVERS.join())
    }

    /// Ends once at most `ahead` others are in front.
    pub fn within(&self, ahead: usize) -> impl Future<Output = ()> + use<> {
        let waiting = match self {
            Self::Independent => None,
            Self::InSuite(ticket) | Self::AmongServers(ticket) => Some(ticket.within(ahead)),
        };
        async move { futures::future::OptionFuture::from(waiting).await.unwrap_or_default() }
    }

    /// Waits until a server may start. Hold what it gives until that server has exited.
    pub async fn arrive(&self) -> Option<Ticket> {
        self.within(0).await;
        let ticket = matches!(self, Self::InSuite(_)).then(|| SERVERS.join())?;
        ticket.within(0).await;
        Some(ticket)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_the_earliest_who_remains_has_the_turn(leaving in Just((0..8).collect::<Vec<usize>>()).prop_shuffle()) {
            let line = Line::default();
            let mut tickets: Vec<_> = leaving.iter().map(|_| Some(line.join())).collect();
            for leaver in leaving {
                tickets[leaver] = None;
                for (ahead, ticket) in tickets.iter().flatten().enumerate() {
                    prop_assert_eq!(ticket.within(0).now_or_never().is_some(), ahead == 0);
                }
            }
        }
    }
}
