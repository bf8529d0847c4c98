//! What a value looks like: words, a number, a path, or something generated.

use std::path::Path;

use crate::support::text;

/// A shorter value may be an ordinary id or code.
const MIN_GENERATED_LENGTH: usize = 12;
const MAX_WORD_LENGTH: usize = 16;
const MAX_CONSONANTS_IN_A_ROW: usize = 4;
/// Such as `id`, `db` and `v2`.
const MAX_ABBREVIATION_LENGTH: usize = 3;
/// Such as a date.
const MAX_NUMBER_LENGTH: usize = 8;

/// Words and no digits, such as `postgres` or `test-key`.
pub fn is_words(value: &str) -> bool {
    let is_word_or_joint = |letter: char| letter.is_alphabetic() || " _-.".contains(letter);
    value.chars().all(is_word_or_joint) && is_readable(value)
}

/// Long, and not what a person would make up as a name.
pub fn is_generated(value: &str) -> bool {
    if value.chars().count() < MIN_GENERATED_LENGTH || is_number(value) {
        return false;
    }
    let lower_case = value.to_ascii_lowercase();
    let says_so = lower_case.contains("secret") || lower_case.starts_with("sk-") || lower_case.starts_with("sk_");
    says_so || !is_readable(value)
}

/// Mostly words, such as `customer_number`, `createdAt` or `orders-2024-v2`.
pub fn is_readable(value: &str) -> bool {
    let parted = text::split_camel_case(value);
    let mut in_words = 0;
    let mut in_others = 0;
    for part in parted.split(|letter: char| !letter.is_alphanumeric()) {
        let letters = part.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let digits = part.len() - letters.len();
        if is_word(letters) && digits <= 2 {
            in_words += part.len();
        } else if part.len() <= MAX_ABBREVIATION_LENGTH {
            in_others += part.len();
        } else if !letters.is_empty() || digits > MAX_NUMBER_LENGTH {
            return false;
        }
    }
    in_words >= in_others || in_others <= MAX_ABBREVIATION_LENGTH
}

fn is_word(letters: &str) -> bool {
    if !(3..=MAX_WORD_LENGTH).contains(&letters.chars().count()) || !letters.chars().all(char::is_alphabetic) {
        return false;
    }
    let has_one_case = letters.chars().skip(1).all(char::is_lowercase) || letters.chars().all(char::is_uppercase);
    let is_vowel = |letter: char| !letter.is_ascii() || "aeiouy".contains(letter.to_ascii_lowercase());
    has_one_case
        && letters.contains(is_vowel)
        && letters.split(is_vowel).all(|consonants| consonants.len() <= MAX_CONSONANTS_IN_A_ROW)
}

pub fn is_number(value: &str) -> bool {
    value.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
}

pub fn is_switch(value: &str) -> bool {
    let switches = ["true", "false", "yes", "no", "on", "off", "0", "1", "none", "null"];
    switches.iter().any(|switch| value.eq_ignore_ascii_case(switch))
}

pub fn is_path(value: &str) -> bool {
    // One base64 secret in 64 starts with a slash; unlike a path it mixes cases and digits with no dot or dash.
    let is_base64 = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
        && value.bytes().any(|byte| byte.is_ascii_digit())
        && value.bytes().filter(u8::is_ascii_uppercase).count() * 5 >= value.len();
    let is_rooted = ["/", "./", "../", "~/", ".\\", "\\\\"].iter().any(|start| value.starts_with(start))
        || value.get(1..3) == Some(":\\");
    let has_password_signs = value.contains(['!', '#', '$', '%', '^', '&', '*', '?', '"', '<', '>', '|']);
    (is_rooted && !is_base64 && !has_password_signs) || (value.contains(['/', '\\', '.']) && Path::new(value).exists())
}

pub fn is_url(value: &str) -> bool {
    let is_scheme = |scheme: &str| scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+:".contains(&byte));
    value.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
}
