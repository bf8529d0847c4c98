//! Repairs to a tool's `inputSchema`, so that one tool cannot make a provider refuse the whole request.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};

use crate::support::schema::referenced;
use crate::support::text;

type Fields = Map<String, Value>;

const UNIONS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const MAX_RULE_BYTES: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    Missing,
    RootNotObject,
    RootUnion(&'static str),
    RootKeyword(&'static str),
    NoProperties,
    NoItems,
    TupleItems,
    RequiredNotList,
    LookAround,
    UnicodeProperty,
}

pub struct Repaired {
    pub schema: Value,
    /// Each with its path from the root, such as `.properties.tags`.
    pub flaws: Vec<(String, Flaw)>,
}

pub fn repair(original: &Value) -> Repaired {
    let mut schema = original.clone();
    let mut flaws = Vec::new();
    repair_nested(&mut schema, "", &mut flaws);
    let mut root_flaws = Vec::new();
    let schema = repair_root(&schema, &mut root_flaws);
    flaws.extend(root_flaws.into_iter().map(|flaw| (String::new(), flaw)));
    Repaired { schema, flaws }
}

fn has_type(fields: &Fields, name: &str) -> bool {
    match fields.get("type") {
        Some(Value::String(kind)) => kind == name,
        Some(Value::Array(kinds)) => kinds.iter().any(|kind| kind == name),
        _ => false,
    }
}

fn repair_nested(schema: &mut Value, path: &str, flaws: &mut Vec<(String, Flaw)>) {
    let Value::Object(fields) = schema else { return };
    for (key, value) in fields.iter_mut() {
        match (key.as_str(), value) {
            ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
                for (name, inner) in named {
                    repair_nested(inner, &format!("{path}.{key}.{name}"), flaws);
                }
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(listed)) => {
                for (at, inner) in listed.iter_mut().enumerate() {
                    repair_nested(inner, &format!("{path}.{key}[{at}]"), flaws);
                }
            }
            ("items" | "additionalProperties", inner) => repair_nested(inner, &format!("{path}.{key}"), flaws),
            ("propertyNames" | "contains" | "not" | "if" | "then" | "else", inner) => {
                // No provider is known to refuse anything but a pattern in these.
                let mut found = Vec::new();
                repair_nested(inner, &format!("{path}.{key}"), &mut found);
                flaws.extend(
                    found.into_iter().filter(|(_, flaw)| matches!(flaw, Flaw::LookAround | Flaw::UnicodeProperty)),
                );
            }
            _ => {}
        }
    }
    remove_refused_patterns(fields, path, flaws);
    if fields.get("required").is_some_and(|required| !required.is_array()) {
        fields.shift_remove("required");
        flaws.push((path.into(), Flaw::RequiredNotList));
    }
    if let Some(items @ Value::Array(_)) = fields.get_mut("items") {
        let tuple = std::mem::replace(items, json!({}));
        fields.insert("prefixItems".into(), tuple);
        flaws.push((path.into(), Flaw::TupleItems));
    } else if has_type(fields, "array") && fields.get("items").is_none_or(Value::is_null) {
        fields.insert("items".into(), json!({}));
        flaws.push((path.into(), Flaw::NoItems));
    }
}

fn remove_refused_patterns(fields: &mut Fields, path: &str, flaws: &mut Vec<(String, Flaw)>) {
    if let Some(flaw) = fields.get("pattern").and_then(Value::as_str).and_then(pattern_flaw) {
        fields.shift_remove("pattern");
        flaws.push((format!("{path}.pattern"), flaw));
    }
    let Some(Value::Object(named)) = fields.get_mut("patternProperties") else { return };
    let Some(flaw) = named.keys().find_map(|pattern| pattern_flaw(pattern)) else { return };
    named.retain(|pattern, _| pattern_flaw(pattern).is_none());
    // It would now apply to the names that those patterns matched.
    fields.shift_remove("additionalProperties");
    flaws.push((format!("{path}.patternProperties"), flaw));
}

