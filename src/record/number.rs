//! Numbers in the stored formats.

use serde::{Deserialize, Deserializer};
use serde_json::Number;

/// For a float within an untagged or tagged enum or a flattened struct. There serde holds a number as its digits, which
/// only a `Number` can take back.
pub fn float<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    to_float(&Number::deserialize(deserializer)?)
}

pub fn optional_float<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    Option::<Number>::deserialize(deserializer)?.as_ref().map(to_float).transpose()
}

/// For a count that is left out where it is 0.
pub fn is_zero(count: &usize) -> bool {
    *count == 0
}

fn to_float<E: serde::de::Error>(number: &Number) -> Result<f64, E> {
    number.as_f64().ok_or_else(|| E::custom("a number is too large"))
}
