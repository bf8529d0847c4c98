//! Finds the credentials inside a value, such as a URL, a connection string or a header.

use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex::bytes::Regex;

use super::name::{self, Hint};
use super::pattern::{as_text, pattern};
use super::{flag, login, shape};

pub struct Credential<'a> {
    pub span: Range<usize>,
    pub kind: Kind<'a>,
}

pub enum Kind<'a> {
    /// In `user:password@host`.
    Password { user: &'a str },
    /// After a label that names a secret, as in `Password=…`.
    Labelled { label: &'a str },
    /// It is known by its own form, or by its form and its place.
    Token,
    /// A generated part of a URL's path or query, which may as well be an id. `start` is the URL from its host to there.
    InUrl { start: &'a str },
}

/// `name` is that of the variable or flag whose value `text` is.
pub fn find<'a>(name: &str, text: &'a str) -> Vec<Credential<'a>> {
    let mut found = Vec::new();
    find_logins(name, text, &mut found);
    find_after_scheme(text, &mut found);
    find_labelled(text, &mut found);
    find_after_flags(name, text, &mut found);
    found.extend(issued(text.as_bytes()).map(|span| Credential { span, kind: Kind::Token }));
    find_in_urls(text, &mut found);
    found
}

/// Whether a whole value is a secret, given what its name says.
pub fn is_secret(hint: Hint, value: &str) -> bool {
    match hint {
        Hint::Nothing => false,
        Hint::Doubtful if shape::is_number(value) => shape::is_longer_than_an_id(value),
        Hint::Doubtful => shape::is_generated(value) && !shape::is_url(value) && !shape::is_path(value),
        Hint::Secret => !value.is_empty() && !shape::is_switch(value) && !shape::is_surely_path(value),
    }
}

/// The user and the password in what follows `Basic`.
pub fn decode_basic(token: &str) -> Option<(String, String)> {
    let decoded = String::from_utf8(BASE64_STANDARD.decode(token).ok()?).ok()?;
    let (user, password) = decoded.split_once(':')?;
    Some((user.into(), password.into()))
}

fn find_logins<'a>(name: &str, text: &'a str, found: &mut Vec<Credential<'a>>) {
    for login in login::find(name, text) {
        let user = &text[login.user.clone()];
        if let Some(span) = login.password.filter(|span| !span.is_empty()) {
            found.push(Credential { span, kind: Kind::Password { user } });
        }
        if shape::is_generated(user) && !user.contains('@') {
            found.push(Credential { span: login.user, kind: Kind::Token });
        }
    }
}

fn find_after_flags<'a>(name: &str, text: &'a str, found: &mut Vec<Credential<'a>>) {
    for password in flag::find(name, text) {
        let kind = password.user.map_or(Kind::Token, |user| Kind::Password { user });
        found.push(Credential { span: password.span, kind });
    }
}

fn find_after_scheme<'a>(text: &'a str, found: &mut Vec<Credential<'a>>) {
    static SCHEME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i:\b(bearer|basic))(?: +|%20)([^\s"',;&]+)"#));
    for captures in SCHEME.captures_iter(text.as_bytes()) {
        let (Some(scheme), Some(token)) = (captures.get(1), captures.get(2)) else { continue };
        let is_credential = if as_text(scheme).eq_ignore_ascii_case("basic") {
            decode_basic(as_text(token)).is_some()
        } else {
            !is_prose(text, token.range())
        };
        if is_credential {
            found.push(Credential { span: token.range(), kind: Kind::Labelled { label: as_text(scheme) } });
        }
    }
}

fn find_labelled<'a>(text: &'a str, found: &mut Vec<Credential<'a>>) {
    // A colon with no quote or space beside it is more often that of a port or an ARN, so it counts only at the start.
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        let before_sign = r#"([A-Za-z0-9_-]+)(?:["']? *= *|["']: *|: +)"#;
        let at_start = "^([A-Za-z0-9_-]+):";
        let flag = "(--[a-z-]+) +";
        pattern(&[before_sign, at_start, flag].join("|"))
    });
    for captures in LABEL.captures_iter(text.as_bytes()) {
        let Some(whole) = captures.get(0) else { continue };
        let Some(label) = captures.iter().skip(1).flatten().next() else { continue };
        let hint = name::hint(as_text(label));
        if hint == Hint::Nothing {
            continue;
        }
        let span = value_span(text, label.start(), whole.end());
        let value = &text[span.clone()];
        // As in `Authorization: Bearer …` and `token:password@host`.
        let is_found = found.iter().any(|known| span.contains(&known.span.start) || known.span.start == span.end + 1);
        let is_prose = !as_text(whole).contains('=') && is_prose(text, span.clone());
        let is_next_flag = text[whole.end()..].starts_with("--") && as_text(whole).ends_with(' ');
        if !is_found && !is_prose && !is_next_flag && is_secret(hint, value) {
            found.push(Credential { span, kind: Kind::Labelled { label: as_text(label) } });
        }
    }
}

