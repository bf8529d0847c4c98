//! What Ajv 8 cannot compile, though it may be valid JSON Schema.
//!
//! The TypeScript SDK's client compiles every `outputSchema` as it lists the tools, so one such schema costs it all of
//! them. It reads each as draft 7, whatever its `$schema`, and leaves alone what no keyword of that draft leads to.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::patterns::{Patterns, own_patterns};
use crate::mcp::TYPESCRIPT_SDK;
use crate::record::Finding;
use crate::support::schema::referenced;
use crate::support::text;

/// Keywords that hold a schema or a list of them.
const APPLICATORS: [&str; 12] = [
    "items",
    "additionalItems",
    "contains",
    "additionalProperties",
    "propertyNames",
    "not",
    "if",
    "then",
    "else",
    "allOf",
    "anyOf",
    "oneOf",
];
/// Keywords that hold schemas by name.
const NAMED_APPLICATORS: [&str; 3] = ["properties", "patternProperties", "dependencies"];
/// Keywords whose values are data, in which `$id` is a key like any other.
const DATA_KEYWORDS: [&str; 4] = ["const", "default", "enum", "examples"];
const FORMAT_LIMITS: [&str; 4] = ["formatMinimum", "formatMaximum", "formatExclusiveMinimum", "formatExclusiveMaximum"];
const ORDERED_FORMATS: [&str; 5] = ["date", "time", "date-time", "iso-time", "iso-date-time"];

/// Validators carry the drafts' own schemas, but this one only draft 7.
const KNOWN_DRAFTS: [&str; 2] = ["http://json-schema.org/draft-07/schema", "http://json-schema.org/schema"];

type Outcome = Result<(), Box<Finding>>;

/// Takes the schemas of one tool list, in order.
pub struct Compiler<'a> {
    patterns: &'a Patterns,
    /// The earlier schemas that have an `$id`, which all later ones share a namespace with.
    by_id: HashMap<&'a str, &'a Value>,
}

impl<'a> Compiler<'a> {
    pub fn new(patterns: &'a Patterns) -> Self {
        Self { patterns, by_id: HashMap::new() }
    }

    pub fn compile(&mut self, root: &'a Value, place: &str) -> Outcome {
        if let Some(id) = root["$id"].as_str() {
            self.by_id.entry(id).or_insert(root);
        }
        let base = root["$id"].as_str().unwrap_or_default();
        let mut named = HashMap::new();
        for inner in children(root) {
            self.collect_names(inner, base, &mut named, place)?;
        }
        // A list, since references can chain further than the stack reaches.
        let mut unvisited = vec![(root, place.to_owned())];
        let mut visited = HashSet::new();
        while let Some((schema, here)) = unvisited.pop() {
            if !schema.is_object() || !visited.insert(std::ptr::from_ref(schema)) {
                continue;
            }
            self.check_keywords(schema, root, &here)?;
            if let Some(reference) = schema["$ref"].as_str() {
                check_reference(schema, root, &here)?;
                let by_name = named.get(reference).or(named.get(&format!("{base}{reference}")));
                if let Some(target) = referenced(schema, root).or(by_name.copied()) {
                    unvisited.push((target, format!("{place}{}", path_of(reference))));
                }
            }
            unvisited.extend(subschemas(schema, &here));
        }
        Ok(())
    }

    /// Notes the schemas that `$id` or an anchor gives a name to. `base` is the nearest `$id` around `value`.
    fn collect_names(
        &self,
        value: &'a Value,
        base: &str,
        named: &mut HashMap<String, &'a Value>,
        place: &str,
    ) -> Outcome {
        let id = value["$id"].as_str();
        let base = id.unwrap_or(base);
        let mut names: Vec<String> = id.into_iter().map(str::to_owned).collect();
        for keyword in ["$anchor", "$dynamicAnchor"] {
            let Some(anchor) = value[keyword].as_str() else { continue };
            if !is_anchor(anchor) {
                let message = format!("{} is not a valid anchor.", text::excerpt(anchor, 200));
                return refuse(place, &message, "Start it with a letter, and use only letters, digits, _, - and dots.");
            }
            names.push(format!("{base}#{anchor}"));
        }
        for name in names {
            let is_taken = self.by_id.get(name.as_str()).is_some_and(|earlier| *earlier != value);
            let message = format!("{} names more than one schema.", text::excerpt(&name, 200));
            if named.insert(name, value).is_some() || is_taken {
                return refuse(place, &message, "Define it once under $defs, and point to it with $ref.");
            }
        }
        for inner in children(value) {
            self.collect_names(inner, base, named, place)?;
        }
        Ok(())
    }

