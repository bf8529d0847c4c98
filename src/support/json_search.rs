//! Finding JSON objects amid other text, such as a server's log lines or a model's prose.

use std::ops::Range;

use serde_json::{Deserializer, Value};

/// How many times over a text may be read, which keeps the search linear in one that is mostly braces.
const MAX_PASSES: usize = 8;
/// A short text is always searched whole.
const MIN_BUDGET_BYTES: usize = 64 * 1024;

/// What `accept` makes of each object, and where that object stands. The search goes on within one that it declines.
pub fn objects<T>(text: &str, mut accept: impl FnMut(Value) -> Option<T>) -> Vec<(Range<usize>, T)> {
    let mut found = Vec::new();
    let mut budget = MIN_BUDGET_BYTES.max(text.len() * MAX_PASSES);
    let mut from = 0;
    while budget > 0
        && let Some(offset) = text[from..].find('{')
    {
        let start = from + offset;
        let (object, bytes_read) = read_first(&text[start..]);
        if let Some(accepted) = object.and_then(&mut accept) {
            from = start + bytes_read;
            found.push((start..from, accepted));
        } else {
            from = start + 1;
            budget = budget.saturating_sub(bytes_read);
        }
    }
    found
}

/// The value that `text` starts with, if any, and at most how much was read to find that out.
fn read_first(text: &str) -> (Option<Value>, usize) {
    let mut values = Deserializer::from_str(text).into_iter();
    match values.next() {
        Some(Ok(value)) => (Some(value), values.byte_offset()),
        Some(Err(error)) if error.line() == 1 => (None, error.column()),
        _ => (None, text.len()),
    }
}
