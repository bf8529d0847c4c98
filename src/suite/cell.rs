//! Gives a text, such as a spreadsheet's cell, the type that a tool's schema asks for.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::cell_structure::structure;
use crate::record::{Fault, Result};
use crate::support::inlining::with_references_inlined;
use crate::support::text;

const MAX_INLINED_BYTES: usize = 512 * 1024;

/// Within text, a null is as an empty cell.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    if value.is_null() { "".into() } else { text::of_json(value) }
}

/// The types that a schema allows; empty where it does not say.
pub fn types_of(schema: &Value) -> Vec<&str> {
    let listed = schema["type"].as_array().into_iter().flatten().chain([&schema["type"]]);
    let mut types: Vec<_> = listed.filter_map(Value::as_str).collect();
    types.extend(alternatives(schema).flat_map(types_of));
    if types.is_empty() {
        let allowed = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
        for value in allowed {
            types.push(type_of(value));
        }
    }
    types
}

fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten()
}

/// The one form of an optional value that is not null.
pub fn without_null(schema: &Value) -> &Value {
    let forms: Vec<_> = alternatives(schema).filter(|form| form["type"] != "null").collect();
    if let [only] = forms.as_slice() { only } else { schema }
}

/// A tool's schema with what each `$ref` leads to in its place, as deep as arguments go.
pub fn with_references_followed(schema: &Value) -> Cow<'_, Value> {
    let has_definitions = schema.get("$defs").is_some() || schema.get("definitions").is_some();
    if has_definitions { Cow::Owned(with_references_inlined(schema, MAX_INLINED_BYTES)) } else { Cow::Borrowed(schema) }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// The text as a value of the same type as `given`, if it spells one.
pub fn like(text: &str, given: &Value) -> Result<Option<Value>> {
    // A server that gives 2134 for the postcode 02134 has lost a digit.
    let has_leading_zero =
        text.trim().strip_prefix('0').is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit()));
    if given.is_string() || has_leading_zero { Ok(None) } else { typed(text, &[type_of(given)]) }
}

/// None where the text spells no such value. It may be there to be refused.
pub fn typed(text: &str, types: &[&str]) -> Result<Option<Value>> {
    let word = text.trim();
    if types.contains(&"number") || types.contains(&"integer") {
        let word: &str = &word.chars().map(in_plain_width).collect::<String>();
        if let Some(number) = number(word) {
            return Ok(Some(number));
        }
        static GROUPED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^[-+]?\d+([.,'’ \u{a0}\u{202f}]\d+)+$").expect("a fixed pattern"));
        if GROUPED.is_match(word) {
            return Err(Fault::suite(format!(
                "\"{word}\" is to be a number, and can be read in more than one way. Write it as in 1234.5."
            )));
        }
    }
    if types.contains(&"boolean") {
        match word.to_lowercase().as_str() {
            "true" | "yes" => return Ok(Some(true.into())),
            "false" | "no" => return Ok(Some(false.into())),
            _ => {}
        }
    }
    Ok(structure(word).or_else(|| serde_json::from_str(word).ok()).filter(|value| types.contains(&type_of(value))))
}

/// A Chinese or Japanese keyboard types digits in full width.
fn in_plain_width(letter: char) -> char {
    match letter {
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(letter as u32 - 0xfee0).unwrap_or(letter),
        '\u{2212}' => '-',
        _ => letter,
    }
}

/// Also with a plus or leading zeros, which JSON does not take.
fn number(word: &str) -> Option<Value> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:(-)|\+)?0*([0-9]+)?(\.[0-9]+)?([eE][-+]?[0-9]+)?$").expect("a fixed pattern")
    });
    let parts = NUMBER
        .captures(word)
        .filter(|_| word.trim_start_matches(['-', '+', '.']).starts_with(|first: char| first.is_ascii_digit()))?;
    let part = |at: usize, otherwise| parts.get(at).map_or(otherwise, |found| found.as_str());
    serde_json::from_str(&[part(1, ""), part(2, "0"), part(3, ""), part(4, "")].concat()).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_cell_takes_the_type_that_is_asked_for() {
        for (text, kind, expected) in [
            ("007", "integer", Some(json!(7))),
            ("0", "integer", Some(json!(0))),
            ("+.5", "number", Some(json!(0.5))),
            ("１２．５", "number", Some(json!(12.5))),
            ("TRUE", "boolean", Some(json!(true))),
            ("[1]", "array", Some(json!([1]))),
            ("true", "number", None),
            ("-", "number", None),
            ("e5", "number", None),
        ] {
            assert_eq!(typed(text, &[kind]).unwrap(), expected, "{text}");
        }
        assert!(typed("1,234", &["number"]).is_err());
    }
}
