//! Repairs to a tool's `inputSchema`, so that one tool cannot make a provider refuse the whole request.

use serde_json::{Map, Value, json};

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
    let schema = repair_root(&schema, &mut |flaw| flaws.push((String::new(), flaw)));
    Repaired { schema, flaws }
}

fn has_type(fields: &Fields, name: &str) -> bool {
    fields.get("type").is_some_and(|kind| kind == name || kind.as_array().is_some_and(|all| all.contains(&name.into())))
}

fn repair_nested(schema: &mut Value, path: &str, flaws: &mut Vec<(String, Flaw)>) {
    let Value::Object(fields) = schema else { return };
    for (key, value) in fields.iter_mut() {
        match (key.as_str(), value) {
            ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
                named.iter_mut().for_each(|(name, inner)| repair_nested(inner, &format!("{path}.{key}.{name}"), flaws));
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(listed)) => {
                for (at, inner) in listed.iter_mut().enumerate() {
                    repair_nested(inner, &format!("{path}.{key}[{at}]"), flaws);
                }
            }
            ("items" | "additionalProperties", inner) => repair_nested(inner, &format!("{path}.{key}"), flaws),
            _ => {}
        }
    }
    if fields.get("required").is_some_and(|required| !required.is_array()) {
        fields.shift_remove("required");
        flaws.push((path.into(), Flaw::RequiredNotList));
    }
    if let Some(Value::Array(_)) = fields.get("items") {
        let tuple = fields.insert("items".into(), json!({}));
        fields.insert("prefixItems".into(), tuple.into());
        flaws.push((path.into(), Flaw::TupleItems));
    } else if has_type(fields, "array") && fields.get("items").is_none_or(Value::is_null) {
        fields.insert("items".into(), json!({}));
        flaws.push((path.into(), Flaw::NoItems));
    }
}

fn repair_root(schema: &Value, found: &mut impl FnMut(Flaw)) -> Value {
    let takes_an_object = |fields: &&Fields| !fields.contains_key("type") || has_type(fields, "object");
    let Some(mut root) = schema.as_object().filter(takes_an_object).cloned() else {
        found(if schema.is_null() { Flaw::Missing } else { Flaw::RootNotObject });
        return json!({ "type": "object", "properties": {} });
    };
    if let Some(target) = referent(schema, schema).and_then(Value::as_object) {
        root.shift_remove("$ref");
        root = target.clone().into_iter().chain(root).collect();
    }
    root.insert("type".into(), "object".into());
    if schema["type"] != "object" {
        found(Flaw::RootNotObject);
    }
    let mut rules = Fields::new();
    for keyword in UNIONS.into_iter().chain(["enum", "not"]) {
        let Some(rule) = root.shift_remove(keyword) else { continue };
        if UNIONS.contains(&keyword) {
            merge(&mut root, keyword, rule.as_array().map_or(&[], Vec::as_slice), schema);
            found(Flaw::RootUnion(keyword));
        } else {
            found(Flaw::RootKeyword(keyword));
        }
        rules.insert(keyword.into(), rule);
    }
    if !root.get("properties").is_some_and(Value::is_object) {
        root.insert("properties".into(), json!({}));
        if schema["type"] == "object" {
            found(Flaw::NoProperties);
        }
    }
    let mut root = Value::Object(root);
    if !rules.is_empty() {
        keep_rules(&mut root, rules);
    }
    root
}

fn referent<'a>(schema: &Value, root: &'a Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

/// Gives the root every branch's properties, and requires what all valid arguments have.
fn merge(root: &mut Fields, keyword: &str, branches: &[Value], whole: &Value) {
    let branches: Vec<_> = branches.iter().map(|branch| referent(branch, whole).unwrap_or(branch)).collect();
    let mut choices = indexmap::IndexMap::<_, indexmap::IndexMap<_, _>>::new();
    for (name, property) in branches.iter().filter_map(|branch| branch["properties"].as_object()).flatten() {
        choices.entry(name).or_default().insert(property.to_string(), property);
    }
    let mut properties = root.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    for (name, forms) in choices {
        properties.entry(name).or_insert_with(|| match forms.into_values().collect::<Vec<_>>().as_slice() {
            [only] => (*only).clone(),
            several => json!({ if keyword == "allOf" { "allOf" } else { "anyOf" }: several }),
        });
    }
    root.insert("properties".into(), properties.into());

    let names = |required: Option<&Value>| -> indexmap::IndexSet<String> {
        required.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).map(Into::into).collect()
    };
    let each = branches.iter().map(|branch| names(branch.get("required")));
    let shared = each.reduce(|all, next| if keyword == "allOf" { &all | &next } else { &all & &next });
    let required = &names(root.get("required")) | &shared.unwrap_or_default();
    if !required.is_empty() {
        root.insert("required".into(), required.into_iter().collect());
    }
}

/// Tells the model the removed rules in words, and keeps references into them alive.
fn keep_rules(root: &mut Value, rules: Fields) {
    let said = root["description"].as_str().unwrap_or_default();
    let listed = json!(rules).to_string();
    root["description"] =
        format!("{said} The arguments must match: {}", text::cut(&listed, MAX_RULE_BYTES)).trim().into();
    if redirect_references(root) {
        let mut moved = Value::Object(rules);
        redirect_references(&mut moved);
        if !root["$defs"].is_object() {
            root["$defs"] = json!({});
        }
        root["$defs"]["original"] = moved;
    }
}

fn redirect_references(value: &mut Value) -> bool {
    let mut any = false;
    if let Some(Value::String(target)) = value.get_mut("$ref")
        && target.starts_with("#/")
        && target.split('/').nth(1).is_some_and(|first| UNIONS.contains(&first))
    {
        target.insert_str(1, "/$defs/original");
        any = true;
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|inner| any |= redirect_references(inner)),
        Value::Array(items) => items.iter_mut().for_each(|inner| any |= redirect_references(inner)),
        _ => {}
    }
    any
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn leaves_a_sound_schema_alone() {
        let schema = json!({ "type": "object", "properties": {
            "map": { "type": "object", "default": { "type": "array" } },
            "required": { "anyOf": [{ "type": "null" }, { "type": "array", "items": true }] },
        } });
        let repaired = repair(&schema);
        assert_eq!((repaired.schema, repaired.flaws), (schema, vec![]));
    }

    #[test]
    fn flattens_a_union_and_keeps_its_references() {
        let branch = |kind: &str, id: Value| json!({ "properties": { "kind": { "const": kind }, kind: id }, "required": ["kind", kind] });
        let pointer = json!({ "$ref": "#/anyOf/0/properties/a" });
        let union =
            json!({ "type": "object", "anyOf": [branch("a", json!({ "type": "string" })), branch("b", pointer)] });
        let Repaired { schema, flaws } = repair(&union);
        assert_eq!(flaws, [(String::new(), Flaw::RootUnion("anyOf"))]);
        assert_eq!(schema["required"], json!(["kind"]));
        assert_eq!(schema["properties"]["kind"], json!({ "anyOf": [{ "const": "a" }, { "const": "b" }] }));
        assert_eq!(referent(&schema["properties"]["b"], &schema), Some(&json!({ "type": "string" })));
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
