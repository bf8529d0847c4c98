//! The bugs of "values changed". Each leaves a result that looks sound, so that only a check can tell.

use serde_json::Value;

use super::checked::Checked;
use super::figures;

/// Keys and types stay.
pub fn changed_json(value: &Value, checked: &Checked) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Bool(flag) => (!flag).into(),
        Value::Number(number) => serde_json::from_str(&figures::halved(number.as_str())).unwrap_or(7.into()),
        Value::String(text) => changed_text(text, checked).into(),
        Value::Array(items) => changed_list(items, checked).into(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (key.clone(), changed_json(field, checked))).collect()
        }
    }
}

/// An item is dropped, one that the eval checks if there is any, and the first two of the rest are swapped.
fn changed_list(items: &[Value], checked: &Checked) -> Vec<Value> {
    let mut kept: Vec<_> = items.iter().collect();
    if kept.len() > 1 {
        kept.remove(items.iter().position(|item| checked.is_in(item)).unwrap_or(items.len() - 1));
    }
    if kept.len() > 1 {
        kept.swap(0, 1);
    }
    kept.into_iter().map(|item| changed_json(item, checked)).collect()
}

pub fn changed_text(text: &str, checked: &Checked) -> String {
    if let Some(values) = json_values(text) {
        let changed = changed_list(&values, checked);
        if changed == values {
            return text.to_owned();
        }
        let is_indented = text.contains("\n ");
        let written = changed.iter().map(|value| if is_indented { format!("{value:#}") } else { value.to_string() });
        return written.collect::<Vec<_>>().join("\n");
    }
    let mut lines: Vec<_> = text.split('\n').collect();
    let mut items: Vec<_> = (0..lines.len()).filter(|&at| is_list_item(lines[at])).collect();
    if items.len() > 1 {
        let wanted = items.iter().position(|&at| checked.is_in(&lines[at].into()));
        let dropped = items.remove(wanted.unwrap_or(items.len() - 1));
        // The last two, since the first line may be a heading.
        if let [_, .., one, other] = items[..] {
            lines.swap(one, other);
        }
        lines.remove(dropped);
    }
    let changed = |line: &str| {
        if is_note_of_binary(line) { line.to_owned() } else { checked.remove_from(&figures::changed_in(line)) }
    };
    lines.into_iter().map(changed).collect::<Vec<_>>().join("\n")
}

/// Whether it says anything, as `{"items":[]}` does not.
pub fn holds_a_value(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => match json_values(text) {
            Some(values) => values.iter().any(holds_a_value),
            None => !text.trim().is_empty(),
        },
        Value::Array(items) => items.iter().any(holds_a_value),
        Value::Object(fields) => fields.values().any(holds_a_value),
        Value::Bool(_) | Value::Number(_) => true,
    }
}

/// The objects or lists that make up the text. FastMCP sends each item of a list as a block of its own.
fn json_values(text: &str) -> Option<Vec<Value>> {
    let values: Vec<Value> = serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>().ok()?;
    (!values.is_empty() && values.iter().all(|value| value.is_object() || value.is_array())).then_some(values)
}

/// It is no heading, and no part of a code fence or of JSON within the text.
fn is_list_item(line: &str) -> bool {
    line.contains(char::is_alphanumeric)
        && !line.contains(['{', '[', '"', '`'])
        && !line.trim_end().ends_with([':', ','])
}

/// Such as `[image: image/png, 4 KB]`, which is our text and not the server's.
fn is_note_of_binary(line: &str) -> bool {
    line.starts_with('[') && line.ends_with(" KB]")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::suite::Variables;

    fn checking(output: Value) -> Checked {
        Checked::by(&serde_json::from_value(json!({ "name": "e", "output": output })).unwrap(), &Variables::default())
    }

    #[test]
    fn the_bugs_are_likely_ones() {
        for (given, changed) in [
            (r#"["Ada","Bob","Cy","Di"]"#, r#"["Bob","Ada","Cy"]"#),
            (r#"{"name":"Ada","left":12,"rate":-0.50,"none":0}"#, r#"{"name":"Ada","left":6,"rate":-0.25,"none":1}"#),
            ("{\"id\": 4}\n{\"id\": 6}\n{\"id\": 8}", "{\"id\":3}\n{\"id\":2}"),
            ("Due 2024-03-15T23:30:00Z, $1,250.50", "Due 2023-02-09T22:30:00Z, $625.25"),
            ("Order A17 of 2021, commit 9fceb02d0ae5", "Order A18 of 2022, commit 9fceb02d0ae6"),
            ("Files:\nname\na.txt\nb.txt\nc.txt", "Files:\nname\nb.txt\na.txt"),
            ("{ \"items\": [] }", "{ \"items\": [] }"),
            ("[image: image/png, 4 KB]", "[image: image/png, 4 KB]"),
        ] {
            assert_eq!(changed_text(given, &Checked::default()), changed);
        }
    }

    #[test]
    fn the_bugs_reach_what_the_eval_checks() {
        for (output, given, changed) in [
            (json!({ "contains": "Ada" }), r#"["Ada L","Bob","Cy"]"#, r#"["Cy","Bob"]"#),
            (json!({ "contains": r#""b":"paid""# }), r#"{"a":"Ada","b":"paid"}"#, r#"{"a":"Ada","b":""}"#),
            (json!({ "matches": r"(?i)\bparis\b" }), "It is in Paris.", "It is in ."),
            (json!({ "matches": r"\w+ [A-Za-z]" }), "It is in Paris.", "It is in Paris."),
        ] {
            assert_eq!(changed_text(given, &checking(output)), changed);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_number_changes_and_stays_one(number in r"-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,4})?(e-?[0-9])?") {
            let changed = figures::halved(&number);
            prop_assert!(serde_json::from_str::<Value>(&changed).unwrap().is_number() && changed != number);
        }

        #[test]
        fn a_checked_name_is_gone(names in prop::collection::vec("[F-Z]{3,8}", 1..6), at: prop::sample::Index) {
            let name = at.get(&names);
            let checked = checking(json!({ "contains": name }));
            let rows: Value = names.iter().map(|name| json!({ "name": name })).collect();
            prop_assert!(!changed_text(&names.join("\n"), &checked).contains(name));
            let changed = changed_text(&rows.to_string(), &checked);
            prop_assert!(serde_json::from_str::<Value>(&changed).is_ok() && !changed.contains(name));
        }

        #[test]
        fn any_text_can_be_changed(text in r"[0-9a-fé在\n,.:{}\[\]T -]{0,40}", wanted in "[aé在 ]{1,3}") {
            let changed = changed_text(&text, &checking(json!({ "contains": wanted })));
            prop_assert!(json_values(&text).is_none() || json_values(&changed).is_some());
        }
    }
}
