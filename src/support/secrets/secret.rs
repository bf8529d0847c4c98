//! One text to hide, and where it counts as a secret.

use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::credentials::{self, Kind};
use super::name::{self, Hint};
use super::{escapes, shape};

/// A value that the user named is hidden everywhere from this length.
pub const MIN_DECLARED_LENGTH: usize = 4;
/// From this length a password does not occur inside another word by chance.
const MIN_UNMISTAKABLE_LENGTH: usize = 8;
/// How far before a value its label or its URL's scheme is looked for.
const CONTEXT_BYTES: usize = 200;

#[derive(Clone)]
pub struct Secret {
    pub value: String,
    pub place: Place,
}

#[derive(Clone, PartialEq)]
pub enum Place {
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

/// How sure it is that a whole value is a secret.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Evidence {
    /// The user said so.
    Declared,
    Name(Hint),
    /// It is a server's argument or address: no secret as a whole, but a generated part of a URL in it is one.
    Address,
}

/// The secrets in the value of `name`: the whole of it, the credentials inside it, or both.
pub fn secrets_in(name: &str, value: &str, evidence: Evidence) -> Vec<Secret> {
    let whole = match evidence {
        Evidence::Declared if value.len() >= MIN_DECLARED_LENGTH => Some(Secret::anywhere(value)),
        Evidence::Declared => Some(Secret::after_label(name, value)),
        Evidence::Name(hint) if credentials::is_secret(hint, value) => Some(Secret::labelled(name, value)),
        _ => None,
    };
    let mut secrets = Vec::new();
    if let Some(whole) = whole {
        secrets.push(whole);
        secrets.extend(generated_parts(value));
    }
    for credential in credentials::find(name, value) {
        let text = &value[credential.span];
        match credential.kind {
            Kind::Password { user } => secrets.extend(login(user, text)),
            Kind::Labelled { label } => {
                secrets.push(Secret::labelled(label, text));
                secrets.extend(generated_parts(&escapes::decoded(text)));
                if let Some((user, password)) = credentials::decode_basic(text) {
                    secrets.extend(login(&user, &password));
                }
            }
            Kind::InUrl { start } if evidence == Evidence::Name(Hint::Nothing) => {
                secrets.push(Secret { value: text.into(), place: Place::After(start.into()) });
            }
            Kind::Token | Kind::InUrl { .. } => secrets.push(Secret::anywhere(text)),
        }
    }
    secrets.retain(|secret| !secret.value.is_empty());
    secrets
}

/// The password, and the token that HTTP's `Basic` makes of both.
fn login(user: &str, password: &str) -> Vec<Secret> {
    let token = BASE64_STANDARD.encode(format!("{}:{}", escapes::decoded(user), escapes::decoded(password)));
    vec![
        Secret::by_shape(password, Place::AsPasswordOf { user: user.into() }),
        Secret::by_shape(&token, Place::AsPassword { label: "Basic".into() }),
    ]
}

/// A secret may be a list of keys, a cookie or the lines of a private key, each of which can turn up alone.
fn generated_parts(value: &str) -> Vec<Secret> {
    if shape::is_url(value) {
        return Vec::new();
    }
    let is_token = |part: &&str| part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/_.~%-".contains(&byte));
    let parts = value.split([' ', '\r', '\n', ',', ';', '=', ':']).filter(|part| *part != value);
    parts.filter(is_token).filter(|part| shape::is_generated(part)).map(Secret::anywhere).collect()
}

impl Secret {
    fn anywhere(value: &str) -> Self {
        Self { value: value.into(), place: Place::Anywhere }
    }

    fn after_label(label: &str, value: &str) -> Self {
        Self { value: value.into(), place: Place::AsPassword { label: label.into() } }
    }

    fn labelled(label: &str, value: &str) -> Self {
        if shape::is_number(value) && name::is_of_measure(label) {
            return Self::after_label(label, value);
        }
        Self::by_shape(value, Place::AsPassword { label: label.into() })
    }

    /// A value that ordinary text may hold too is hidden only in `narrow_place`.
    fn by_shape(value: &str, narrow_place: Place) -> Self {
        let decoded = escapes::decoded(value);
        let place = if shape::is_ordinary(&decoded) {
            narrow_place
        } else if decoded.chars().count() < MIN_UNMISTAKABLE_LENGTH {
            Place::Word
        } else {
            Place::Anywhere
        };
        Self { value: value.into(), place }
    }
}

impl Place {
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
            Self::AsPasswordOf { user } => {
                let before_sign = before.strip_suffix(b":").or(before.strip_suffix(b"/"));
                after.starts_with(b"@")
                    && !user.is_empty()
                    && before_sign.is_some_and(|rest| rest.ends_with(user.as_bytes()))
            }
        }
    }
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
    let key = || {
        let to_colon = before.strip_suffix(b"\"")?.trim_ascii_end().strip_suffix(b"\":")?;
        str::from_utf8(to_colon.rsplit(|byte| *byte == b'"').next()?).ok()
    };
    after.starts_with(b"\"") && key().is_some_and(|key| name::hint_of_variable(key) == Hint::Secret)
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
