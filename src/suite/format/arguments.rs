//! The editor's view of `args`, `when` and `json`. Their values are free, so it can only offer the matchers.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

/// The only key of `args` that were written as one cell, until each row's are put in.
pub const CELL_KEY: &str = "$cell";

/// A map of values that may be matchers, or one cell that holds such a map.
pub struct Arguments;

/// Any value.
pub struct Matchable;

impl JsonSchema for Arguments {
    fn schema_name() -> Cow<'static, str> {
        "Arguments".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": ["object", "string"],
            "pattern": "^\\{\\{ *row\\.",
            "additionalProperties": generator.subschema_for::<Matchable>(),
        })
    }
}

impl JsonSchema for Matchable {
    fn schema_name() -> Cow<'static, str> {
        "Matchable".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let inner = generator.subschema_for::<Self>();
        json_schema!({
            "properties": {
                "matches": { "description": "Any value that matches this regular expression." },
                "any_of": { "description": "One of the values in this list." },
                "absent": { "description": "true: the key is not there." },
                "optional": { "description": "The key is not there, or has this value." },
                "fits": { "description": "Any value that fits this JSON Schema." },
                "unordered": { "description": "A list of just these items, in any order." },
                "literal": { "description": "This value, even if it looks like a matcher." },
            },
            "additionalProperties": inner,
            "items": inner,
        })
    }
}
