//! Whether a tool's schemas are valid JSON Schema, and mean what they seem to.

use rmcp::model::ProtocolVersion;
use serde_json::Value;

use crate::catalog::Tool;
use crate::finding::Finding;
use crate::mcp::{SPECIFICATION, TYPESCRIPT_SDK};
use crate::schema::Validator;
use crate::text;

pub fn findings(tool: &Tool, protocol: &str) -> impl Iterator<Item = Finding> {
    let place = |field: &str| format!("{}: {field}", tool.name);
    let output = tool.output_schema.as_ref();
    let needs_object_output = protocol < ProtocolVersion::V_2026_07_28.as_str();
    [
        invalid(&tool.input_schema, place("inputSchema")),
        unknown_required(&tool.input_schema, place("inputSchema.required")),
        output.and_then(|schema| invalid(schema, place("outputSchema"))),
        output.filter(|schema| needs_object_output && schema["type"] != "object").map(|_| {
            let message = "Before protocol 2026-07-28, an outputSchema must be of type \"object\".";
            Finding::advice("output-schema-type", place("outputSchema"), message, "Wrap the value in an object.")
                .rejected_by(&[TYPESCRIPT_SDK])
        }),
    ]
    .into_iter()
    .flatten()
}

fn invalid(schema: &Value, place: String) -> Option<Finding> {
    let mut fields = schema.as_object()?.clone();
    let reason = Validator::new(schema).err()?;
    // A dialect that our validator does not know is no fault of the schema.
    if fields.shift_remove("$schema").is_some() {
        Validator::new(&fields.into()).err()?;
    }
    let message = format!("The schema is not valid: {}.", text::excerpt(&reason, 300));
    let fix = "Correct it, and keep every $ref within the schema. With no $schema, it is read as JSON Schema 2020-12.";
    Some(Finding::advice("invalid-schema", place, message, fix).rejected_by(&[SPECIFICATION, "JSON Schema validators"]))
}

fn unknown_required(schema: &Value, place: String) -> Option<Finding> {
    let is_composed = ["allOf", "anyOf", "oneOf", "$ref"].iter().any(|keyword| schema.get(keyword).is_some());
    let required = schema["required"].as_array().filter(|_| !is_composed)?;
    let name = required.iter().filter_map(Value::as_str).find(|name| schema["properties"].get(name).is_none())?;
    let message = format!("{name} is required but is not among the properties, so a model cannot tell what to send.");
    Some(Finding::advice(
        "unknown-required",
        place,
        message,
        "Describe it under properties, or take it out of required.",
    ))
}