/// Where a labelled value ends depends on the kind of text that it stands in.
fn value_span(text: &str, label_start: usize, start: usize) -> Range<usize> {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\{(?:[^}"]|\}\})*\})"#));
    let rest = &text[start..];
    if let Some(quoted) = QUOTED.find(rest.as_bytes()) {
        return start + 1..start + quoted.end() - 1;
    }
    let ends = ends_of_value(&text[..label_start], rest);
    let value = rest.split(ends).next().unwrap_or_default();
    start..start + value.trim_end().len()
}

/// The characters that end a value without quotes.
fn ends_of_value(before_label: &str, rest: &str) -> &'static [char] {
    let is_in_query = before_label.ends_with(['?', '&']);
    let is_in_connection_string =
        before_label.trim_end().ends_with(';') || (before_label.is_empty() && rest.contains(';'));
    let is_in_list = before_label.ends_with([',', '"']);
    if is_in_query {
        &['&', '#', '"', ' ', '\n']
    } else if is_in_connection_string {
        &[';', '"', '\n']
    } else if is_in_list {
        &[',', '"', '{', '[', '}', ' ', '\n']
    } else {
        &['"', ' ', '\n']
    }
}

/// A word with more words after it, as in a commit message that a CI job holds in a variable.
fn is_prose(text: &str, span: Range<usize>) -> bool {
    let goes_on = text[span.end..].strip_prefix(' ').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
    let word = &text[span];
    goes_on && word.chars().all(char::is_alphabetic) && shape::is_words(word)
}

/// Tokens that their issuers made recognisable.
pub fn issued(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    static ISSUED: LazyLock<Regex> = LazyLock::new(|| {
        let prefixes = "sk-|[sr]k_live_|[sr]k_test_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|AIza";
        let web_token = r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]+";
        pattern(&format!(r"\b(?:(?:{prefixes})[\w-]{{20,}}|{web_token})"))
    });
    let whole_words = ISSUED.find_iter(text).filter(|token| !text[..token.start()].ends_with(b"-"));
    whole_words.filter(|token| !shape::is_readable(as_text(*token))).map(|token| token.range())
}

fn find_in_urls<'a>(text: &'a str, found: &mut Vec<Credential<'a>>) {
    static URL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:https?|wss?)://(?:[^/\s"]*@)?([^/?\s"]+)([^\s"',]*)"#));
    static PART: LazyLock<Regex> = LazyLock::new(|| pattern(r"/([^/?#&]+)|[?&#][^=&]*=([^&#]+)"));
    for url in URL.captures_iter(text.as_bytes()) {
        let (Some(host), Some(rest)) = (url.get(1), url.get(2)) else { continue };
        for part in PART.captures_iter(rest.as_bytes()).filter_map(|captures| captures.get(1).or(captures.get(2))) {
            let span = rest.start() + part.start()..rest.start() + part.end();
            let is_found = found.iter().any(|known| match known.kind {
                // What looks like the start of the path may be the end of a password.
                Kind::Password { .. } => known.span.contains(&span.start),
                _ => known.span == span,
            });
            if !is_found && shape::is_generated(as_text(part)) && !shape::is_url(as_text(part)) {
                found.push(Credential { kind: Kind::InUrl { start: &text[host.start()..span.start] }, span });
            }
        }
    }
}
