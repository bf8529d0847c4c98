//! A short diff of two texts.

use similar::{Algorithm, DiffTag, capture_diff_slices};

const GAP: &str = "…";
const MAX_LINES: usize = 16;
const CONTEXT_LINES: usize = 2;
/// The time to compare grows with the square of this.
const MAX_COMPARED_LINES: usize = 400;
const MAX_LINE_CHARS: usize = 200;
/// How much of two long lines is shown before their first difference.
const LEAD_IN_CHARS: usize = 60;

/// Each line starts with `- `, `+ ` or two spaces, or is `…` where some are left out.
pub fn diff(before: &str, after: &str) -> Vec<String> {
    let (old, new): (Vec<_>, Vec<_>) = (before.split('\n').collect(), after.split('\n').collect());
    let start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(old, new)| old == new).count();
    let [old_middle, new_middle] =
        [&old, &new].map(|lines| &lines[start..(lines.len() - end).min(start + MAX_COMPARED_LINES)]);

    let mut lines = Vec::from_iter((start > CONTEXT_LINES).then(|| GAP.to_owned()));
    lines.extend(marked("  ", &old[start.saturating_sub(CONTEXT_LINES)..start], &[]));
    for operation in capture_diff_slices(Algorithm::Myers, old_middle, new_middle) {
        let (tag, in_old, in_new) = operation.as_tag_tuple();
        let (old, new) = (&old_middle[in_old], &new_middle[in_new]);
        if tag != DiffTag::Equal {
            lines.extend(marked("- ", old, new));
            lines.extend(marked("+ ", new, old));
        } else if let [first, _, _, .., last] = old {
            lines.extend([line("  ", first, ""), GAP.to_owned(), line("  ", last, "")]);
        } else {
            lines.extend(marked("  ", old, &[]));
        }
    }
    lines.extend(marked("  ", &old[old.len() - end..][..end.min(CONTEXT_LINES)], &[]));
    if lines.len() > MAX_LINES || end > CONTEXT_LINES {
        lines.truncate(MAX_LINES);
        lines.push(GAP.to_owned());
    }
    lines
}

/// So few that the other side has room too.
fn marked(mark: &str, own: &[&str], others: &[&str]) -> Vec<String> {
    const MOST: usize = 5;
    let shown = own.iter().take(MOST).enumerate();
    let lines = shown.map(|(at, text)| line(mark, text, others.get(at).unwrap_or(&"")));
    lines.chain((own.len() > MOST).then(|| format!("{mark}… {} more", own.len() - MOST))).collect()
}

/// Of a long line, the part in which it first differs from `other`.
fn line(mark: &str, text: &str, other: &str) -> String {
    let shared = text.chars().zip(other.chars()).take_while(|(own, other)| own == other).count();
    let skipped = if shared + LEAD_IN_CHARS > MAX_LINE_CHARS { shared - LEAD_IN_CHARS } else { 0 };
    let mut rest = text.chars().skip(skipped);
    let shown: String = rest.by_ref().take(MAX_LINE_CHARS).collect();
    format!("{mark}{}{shown}{}", if skipped > 0 { "…" } else { "" }, if rest.next().is_some() { "…" } else { "" })
}
