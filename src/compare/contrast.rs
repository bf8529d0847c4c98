//! Shows how two texts differ, in a line of each.

use crate::support::text;

const EXCERPT_CHARS: usize = 240;
/// How much of the common start is kept before the first difference.
const LEAD_IN_CHARS: usize = 60;

/// One short line of each text, chosen so that the first difference shows however late it comes.
pub struct Contrast {
    pub before: String,
    pub after: String,
}

impl Contrast {
    pub fn of(before: &str, after: &str) -> Self {
        let common_chars = before.chars().zip(after.chars()).take_while(|(old, new)| old == new).count();
        let is_late = common_chars + LEAD_IN_CHARS > EXCERPT_CHARS;
        let skipped_chars = if is_late { common_chars - LEAD_IN_CHARS } else { 0 };
        let start = before.chars().take(skipped_chars).map(char::len_utf8).sum();
        Self { before: line_from(before, start), after: line_from(after, start) }
    }
}

fn line_from(whole: &str, start: usize) -> String {
    let excerpt = text::excerpt(&whole[start..], EXCERPT_CHARS);
    if start > 0 { format!("…{excerpt}") } else { excerpt }
}
