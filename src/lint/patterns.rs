//! What JavaScript makes of the regular expressions in a tool list.
//!
//! JSON Schema's patterns are JavaScript's, and Rust's engines both accept and refuse more. So Node is asked.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::record::{Catalog, Fault, Result};
use crate::support::environment::Environment;

/// Each pattern with the reason why it does not compile, if there is one.
#[derive(Default)]
pub struct Patterns(HashMap<String, Option<String>>);

impl Patterns {
    pub async fn of(catalog: &Catalog, environment: &Environment) -> Result<Self> {
        let mut patterns = BTreeSet::new();
        for tool in &catalog.tools {
            collect(&tool.input_schema, &mut patterns);
            if let Some(schema) = &tool.output_schema {
                collect(schema, &mut patterns);
            }
        }
        if patterns.is_empty() {
            return Ok(Self::default());
        }
        let mut node = Command::new(&environment.node);
        node.arg(environment.package.join("src/js/check-patterns.js")).env_remove("NODE_OPTIONS");
        let compiled = match tokio::task::spawn_blocking(move || compile_in_node(node, patterns)).await {
            Ok(compiled) => compiled,
            Err(panic) => Err(panic.into()),
        };
        compiled.map_err(|error| {
            Fault::suite(format!("Node could not test the schemas' patterns: {error}. Install mcp-evals again."))
        })
    }

    pub(super) fn flaw(&self, pattern: &str) -> Option<&str> {
        self.0.get(pattern)?.as_deref()
    }

    /// The schema with a plain pattern for each one that JavaScript accepts, so that no other engine judges those.
    pub(super) fn without_valid_patterns(&self, schema: &Value) -> Value {
        let mut schema = schema.clone();
        self.replace_valid_patterns(&mut schema);
        schema
    }

    fn replace_valid_patterns(&self, value: &mut Value) {
        let is_valid = |pattern: &str| self.0.get(pattern) == Some(&None);
        if let Some(Value::String(pattern)) = value.get_mut("pattern")
            && is_valid(pattern)
        {
            pattern.clear();
        }
        if let Some(Value::Object(named)) = value.get_mut("patternProperties") {
            for (at, (pattern, inner)) in std::mem::take(named).into_iter().enumerate() {
                named.insert(if is_valid(&pattern) { at.to_string() } else { pattern }, inner);
            }
        }
        match value {
            Value::Object(fields) => {
                for inner in fields.values_mut() {
                    self.replace_valid_patterns(inner);
                }
            }
            Value::Array(items) => {
                for inner in items {
                    self.replace_valid_patterns(inner);
                }
            }
            _ => {}
        }
    }
}

/// The patterns of one schema, without those of the schemas within it.
pub(super) fn own_patterns(schema: &Value) -> impl Iterator<Item = &str> {
    let keys = schema["patternProperties"].as_object().into_iter().flat_map(|named| named.keys());
    schema["pattern"].as_str().into_iter().chain(keys.map(String::as_str))
}

fn collect(value: &Value, patterns: &mut BTreeSet<String>) {
    patterns.extend(own_patterns(value).map(str::to_owned));
    match value {
        Value::Object(fields) => {
            for inner in fields.values() {
                collect(inner, patterns);
            }
        }
        Value::Array(items) => {
            for inner in items {
                collect(inner, patterns);
            }
        }
        _ => {}
    }
}

fn compile_in_node(mut node: Command, patterns: BTreeSet<String>) -> io::Result<Patterns> {
    let mut child = node.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(&serde_json::to_vec(&patterns)?)?;
    }
    let flaws: Vec<Option<String>> = serde_json::from_slice(&child.wait_with_output()?.stdout)?;
    Ok(Patterns(patterns.into_iter().zip(flaws).collect()))
}
