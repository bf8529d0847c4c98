//! Where in a text a value counts as a secret.

use std::ops::Range;

use super::name::{self, Hint};

/// How far before a value its label or its URL's scheme is looked for.
const CONTEXT_BYTES: usize = 200;

#[derive(Clone, PartialEq)]
pub enum MatchRule {
    Anywhere,
    /// Not inside a longer word.
    Word,
    /// Only where it plainly is a password: in a URL, under a JSON key that names a secret, or after `label`.
    AsPassword {
        label: String,
    },
    /// Only as the password of a URL, under such a key, or between `user:` and `@`.
    AsPasswordOf {
        user: String,
    },
    /// Only straight after this text.
    After(String),
}

impl MatchRule {
    /// Whether the value that stands at `span` is to be hidden there.
    pub fn holds(&self, text: &[u8], span: Range<usize>) -> bool {
        let before = &text[span.start.saturating_sub(CONTEXT_BYTES)..span.start];
        let after = &text[span.end..];
        let is_word = !before.last().is_some_and(u8::is_ascii_alphanumeric)
            && !after.first().is_some_and(u8::is_ascii_alphanumeric);
        match self {
            Self::Anywhere => true,
            Self::Word => is_word,
            Self::After(start) => text[..span.start].ends_with(start.as_bytes()),
            _ if !is_word => false,
            _ if is_url_password(before, after) || is_under_secret_key(before, after) => true,
            Self::AsPassword { label } => follows_label(before, label),
            Self::AsPasswordOf { user } => is_password_of(user, before, after),
        }
    }
}

/// As in `user:…@` and `user/…@`.
fn is_password_of(user: &str, before: &[u8], after: &[u8]) -> bool {
    let [before_sign @ .., b':' | b'/'] = before else { return false };
    !user.is_empty() && before_sign.ends_with(user.as_bytes()) && after.starts_with(b"@")
}

fn is_url_password(before: &[u8], after: &[u8]) -> bool {
    if !before.ends_with(b":") || !after.starts_with(b"@") {
        return false;
    }
    let user_start = before.iter().rposition(|byte| *byte == b'/' || byte.is_ascii_whitespace());
    user_start.is_some_and(|at| before[..=at].ends_with(b"://"))
}

/// As in `"password": "…"`.
fn is_under_secret_key(before: &[u8], after: &[u8]) -> bool {
    after.starts_with(b"\"") && json_key(before).is_some_and(|key| name::hint_of_variable(key) == Hint::Secret)
}

/// The key in a text that ends as `"key": "` does.
fn json_key(before: &[u8]) -> Option<&str> {
    let to_end_of_key = before.strip_suffix(b"\"")?.trim_ascii_end().strip_suffix(b"\":")?;
    let key = to_end_of_key.rsplit(|byte| *byte == b'"').next()?;
    str::from_utf8(key).ok()
}

/// As in `LABEL=…`, `LABEL: '…'`, `--label …` and `Bearer …`.
fn follows_label(before: &[u8], label: &str) -> bool {
    let ends_with_label = |text: &[u8]| {
        text.len().checked_sub(label.len()).is_some_and(|at| text[at..].eq_ignore_ascii_case(label.as_bytes()))
    };
    let unquoted = match before {
        [rest @ .., b'"' | b'\'' | b'{'] => rest,
        _ => before,
    };
    let takes_a_space = label.starts_with('-') || ["bearer", "basic"].contains(&label.to_ascii_lowercase().as_str());
    match unquoted.trim_ascii_end() {
        [rest @ .., b'='] => ends_with_label(rest.trim_ascii_end()),
        // Python prints a dictionary so.
        [rest @ .., b'\'', b':'] => ends_with_label(rest),
        // `password: test` in a prompt is about another password, unless the label is spelt like a variable's name.
        [rest @ .., b':'] => label.contains(|letter: char| !letter.is_lowercase()) && rest.ends_with(label.as_bytes()),
        rest => takes_a_space && ends_with_label(rest),
    }
}
