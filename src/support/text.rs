//! Cutting, comparing and naming text.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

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
    let mut chars = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() {
        line.push('…');
    }
    line
}

/// A JSON string as its text, and any other value as JSON.
pub fn of_json(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::from)
}

/// Calls `edit` on every string within a value.
pub fn edit_strings(value: &mut Value, edit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => edit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| edit_strings(item, edit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| edit_strings(field, edit)),
        _ => {}
    }
}

/// `apiKey` becomes `api_Key`.
pub fn split_camel_case(name: &str) -> String {
    let mut parted = String::with_capacity(name.len() + 4);
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && parted.ends_with(|last: char| last.is_ascii_lowercase()) {
            parted.push('_');
        }
        parted.push(letter);
    }
    parted
}

/// Text in its composed form: `é` is typed and stored as one character or as two, and looks the same.
pub fn composed(text: &str) -> Cow<'_, str> {
    icu_normalizer::ComposingNormalizerBorrowed::new_nfc().normalize(text)
}

/// Replaces each span of `text`. Spans that overlap are replaced as one, by what `stand_in` gives for the first.
pub fn replace_spans(text: &str, mut spans: Vec<Range<usize>>, mut stand_in: impl FnMut(&str) -> String) -> String {
    spans.sort_by_key(|span| span.start);
    let (mut replaced, mut done) = (String::with_capacity(text.len()), 0);
    for span in spans {
        if span.start >= done {
            replaced.extend([&text[done..span.start], &stand_in(&text[span.clone()])]);
        }
        done = done.max(span.end);
    }
    replaced + &text[done..]
}

/// The matches of each pattern in turn. One that gives up on a text finds no more in it.
pub fn matches_of<'a>(
    patterns: &'a [fancy_regex::Regex],
    text: &'a str,
) -> impl Iterator<Item = fancy_regex::Match<'a>> {
    patterns.iter().flat_map(|pattern| pattern.find_iter(text).map_while(Result::ok))
}

/// `1 eval`, `2 evals`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The known word that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let typed = letters(word);
    let slips = if typed.len() < 7 { 1 } else { 2 };
    known
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&typed, &letters(candidate)), candidate))
        .filter(|(distance, _)| *distance <= slips)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Mends JSON text. JavaScript writes half a pair when a string was cut through an emoji. serde_json refuses it.
pub fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let (high, low) = (r"\\u[dD][89abAB][[:xdigit:]]{2}", r"\\u[dD][c-fC-F][[:xdigit:]]{2}");
        Regex::new(&format!(r"\\\\|{high}{low}|({high}|{low})")).expect("a fixed pattern")
    });
    if !text.contains(r"\u") {
        return text.into();
    }
    ESCAPE.replace_all(text, |found: &Captures| found.get(1).map_or(&found[0], |_| "\u{fffd}").to_owned())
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
