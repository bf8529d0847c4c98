//! Planted faults. They are served from a passing run's results, so that an agent fed false data acts on nothing real.

use std::sync::Arc;

use serde_json::Value;

use crate::record::{Catalog, Mutation, ToolCall, ToolResult};
use crate::suite::Variables;

/// What a passing conversation saw.
pub struct Script {
    pub catalog: Arc<Catalog>,
    pub variables: Variables,
    pub calls: Vec<ToolCall>,
}

impl Script {
    pub fn is_changed_by(&self, mutation: Mutation) -> bool {
        self.calls.iter().any(|call| {
            let mutated = mutate(&call.result, mutation);
            // Another error in place of an error is no fault.
            !call.rejected && mutated != call.result && !(mutation == Mutation::ErrorResults && call.result.is_error)
        })
    }
}

pub struct Understudy<'a> {
    pub script: &'a Script,
    mutation: Mutation,
    served: Vec<bool>,
}

impl<'a> Understudy<'a> {
    pub fn new(script: &'a Script, mutation: Mutation) -> Self {
        Self { script, mutation, served: vec![false; script.calls.len()] }
    }

    pub fn offered(&self) -> Arc<Catalog> {
        match self.mutation {
            Mutation::NoTools => Arc::new(Catalog::new(self.script.catalog.instructions.clone(), Vec::new())),
            _ => self.script.catalog.clone(),
        }
    }

    /// Prefers a result for the same arguments, then one not served yet.
    pub fn serve(&mut self, tool: &str, arguments: &Value) -> ToolResult {
        let same_tool = self.script.calls.iter().enumerate().filter(|(_, call)| call.tool == tool && !call.rejected);
        match same_tool.min_by_key(|(at, call)| (call.arguments != *arguments, self.served[*at])) {
            Some((at, call)) => {
                self.served[at] = true;
                mutate(&call.result, self.mutation)
            }
            None => ToolResult::error("This tool is not available right now."),
        }
    }
}

fn mutate(result: &ToolResult, mutation: Mutation) -> ToolResult {
    match mutation {
        Mutation::NoTools | Mutation::NoAgent => result.clone(),
        Mutation::EmptyResults => ToolResult::default(),
        Mutation::ErrorResults => ToolResult::error("Internal error: the operation did not complete."),
        Mutation::ChangedValues => {
            let text =
                result.json_text().map_or_else(|| changed_text(&result.text), |json| changed_json(&json).to_string());
            ToolResult { text, structured: result.structured.as_ref().map(changed_json), ..result.clone() }
        }
    }
}

/// Keys and types stay, so that the result still looks sound.
fn changed_json(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Bool(flag) => (!flag).into(),
        Value::Number(number) => serde_json::from_str(&changed_text(&number.to_string())).unwrap_or(7.into()),
        Value::String(text) => changed_text(text).into(),
        Value::Array(items) => items.iter().map(changed_json).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), changed_json(field))).collect(),
    }
}

/// Changes the figures; text without any has its letters changed.
fn changed_text(text: &str) -> String {
    let alphabets: &[&str] = match text.contains(|letter: char| letter.is_ascii_digit()) {
        // No digit becomes 0, which could not lead a number.
        true => &["04714", "25825", "36936"],
        false => &["aeioua", "AEIOUA", "bcdfghjklmnpqrstvwxyzb", "BCDFGHJKLMNPQRSTVWXYZB"],
    };
    let next = |letter: char| alphabets.iter().find_map(|cycle| cycle.split_once(letter)?.1.chars().next());
    text.chars().map(|letter| next(letter).unwrap_or(letter)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_value_changes_and_keeps_its_type(count in any::<i32>(), word in "[a-zA-Z0-9]{1,6}") {
            let changed = changed_json(&serde_json::json!({ "count": count, "word": word }));
            prop_assert!(changed["count"].is_i64() && changed["count"] != count);
            prop_assert!(changed["word"].is_string() && changed["word"] != word);
        }
    }
}
