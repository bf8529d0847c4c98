//! The first lines in which two texts differ.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::support::text::count;

const MAX_LINES: usize = 8;
const LINE_BYTES: usize = 64;
/// How much of a long line is shown before its first difference.
const LEAD_BYTES: usize = 24;
/// After this, the diff is right but no longer the shortest.
const MAX_TIME: Duration = Duration::from_millis(200);

pub fn short(before: &str, after: &str) -> String {
    let (before, after): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
    let mut lines = Vec::new();
    let mut left_out = 0;
    for change in capture_diff_slices_deadline(Algorithm::Myers, &before, &after, Some(Instant::now() + MAX_TIME)) {
        let (tag, removed, added) = change.as_tag_tuple();
        if tag == DiffTag::Equal {
            continue;
        }
        let (removed, added) = (&before[removed], &after[added]);
        // Both sides get room, however many lines were removed.
        let room = MAX_LINES.saturating_sub(lines.len()) / 2;
        for (sign, own, others) in [('-', removed, added), ('+', added, removed)] {
            let shown = own.iter().take(room).enumerate();
            lines.extend(shown.map(|(at, line)| format!("{sign}{}", shortened(line, others.get(at).unwrap_or(&"")))));
            left_out += own.len().saturating_sub(room);
        }
    }
    if left_out > 0 {
        lines.push(format!("and {}", count(left_out, "more changed line")));
    }
    lines.join("\n")
}

fn shortened(line: &str, counterpart: &str) -> String {
    let shared = line.bytes().zip(counterpart.bytes()).take_while(|(own, other)| own == other).count();
    let is_late = shared + LEAD_BYTES > LINE_BYTES;
    let start = line.floor_char_boundary(if is_late { shared - LEAD_BYTES } else { 0 });
    let end = line.floor_char_boundary(start + LINE_BYTES);
    let ellipsis = |is_cut: bool| if is_cut { "…" } else { "" };
    format!("{}{}{}", ellipsis(start > 0), &line[start..end], ellipsis(end < line.len()))
}
