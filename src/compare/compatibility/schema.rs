//! One whole schema: its dialect, its references, and what in it is only wording.

use std::collections::HashSet;

use serde_json::Value;

use super::budget::{Bounded, Budget};

const WORDING: [&str; 5] = ["description", "title", "examples", "$comment", "deprecated"];
/// Keywords whose value is a schema or a list of them.
const HOLD_SCHEMAS: [&str; 15] = [
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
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
/// Keywords whose value gives a schema for each of some names.
const HOLD_NAMED_SCHEMAS: [&str; 6] =
    ["$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"];
pub const DYNAMIC_REFERENCES: [&str; 2] = ["$dynamicRef", "$recursiveRef"];

/// Tells a place in a schema from an equal value elsewhere.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NodeId(*const Value);

impl NodeId {
    pub fn of(value: &Value) -> Self {
        Self(value)
    }
}

pub struct Schema {
    /// Without its wording.
    pub root: Value,
    /// Draft 7 or earlier, which has no `prefixItems` and ignores what stands beside a `$ref`.
    pub is_old_draft: bool,
    /// An inner `$id` changes what the references beneath it mean.
    has_inner_id: bool,
}

impl Schema {
    pub fn new(schema: &Value) -> Self {
        let mut root = schema.clone();
        let mut has_inner_id = false;
        let mut pending = vec![(&mut root, true)];
        while let Some((node, is_root)) = pending.pop() {
            let Some(keywords) = node.as_object_mut() else { continue };
            keywords.retain(|keyword, _| !WORDING.contains(&keyword.as_str()));
            has_inner_id |= !is_root && keywords.contains_key("$id");
            for (keyword, value) in keywords {
                pending.extend(subschemas(keyword, value).into_iter().map(|inner| (inner, false)));
            }
        }
        let is_old_draft = schema["$schema"].as_str().is_some_and(|dialect| dialect.contains("/draft-0"));
        Self { root, is_old_draft, has_inner_id }
    }

    /// Follows only a plain JSON pointer into this schema.
    pub fn resolve(&self, reference: &Value) -> Option<&Value> {
        let pointer = reference.as_str()?.strip_prefix('#')?;
        if self.has_inner_id || pointer.contains('%') {
            return None;
        }
        self.root.pointer(pointer)
    }

    /// Whether `own` is written just as `theirs` is in `other`, and so is all that they refer to.
    pub fn is_same(&self, own: &Value, other: &Self, theirs: &Value, budget: &Budget) -> Bounded<bool> {
        if self.is_old_draft != other.is_old_draft {
            return Ok(false);
        }
        let mut followed = HashSet::new();
        let mut pending = vec![(own, theirs)];
        while let Some(pair) = pending.pop() {
            match pair {
                (Value::Object(left), Value::Object(right)) if left.len() == right.len() => {
                    budget.spend(left.len())?;
                    for (key, value) in left {
                        let Some(counterpart) = right.get(key) else { return Ok(false) };
                        if DYNAMIC_REFERENCES.contains(&key.as_str()) {
                            return Ok(false);
                        }
                        pending.push((value, counterpart));
                        if key == "$ref" && value.is_string() {
                            let Some(targets) = self.resolve(value).zip(other.resolve(value)) else { return Ok(false) };
                            if followed.insert(NodeId::of(targets.0)) {
                                pending.push(targets);
                            }
                        }
                    }
                }
                (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
                    budget.spend(left.len())?;
                    pending.extend(left.iter().zip(right));
                }
                (left, right) if left != right => return Ok(false),
                _ => {}
            }
        }
        Ok(true)
    }
}

fn subschemas<'a>(keyword: &str, value: &'a mut Value) -> Vec<&'a mut Value> {
    if HOLD_NAMED_SCHEMAS.contains(&keyword) {
        return value.as_object_mut().into_iter().flat_map(|named| named.values_mut()).collect();
    }
    match value {
        _ if !HOLD_SCHEMAS.contains(&keyword) => Vec::new(),
        Value::Array(list) => list.iter_mut().collect(),
        one => vec![one],
    }
}

/// It is `true` or `{}`.
pub fn allows_anything(node: &Value) -> bool {
    *node == true || node.as_object().is_some_and(|keywords| keywords.is_empty())
}

/// It is `false` or `{ "not": {} }`.
pub fn allows_nothing(node: &Value) -> bool {
    *node == false || node.get("not").is_some_and(allows_anything)
}

/// The entries of a list, and none of any other value.
pub fn entries(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
