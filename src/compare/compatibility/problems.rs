//! Why one schema does not lie within another, tied to the places in them that are at fault.

use indexmap::IndexMap;
use serde_json::Value;

use super::schema::NodeId;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Input,
    Output,
}

impl Role {
    /// `what` is a value of the inner schema that the outer one lacks.
    pub fn lacks(self, what: &str) -> String {
        match self {
            Self::Input => format!("It no longer accepts {what}."),
            Self::Output => format!("It may now give {what}."),
        }
    }

    pub fn is_tighter(self, keyword: &str) -> String {
        match self {
            Self::Input => format!("Its {keyword} may refuse a value that was accepted."),
            Self::Output => format!("It may now give a value that the earlier {keyword} ruled out."),
        }
    }
}

/// The first reason that was found for each place.
#[derive(Clone, Default)]
pub struct Problems(IndexMap<NodeId, String>);

impl Problems {
    /// There is at least one place.
    pub fn add<'a>(&mut self, places: impl IntoIterator<Item = &'a Value>, reason: &str) {
        for place in places {
            self.0.entry(NodeId::of(place)).or_insert_with(|| reason.to_owned());
        }
    }

    /// Puts the problems that there are down to these places too.
    pub fn spread_to<'a>(&mut self, places: impl IntoIterator<Item = &'a Value>) {
        if let Some(reason) = self.first_reason().map(str::to_owned) {
            self.add(places, &reason);
        }
    }

    pub fn extend(&mut self, more: Self) {
        for (place, reason) in more.0 {
            self.0.entry(place).or_insert(reason);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn first_reason(&self) -> Option<&str> {
        self.0.first().map(|(_, reason)| reason.as_str())
    }

    /// The earliest reason for any of these places.
    pub fn reason_at<'a>(&self, places: impl IntoIterator<Item = &'a Value>) -> Option<&str> {
        let earliest = places.into_iter().filter_map(|place| self.0.get_index_of(&NodeId::of(place))).min()?;
        Some(&self.0[earliest])
    }
}
