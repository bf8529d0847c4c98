//! For the errors of a program that holds credentials which we have never seen.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::mark;
use super::shape::{is_ordinary, is_readable};

/// As long as a key, but what an error about one is made of.
const WORDS_OF_REFUSALS: [&str; 6] =
    ["authenticate", "authentication", "authorization", "unauthorized", "credentials", "environment"];

/// Masks each long word that no person would have written, since it may be a token.
pub fn without_generated_words(text: &str) -> String {
    static LONG_WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[A-Za-z0-9._~+/-]{12,}=*").expect("a fixed pattern"));
    let mask = |word: &Captures| if is_readable(&word[0]) { word[0].to_owned() } else { mark::BARE.to_owned() };
    LONG_WORD.replace_all(text, mask).into_owned()
}

/// Masks each word that would be hidden if it were known as a key, also one that a person made up. A variable's name stays.
pub fn without_possible_keys(text: &str) -> String {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\w!#$%&*+@^~-]+").expect("a fixed pattern"));
    let is_variable = |word: &str| word.contains('_') && word.chars().all(|letter| matches!(letter, 'A'..='Z' | '_'));
    let is_harmless =
        |word: &str| is_ordinary(word) || is_variable(word) || WORDS_OF_REFUSALS.contains(&&*word.to_lowercase());
    let mask = |word: &Captures| if is_harmless(&word[0]) { word[0].to_owned() } else { mark::BARE.to_owned() };
    WORD.replace_all(&without_generated_words(text), mask).into_owned()
}
