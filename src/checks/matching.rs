//! Compares what a suite wants with what it got: values, arguments and patterns.

use serde_json::{Map, Value};

use crate::record::{Fault, Result};
use crate::suite::argument_regex;
use crate::support::{numbers, pattern, text};

/// How closely a call's arguments, or a result, must follow a pattern.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    /// Lists match item by item.
    Exact,
    /// For a result, in which `{}` stands for an empty map.
    Result,
    /// For a forbidden call, which does the same harm with `"5"` for `5`, or with one more item in a list.
    Loose,
}

/// Maps may have further keys at any depth.
pub fn is_subset(wanted: &Value, given: &Value, fit: Fit) -> Result<bool> {
    if let Some(pattern) = argument_regex(wanted) {
        return matches_any(pattern, [text::composed(&text::of_json(given)).as_ref()]);
    }
    match (wanted, given, fit) {
        (Value::Object(wanted), Value::Object(given), Fit::Result) if wanted.is_empty() => Ok(given.is_empty()),
        (Value::Object(wanted), Value::Object(given), _) => has_fields(wanted, given, fit),
        // An empty list stands for itself, or it would forbid every list.
        (Value::Array(wanted), Value::Array(given), Fit::Loose) if !wanted.is_empty() => has_each_item(wanted, given),
        (Value::Array(wanted), Value::Array(given), _) => has_same_items(wanted, given, fit),
        (_, _, Fit::Loose) => Ok(same_or_spelt(wanted, given)),
        (_, _, Fit::Exact | Fit::Result) => Ok(same_json(wanted, given)),
    }
}

fn has_fields(wanted: &Map<String, Value>, given: &Map<String, Value>, fit: Fit) -> Result<bool> {
    for (key, wanted) in wanted {
        let Some(given) = given.get(key) else { return Ok(false) };
        if !is_subset(wanted, given, fit)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn has_same_items(wanted: &[Value], given: &[Value], fit: Fit) -> Result<bool> {
    if wanted.len() != given.len() {
        return Ok(false);
    }
    for (wanted, given) in wanted.iter().zip(given) {
        if !is_subset(wanted, given, fit)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn has_each_item(wanted: &[Value], given: &[Value]) -> Result<bool> {
    for item in wanted {
        if !has_item(item, given)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn has_item(wanted: &Value, given: &[Value]) -> Result<bool> {
    for item in given {
        if is_subset(wanted, item, Fit::Loose)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Equal, or one is a number or a boolean and the other is its text.
pub fn same_or_spelt(left: &Value, right: &Value) -> bool {
    let spells = |text: &Value, value: &Value| spelt_value(text).is_some_and(|spelt| same_json(&spelt, value));
    same_json(left, right) || spells(left, right) || spells(right, left)
}

/// The number or boolean that a text spells.
pub fn spelt_value(text: &Value) -> Option<Value> {
    let value: Value = serde_json::from_str(text.as_str()?).ok()?;
    (value.is_number() || value.is_boolean()).then_some(value)
}

/// As JSON Schema compares: `2` equals `2.0`, and the order of keys does not count.
pub fn same_json(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(a), Value::Number(b)) => numbers::are_equal(a, b),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_json(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same_json(a, b)))
        }
        (Value::String(a), Value::String(b)) => text::composed(a) == text::composed(b),
        _ => left == right,
    }
}

pub fn matches_any<'a>(pattern: &str, texts: impl IntoIterator<Item = &'a str>) -> Result<bool> {
    let unusable = |error: fancy_regex::Error| Fault::suite(format!("Cannot match /{pattern}/: {error}. Simplify it."));
    let regex = pattern::compile(&text::composed(pattern)).map_err(unusable)?;
    for text in texts {
        if regex.is_match(text).map_err(unusable)? {
            return Ok(true);
        }
    }
    Ok(false)
}
