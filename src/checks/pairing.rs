//! Pairs an agent's calls with the items of `expected_tools`. Each call goes to one item, or counts as another call.

use super::assignment::assign;
use crate::suite::Count;

#[derive(Clone)]
pub struct Item {
    pub count: Count,
    /// For each call.
    pub fits: Vec<bool>,
}

pub struct Pairing {
    pub items: Vec<Item>,
    /// For each call, whether it may go to no item.
    may_be_other: Vec<bool>,
}

/// If `found` meets each item's least number and `surplus` is empty, one pairing does both, by the theorem of
/// Mendelsohn and Dulmage. So each can be a check of its own.
impl Pairing {
    /// `allowed` says for each call whether `other_calls` allows it.
    pub fn new(mut items: Vec<Item>, allowed: &[bool]) -> Self {
        let is_counted = |call: usize| items.iter().any(|item| item.count.is_capped && item.fits[call]);
        let counted: Vec<_> = (0..allowed.len()).map(is_counted).collect();
        // An optional item with no `max` would take every call beyond another item's.
        for item in items.iter_mut().filter(|item| item.count.min == 0 && !item.count.is_capped) {
            item.fits.iter_mut().zip(&counted).for_each(|(fits, is_counted)| *fits &= !is_counted);
        }
        let may_be_other = allowed.iter().zip(counted).map(|(is_allowed, is_counted)| *is_allowed && !is_counted);
        Self { items, may_be_other: may_be_other.collect() }
    }

    /// For each item, the calls that make up its least number, as far as there are any.
    pub fn found(&self) -> Vec<Vec<usize>> {
        let calls = self.may_be_other.len();
        let copies = |(at, item): (usize, &Item)| std::iter::repeat_n(at, item.count.min.min(calls));
        let takers: Vec<_> = self.items.iter().enumerate().flat_map(copies).collect();
        let places = assign(takers.len(), &vec![1; calls], |taker, call| self.items[takers[taker]].fits[call]);
        let mut found = vec![Vec::new(); self.items.len()];
        for (item, call) in takers.into_iter().zip(places) {
            found[item].extend(call);
        }
        found
    }

    /// The calls that need an item, and for which none has room.
    pub fn surplus(&self) -> Vec<usize> {
        let takers: Vec<_> = (0..self.may_be_other.len()).filter(|&call| !self.may_be_other[call]).collect();
        let room: Vec<_> = self.items.iter().map(|item| item.count.max).collect();
        let places = assign(takers.len(), &room, |taker, item| self.items[item].fits[takers[taker]]);
        takers.into_iter().zip(places).filter_map(|(call, item)| item.is_none().then_some(call)).collect()
    }

    /// Whether some pairing gives each item its calls before the next item has any. A call that `may_write` comes no
    /// sooner than the first item that it fits, even if it is made again later.
    pub fn is_in_order(&self, may_write: &[bool]) -> bool {
        // For each item, each number of calls that it can have by now, with all items before it satisfied. Above the
        // least number, only the lowest matters.
        let mut reached: Vec<Vec<usize>> = vec![Vec::new(); self.items.len() + 1];
        reached[0].push(0);
        self.move_on(&mut reached);
        for (call, may_be_other) in self.may_be_other.iter().enumerate() {
            let soonest = self.items.iter().position(|item| may_write[call] && item.fits[call]).unwrap_or(0);
            for (at, counts) in reached.iter_mut().enumerate() {
                let item = self.items.get(at).filter(|item| item.fits[call]);
                let taken = item.iter().flat_map(|item| counts.iter().filter(|&&so_far| so_far < item.count.max));
                let taken: Vec<_> = taken.map(|so_far| so_far + 1).collect();
                counts.retain(|_| *may_be_other && at >= soonest);
                counts.extend(taken);
            }
            self.move_on(&mut reached);
        }
        !reached[self.items.len()].is_empty()
    }

    fn move_on(&self, reached: &mut [Vec<usize>]) {
        for (at, item) in self.items.iter().enumerate() {
            reached[at].sort_unstable();
            reached[at].dedup();
            if let Some(first_enough) = reached[at].iter().position(|&so_far| so_far >= item.count.min) {
                reached[at].truncate(first_enough + 1);
                if !reached[at + 1].contains(&0) {
                    reached[at + 1].push(0);
                }
            }
        }
    }
}
