//! Reads a command line's arguments as names and values.

use std::ops::Range;

use super::credentials;
use super::name::{self, Hint};

/// Where a server's argument or URL holds secrets. `before` is the argument that precedes it.
pub fn spans_in_argument(before: &str, arg: &str) -> Vec<Range<usize>> {
    if let Some((name, start)) = named_value(before, arg)
        && credentials::is_secret(name::hint(name), &arg[start..])
    {
        return std::iter::once(start..arg.len()).collect();
    }
    credentials::find(before, arg).into_iter().map(|credential| credential.span).collect()
}

/// The name in `--name value`, `--name=value` or `NAME=value`, and where in `arg` the value starts.
pub fn named_value<'a>(before: &'a str, arg: &'a str) -> Option<(&'a str, usize)> {
    let follows_flag = before.starts_with('-') && before != "--" && is_name(before) && !arg.starts_with('-');
    let after_flag = follows_flag.then_some((before, 0));
    let Some((name, value)) = arg.split_once('=').filter(|(name, _)| is_name(name)) else { return after_flag };

    // A key in base64 may end in `=`.
    let is_padding = value.bytes().all(|byte| byte == b'=');
    let belongs_to_flag = follows_flag && (is_padding || name::hint(before) != Hint::Nothing);
    // A connection string has more names further on.
    let is_connection_string = !name.starts_with('-') && value.contains(';');
    if belongs_to_flag || is_connection_string { after_flag } else { Some((name, name.len() + 1)) }
}

fn is_name(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}