    fn check_keywords(&self, schema: &Value, root: &Value, place: &str) -> Outcome {
        for pattern in own_patterns(schema) {
            if let Some(flaw) = self.patterns.flaw(pattern) {
                let shown = text::excerpt(pattern, 200);
                let message = format!("JavaScript refuses the pattern {shown} under the u flag: {flaw}.");
                let fix =
                    r"Write it so that new RegExp(pattern, 'u') accepts it: no needless escapes such as \: or \_.";
                return refuse(place, &message, fix);
            }
        }
        if schema.get("id").is_some() {
            return refuse(place, "The schema has the keyword id, from draft 4.", "Remove it, or write $id.");
        }
        if schema["enum"].as_array().is_some_and(Vec::is_empty) {
            return refuse(place, "enum is empty.", "List at least one value, or leave enum out.");
        }
        if schema["$async"] == true && root["$async"] != true {
            return refuse(place, "The schema has $async.", "Remove it.");
        }
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            if let Some(kind) = expected_kind(keyword, value) {
                return refuse(place, &format!("{keyword} is not {kind}."), "Write it as JSON Schema draft 7 does.");
            }
        }
        check_nullable(schema, place)?;
        let has_limit = FORMAT_LIMITS.iter().any(|keyword| schema.get(keyword).is_some());
        if has_limit && !ORDERED_FORMATS.iter().any(|format| schema["format"] == *format) {
            let message = "The schema limits a format, but has no format of dates or times.";
            return refuse(place, message, "Remove the limit, or set format to date, time or date-time.");
        }
        Ok(())
    }
}

fn is_anchor(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-' | '.'))
}

fn check_nullable(schema: &Value, place: &str) -> Outcome {
    let fix = r#"Remove nullable, and allow null with a type such as ["string", "null"] or a branch of anyOf."#;
    let kind = &schema["type"];
    let allows_null = kind == "null" || kind.as_array().is_some_and(|kinds| kinds.iter().any(|kind| kind == "null"));
    match schema.get("nullable") {
        Some(_) if kind.is_null() => refuse(place, "nullable stands without a type.", fix),
        Some(Value::Bool(false)) if allows_null => refuse(place, "nullable is false, but the type allows null.", fix),
        _ => Ok(()),
    }
}

fn check_reference(schema: &Value, root: &Value, place: &str) -> Outcome {
    let reference = schema["$ref"].as_str().unwrap_or_default();
    if reference.contains("://json-schema.org/") && !KNOWN_DRAFTS.iter().any(|known| reference.starts_with(known)) {
        let fix = r#"Describe the value in place: { "type": "object" }."#;
        return refuse(place, "$ref points outside the schema.", fix);
    }
    let mut visited = HashSet::new();
    let mut current = schema;
    while let Some(target) = referenced(current, root) {
        if target.get("type").is_some() {
            break;
        }
        if !visited.insert(std::ptr::from_ref(target)) {
            return refuse(place, "$ref leads only to itself.", "Let the chain of references end in a schema.");
        }
        current = target;
    }
    Ok(())
}

/// The kind of value that `keyword` takes, if `value` is of another. A schema can get past validation with one: drafts
/// differ on these, and the older ones do not look under `$defs`.
fn expected_kind(keyword: &str, value: &Value) -> Option<&'static str> {
    let is_schema = value.is_object() || value.is_boolean();
    let (kind, fits) = match keyword {
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" | "minLength" | "maxLength"
        | "minItems" | "maxItems" | "minProperties" | "maxProperties" => ("a number", value.is_number()),
        "nullable" | "uniqueItems" => ("true or false", value.is_boolean()),
        "pattern" | "format" | "$ref" => ("a string", value.is_string()),
        "required" | "enum" | "allOf" | "anyOf" | "oneOf" => ("a list", value.is_array()),
        "items" => ("a schema", is_schema || value.is_array()),
        "type" => ("a JSON type", value.as_array().map_or(is_type(value), |types| types.iter().all(is_type))),
        _ if APPLICATORS.contains(&keyword) => ("a schema", is_schema),
        _ if NAMED_APPLICATORS.contains(&keyword) => ("an object", value.is_object()),
        _ if FORMAT_LIMITS.contains(&keyword) => ("a string", value.is_string()),
        _ => return None,
    };
    if fits { None } else { Some(kind) }
}

fn is_type(name: &Value) -> bool {
    matches!(name.as_str(), Some("string" | "number" | "integer" | "boolean" | "null" | "object" | "array"))
}

fn subschemas<'a>(schema: &'a Value, place: &str) -> Vec<(&'a Value, String)> {
    let mut found = Vec::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let is_applicator = APPLICATORS.contains(&keyword.as_str());
        match value {
            Value::Object(named) if NAMED_APPLICATORS.contains(&keyword.as_str()) => {
                found.extend(named.iter().map(|(name, inner)| (inner, format!("{place}.{keyword}.{name}"))));
            }
            Value::Array(listed) if is_applicator => {
                found.extend(listed.iter().enumerate().map(|(at, inner)| (inner, format!("{place}.{keyword}[{at}]"))));
            }
            _ if is_applicator => found.push((value, format!("{place}.{keyword}"))),
            _ => {}
        }
    }
    found
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let fields = value.as_object().into_iter().flatten().filter(|(key, _)| !DATA_KEYWORDS.contains(&key.as_str()));
    fields.map(|(_, inner)| inner).chain(value.as_array().into_iter().flatten())
}

/// `#/$defs/a` as `.$defs.a`.
fn path_of(reference: &str) -> String {
    match reference.strip_prefix("#/") {
        Some(pointer) => format!(".{}", pointer.replace('/', ".")),
        None => format!(" ({reference})"),
    }
}

fn refuse(place: &str, problem: &str, fix: &str) -> Outcome {
    let message = format!("{problem} A client that compiles the schema then lists no tool at all.");
    Err(Box::new(Finding::advice("output-schema-compile", place, message, fix).rejected_by(&[TYPESCRIPT_SDK])))
}
