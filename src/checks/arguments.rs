//! Holds the arguments that a suite names to a tool's `inputSchema`, where a mismatch would let a check pass for ever.

use serde_json::{Value, json};

use super::matching::{same_or_spelt, spelt_value};
use super::wanted::Wanted;
use crate::suite::cell;
use crate::support::schema::referenced;
use crate::support::text;

/// Says why no value that fits `schema` could match the forbidden `wanted`.
pub fn impossibility(wanted: &Wanted, schema: &Value) -> Option<String> {
    impossibility_at(wanted, &cell::with_references_followed(schema), "")
}

/// `path` names the value, and is empty at the top.
fn impossibility_at(wanted: &Wanted, schema: &Value, path: &str) -> Option<String> {
    let schema = cell::without_null(schema);
    match wanted {
        Wanted::Scalar(Value::Null)
        | Wanted::Matches { .. }
        | Wanted::Fits { .. }
        | Wanted::Spelt { .. }
        | Wanted::Absent => None,
        // One misspelt choice would let that call through.
        Wanted::AnyOf(values) => values.iter().find_map(|value| impossibility_at(value, schema, path)),
        Wanted::Optional(value) => impossibility_at(value, schema, path),
        Wanted::Scalar(value) => mismatch(value, schema, path),
        Wanted::List(items) | Wanted::Unordered(items) => other_type(&json!([]), wanted, schema, path)
            .or_else(|| items.iter().find_map(|item| impossibility_at(item, &schema["items"], path))),
        Wanted::Map { fields, .. } => other_type(&json!({}), wanted, schema, path).or_else(|| {
            fields.iter().find_map(|(key, field)| match schema["properties"].get(key) {
                Some(property) => impossibility_at(field, property, &joined(path, key)),
                None => unknown_key(key, schema, &joined(path, key)),
            })
        }),
    }
}

fn mismatch(wanted: &Value, schema: &Value, path: &str) -> Option<String> {
    if let Some(allowed) = schema["enum"].as_array()
        && !allowed.iter().any(|value| same_or_spelt(value, wanted))
    {
        return Some(format!("`{path}` is one of {}, never {wanted}", text::excerpt(&schema["enum"].to_string(), 200)));
    }
    other_type(wanted, &Wanted::Scalar(wanted.clone()), schema, path)
}

/// `sample` has the type of `wanted`.
fn other_type(sample: &Value, wanted: &Wanted, schema: &Value, path: &str) -> Option<String> {
    let types = cell::types_of(schema);
    let is_possible = types.is_empty() || types.iter().any(|kind| may_match_type(sample, kind));
    (!is_possible).then(|| format!("`{path}` is of type {}, never {}", types.join(" or "), wanted.to_json()))
}

fn joined(path: &str, key: &str) -> String {
    if path.is_empty() { key.into() } else { format!("{path}.{key}") }
}

/// Names a key that may be missing, and that always will be since `schema` lacks it.
pub fn unknown_optional(wanted: &Wanted, schema: &Value) -> Option<String> {
    unknown_optional_at(wanted, &cell::with_references_followed(schema), "")
}

fn unknown_optional_at(wanted: &Wanted, schema: &Value, path: &str) -> Option<String> {
    let schema = cell::without_null(schema);
    match wanted {
        Wanted::AnyOf(values) => values.iter().find_map(|value| unknown_optional_at(value, schema, path)),
        Wanted::Optional(value) => unknown_optional_at(value, schema, path),
        Wanted::List(items) | Wanted::Unordered(items) => {
            items.iter().find_map(|item| unknown_optional_at(item, &schema["items"], path))
        }
        Wanted::Map { fields, .. } => fields.iter().find_map(|(key, field)| match schema["properties"].get(key) {
            Some(property) => unknown_optional_at(field, property, &joined(path, key)),
            None => {
                unknown_key(key, schema, &joined(path, key)).filter(|_| field.may_be_missing() && !field.is_null_cell())
            }
        }),
        _ => None,
    }
}

/// The path of the first argument that `schema` does not declare.
pub fn undeclared(arguments: &Value, schema: &Value) -> Option<String> {
    undeclared_within(arguments, schema, schema)
}

fn undeclared_within(given: &Value, schema: &Value, root: &Value) -> Option<String> {
    let schema = referenced(schema, root).unwrap_or(schema);
    if let Value::Array(items) = given {
        return items.iter().find_map(|item| undeclared_within(item, &schema["items"], root));
    }
    let fields = given.as_object()?;
    let properties = schema["properties"].as_object()?;
    // Where other keys are welcome, one of them is a sign of a renaming only beside a required key that is missing.
    let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let may_have_others = takes_other_keys(schema) && required.all(|key| fields.contains_key(key));
    fields.iter().find_map(|(key, field)| match properties.get(key) {
        Some(property) => undeclared_within(field, property, root).map(|path| format!("{key}.{path}")),
        None if may_have_others => None,
        None => Some(key.clone()),
    })
}

/// A forbidden number or boolean matches its text, and the other way round.
fn may_match_type(wanted: &Value, kind: &str) -> bool {
    let spelt = spelt_value(wanted);
    let value = spelt.as_ref().unwrap_or(wanted);
    match kind {
        "string" => value.is_string() || value.is_number() || value.is_boolean(),
        "number" | "integer" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        "null" => false,
        _ => true,
    }
}

fn takes_other_keys(schema: &Value) -> bool {
    ["allOf", "anyOf", "oneOf", "patternProperties"].iter().any(|keyword| schema.get(keyword).is_some())
        || schema.get("additionalProperties").is_some_and(|others| *others != false)
}

fn unknown_key(key: &str, schema: &Value, path: &str) -> Option<String> {
    let properties = schema["properties"].as_object()?;
    if let Some(meant) = text::nearest(key, properties.keys().map(String::as_str)) {
        return Some(format!("it has no argument `{path}`; did you mean `{meant}`"));
    }
    if takes_other_keys(schema) {
        return None;
    }
    Some(format!("it has no argument `{path}`"))
}
