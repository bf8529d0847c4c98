//! Finds misspelt keywords in a check's JSON Schema. A validator skips what it does not know, and so passes anything.

use serde_json::{Map, Value};

use crate::support::text;

const HOLD_SCHEMAS: &[&str] = &[
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "contentSchema",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
const HOLD_SCHEMAS_BY_NAME: &[&str] =
    &["$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"];
const HOLD_VALUES: &[&str] = &[
    "$dynamicRef",
    "$recursiveRef",
    "$ref",
    "const",
    "dependentRequired",
    "enum",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "format",
    "maxContains",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minContains",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
    "pattern",
    "required",
    "type",
    "uniqueItems",
];
/// These test nothing. The last three are OpenAPI's, which generators often write.
const ANNOTATIONS: &[&str] = &[
    "$anchor",
    "$comment",
    "$dynamicAnchor",
    "$id",
    "$recursiveAnchor",
    "$schema",
    "$vocabulary",
    "contentEncoding",
    "contentMediaType",
    "default",
    "deprecated",
    "description",
    "examples",
    "readOnly",
    "title",
    "writeOnly",
    "discriminator",
    "example",
    "nullable",
];
const FORMATS: &[&str] = &[
    "date",
    "date-time",
    "duration",
    "email",
    "hostname",
    "idn-email",
    "idn-hostname",
    "ipv4",
    "ipv6",
    "iri",
    "iri-reference",
    "json-pointer",
    "regex",
    "relative-json-pointer",
    "time",
    "uri",
    "uri-reference",
    "uri-template",
    "uuid",
];

pub fn tests_something(schema: &Map<String, Value>) -> bool {
    schema.keys().any(|keyword| !ANNOTATIONS.contains(&keyword.as_str()) && !keyword.starts_with("x-"))
}

/// JSON Schema lets `"500"` pass `{ maximum: 100 }`, which nobody who writes that of one value means.
pub fn with_implied_type(schema: &Value) -> Value {
    const BY_TYPE: [(&str, &[&str]); 4] = [
        ("number", &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
        ("string", &["minLength", "maxLength", "pattern", "format"]),
        ("array", &["items", "prefixItems", "contains", "minItems", "maxItems", "uniqueItems"]),
        ("object", &["properties", "required", "additionalProperties", "minProperties", "maxProperties"]),
    ];
    let implied = BY_TYPE.iter().filter(|(_, keywords)| keywords.iter().any(|keyword| schema.get(keyword).is_some()));
    let types: Vec<_> = implied.map(|(name, _)| *name).collect();
    let mut schema = schema.clone();
    if !types.is_empty() && schema.get("type").is_none() {
        schema["type"] = types.into();
    }
    schema
}

/// Says what is wrong with the first keyword or format that a validator would skip.
pub fn first_unknown(schema: &Map<String, Value>) -> Option<String> {
    schema.iter().find_map(|(keyword, value)| unknown_at(keyword, value))
}

fn unknown_at(keyword: &str, value: &Value) -> Option<String> {
    if HOLD_SCHEMAS.contains(&keyword) {
        return unknown_within(value);
    }
    if HOLD_SCHEMAS_BY_NAME.contains(&keyword) {
        return value.as_object()?.values().find_map(unknown_within);
    }
    if keyword == "format" {
        return misspelt_format(value.as_str()?);
    }
    if HOLD_VALUES.contains(&keyword) || ANNOTATIONS.contains(&keyword) || keyword.starts_with("x-") {
        return None;
    }
    let known = [HOLD_SCHEMAS, HOLD_SCHEMAS_BY_NAME, HOLD_VALUES, ANNOTATIONS].concat();
    let way_out = match text::nearest(keyword, known) {
        Some(meant) => format!("Did you mean `{meant}`?"),
        None => "A field of the result belongs under `properties`, and a note of your own starts with `x-`.".into(),
    };
    Some(format!("`{keyword}` is not a JSON Schema keyword. {way_out}"))
}

fn unknown_within(value: &Value) -> Option<String> {
    match value {
        Value::Object(schema) => first_unknown(schema),
        Value::Array(schemas) => schemas.iter().find_map(unknown_within),
        _ => None,
    }
}

/// Other formats are allowed, since generators write their own, such as `int32`.
fn misspelt_format(format: &str) -> Option<String> {
    let is_known = FORMATS.contains(&format) || ["ulid", "cuid", "guid"].contains(&format);
    if is_known {
        return None;
    }
    let meant = text::nearest(format, FORMATS.iter().copied())?;
    Some(format!("the format `{format}` is not known. Did you mean `{meant}`?"))
}
