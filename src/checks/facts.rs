//! Each call held to its tool's schemas.

use std::collections::HashSet;

use serde_json::Value;

use super::checker::Checker;
use crate::record::{CallFacts, Catalog, CheckKind, Image, Role, Tool, ToolCall, VALID_RESULT};
use crate::support::schema::violation;

pub fn call_facts(catalog: &Catalog, call: &ToolCall) -> CallFacts {
    let tool = catalog.tool(&call.tool);
    let bad_arguments = match &call.arguments {
        Value::String(_) => Some("not a JSON object".into()),
        arguments => tool.and_then(|tool| violation(&tool.input_schema, arguments)),
    };
    let image_bytes: usize = call.result.images.iter().map(Image::bytes).sum();
    CallFacts {
        tool: call.tool.clone(),
        duration_ms: call.duration_ms,
        result_bytes: call.result.text.len() + image_bytes,
        is_error: call.result.is_error,
        was_declined: call.result.was_declined,
        bad_arguments,
        bad_result: bad_result(catalog, call),
        origin: call.result.origin,
        is_search: tool.is_some_and(Tool::is_search),
        ..CallFacts::default()
    }
}

fn bad_result(catalog: &Catalog, call: &ToolCall) -> Option<String> {
    if call.result.origin.is_some() {
        return None;
    }
    if call.result.flaw.is_some() {
        return call.result.flaw.clone();
    }
    let schema = catalog.tool(call.listed_tool())?.output_schema.as_ref()?;
    match &call.result.structured {
        Some(content) => violation(schema, content),
        None if call.result.is_error => None,
        None => Some("no structuredContent".into()),
    }
}

impl Checker<'_> {
    /// Adds a failed check for each tool that gave a result on which the official SDKs' clients throw.
    pub fn valid_results(&mut self, calls: &[CallFacts]) {
        let mut tools = HashSet::new();
        for call in calls {
            if let Some(actual) = &call.bad_result
                && tools.insert(&call.tool)
            {
                let expected = format!("a result of {} that fits the protocol and its outputSchema", call.tool);
                self.add(CheckKind::ValidResult, VALID_RESULT, Role::Demand, false, expected, actual.clone());
            }
        }
    }
}
