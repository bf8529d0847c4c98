//! For the errors of a program that holds credentials which we have never seen.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::mark;
use super::shape::{is_ordinary, is_readable};

/// How many words may stand between a key and the word that says what it is.
const REACH: usize = 4;
const NAMES_OF_KEYS: [&str; 6] = ["key", "api_key", "api-key", "x-api-key", "token", "bearer"];
/// As long as a key, but what an error about one is made of.
const WORDS_OF_REFUSALS: [&str; 6] =
    ["authenticate", "authentication", "authorization", "unauthorized", "credentials", "environment"];

/// Masks each long word that no person would have written, since it may be a token.
pub fn without_generated_words(text: &str) -> String {
    static LONG_WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[A-Za-z0-9._~+/-]{12,}=*").expect("a fixed pattern"));
    static DATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\d{4}-\d\d-\d\d(?:T\d\d)?|^\d\d\.\d+Z$").expect("a fixed pattern"));
    let mask = |word: &str| {
        let undated = DATE.replace(word, "");
        if is_readable(&undated) || !LONG_WORD.is_match(&undated) { word.to_owned() } else { mark::BARE.to_owned() }
    };
    let masked = LONG_WORD.replace_all(text, |word: &Captures| match word[0].strip_prefix("//") {
        Some(address) => format!("//{}", Vec::from_iter(address.split('/').map(mask)).join("/")),
        None => mask(&word[0]),
    });
    masked.into_owned()
}

/// A gateway's key may be made of words. So beside a word such as "key", each word that is long enough is masked too,
/// unless it is a variable's name.
pub fn without_possible_keys(text: &str) -> String {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\w!#$%&*+@^~-]+").expect("a fixed pattern"));
    let text = without_generated_words(text);
    let words: Vec<_> = WORD.find_iter(&text).collect();
    let is_among = |word: &str, list: &[&str]| list.iter().any(|listed| word.eq_ignore_ascii_case(listed));
    let is_variable = |word: &str| word.contains('_') && word.chars().all(|letter| matches!(letter, 'A'..='Z' | '_'));
    let mut spans = Vec::new();
    for (at, word) in words.iter().enumerate() {
        let near = &words[at.saturating_sub(REACH + 1)..words.len().min(at + REACH + 2)];
        let own = word.as_str();
        if near.iter().any(|other| is_among(other.as_str(), &NAMES_OF_KEYS))
            && !(is_ordinary(own) || is_variable(own) || is_among(own, &WORDS_OF_REFUSALS))
        {
            spans.push(word.range());
        }
    }
    crate::support::text::replace_spans(&text, spans, |_| mark::BARE.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_a_key_and_leaves_what_explains_the_error() {
        for said in [
            "Invalid API key: team-blue-gateway.",
            "Virtual Key expected. Received=team-blue-gateway, expected more",
            "team-blue-gateway is not a valid token",
            "See https://example.com/s/Qx7rTb29LmWp40Zk8VnY",
        ] {
            let shown = without_possible_keys(said);
            assert!(!shown.contains("team-blue") && !shown.contains("Qx7r"), "{shown}");
        }
        for said in [
            "key not allowed to access model gpt-5.5-2026-04-23",
            "Your apiKeyHelper script is failing",
            "2027-01-05T19:34:27.123456Z ERROR codex_login::auth: a server-side issue",
            "Please run az login --scope https://management.azure.com/.default",
            "Set the key in GATEWAY_API_KEY",
        ] {
            assert_eq!(without_possible_keys(said), said);
        }
    }
}
