//! Testing a value against a JSON Schema. No `$ref` is ever fetched.

use std::sync::Arc;

use serde_json::Value;

use super::memo::Memo;
use super::numbers;

/// The library takes every number for a float.
const TOO_LARGE: &str = "a number is too large for a float";

#[derive(Clone)]
pub struct Validator(Arc<jsonschema::Validator>);

impl Validator {
    /// The error says why the schema is invalid.
    pub fn new(schema: &Value) -> Result<Self, String> {
        Self::build(schema, jsonschema::options())
    }

    /// Also holds strings to their `format`, as the official TypeScript SDK does with a tool's result.
    pub fn with_formats(schema: &Value) -> Result<Self, String> {
        static COMPILED: Memo<Result<Validator, String>> = Memo::new();
        let compile = || Self::build(schema, jsonschema::options().should_validate_formats(true));
        COMPILED.get_or_compile(&schema.to_string(), compile)
    }

    fn build(schema: &Value, options: jsonschema::ValidationOptions) -> Result<Self, String> {
        if numbers::holds_infinite(schema) {
            return Err(TOO_LARGE.into());
        }
        options.build(schema).map(Arc::new).map(Self).map_err(|error| describe(&error))
    }

    /// The first way in which `value` breaks the schema.
    pub fn violation(&self, value: &Value) -> Option<String> {
        if numbers::holds_infinite(value) {
            return Some(TOO_LARGE.into());
        }
        self.0.validate(value).err().map(|error| describe(&error))
    }
}

/// For a tool's schema. An invalid one tests nothing; `check` reports it.
pub fn violation(schema: &Value, value: &Value) -> Option<String> {
    Validator::with_formats(schema).ok()?.violation(value)
}

/// What the `$ref` of `schema` points to within `root`.
pub fn referenced<'a>(schema: &Value, root: &'a Value) -> Option<&'a Value> {
    let reference = schema["$ref"].as_str()?;
    let local = reference.strip_prefix(root["$id"].as_str().unwrap_or_default()).unwrap_or(reference);
    root.pointer(local.strip_prefix('#')?)
}

/// Names the place but not the value, which may be large or secret.
fn describe(error: &jsonschema::ValidationError) -> String {
    let place = error.instance_path().to_string().trim_start_matches('/').replace('/', ".");
    let subject = if place.is_empty() { "the value".into() } else { format!("`{place}`") };
    error.masked_with(subject).to_string()
}
