//! A JSON Schema with what each `$ref` leads to in its place.

use serde_json::{Map, Value};

use super::schema::referenced;

const MAX_DEPTH: usize = 8;

/// References are followed to the greatest depth at which they add about `max_bytes` at most. One that lies deeper, or
/// leads back to itself, leaves only its target's type.
pub fn with_references_inlined(schema: &Value, max_bytes: usize) -> Value {
    let at_depth = |depth| Inliner { root: schema, depth, open: Vec::new(), bytes_left: max_bytes }.inline(schema);
    (0..=MAX_DEPTH).rev().find_map(at_depth).unwrap_or_default()
}

struct Inliner<'a> {
    root: &'a Value,
    depth: usize,
    /// The targets of the references on the way here.
    open: Vec<&'a Value>,
    bytes_left: usize,
}

impl<'a> Inliner<'a> {
    /// None once the bytes are used up.
    fn inline(&mut self, part: &'a Value) -> Option<Value> {
        self.spend(part.as_str().map_or(0, str::len))?;
        let fields = match part {
            Value::Object(fields) => fields,
            Value::Array(items) => return items.iter().map(|item| self.inline(item)).collect(),
            other => return Some(other.clone()),
        };
        let (mut inlined, left_out) = match (&part["$ref"], part["allOf"].as_array().map(Vec::as_slice)) {
            (Value::String(_), _) => (self.target_of(part)?, Some("$ref")),
            // Before draft 2019-09, this was the only way to describe a reference.
            (_, Some([only])) if only["$ref"].is_string() => (self.inline(only)?.as_object()?.clone(), Some("allOf")),
            _ => (Map::new(), None),
        };
        let is_root = std::ptr::eq(part, self.root);
        for (key, field) in fields {
            let holds_definitions = is_root && matches!(key.as_str(), "$defs" | "definitions");
            if left_out != Some(key.as_str()) && !holds_definitions {
                self.spend(key.len())?;
                inlined.insert(key.clone(), self.inline(field)?);
            }
        }
        Some(inlined.into())
    }

    fn target_of(&mut self, reference: &Value) -> Option<Map<String, Value>> {
        let Some(target) = referenced(reference, self.root) else { return Some(Map::new()) };
        if self.open.len() >= self.depth || self.open.iter().any(|open| std::ptr::eq(*open, target)) {
            let kind = target["type"].as_str().filter(|kind| kind.len() <= "boolean".len());
            return Some(kind.map(|kind| ("type".to_owned(), kind.into())).into_iter().collect());
        }
        self.open.push(target);
        let inlined = self.inline(target)?;
        self.open.pop();
        Some(if let Value::Object(fields) = inlined { fields } else { Map::new() })
    }

    /// Only what a reference brings in counts, with its quotes and commas.
    fn spend(&mut self, bytes: usize) -> Option<()> {
        if !self.open.is_empty() {
            self.bytes_left = self.bytes_left.checked_sub(bytes + 3)?;
        }
        Some(())
    }
}
