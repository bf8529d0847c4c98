//! Finds a regular expression that any text matches, by trying it on texts that have little in common.

use std::sync::LazyLock;

use fancy_regex::Regex;

const SAMPLES: [&str; 6] = [
    "",
    "Two words.",
    " padded\t",
    "one line\r\n\nand another\n",
    r#"{"id": [-1.5, null]}"#,
    "Größe, цена, 在庫, سعر 🙂",
];

/// Fails a pattern that rules out some character, or sets a greatest length.
static EVERY_CHARACTER: LazyLock<String> = LazyLock::new(|| ('\0'..=char::MAX).collect());

pub fn matches_any_text(regex: &Regex) -> bool {
    let pattern = regex.as_str();
    // No sample would hold the words that these forbid.
    if pattern.contains("(?!") || pattern.contains("(?<!") {
        return false;
    }
    let matches = |text: &str| regex.is_match(text).unwrap_or(false);
    let mut characters = ('\0'..='\x7f').chain(pattern.chars());
    SAMPLES.into_iter().all(matches)
        && matches(pattern)
        && characters.all(|character| matches(&character.to_string()))
        && matches(&EVERY_CHARACTER)
}
