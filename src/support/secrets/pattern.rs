//! Regular expressions on bytes, since Unicode classes are slow to compile and every command compiles these.

use regex::bytes::{Match, Regex, RegexBuilder};

/// Each match must start and end at an ASCII character or at an end of the text.
pub fn pattern(source: &str) -> Regex {
    RegexBuilder::new(source).unicode(false).build().expect("a fixed pattern")
}

pub fn as_text(found: Match<'_>) -> &str {
    str::from_utf8(found.as_bytes()).unwrap_or_default()
}
