//! Compiles regular expressions: those that users write, and our own.

use std::sync::Arc;

use fancy_regex::{Error, Regex, RegexBuilder};

use super::memo::Memo;

const BOUNDARY: &str = "(?:(?<=[[:word:]])(?![[:word:]])|(?<![[:word:]])(?=[[:word:]]))";
const NO_BOUNDARY: &str = "(?:(?<=[[:word:]])(?=[[:word:]])|(?<![[:word:]])(?![[:word:]]))";
/// A search for a boundary backtracks several times at each character of a long result.
const MAX_BACKTRACKS: usize = 10_000_000;

/// `\b`, `\w` and `\d` know only ASCII, as in JavaScript. So `\b12\b` is found in `在庫は12個です`.
pub fn compile(pattern: &str) -> Result<Arc<Regex>, Error> {
    static COMPILED: Memo<Result<Arc<Regex>, Error>> = Memo::new();
    COMPILED.get_or_compile(pattern, || {
        // An error should give its position in what the user wrote.
        fancy_regex::Expr::parse_tree(pattern)?;
        RegexBuilder::new(&with_ascii_classes(pattern)).crlf(true).backtrack_limit(MAX_BACKTRACKS).build().map(Arc::new)
    })
}

/// For one that is written in the source.
pub fn fixed(pattern: &str) -> regex::Regex {
    regex::Regex::new(pattern).expect("a fixed pattern")
}

/// `*` stands for any text, and all else for itself.
pub fn matches_wildcard(pattern: &str, text: &str) -> bool {
    let Some((start, middle_and_end)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = middle_and_end.rsplit_once('*').unwrap_or(("", middle_and_end));
    let between = text.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    between.and_then(|rest| middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

fn with_ascii_classes(pattern: &str) -> String {
    let mut rewritten = String::with_capacity(pattern.len());
    let mut open_brackets = 0_usize;
    let mut letters = pattern.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '[' => open_brackets += 1,
            ']' => open_brackets = open_brackets.saturating_sub(1),
            _ => {}
        }
        let Some(escaped) = letters.next_if(|_| letter == '\\') else {
            rewritten.push(letter);
            continue;
        };
        match escaped {
            'd' => rewritten += "[[:digit:]]",
            'D' => rewritten += "[[:^digit:]]",
            'w' => rewritten += "[[:word:]]",
            'W' => rewritten += "[[:^word:]]",
            'b' if open_brackets == 0 => rewritten += BOUNDARY,
            'B' if open_brackets == 0 => rewritten += NO_BOUNDARY,
            _ => rewritten.extend([letter, escaped]),
        }
    }
    rewritten
}
