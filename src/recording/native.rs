//! A provider's own form of a reply, which a recording keeps only where the provider wants it back.

use serde_json::{Map, Value};

/// Other replies can be rebuilt from their text and calls, and their ids would only clutter the file.
pub fn holds_reasoning(native: &Value) -> bool {
    let json = native.to_string().to_lowercase();
    ["signature\":", "\"reasoning", "thinking\""].iter().any(|mark| json.contains(mark))
}

/// Edits the calls' arguments, as JSON text, wherever a wire format keeps them. Signed reasoning must stay as it is.
pub fn with_calls_edited(native: Value, edit: &impl Fn(&str) -> String) -> Value {
    match native {
        Value::Array(items) => items.into_iter().map(|item| with_calls_edited(item, edit)).collect(),
        Value::Object(fields) => {
            let mut edited = Map::new();
            for (key, value) in fields {
                let value = match (key.as_str(), value) {
                    ("arguments" | "args" | "input", Value::String(json)) => edit(&json).into(),
                    ("args" | "input", object) => serde_json::from_str(&edit(&object.to_string())).unwrap_or(object),
                    (_, other) => with_calls_edited(other, edit),
                };
                edited.insert(key, value);
            }
            edited.into()
        }
        other => other,
    }
}
