//! Reads a list or a map from a text that has it as JSON, or as Python prints it.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::support::pattern::fixed;

pub fn structure(text: &str) -> Option<Value> {
    let text = text.trim();
    let read = |text: &str| serde_json::from_str(text).or_else(|_| serde_json::from_str(&python_as_json(text))).ok();
    // `(2024)` and `(1,200)` are text.
    let has_items = text.contains(['\'', '"']) || text.contains(", ") || text.ends_with(",)");
    match text.chars().next()? {
        '[' => read(text),
        '(' if has_items => read(text),
        '{' => read(text).or_else(|| read(&format!("[{}]", text[1..].strip_suffix('}').filter(|_| has_items)?))),
        _ => None,
    }
}

/// A tuple becomes a list.
fn python_as_json(text: &str) -> String {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| fixed(r#"(?s)"(?:[^"\\]|\\.)*"|'((?:[^'\\]|\\.)*)'|\b(?:True|False|None)\b|\(|,?\)"#));
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| fixed(r#"(?s)\\x|\\.|""#));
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
        (None, "(") => "[".into(),
        (None, ")" | ",)") => "]".into(),
        (None, string) => string.to_owned(),
    };
    TOKEN.replace_all(text, token).into_owned()
}
