//! Finds passwords after `-p` and `-u`. These flags as often take a port, a package or a group, so the value decides.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::pattern::{as_text, pattern};
use super::shape;

pub struct Password<'a> {
    pub span: Range<usize>,
    /// `-p` gives none.
    pub user: Option<&'a str>,
}

/// `text` may be the value of the flag `name`, or hold flags itself.
pub fn find<'a>(name: &str, text: &'a str) -> Vec<Password<'a>> {
    static FLAG: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:^|\s)(-p|-u\b|--user\b)[ =]*["']?([^\s"']+)"#));
    let mut passwords = Vec::from_iter(password_after(name, text, 0));
    for captures in FLAG.captures_iter(text.as_bytes()) {
        let (Some(flag), Some(value)) = (captures.get(1), captures.get(2)) else { continue };
        passwords.extend(password_after(as_text(flag), as_text(value), value.start()));
    }
    passwords
}

/// `start` is where `value` stands in its text.
fn password_after<'a>(flag: &str, value: &'a str, start: usize) -> Option<Password<'a>> {
    let end = start + value.len();
    match flag {
        "-p" if shape::is_like_password(value) => Some(Password { span: start..end, user: None }),
        "-u" | "--user" => {
            let (user, password) = value.split_once(':')?;
            is_login(user, password).then_some(Password { span: end - password.len()..end, user: Some(user) })
        }
        _ => None,
    }
}

/// Not `1000:1000`, `node:node`, `localhost:8080/mcp`, a URL, a path or a placeholder.
fn is_login(user: &str, password: &str) -> bool {
    let is_user = user.chars().all(|letter| letter.is_alphanumeric() || "_.@+-\\".contains(letter));
    let is_place = password.starts_with("//")
        || password.starts_with('\\')
        || (password.contains(['/', ':']) && shape::is_readable(password));
    let is_placeholder = password.starts_with("${") || password.starts_with("{{");
    is_user && !is_place && !is_placeholder && !shape::is_ordinary(password)
}
