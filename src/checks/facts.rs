//! What the scorecard needs to know of each call.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::catalog::Catalog;
use crate::outcome::CallFacts;
use crate::schema::Validator;
use crate::sync::locked;
use crate::transcript::ToolCall;

/// Tools' schemas, each compiled when it is first needed. An invalid one tests nothing; `check` reports it.
#[derive(Default)]
pub struct Schemas(Mutex<HashMap<String, Option<Arc<Validator>>>>);

impl Schemas {
    pub fn facts(&self, catalog: &Catalog, call: &ToolCall) -> CallFacts {
        let tool = catalog.tool(&call.tool);
        let bad_arguments = match &call.arguments {
            Value::String(_) => Some("not a JSON object".into()),
            arguments => tool.and_then(|tool| self.violation(&tool.input_schema, arguments)),
        };
        let promised = tool.and_then(|tool| tool.output_schema.as_ref()).filter(|_| !call.result.is_error);
        let bad_result = promised.and_then(|schema| match &call.result.structured {
            Some(content) => self.violation(schema, content),
            None => Some("no structuredContent".into()),
        });
        CallFacts {
            tool: call.tool.clone(),
            duration_ms: call.duration_ms,
            result_bytes: call.result.text.len()
                + call.result.images.iter().map(|image| image.base64.len()).sum::<usize>(),
            is_error: call.result.is_error,
            bad_arguments,
            bad_result,
        }
    }

    fn violation(&self, schema: &Value, value: &Value) -> Option<String> {
        let mut compiled = locked(&self.0);
        let validator =
            compiled.entry(schema.to_string()).or_insert_with(|| Validator::new(schema).ok().map(Arc::new)).clone();
        drop(compiled);
        validator?.violation(value)
    }
}
