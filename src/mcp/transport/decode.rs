//! Finding the JSON in a line that may hold other text, or be damaged.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::support::text::without_lone_surrogates;
use crate::support::{json_search, numbers};

#[derive(Debug, Default, PartialEq)]
pub struct Decoded {
    /// The objects in the line, with batches flattened.
    pub values: Vec<Value>,
    /// Everything else.
    pub noise: String,
    /// Invalid UTF-8 or half a surrogate pair was replaced.
    pub repaired: bool,
    /// The line as a whole is a reply to this id, but is not JSON for this reason.
    pub unreadable: Option<(i64, String)>,
}

pub fn decode(line: &[u8]) -> Decoded {
    let mut decoded = Decoded::default();
    if let Ok(value) = serde_json::from_slice(line) {
        decoded.add(value);
        return decoded;
    }
    let lossy = String::from_utf8_lossy(line);
    let text = without_lone_surrogates(&lossy);
    decoded.repaired = text.as_bytes() != line;
    match serde_json::from_str(&text) {
        Ok(value) => decoded.add(value),
        Err(error) => {
            decoded.add_objects_in(&text);
            decoded.unreadable = reply_id(text.trim()).map(|id| (id, error.to_string()));
        }
    }
    decoded
}

impl Decoded {
    fn add(&mut self, mut value: Value) {
        numbers::respell(&mut value);
        match value {
            Value::Object(_) => self.values.push(value),
            Value::Array(batch) if batch.first().is_some_and(Value::is_object) => self.values.extend(batch),
            other => self.noise.push_str(&other.to_string()),
        }
    }

    fn add_objects_in(&mut self, text: &str) {
        let mut done = 0;
        for (span, object) in json_search::objects(text, Some) {
            self.noise.push_str(&text[done..span.start]);
            self.add(object);
            done = span.end;
        }
        self.noise.push_str(&text[done..]);
    }
}

/// SDKs write `id` next to `jsonrpc`, which tells it from an `id` within the result.
fn reply_id(text: &str) -> Option<i64> {
    static ID: LazyLock<Regex> = LazyLock::new(|| {
        let version = r#""jsonrpc": ?"2\.0""#;
        let id = r#""id": ?"?([0-9]+)"?"#;
        Regex::new(&format!("{version}, ?{id}|{id}, ?{version}")).expect("a fixed pattern")
    });
    let is_reply = text.starts_with("{\"") && text.ends_with('}') && !text.contains("\"method\"");
    if !is_reply {
        return None;
    }
    let found = ID.captures(text)?;
    found.get(1).or(found.get(2))?.as_str().parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_reply_is_found_after_any_text(noise in r#"[a-z{}\[\]":, \\é\u{feff}]{0,24}"#, text in "\\PC{0,20}") {
            let reply = json!({ "jsonrpc": "2.0", "id": 1, "result": { "text": text } });
            let line = format!("{noise}{reply}");
            prop_assert!(decode(line.as_bytes()).values.contains(&reply));
        }

        #[test]
        fn any_utf16_text_is_read_as_javascript_would_show_it(units in prop::collection::vec(
            prop_oneof![Just(0x5c_u16), Just(0x75), 0xd7fe_u16..0xd802, 0xdbfe_u16..0xdc02], 0..8,
        )) {
            let escape = |unit: &u16| if *unit == 0x5c { r"\\".into() } else { format!(r"\u{unit:04x}") };
            let line = format!(r#"{{"text":"{}"}}"#, units.iter().map(escape).collect::<String>());
            prop_assert_eq!(decode(line.as_bytes()).values, [json!({ "text": String::from_utf16_lossy(&units) })]);
        }
    }

    #[test]
    fn names_the_request_that_an_unreadable_reply_was_for() {
        let id = |line: &str| decode(line.as_bytes()).unreadable.map(|(id, _)| id);
        assert_eq!(id(r#"{"jsonrpc": "2.0", "id": 4, "result": {"id": 9, "mean": NaN}}"#), Some(4));
        assert_eq!(id(r#"{"result":{"id":9,"mean":NaN},"jsonrpc":"2.0","id":4}"#), Some(4));
        assert_eq!(id(r#"sending {"jsonrpc":"2.0","id":4,"result":{"con..."#), None);
    }

    #[test]
    fn gives_up_on_a_line_of_endless_openings() {
        assert!(decode(r#"{"a":"#.repeat(100_000).as_bytes()).values.is_empty());
    }
}
