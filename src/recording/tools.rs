//! The digest of a tool list, which tells whether a recording is stale.

use serde_json::{Value, json};

use super::placeholders::Placeholders;
use crate::record::{Catalog, digest};
use crate::support::numbers;
use crate::support::secrets::mark;
use crate::support::volatile::Volatile;

/// The keywords of JSON Schema whose lists are sets.
const SETS: [&str; 3] = ["required", "enum", "type"];

/// Each digest that a recording of these tools may hold. The first is the one to store.
pub fn digests(catalog: &Catalog, placeholders: &Placeholders, volatile: &Volatile) -> impl Iterator<Item = String> {
    // The first recordings hold a digest of the server's own order.
    [true, false].into_iter().flat_map(move |is_sorted| {
        let text = mark::without_names(&placeholders.hide_fixed(&shown(catalog, is_sorted).to_string())).into_owned();
        // In a schema, a volatile field's name stands before its definition, so only patterns and kinds apply.
        volatile.earlier_patterns().map(move |patterns| digest(&patterns.mask_text(&text)))
    })
}

fn shown(catalog: &Catalog, is_sorted: bool) -> Value {
    let mut tools: Vec<_> =
        catalog.tools.iter().map(|tool| (&tool.name, &tool.description, &tool.input_schema)).collect();
    if is_sorted {
        tools.sort_by_key(|(name, ..)| *name);
    }
    let mut shown = json!([catalog.instructions, tools]);
    if !catalog.other_instructions.is_empty() {
        shown = json!([shown, catalog.other_instructions]);
    }
    numbers::round(&mut shown);
    if is_sorted {
        shown.sort_all_objects();
        sort_sets(&mut shown);
    }
    shown
}

fn sort_sets(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(sort_sets),
        Value::Object(fields) => {
            for (key, field) in fields {
                match field {
                    Value::Array(items) if SETS.contains(&key.as_str()) => items.sort_by_cached_key(Value::to_string),
                    other => sort_sets(other),
                }
            }
        }
        _ => {}
    }
}
