//! Each call held to its tool's schemas.

use std::collections::HashSet;

use serde_json::Value;

use super::checker::Checker;
use crate::record::{CallFacts, Catalog, CheckKind, Image, OuterCall, Role, Tool, ToolCall, VALID_RESULT};
use crate::support::schema::violation;

pub fn call_facts(catalog: &Catalog, call: &ToolCall) -> CallFacts {
    let tool = catalog.tool(&call.tool);
    let image_bytes: usize = call.result.images.iter().map(Image::bytes).sum();
    CallFacts {
        tool: call.tool.clone(),
        duration_ms: call.duration_ms,
        result_bytes: call.result.text.len() + image_bytes,
        is_error: call.result.is_error,
        was_declined: call.result.was_declined,
        bad_arguments: bad_arguments(catalog, &call.tool, &call.arguments, call.via.as_ref()),
        bad_result: bad_result(catalog, call),
        origin: call.result.origin,
        rejected: call.rejected,
        is_search: tool.is_some_and(Tool::is_search),
        ..CallFacts::default()
    }
}

/// How a call breaks its tool's `inputSchema`, or that of the dispatcher which it went through.
pub fn bad_arguments(catalog: &Catalog, tool: &str, arguments: &Value, via: Option<&OuterCall>) -> Option<String> {
    let of_outer = |outer: &OuterCall| {
        let dispatcher = catalog.tool(&outer.tool)?;
        if catalog.tool(tool).is_some_and(|inner| catalog.is_wrong_dispatcher(dispatcher, inner)) {
            return Some(format!("{tool} writes, and {} is only for reads", outer.tool));
        }
        let why = violation(&dispatcher.input_schema, &outer.arguments)?;
        Some(format!("in the call of {}, {why}", outer.tool))
    };
    via.and_then(of_outer).or_else(|| match arguments {
        Value::String(_) => Some("not a JSON object".into()),
        arguments => violation(&catalog.tool(tool)?.input_schema, arguments),
    })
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
