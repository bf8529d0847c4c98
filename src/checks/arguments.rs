//! Finds arguments in a `forbidden_tools` item that no call could have, so that the item would pass for ever.

use serde_json::Value;

use super::tools::same_json;
use crate::suite::argument_regex;
use crate::support::text;

/// Says why no value that fits `schema` could match `wanted`. `path` names the value, and is empty at the top.
pub fn impossibility(wanted: &Value, schema: &Value, root: &Value, path: &str) -> Option<String> {
    if argument_regex(wanted).is_some() {
        return None;
    }
    let schema = referenced(schema, root);
    if let Some(allowed) = schema["enum"].as_array()
        && !allowed.iter().any(|value| same_json(value, wanted))
    {
        return Some(format!("`{path}` is one of {}, never {wanted}", text::excerpt(&schema["enum"].to_string(), 200)));
    }
    if let Some(kind) = schema["type"].as_str()
        && !has_type(wanted, kind)
    {
        return Some(format!("`{path}` is of type {kind}, never {wanted}"));
    }
    match wanted {
        Value::Array(items) => items.iter().find_map(|item| impossibility(item, &schema["items"], root, path)),
        Value::Object(fields) => fields.iter().find_map(|(key, field)| {
            let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
            match schema["properties"].get(key) {
                Some(property) => impossibility(field, property, root, &path),
                None => unknown_key(key, schema, &path),
            }
        }),
        _ => None,
    }
}

fn referenced<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    let target = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    target.unwrap_or(schema)
}

fn has_type(value: &Value, kind: &str) -> bool {
    match kind {
        "string" => value.is_string(),
        "number" | "integer" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => true,
    }
}

fn unknown_key(key: &str, schema: &Value, path: &str) -> Option<String> {
    let properties = schema["properties"].as_object()?;
    if let Some(meant) = text::nearest(key, properties.keys().map(String::as_str)) {
        return Some(format!("it has no argument `{path}`; did you mean `{meant}`"));
    }
    let takes_others =
        ["allOf", "anyOf", "oneOf", "patternProperties"].iter().any(|keyword| schema.get(keyword).is_some())
            || schema.get("additionalProperties").is_some_and(|others| *others != false);
    if takes_others {
        return None;
    }
    Some(format!("it has no argument `{path}`"))
}
