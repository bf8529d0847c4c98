use proptest::prelude::*;
use serde_json::json;

use super::*;

const ID: &str = "123e4567-e89b-42d3-a456-426614174000";
const OTHER_ID: &str = "9f1c2b7a-0d4e-4c1b-8a55-0b1f6c3d2e90";

fn volatile(rules: Value) -> Volatile {
    Volatile::new(&serde_json::from_value::<Vec<VolatileRule>>(rules).unwrap())
}

fn result(text: &str) -> ToolResult {
    ToolResult { text: text.into(), ..ToolResult::default() }
}

#[test]
fn a_rule_masks_its_value_and_no_more() {
    let (time, hash, at) = (json!({ "kind": "timestamp" }), json!({ "kind": "hash" }), json!({ "field": "at" }));
    for (rule, text, masked) in [
        (&json!({ "kind": "uuid" }), &*format!("order_{ID}.json"), "order_#.json"),
        (&time, "2027-01-04T15:23:34.120Z, 2027-01-04 15:23:34+01:00, 2027-01-04", "#, #, 2027-01-04"),
        (&time, "Mon, 04 Jan 2027 15:23:34 GMT; Mon Jan 4 15:23:34 2027 +0000", "#; #"),
        (&hash, r"3bc317d\n9762b5f 1250000 1.2345678e10 x3bc317d", r"#\n# 1250000 1.2345678e10 x3bc317d"),
        (&at, r#"{"at": "a\"b", "seat": 1, "x": {"at":[1,{"at":2}]}}"#, r##"{"at": "#", "seat": 1, "x": {"at":#}}"##),
        (
            &at,
            "at: Jan 4, 2027\r\n- **at:** 5, name: mug\nseat: 3\nlook at: it",
            "at: #\r\n- **at:** #, name: mug\nseat: 3\nlook at: it",
        ),
        (
            &at,
            "(at: 1 (UTC)) - $12\nat: 2 paid: yes\nn\tat: 3\t4\nat: 5, paid",
            "(at: #) - $12\nat: # paid: yes\nn\tat: #\t4\nat: #, paid",
        ),
        (&at, "at: x7k and total 12", "at: # and total 12"),
        (
            &at,
            "Saved at=x7 Mug seat=3 (at='a b', at=4) /x?at=5&n=1",
            "Saved at=# Mug seat=3 (at='#', at=#) /x?at=#&n=1",
        ),
        (
            &at,
            "<o at=7>paid at=7:paid at=12:30，总额5 at=null\nat: None\nat: 7，总额5",
            "<o at=#>paid at=#:paid at=#，总额5 at=null\nat: None\nat: #，总额5",
        ),
        (&at, r#"{"at": null}"#, r#"{"at": null}"#),
        (&at, "{'at': 'noon', 'n': 1}", "{'at': '#', 'n': 1}"),
        (&json!(r"R-\d+"), "R-12 and R-x", "# and R-x"),
    ] {
        assert_eq!(volatile(json!([rule])).mask_text(text).replace(MASK, "#"), masked);
    }
}

#[test]
fn json_stays_json() {
    let rules = volatile(json!([{ "field": "at" }, r#"(?<="id":)\d+"#]));
    let value = json!({ "id": 7, "n": 7, "at": { "s": 1 }, "inner": "{\"at\": 3}", "lines": "n: 1\nat: 2" });
    let masked =
        json!({ "id": MASK, "n": 7, "at": MASK, "inner": "{\"at\": {{volatile}}}", "lines": "n: 1\nat: {{volatile}}" });
    assert_eq!(rules.mask_json(&value), masked);
    assert_eq!(rules.mask_result("a", &result(&format!("{value:#}"))).json_text(), Some(masked));
}

#[test]
fn a_map_by_id_keeps_every_entry() {
    let rules = volatile(json!([{ "kind": "uuid" }]));
    let masked = |json: Value| rules.mask_result("a", &result(&json.to_string())).text;
    let both = masked(json!({ ID: "mug", OTHER_ID: "cup" }));
    assert_eq!(both, r#"{"{{volatile}} ##1":"cup","{{volatile}} ##2":"mug"}"#);
    assert_eq!(masked(json!({ ID: "cup", OTHER_ID: "mug" })), both);
    assert_eq!(rules.mask_result("a", &result(&both)).text, both);
}

#[test]
fn a_volatile_tool_keeps_its_errors() {
    let rules = volatile(json!([{ "tool": "stats" }]));
    assert_eq!(rules.mask_result("stats", &result("12")).text, MASK);
    assert_eq!(rules.mask_result("stock", &result("12")).text, "12");
    assert_eq!(rules.mask_result("stats", &ToolResult::error("locked")), ToolResult::error("locked"));
}

#[test]
fn the_proposed_line_is_the_narrowest() {
    for (before, after, added) in [
        (&*format!(r#"{{"id":"{ID}"}}"#), &*format!(r#"{{"id":"{OTHER_ID}"}}"#), "{ kind: uuid }"),
        ("Saved id=x7k n=1", "Saved id=p2m n=1", "{ field: id }"),
        ("commit 3bc317d\ntook: 9 ms", "commit 3bc99aa\ntook: 95 ms", "{ kind: hash }, { field: took }"),
        (r#"{"at":"2027-01-04T15:23:34Z"}"#, r#"{"at":"2027-01-04T15:23:35Z"}"#, "{ kind: timestamp }"),
        ("12 rows", "13 rows", "{ tool: stats }"),
    ] {
        let line = volatile(json!(["it's"])).propose_for_results("stats", &result(before), &result(after));
        assert_eq!(line, format!("volatile: ['it''s', {added}]"));
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn masking_twice_changes_nothing(text in r#"("at":|at: |"|'|\{|\}|,|\n|é|12|3bc317d| ){0,12}"#) {
        let rules = volatile(json!([{ "field": "at" }, { "kind": "hash" }]));
        let masked = rules.mask_text(&text);
        prop_assert_eq!(rules.mask_text(&masked), masked.clone());
        rules.propose(&text, &masked.replace("12", "é"));
    }
}