fn pattern_flaw(pattern: &str) -> Option<Flaw> {
    let mut flaw = None;
    let mut is_in_class = false;
    let mut letters = pattern.chars();
    while let Some(letter) = letters.next() {
        let goes_on_with = |starts: &[&str]| starts.iter().any(|start| letters.as_str().starts_with(start));
        match letter {
            '\\' if goes_on_with(&["p{", "P{"]) => return Some(Flaw::UnicodeProperty),
            '\\' => _ = letters.next(),
            '[' => is_in_class = true,
            ']' => is_in_class = false,
            '(' if !is_in_class && goes_on_with(&["?=", "?!", "?<=", "?<!"]) => flaw = Some(Flaw::LookAround),
            _ => {}
        }
    }
    flaw
}

fn repair_root(schema: &Value, flaws: &mut Vec<Flaw>) -> Value {
    let takes_an_object = |fields: &&Fields| !fields.contains_key("type") || has_type(fields, "object");
    let Some(mut root) = schema.as_object().filter(takes_an_object).cloned() else {
        flaws.push(if schema.is_null() { Flaw::Missing } else { Flaw::RootNotObject });
        return json!({ "type": "object", "properties": {} });
    };
    if let Some(target) = referenced(schema, schema).and_then(Value::as_object) {
        root.shift_remove("$ref");
        root = target.clone().into_iter().chain(root).collect();
    }
    root.insert("type".into(), "object".into());
    if schema["type"] != "object" {
        flaws.push(Flaw::RootNotObject);
    }
    let mut rules = Fields::new();
    for keyword in UNIONS.into_iter().chain(["enum", "not"]) {
        let Some(rule) = root.shift_remove(keyword) else { continue };
        if UNIONS.contains(&keyword) {
            merge_branches(&mut root, keyword, rule.as_array().map_or(&[], Vec::as_slice), schema);
            flaws.push(Flaw::RootUnion(keyword));
        } else {
            flaws.push(Flaw::RootKeyword(keyword));
        }
        rules.insert(keyword.into(), rule);
    }
    if !root.get("properties").is_some_and(Value::is_object) {
        root.insert("properties".into(), json!({}));
        if schema["type"] == "object" {
            flaws.push(Flaw::NoProperties);
        }
    }
    let mut root = Value::Object(root);
    if !rules.is_empty() {
        describe_removed_rules(&mut root, rules);
    }
    root
}

/// Gives the root every branch's properties, and requires what all valid arguments have.
fn merge_branches(root: &mut Fields, keyword: &str, branches: &[Value], whole: &Value) {
    let branches: Vec<_> = branches.iter().map(|branch| referenced(branch, whole).unwrap_or(branch)).collect();
    let mut properties = root.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    for (name, forms) in property_forms(&branches) {
        properties.entry(name).or_insert_with(|| match forms.as_slice() {
            [only] => (*only).clone(),
            several if keyword == "allOf" => json!({ "allOf": several }),
            several => json!({ "anyOf": several }),
        });
    }
    root.insert("properties".into(), properties.into());

    let mut required = required_names(root.get("required"));
    required.extend(required_by_branches(keyword, &branches));
    if !required.is_empty() {
        root.insert("required".into(), required.into_iter().collect());
    }
}

/// For each property, the distinct schemas that the branches give it.
fn property_forms<'a>(branches: &[&'a Value]) -> IndexMap<&'a str, Vec<&'a Value>> {
    let mut forms: IndexMap<&str, Vec<&Value>> = IndexMap::new();
    let mut seen = HashSet::new();
    for properties in branches.iter().filter_map(|branch| branch["properties"].as_object()) {
        for (name, property) in properties {
            let is_new = seen.insert((name, property.to_string()));
            if is_new {
                forms.entry(name).or_default().push(property);
            }
        }
    }
    forms
}

/// What any branch requires under `allOf`, and otherwise what every branch does.
fn required_by_branches(keyword: &str, branches: &[&Value]) -> IndexSet<String> {
    let Some((first, others)) = branches.split_first() else { return IndexSet::new() };
    let mut required = required_names(first.get("required"));
    for branch in others {
        let names = required_names(branch.get("required"));
        if keyword == "allOf" {
            required.extend(names);
        } else {
            required.retain(|name| names.contains(name));
        }
    }
    required
}

