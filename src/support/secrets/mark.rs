//! The text that stands in a secret's place: `[redacted:NAME]`.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::record::digest;

/// The mark without a name, as recordings and older reports hold it.
pub const BARE: &str = "[redacted]";
const START: &str = "[redacted";
const TOKEN_START: &str = "[redacted:token-";
const DIGEST_CHARS: usize = 8;
const MAX_NAME_CHARS: usize = 64;

static MARK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[redacted(?::[A-Za-z0-9_.-]{1,80})?\]").expect("a fixed pattern"));

/// It holds no character that JSON would escape. `number` counts the secrets of one name, from 1.
pub fn named(name: &str, number: usize) -> String {
    let is_allowed = |letter: &char| letter.is_ascii_alphanumeric() || "_.-".contains(*letter);
    let name: String = name.chars().filter(is_allowed).take(MAX_NAME_CHARS).collect();
    match number {
        1 if name.is_empty() => BARE.into(),
        1 => format!("{START}:{name}]"),
        _ => format!("{START}:{name}.{number}]"),
    }
}

/// For a token that no variable holds. The digest tells two of them apart, with no list of those that were seen.
pub fn of_token(token: &str) -> String {
    format!("{TOKEN_START}{}]", &digest(token)[..DIGEST_CHARS])
}

pub fn is_of_token(mark: &str) -> bool {
    mark.starts_with(TOKEN_START) && mark.len() == TOKEN_START.len() + DIGEST_CHARS + "]".len()
}

pub fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    MARK.find_iter(text).map(|found| found.range())
}

/// The length of the mark that `text` starts with.
pub fn length_at_start(text: &str) -> Option<usize> {
    if !text.starts_with(START) {
        return None;
    }
    spans(text).next().filter(|span| span.start == 0).map(|span| span.end)
}

/// A token's digest stays: it is the same on every machine, and a `volatile` match must keep it to be put back.
pub fn without_names(text: &str) -> Cow<'_, str> {
    MARK.replace_all(text, |mark: &Captures| if is_of_token(&mark[0]) { mark[0].to_owned() } else { BARE.to_owned() })
}
