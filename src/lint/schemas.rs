//! Whether a tool's schemas are valid JSON Schema, and mean what they seem to.

use rmcp::model::ProtocolVersion;
use serde_json::Value;

use super::ajv::Compiler;
use super::patterns::Patterns;
use crate::mcp::{SPECIFICATION, TYPESCRIPT_SDK};
use crate::record::{Catalog, Finding, Tool};
use crate::support::schema::Validator;
use crate::support::text;

pub fn findings(catalog: &Catalog, patterns: &Patterns) -> Vec<Finding> {
    // Version 1 of the TypeScript SDK, whose rules these are, does not speak the later protocol.
    let sdk_1_applies = catalog.protocol.as_str() < ProtocolVersion::V_2026_07_28.as_str();
    let mut compiler = Compiler::new(patterns);
    let mut findings = Vec::new();
    for tool in &catalog.tools {
        findings.extend(unknown_required(&tool.input_schema, place(tool, "inputSchema.required")));
        let mut input_error = invalid(&tool.input_schema, place(tool, "inputSchema"), patterns);
        if sdk_1_applies && input_error.is_none() {
            input_error = non_object_property(&tool.input_schema, place(tool, "inputSchema"));
        }
        findings.extend(input_error);

        let Some(output) = &tool.output_schema else { continue };
        let place = place(tool, "outputSchema");
        let mut output_error = invalid(output, place.clone(), patterns);
        if sdk_1_applies {
            findings.extend(not_an_object(output, &place));
            let uncompilable = compiler.compile(output, &place).err();
            output_error =
                output_error.or_else(|| non_object_property(output, place)).or(uncompilable.map(|found| *found));
        }
        findings.extend(output_error);
    }
    findings
}

fn place(tool: &Tool, field: &str) -> String {
    format!("{}: {field}", tool.name)
}

fn not_an_object(output: &Value, place: &str) -> Option<Finding> {
    if output["type"] == "object" {
        return None;
    }
    let message = "Before protocol 2026-07-28, an outputSchema must be of type \"object\".";
    let finding = Finding::advice("output-schema-type", place, message, "Wrap the value in an object.");
    Some(finding.rejected_by(&[TYPESCRIPT_SDK]))
}

/// MCP asks more of a schema's root than JSON Schema does.
fn non_object_property(schema: &Value, place: String) -> Option<Finding> {
    let (name, property) = schema["properties"].as_object()?.iter().find(|(_, property)| !property.is_object())?;
    let message = format!("The schema of this property is {property}, so a strict client refuses the whole list.");
    let fix = r#"Give it an object: {} allows any value, and { "not": {} } none."#;
    let finding = Finding::advice("schema-boolean-property", format!("{place}.properties.{name}"), message, fix);
    Some(finding.rejected_by(&[TYPESCRIPT_SDK]))
}

fn invalid(schema: &Value, place: String, patterns: &Patterns) -> Option<Finding> {
    let schema = patterns.without_valid_patterns(schema);
    let mut fields = schema.as_object()?.clone();
    let Err(reason) = Validator::new(&schema) else { return None };
    // A dialect that our validator does not know is no fault of the schema.
    if fields.shift_remove("$schema").is_some() && Validator::new(&fields.into()).is_ok() {
        return None;
    }
    let message = format!("The schema is not valid: {}.", text::excerpt(&reason, 300));
    let fix = "Correct it, and keep every $ref within the schema. With no $schema, it is read as JSON Schema 2020-12.";
    Some(Finding::advice("invalid-schema", place, message, fix).rejected_by(&[SPECIFICATION, "JSON Schema validators"]))
}

fn unknown_required(schema: &Value, place: String) -> Option<Finding> {
    let is_composed = ["allOf", "anyOf", "oneOf", "$ref"].iter().any(|keyword| schema.get(keyword).is_some());
    if is_composed {
        return None;
    }
    let required = schema["required"].as_array()?;
    let name = required.iter().filter_map(Value::as_str).find(|name| schema["properties"].get(name).is_none())?;
    let message = format!("{name} is required but is not among the properties, so a model cannot tell what to send.");
    let fix = "Describe it under properties, or take it out of required.";
    Some(Finding::advice("unknown-required", place, message, fix))
}
