//! Which texts to hide for one named value.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::credentials::{self, Kind};
use super::match_rule::MatchRule;
use super::name::{self, Hint};
use super::{escapes, shape};

/// A value that the user named is hidden everywhere from this length.
pub const MIN_DECLARED_LENGTH: usize = 4;
/// From this length a password does not occur inside another word by chance.
const MIN_UNMISTAKABLE_LENGTH: usize = 8;

#[derive(Clone)]
pub struct Secret {
    pub value: String,
    pub rule: MatchRule,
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
        secrets.extend(lines_of(value));
    }
    for credential in credentials::find(name, value) {
        secrets.extend(secrets_of_credential(&value[credential.span], credential.kind, evidence));
    }
    secrets.retain(|secret| !secret.value.is_empty());
    secrets
}

/// Whether a variable's whole value is a secret that other text does not hold by chance.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    let secrets = secrets_in(name, value, Evidence::Name(name::hint_of_variable(name)));
    hides_everywhere(&secrets, value)
}

pub fn hides_everywhere(secrets: &[Secret], value: &str) -> bool {
    secrets.iter().any(|secret| secret.value == value && secret.rule == MatchRule::Anywhere)
}

/// `evidence` is for the whole value that holds the credential.
fn secrets_of_credential(text: &str, kind: Kind, evidence: Evidence) -> Vec<Secret> {
    match kind {
        Kind::Password { user } => login(user, text),
        Kind::Labelled { label } => {
            let mut secrets = vec![Secret::labelled(label, text)];
            secrets.extend(generated_parts(&escapes::decoded(text)));
            if let Some((user, password)) = credentials::decode_basic(text) {
                secrets.extend(login(&user, &password));
            }
            secrets
        }
        Kind::InUrl { start } if evidence == Evidence::Name(Hint::Nothing) => {
            vec![Secret { value: text.into(), rule: MatchRule::After(start.into()) }]
        }
        Kind::Token | Kind::InUrl { .. } => vec![Secret::anywhere(text)],
    }
}

/// The password, and the token that HTTP's `Basic` makes of both.
fn login(user: &str, password: &str) -> Vec<Secret> {
    let token = BASE64_STANDARD.encode(format!("{}:{}", escapes::decoded(user), escapes::decoded(password)));
    vec![
        Secret::by_shape(password, MatchRule::AsPasswordOf { user: user.into() }),
        Secret::by_shape(&token, MatchRule::AsPassword { label: "Basic".into() }),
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

/// A log may wrap or prefix each line of a secret. JSON's lines and a key's delimiters are the same for everybody.
fn lines_of(value: &str) -> Vec<Secret> {
    if !value.contains('\n') || value.trim_start().starts_with('{') {
        return Vec::new();
    }
    let is_telling = |line: &&str| line.len() >= MIN_UNMISTAKABLE_LENGTH && !line.starts_with("-----");
    value.lines().map(str::trim).filter(is_telling).map(Secret::anywhere).collect()
}

impl Secret {
    fn anywhere(value: &str) -> Self {
        Self { value: value.into(), rule: MatchRule::Anywhere }
    }

    fn after_label(label: &str, value: &str) -> Self {
        Self { value: value.into(), rule: MatchRule::AsPassword { label: label.into() } }
    }

    fn labelled(label: &str, value: &str) -> Self {
        if shape::is_number(value) && name::is_of_measure(label) {
            return Self::after_label(label, value);
        }
        Self::by_shape(value, MatchRule::AsPassword { label: label.into() })
    }

    /// A value that ordinary text may hold too is hidden only in `narrow_place`.
    fn by_shape(value: &str, narrow_place: MatchRule) -> Self {
        let decoded = escapes::decoded(value);
        let rule = if shape::is_ordinary(&decoded) {
            narrow_place
        } else if decoded.chars().count() < MIN_UNMISTAKABLE_LENGTH {
            MatchRule::Word
        } else {
            MatchRule::Anywhere
        };
        Self { value: value.into(), rule }
    }
}
