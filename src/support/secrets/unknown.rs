//! For the errors of a program that holds credentials which we have never seen.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::mark;
use super::shape::is_readable;

/// Masks each long word that no person would have written, since it may be a token.
pub fn without_generated_words(text: &str) -> String {
    static LONG_WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[A-Za-z0-9._~+/-]{12,}=*").expect("a fixed pattern"));
    let mask = |word: &Captures| if is_readable(&word[0]) { word[0].to_owned() } else { mark::BARE.to_owned() };
    LONG_WORD.replace_all(text, mask).into_owned()
}
