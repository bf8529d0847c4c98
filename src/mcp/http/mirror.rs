//! The headers that mirror a request's body from protocol 2026-07-28 on, so that gateways can route without parsing it.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use crate::mcp::findings::SPECIFICATION;
use crate::record::{Finding, Tool};

const MARK: &str = "x-mcp-header";

/// An argument that is also sent as a header.
pub struct Mark {
    /// A JSON pointer into the arguments.
    pointer: String,
    header: HeaderName,
}

/// The tool's marked arguments, or the finding for which an HTTP client must drop the tool.
pub fn header_marks(tool: &Tool) -> Result<Vec<Mark>, Box<Finding>> {
    let mut marks = Vec::new();
    let outcome = collect(&tool.input_schema, Some(""), &mut marks).and_then(|()| {
        let distinct: HashSet<_> = marks.iter().map(|mark| &mark.header).collect();
        if distinct.len() < marks.len() { Err("is given to two properties") } else { Ok(()) }
    });
    outcome.map(|()| marks).map_err(|problem| {
        let message = format!("An {MARK} {problem}, so HTTP clients leave the tool out.");
        let fix = "Mark only string, integer or boolean properties, each with an HTTP header name of its own.";
        let place = format!("{}: inputSchema", tool.name);
        Box::new(Finding::advice("invalid-header-mark", place, message, fix).rejected_by(&[SPECIFICATION]))
    })
}

/// `pointer` is `None` in a schema that is reached by anything but `properties`.
fn collect(schema: &Value, pointer: Option<&str>, marks: &mut Vec<Mark>) -> Result<(), &'static str> {
    if let Value::Array(schemas) = schema {
        return schemas.iter().try_for_each(|schema| collect(schema, None, marks));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let mut named = value.as_object().into_iter().flatten();
        match keyword.as_str() {
            MARK => marks.push(mark(schema, pointer)?),
            "properties" => named.try_for_each(|(name, property)| {
                let step = name.replace('~', "~0").replace('/', "~1");
                collect(property, pointer.map(|pointer| format!("{pointer}/{step}")).as_deref(), marks)
            })?,
            "$defs" | "definitions" | "patternProperties" | "dependentSchemas" => {
                named.try_for_each(|(_, schema)| collect(schema, None, marks))?;
            }
            "const" | "default" | "enum" | "examples" | "dependentRequired" => {}
            _ => collect(value, None, marks)?,
        }
    }
    Ok(())
}

fn mark(schema: &Value, pointer: Option<&str>) -> Result<Mark, &'static str> {
    let pointer = pointer.filter(|pointer| !pointer.is_empty()).ok_or("is not on a plain property")?;
    if !matches!(schema["type"].as_str(), Some("string" | "integer" | "boolean")) {
        return Err("is on a property that is not a string, an integer or a boolean");
    }
    let name = schema[MARK].as_str().filter(|name| !name.is_empty());
    let header = name.and_then(|name| HeaderName::try_from(format!("mcp-param-{name}")).ok());
    Ok(Mark { pointer: pointer.into(), header: header.ok_or("is not a valid header name")? })
}

pub fn mirrored(message: &Value, marks: &[Mark]) -> HeaderMap {
    let params = &message["params"];
    let subject = params.get("name").or(params.get("uri"));
    let standard = [("mcp-method", message.get("method")), ("mcp-name", subject)];
    let standard = standard.map(|(name, value)| (HeaderName::from_static(name), value));
    let marked = marks.iter().map(|mark| (mark.header.clone(), params["arguments"].pointer(&mark.pointer)));
    standard.into_iter().chain(marked).filter_map(|(name, value)| Some((name, encoded(value?)?))).collect()
}

fn encoded(value: &Value) -> Option<HeaderValue> {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        _ => return None,
    };
    let looks_encoded = text.starts_with("=?base64?") && text.ends_with("?=");
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text && !looks_encoded;
    HeaderValue::try_from(if is_plain { text } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) }).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn marks(properties: Value) -> Option<Vec<Mark>> {
        header_marks(&Tool { input_schema: json!({ "properties": properties }), ..Tool::default() }).ok()
    }

    #[test]
    fn mirrors_marked_arguments_and_encodes_what_a_header_cannot_hold() {
        let text = |header: &str| json!({ "type": "string", MARK: header });
        let marks =
            marks(json!({ "a/b": text("A"), "in": { "properties": { "b": text("B") } }, "c": text("C") })).unwrap();
        let params = json!({ "name": "go", "arguments": { "a/b": "eu", "in": { "b": "x\r\ny" } } });
        let headers = mirrored(&json!({ "method": "tools/call", "params": params }), &marks);
        let sent: Vec<_> = headers.iter().map(|(name, value)| format!("{name}: {}", value.to_str().unwrap())).collect();
        assert_eq!(
            sent,
            ["mcp-method: tools/call", "mcp-name: go", "mcp-param-a: eu", "mcp-param-b: =?base64?eA0KeQ==?="]
        );
    }

    #[test]
    fn refuses_invalid_marks() {
        for properties in [
            json!({ "a": { "type": "string", MARK: "two words" } }),
            json!({ "a": { "type": "object", MARK: "A" } }),
            json!({ "a": { "items": { "type": "string", MARK: "A" } } }),
            json!({ "a": { "type": "string", MARK: "A" }, "b": { "type": "string", MARK: "a" } }),
        ] {
            assert!(marks(properties).is_none());
        }
    }
}
