//! Holds the arguments that a suite names to a tool's `inputSchema`, where a mismatch would let a check pass for ever.

use serde_json::Value;

use super::matching::{same_or_spelt, spelt_value};
use crate::suite::argument_regex;
use crate::support::schema::referenced;
use crate::support::text;

/// Says why no value that fits `schema` could match the forbidden `wanted`.
pub fn impossibility(wanted: &Value, schema: &Value) -> Option<String> {
    impossibility_at(wanted, schema, schema, "")
}

/// `path` names the value, and is empty at the top.
fn impossibility_at(wanted: &Value, schema: &Value, root: &Value, path: &str) -> Option<String> {
    if argument_regex(wanted).is_some() {
        return None;
    }
    let schema = referenced(schema, root).unwrap_or(schema);
    if let Some(allowed) = schema["enum"].as_array()
        && !allowed.iter().any(|value| same_or_spelt(value, wanted))
    {
        return Some(format!("`{path}` is one of {}, never {wanted}", text::excerpt(&schema["enum"].to_string(), 200)));
    }
    if let Some(kind) = schema["type"].as_str()
        && !may_match_type(wanted, kind)
    {
        return Some(format!("`{path}` is of type {kind}, never {wanted}"));
    }
    match wanted {
        Value::Array(items) => items.iter().find_map(|item| impossibility_at(item, &schema["items"], root, path)),
        Value::Object(fields) => fields.iter().find_map(|(key, field)| {
            let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
            match schema["properties"].get(key) {
                Some(property) => impossibility_at(field, property, root, &path),
                None => unknown_key(key, schema, &path),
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
