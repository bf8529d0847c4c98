//! Reads a list or a map from a text that has it as JSON, or as Python prints it.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

pub fn structure(text: &str) -> Option<Value> {
    let text = text.trim();
    let read = |text: &str| serde_json::from_str(text).or_else(|_| serde_json::from_str(&python_as_json(text))).ok();
    let list_or_map = text.starts_with(['[', '{']).then(|| read(text)).flatten();
    list_or_map.or_else(|| read(&tuple_or_set_as_list(text)?))
}

/// Only one of texts, since `(2024)` is text.
fn tuple_or_set_as_list(text: &str) -> Option<String> {
    let within = |start, end| text.strip_prefix(start)?.strip_suffix(end);
    let items = within('(', ')').or_else(|| within('{', '}')).filter(|items| items.starts_with(['\'', '"']))?;
    Some(format!("[{}]", items.trim_end_matches(',')))
}

fn python_as_json(text: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)"(?:[^"\\]|\\.)*"|'((?:[^'\\]|\\.)*)'|\b(?:True|False|None)\b"#).expect("a fixed pattern")
    });
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?s)\\x|\\.|""#).expect("a fixed pattern"));
    let escape = |found: &Captures| match &found[0] {
        "\\'" => "'".into(),
        "\\x" => "\\u00".into(),
        "\"" => "\\\"".into(),
        other => other.to_owned(),
    };
    let token = |found: &Captures| match (found.get(1), &found[0]) {
        (Some(inner), _) => format!("\"{}\"", ESCAPE.replace_all(inner.as_str(), escape)),
        (None, "None") => "null".into(),
        (None, word @ ("True" | "False")) => word.to_lowercase(),
        (None, string) => string.to_owned(),
    };
    TOKEN.replace_all(text, token).into_owned()
}
