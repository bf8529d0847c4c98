//! What each planted fault does to a result.

use super::checked::Checked;
use super::values::{changed_json, changed_text, holds_a_value};
use crate::record::{Mutation, ToolResult};

/// Gives an equal result where the fault has nothing to change.
pub fn mutate(result: &ToolResult, mutation: Mutation, checked: &Checked) -> ToolResult {
    match mutation {
        Mutation::NoTools | Mutation::NoAgent => result.clone(),
        Mutation::EmptyResults if is_empty(result) => result.clone(),
        Mutation::EmptyResults => ToolResult::default(),
        Mutation::ErrorResults => ToolResult::error("Internal error: the operation did not complete."),
        Mutation::ChangedValues => with_changed_values(result, checked)
            .or_else(|| with_changed_values(result, &Checked::everything()))
            .unwrap_or_else(|| result.clone()),
    }
}

fn is_empty(result: &ToolResult) -> bool {
    !result.is_error && !holds_a_value(&result.text.as_str().into()) && !result.structured.iter().any(holds_a_value)
}

fn with_changed_values(result: &ToolResult, checked: &Checked) -> Option<ToolResult> {
    let text = changed_text(&result.text, checked);
    let structured = result.structured.as_ref().map(|value| changed_json(value, checked));
    let is_changed = text != result.text || structured != result.structured;
    is_changed.then(|| ToolResult { text, structured, raw: None, ..result.clone() })
}
