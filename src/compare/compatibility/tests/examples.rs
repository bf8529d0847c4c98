//! One example for each rule, and schemas that are made to be hard.

use serde_json::{Map, Value, json};

use super::{Role, changes, is_harmless};

fn holding(argument: &Value) -> Value {
    json!({ "type": "object", "properties": { "x": argument } })
}

/// Such as `breaking at required: It now requires b.`
fn lines(role: Role, before: &Value, after: &Value) -> Vec<String> {
    let line = |change: crate::compare::ServerChange| match change.is_breaking() {
        true => format!("breaking at {}: {}", change.path, change.impact.unwrap().reason),
        false => format!("harmless at {}", change.path),
    };
    changes(role, before, after).into_iter().map(line).collect()
}

#[test]
fn a_wider_schema_is_harmless_for_arguments_and_breaking_for_results() {
    let tagged = |tag| json!({ "type": "object", "properties": { "is": { "const": tag } }, "required": ["is"] });
    let pairs = json!([
        [{ "type": "integer" }, { "type": "number" }],
        [{ "type": "string" }, { "anyOf": [{ "type": "string" }, { "type": "null" }] }],
        [{ "type": "string" }, { "type": ["string", "null"] }],
        [{ "const": "a" }, { "enum": ["a", "b"] }],
        [{ "enum": ["ab", "ac"] }, { "type": "string", "pattern": "^a", "maxLength": 2 }],
        [{ "type": "number", "exclusiveMinimum": 0 }, { "type": "number", "minimum": 0 }],
        [{ "type": "integer", "maximum": 9007199254740990u64 }, { "type": "integer" }],
        [{ "type": "integer", "multipleOf": 4 }, { "type": "integer", "multipleOf": 2 }],
        [{ "type": "string", "format": "email" }, { "type": "string" }],
        [{ "type": "array", "items": { "maxLength": 1 } }, { "type": "array", "items": { "maxLength": 2 } }],
        [{ "type": "array", "prefixItems": [{}], "items": false }, { "type": "array", "prefixItems": [{}] }],
        [{ "type": "object", "required": ["a"] }, { "type": "object" }],
        [{ "oneOf": [tagged(1), tagged(2)] }, { "oneOf": [tagged(1), tagged(2), tagged(3)] }],
        [{ "allOf": [{ "minimum": 1 }, { "maximum": 5 }] }, { "minimum": 0, "maximum": 5 }],
    ]);
    for pair in pairs.as_array().unwrap() {
        let narrow = holding(&pair[0]);
        let wide = holding(&pair[1]);
        assert!(is_harmless(Role::Input, &narrow, &wide), "{pair}");
        assert!(!is_harmless(Role::Input, &wide, &narrow), "{pair}");
        assert!(is_harmless(Role::Output, &wide, &narrow), "{pair}");
        assert!(!is_harmless(Role::Output, &narrow, &wide), "{pair}");
    }
}

#[test]
fn what_cannot_be_shown_harmless_is_breaking() {
    let pairs = json!([
        [{ "pattern": "^a" }, { "pattern": "^[ab]" }],
        [{ "not": { "const": 1 } }, { "not": { "const": 2 } }],
        [{ "oneOf": [{ "type": "integer" }] }, { "oneOf": [{ "type": "integer" }, { "minimum": 3 }] }],
        [{ "$ref": "#/nowhere" }, { "$ref": "#/elsewhere" }],
        [{ "type": "string", "nullable": true }, { "type": "string" }],
        [{ "maximum": 9007199254740993u64 }, { "maximum": 9007199254740992u64 }],
        [{ "default": 10 }, { "default": 20 }],
        [{ "type": "object" }, { "type": "object", "properties": { "a": { "type": "string" } } }],
        [{ "properties": { "a": {} } }, { "properties": { "a": {} }, "additionalProperties": false }],
        [{ "properties": { "a": {}, "b": {} } }, { "properties": { "a": {} } }],
        [{ "properties": { "title": { "type": "string" } } }, { "properties": { "title": { "type": "null" } } }],
        [{ "const": { "title": "a" } }, { "const": { "title": "b" } }],
        [{}, 5],
    ]);
    for pair in pairs.as_array().unwrap() {
        assert!(!is_harmless(Role::Input, &holding(&pair[0]), &holding(&pair[1])), "{pair}");
    }
}

