//! Cutting, comparing and naming text.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::record::digest;

/// Keeps the start and the end of `text` within about `max_bytes`, and marks what was left out.
pub fn cut(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let head = text.floor_char_boundary(max_bytes - max_bytes / 5);
    let tail = text.ceil_char_boundary(text.len() - max_bytes / 5);
    format!("{}\n[… {} of {} bytes cut …]\n{}", &text[..head], tail - head, text.len(), &text[tail..]).into()
}

/// The start of `text` on one line, at most `max_chars` long plus an ellipsis.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    let mut line = String::new();
    let mut length = 0;
    for word in text.split_whitespace() {
        let separator = if line.is_empty() { "" } else { " " };
        for letter in separator.chars().chain(word.chars()) {
            if length == max_chars {
                return line + "…";
            }
            line.push(letter);
            length += 1;
        }
    }
    line
}

/// A JSON string as its text, and any other value as JSON.
pub fn of_json(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

/// Calls `edit` on every string within a value.
pub fn edit_strings(value: &mut Value, edit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => edit(text),
        Value::Array(items) => {
            for item in items {
                edit_strings(item, edit);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                edit_strings(field, edit);
            }
        }
        _ => {}
    }
}

/// `apiKey` becomes `api_Key`.
pub fn split_camel_case(name: &str) -> String {
    let mut separated = String::with_capacity(name.len() + 4);
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && separated.ends_with(|last: char| last.is_ascii_lowercase()) {
            separated.push('_');
        }
        separated.push(letter);
    }
    separated
}

/// Text in its composed form: `é` is typed and stored as one character or as two, and looks the same.
pub fn composed(text: &str) -> Cow<'_, str> {
    icu_normalizer::ComposingNormalizerBorrowed::new_nfc().normalize(text)
}

/// Where `word` stands, and not as a piece of a longer name. Only ASCII makes one longer, since Japanese and Chinese
/// put no space around it.
pub fn whole_words<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let is_letter = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let spans = text.match_indices(word).map(|(at, _)| at..at + word.len());
    spans.filter(move |span| !text[..span.start].ends_with(is_letter) && !text[span.end..].starts_with(is_letter))
}

/// Replaces each span of `text`. Spans that overlap are replaced as one, by what `replacement` gives for the first.
pub fn replace_spans(text: &str, mut spans: Vec<Range<usize>>, mut replacement: impl FnMut(&str) -> String) -> String {
    spans.sort_by_key(|span| span.start);
    let mut replaced = String::with_capacity(text.len());
    let mut done = 0;
    for span in spans {
        if span.start >= done {
            replaced.push_str(&text[done..span.start]);
            replaced.push_str(&replacement(&text[span.clone()]));
        }
        done = done.max(span.end);
    }
    replaced + &text[done..]
}

/// Starts the name of an eval's file. `shown` is its `name` without secrets, since that may be made of a row's cells.
pub fn file_stem(name: &str, shown: &str) -> String {
    let words = shown.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut stem = words.map(|word| word.to_ascii_lowercase() + "-").collect::<String>();
    stem.truncate(60);
    // The digest keeps apart names that differ only in case or punctuation.
    stem + &digest(name)[..10]
}

/// `1 eval`, `2 evals`.
pub fn count(number: usize, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

/// The known word that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let typed = letters(word);
    let max_distance = if typed.len() < 7 { 1 } else { 2 };
    known
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&typed, &letters(candidate)), candidate))
        .filter(|(distance, _)| *distance <= max_distance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Mends JSON text. JavaScript writes half a pair when a string was cut through an emoji. serde_json refuses it.
pub fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let high = r"\\u[dD][89abAB][[:xdigit:]]{2}";
        let low = r"\\u[dD][c-fC-F][[:xdigit:]]{2}";
        // Only a lone half is captured. Escaped backslashes and whole pairs are matched so as to pass over them.
        Regex::new(&format!(r"\\\\|{high}{low}|({high}|{low})")).expect("a fixed pattern")
    });
    if !text.contains(r"\u") {
        return text.into();
    }
    ESCAPE.replace_all(text, |found: &Captures| match found.get(1) {
        Some(_) => char::REPLACEMENT_CHARACTER.to_string(),
        None => found[0].to_owned(),
    })
}

/// `text` with each JSON escape read, wherever it stands; none where it has no escape.
pub fn without_json_escapes(text: &str) -> Option<String> {
    static ESCAPES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?:\\["\\/bfnrt]|\\u[[:xdigit:]]{4})+"#).expect("a fixed pattern"));
    if !text.contains('\\') {
        return None;
    }
    let read = ESCAPES.replace_all(text, |found: &Captures| {
        let quoted = format!("\"{}\"", without_lone_surrogates(&found[0]));
        serde_json::from_str::<String>(&quoted).unwrap_or_else(|_| found[0].to_owned())
    });
    match read {
        Cow::Owned(read) => Some(read),
        Cow::Borrowed(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_cut_keeps_both_ends_and_stays_near_the_limit(text in "\\PC{0,300}", limit in 0usize..400) {
            let kept = cut(&text, limit);
            prop_assert!(kept.len() <= limit + 40);
            if let Some((head, rest)) = kept.split_once("\n[… ") {
                prop_assert!(text.starts_with(head) && text.ends_with(rest.split_once("…]\n").unwrap().1));
            } else {
                prop_assert_eq!(&kept, &text);
            }
        }
    }

    #[test]
    fn finds_the_intended_word() {
        let known = ["expected_tools", "prompt", "name"];
        assert_eq!(nearest("expectedTools", known), Some("expected_tools"));
        assert_eq!(nearest("promt", known), Some("prompt"));
        assert_eq!(nearest("tags", known), None);
    }

    #[test]
    fn an_excerpt_is_one_short_line() {
        assert_eq!(excerpt(" a\n\n b  c ", 5), "a b c");
        assert_eq!(excerpt("a b c d", 3), "a b…");
    }
}
