//! What a value looks like: words, a number, a path, or something generated.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::Path;

use crate::support::text;

/// A shorter value may be an ordinary id or code.
const MIN_GENERATED_LENGTH: usize = 12;
const MIN_WORD_LENGTH: usize = 3;
const MAX_WORD_LENGTH: usize = 16;
/// Of a file's name, from `.js` to `.csproj`.
const ENDING_LENGTHS: RangeInclusive<usize> = 2..=6;
const MAX_CONSONANTS_IN_A_ROW: usize = 4;
/// Such as `id`, `db` and `v2`.
const MAX_ABBREVIATION_LENGTH: usize = 3;
/// Such as a date.
const MAX_NUMBER_LENGTH: usize = 8;
/// A number with fewer is a round amount, or a stand-in such as `000000000000`.
const MIN_DIFFERENT_DIGITS: usize = 4;
/// A database's 64-bit id, and a time in nanoseconds.
const MAX_ID_DIGITS: usize = 19;
/// A shorter password occurs in other text by chance.
const MIN_DISTINCT_LENGTH: usize = 6;
/// Words of this length in all are rare enough in other text to be hidden there too.
const MIN_PHRASE_LENGTH: usize = 11;
/// Stand-ins for a password that are as long as that, yet ordinary words.
const LONG_PLAIN_WORDS: [&str; 6] =
    ["development", "administrator", "elasticsearch", "placeholder", "integration", "application"];
/// A shorter value is not taken for a password by its looks alone.
const MIN_PASSWORD_LENGTH: usize = 8;
/// Of lower case, capitals, digits and signs.
const MIN_KINDS_IN_PASSWORD: usize = 3;
/// Between letters and digits. A name such as `html2markdown` has fewer.
const MIN_CHANGES_WHEN_SCRAMBLED: usize = 4;

/// Whether other text may well hold the value too: it is short, a word or two, or an everyday number.
pub fn is_ordinary(value: &str) -> bool {
    let length = value.chars().count();
    length < MIN_DISTINCT_LENGTH
        || (is_number(value) && !is_long_number(value))
        || (length < MIN_PHRASE_LENGTH && is_words(value))
        || LONG_PLAIN_WORDS.contains(&value.to_ascii_lowercase().as_str())
}

/// Whether the value looks like a password where a port, a package or a file could stand as well.
pub fn is_like_password(value: &str) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "!#$%&*?@^+_.-".contains(letter);
    if value.len() < MIN_PASSWORD_LENGTH || !value.trim_end_matches('=').chars().all(is_allowed) || has_ending(value) {
        return false;
    }
    let has_sign = value.contains(['!', '#', '$', '%', '&']);
    let kinds = [
        value.contains(char::is_lowercase),
        value.contains(char::is_uppercase),
        value.contains(char::is_numeric),
        has_sign,
    ];
    let is_mixed = kinds.into_iter().filter(|is_there| *is_there).count() >= MIN_KINDS_IN_PASSWORD;
    (is_mixed && (has_sign || !is_readable(value))) || is_scrambled(value)
}

/// Such as `a8f3k2m9x7q1`.
fn is_scrambled(value: &str) -> bool {
    let changes = value.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
    value.len() >= MIN_GENERATED_LENGTH
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && changes.count() >= MIN_CHANGES_WHEN_SCRAMBLED
}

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
    if !(MIN_WORD_LENGTH..=MAX_WORD_LENGTH).contains(&letters.chars().count())
        || !letters.chars().all(char::is_alphabetic)
    {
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

fn is_long_number(value: &str) -> bool {
    value.len() >= MIN_GENERATED_LENGTH
        && value.bytes().all(|byte| byte.is_ascii_digit())
        && BTreeSet::from_iter(value.bytes()).len() >= MIN_DIFFERENT_DIGITS
}

pub fn is_longer_than_an_id(number: &str) -> bool {
    is_long_number(number) && number.len() > MAX_ID_DIGITS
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

/// A password may start with a slash too, so this asks for more than `is_path`: that it exists, or reads as one.
pub fn is_surely_path(value: &str) -> bool {
    is_path(value) && (reads_as_path(value) || Path::new(value).exists())
}

fn reads_as_path(value: &str) -> bool {
    let is_root = |part: &str| ["", ".", "..", "~"].contains(&part) || part.ends_with(':');
    let parts: Vec<_> = value.split(['/', '\\']).filter(|part| !is_root(part)).collect();
    let has_plain_name = parts.iter().any(|part| part.len() >= MIN_WORD_LENGTH && is_words(part));
    // A single word with digits, such as `/hunter2`, is more like a password.
    has_plain_name || has_ending(value) || (parts.len() != 1 && is_readable(value))
}

/// Such as `.json` or `.p12`.
fn has_ending(value: &str) -> bool {
    let Some((_, ending)) = value.rsplit_once('.') else { return false };
    let letters = ending.trim_end_matches(|letter: char| letter.is_ascii_digit());
    ENDING_LENGTHS.contains(&ending.len())
        && !letters.is_empty()
        && letters.bytes().all(|byte| byte.is_ascii_lowercase())
}

pub fn is_url(value: &str) -> bool {
    let is_scheme = |scheme: &str| scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+:".contains(&byte));
    value.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
}