#[test]
fn a_changed_default_behind_a_reference_is_breaking() {
    let with =
        |default| json!({ "properties": { "a": { "$ref": "#/$defs/A" } }, "$defs": { "A": { "default": default } } });
    assert!(!is_harmless(Role::Input, &with(true), &with(false)));
}

#[test]
fn each_difference_in_a_schema_has_its_own_class() {
    let before = json!({
        "properties": { "a": { "$ref": "#/$defs/A" }, "n": { "maximum": 5, "description": "Old." } },
        "$defs": { "A": { "enum": ["x", "y"] } },
    });
    let after = json!({
        "properties": { "a": { "$ref": "#/$defs/A" }, "n": { "maximum": 9, "description": "New." }, "b": {}, "c": {} },
        "$defs": { "A": { "enum": ["x"] } },
        "required": ["b"],
    });
    let expected = [
        "harmless at properties.n.maximum",
        "harmless at properties.n.description",
        "breaking at properties.b: It now requires b.",
        "harmless at properties.c",
        "breaking at $defs.A.enum: It no longer accepts \"y\".",
        "breaking at required: It now requires b.",
    ];
    assert_eq!(lines(Role::Input, &before, &after), expected);
}

#[test]
fn a_recursive_schema_is_compared_at_every_depth() {
    let tree = |name: &str, most: u32| {
        let reference = json!({ "$ref": format!("#/$defs/{name}") });
        let node = json!({ "properties": { "size": { "maximum": most }, "children": { "items": reference } } });
        json!({ "properties": { "tree": reference }, "$defs": { name: node } })
    };
    assert!(is_harmless(Role::Input, &tree("Node", 5), &tree("Renamed", 6)));
    assert!(!is_harmless(Role::Input, &tree("Node", 5), &tree("Renamed", 4)));
}

/// Each definition uses the next twice, so the schema stands for 2^`levels` copies of `last`.
fn doubling(levels: usize, last: Value, level: fn(Value) -> Value) -> Value {
    let reference = |at: usize| json!({ "$ref": format!("#/$defs/{at}") });
    let mut definitions: Map<_, _> = (0..levels).map(|at| (at.to_string(), level(reference(at + 1)))).collect();
    definitions.insert(levels.to_string(), last);
    json!({ "properties": { "x": reference(0) }, "$defs": definitions })
}

#[test]
fn shared_definitions_are_compared_once() {
    let schema =
        |most| doubling(60, json!({ "maximum": most }), |next| json!({ "properties": { "a": next, "b": next } }));
    assert!(is_harmless(Role::Input, &schema(1), &schema(2)));
    assert!(!is_harmless(Role::Input, &schema(2), &schema(1)));
}

#[test]
fn a_schema_that_never_ends_is_breaking_unless_only_its_wording_changed() {
    let schemas: [fn(Value) -> Value; 3] = [
        |last| doubling(60, last, |next| json!({ "anyOf": [next, next] })),
        |last| doubling(5000, last, |next| json!({ "items": next })),
        |last| json!({ "allOf": [{ "$ref": "#" }, last] }),
    ];
    for schema in schemas {
        let before = schema(json!({ "maximum": 1 }));
        let found = lines(Role::Input, &before, &schema(json!({ "maximum": 2 })));
        assert!(found[0].contains("too large or too deeply nested"), "{found:?}");
        assert!(is_harmless(Role::Input, &before, &schema(json!({ "maximum": 1, "title": "New" }))));
    }
}

#[test]
fn long_lists_of_values_and_arguments_may_grow() {
    let choices = |count: usize| holding(&json!({ "enum": Vec::from_iter((0..count).map(|at| format!("v{at}"))) }));
    assert!(is_harmless(Role::Input, &choices(3000), &choices(3001)));
    let arguments = |count: usize| json!({ "properties": Map::from_iter((0..count).map(|at| (format!("p{at}"), json!({ "type": "string" })))) });
    assert!(is_harmless(Role::Input, &arguments(20_000), &arguments(20_001)));
}
