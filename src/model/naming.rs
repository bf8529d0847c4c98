//! Tool names that every provider takes, and the way back to the server's own.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

pub const MAX_LENGTH: usize = 64;

/// Holds only the names that had to change.
#[derive(Default)]
pub struct ToolNames {
    to_wire: HashMap<String, String>,
    to_real: HashMap<String, String>,
}

impl ToolNames {
    pub fn new<'a>(real: impl IntoIterator<Item = &'a str>) -> Self {
        let (kept, changed): (Vec<_>, Vec<_>) = real.into_iter().partition(|name| is_portable(name));
        let kept: HashSet<_> = kept.into_iter().collect();
        let mut names = Self::default();
        let mut last_number = HashMap::new();
        for name in changed {
            let plain = portable(name);
            let number = last_number.entry(plain.clone()).or_insert(1);
            let mut wire = plain.to_string();
            while kept.contains(wire.as_str()) || names.to_real.contains_key(&wire) {
                *number += 1;
                let suffix = format!("_{number}");
                wire = plain.chars().take(MAX_LENGTH - suffix.len()).chain(suffix.chars()).collect();
            }
            names.to_wire.insert(name.to_owned(), wire.clone());
            names.to_real.insert(wire, name.to_owned());
        }
        names
    }

    /// An invented name is made portable too, since providers check the names in earlier messages.
    pub fn wire<'a>(&'a self, real: &'a str) -> Cow<'a, str> {
        match self.to_wire.get(real) {
            Some(wire) => wire.into(),
            None => portable(real),
        }
    }

    pub fn real<'a>(&'a self, wire: &'a str) -> &'a str {
        self.to_real.get(wire).map_or(wire, String::as_str)
    }
}

pub fn is_plain(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_' || letter == '-'
}

pub fn has_valid_start(name: &str) -> bool {
    name.starts_with(|letter: char| letter.is_ascii_alphabetic() || letter == '_')
}

/// Fits `^[A-Za-z_][A-Za-z0-9_-]{0,63}$`, where the rules of OpenAI, Anthropic and Gemini meet.
fn is_portable(name: &str) -> bool {
    name.len() <= MAX_LENGTH && has_valid_start(name) && name.chars().all(is_plain)
}

fn portable(name: &str) -> Cow<'_, str> {
    if is_portable(name) {
        return name.into();
    }
    let mut plain = name.replace(|letter| !is_plain(letter), "_");
    if !has_valid_start(&plain) {
        plain.insert(0, '_');
    }
    plain.truncate(MAX_LENGTH);
    plain.into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn changes_as_little_as_it_can() {
        let real = ["a.b", "a_b", "c/d", "3d"];
        let names = ToolNames::new(real);
        assert_eq!(real.map(|name| names.wire(name)), ["a_b_2", "a_b", "c_d", "_3d"]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_name_is_portable_and_leads_back(real in prop::collection::btree_set("(a{62})?[a_.2é-]{0,4}", 0..40)) {
            let names = ToolNames::new(real.iter().map(String::as_str));
            for name in &real {
                let wire = names.wire(name);
                prop_assert!(wire.len() <= 64 && has_valid_start(&wire) && wire.chars().all(is_plain));
                prop_assert_eq!(names.real(&wire), name);
            }
        }
    }
}