fn required_names(required: Option<&Value>) -> IndexSet<String> {
    let Some(Value::Array(names)) = required else { return IndexSet::new() };
    names.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

/// Puts the removed rules into the description, and under `$defs` too if a reference points into them.
fn describe_removed_rules(root: &mut Value, rules: Fields) {
    let mut rules = Value::Object(rules);
    let description = root["description"].as_str().unwrap_or_default();
    let listed = rules.to_string();
    let description = format!("{description} The arguments must match: {}", text::cut(&listed, MAX_RULE_BYTES));
    root["description"] = description.trim().into();

    let is_in_union = |target: &str| target.split('/').nth(1).is_some_and(|first| UNIONS.contains(&first));
    if redirect_references(root, &is_in_union, "original") > 0 {
        redirect_references(&mut rules, &is_in_union, "original");
        define(root, "original", rules);
    }
}

/// `root` is an object.
pub fn define(root: &mut Value, name: &str, definition: Value) {
    if !root["$defs"].is_object() {
        root["$defs"] = json!({});
    }
    root["$defs"][name] = definition;
}

/// Points each affected reference at the same place in the `copy` under `$defs`, and gives their number.
pub fn redirect_references(value: &mut Value, is_affected: &impl Fn(&str) -> bool, copy: &str) -> usize {
    let mut count = 0;
    if let Some(Value::String(target)) = value.get_mut("$ref")
        && target.starts_with('#')
        && is_affected(target)
    {
        target.insert_str(1, &format!("/$defs/{copy}"));
        count += 1;
    }
    match value {
        Value::Object(fields) => {
            for inner in fields.values_mut() {
                count += redirect_references(inner, is_affected, copy);
            }
        }
        Value::Array(items) => {
            for inner in items {
                count += redirect_references(inner, is_affected, copy);
            }
        }
        _ => {}
    }
    count
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn leaves_a_valid_schema_alone() {
        let schema = json!({ "type": "object", "properties": {
            "map": { "type": "object", "default": { "type": "array" } },
            "required": { "anyOf": [{ "type": "null" }, { "type": "array", "items": true }] },
        } });
        let repaired = repair(&schema);
        assert_eq!(repaired.schema, schema);
        assert_eq!(repaired.flaws, []);
    }

    #[test]
    fn flattens_a_union_and_keeps_its_references() {
        let branch = |kind: &str, id: Value| {
            let properties = json!({ "kind": { "const": kind }, kind: id });
            json!({ "properties": properties, "required": ["kind", kind] })
        };
        let pointer = json!({ "$ref": "#/anyOf/0/properties/a" });
        let union =
            json!({ "type": "object", "anyOf": [branch("a", json!({ "type": "string" })), branch("b", pointer)] });
        let Repaired { schema, flaws } = repair(&union);
        assert_eq!(flaws, [(String::new(), Flaw::RootUnion("anyOf"))]);
        assert_eq!(schema["required"], json!(["kind"]));
        assert_eq!(schema["properties"]["kind"], json!({ "anyOf": [{ "const": "a" }, { "const": "b" }] }));
        assert_eq!(referenced(&schema["properties"]["b"], &schema), Some(&json!({ "type": "string" })));
    }

    #[test]
    fn tells_refused_patterns_from_their_lookalikes() {
        for pattern in [r"^(?!\.)a", "a(?<=a)", r"[\]](?=a)"] {
            assert_eq!(pattern_flaw(pattern), Some(Flaw::LookAround), "{pattern}");
        }
        assert_eq!(pattern_flaw(r"(?!_)[\p{L}]"), Some(Flaw::UnicodeProperty));
        for pattern in [r"\(?!", "[(?=]", "(?:a)(?<name>b)", r"\\p{2}", "\\"] {
            assert_eq!(pattern_flaw(pattern), None, "{pattern}");
        }
    }

    fn anything() -> impl Strategy<Value = Value> {
        let leaves = vec![json!(null), json!(true), json!("array"), json!("object"), json!("#/anyOf/0"), json!("#")];
        let keys = "type|properties|items|anyOf|allOf|enum|required|description|[$]ref|[$]defs";
        prop::sample::select(leaves).prop_recursive(4, 40, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::vec((keys, inner), 0..5).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_value_becomes_a_plain_object_schema(schema in anything()) {
            let repaired = repair(&schema).schema;
            prop_assert!(repaired["type"] == "object" && repaired["properties"].is_object());
            prop_assert!(["anyOf", "allOf", "enum"].iter().all(|keyword| repaired.get(keyword).is_none()));
        }
    }
}
