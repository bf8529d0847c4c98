//! Testing a value against a JSON Schema. No `$ref` is ever fetched.

use serde_json::Value;

pub struct Validator(jsonschema::Validator);

impl Validator {
    /// The error says why the schema is invalid.
    pub fn new(schema: &Value) -> Result<Self, String> {
        jsonschema::validator_for(schema).map(Self).map_err(|error| describe(&error))
    }

    /// Also holds strings to their `format`, as the official TypeScript SDK does with a tool's result.
    pub fn with_formats(schema: &Value) -> Result<Self, String> {
        let options = jsonschema::options().should_validate_formats(true);
        options.build(schema).map(Self).map_err(|error| describe(&error))
    }

    /// The first way in which `value` breaks the schema.
    pub fn violation(&self, value: &Value) -> Option<String> {
        self.0.validate(value).err().map(|error| describe(&error))
    }
}

/// Names the place but not the value, which may be large or secret.
fn describe(error: &jsonschema::ValidationError) -> String {
    let place = error.instance_path().to_string().trim_start_matches('/').replace('/', ".");
    error.masked_with(if place.is_empty() { "the value".into() } else { format!("`{place}`") }).to_string()
}
