//! Finds a user and a password in front of a host, as in `user:password@host`.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use super::pattern::{as_text, pattern};
use super::{name, shape};

pub struct Login {
    pub user: Range<usize>,
    /// Empty in `user:@host`.
    pub password: Option<Range<usize>>,
}

/// `name` is that of the variable or flag whose value `text` is.
pub fn find(name: &str, text: &str) -> Vec<Login> {
    if !text.contains('@') {
        return Vec::new();
    }
    let mut logins = find_in_urls(text);
    logins.extend(find_without_scheme(text));
    logins.extend(find_for_oracle(name, text));
    logins
}

/// People leave `@`, `/` and `?` in a password unescaped, so a URL parser would miss or halve it.
fn find_in_urls(text: &str) -> Vec<Login> {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        let with_mail_address = r#"([^/:@\s\["]+@[\w.-]+):([^/?,"\s]+)"#;
        let with_user = r#"([^/:@\s\["]*)(?::([^/?,"\s]*|[^@\s]+))?"#;
        pattern(&format!("://(?:{with_mail_address}|{with_user})@"))
    });
    let mut logins = Vec::new();
    for login in LOGIN.captures_iter(text.as_bytes()).filter_map(|captures| login_of(&captures)) {
        logins.extend(with_longer_password(text, &login));
        // The shorter reading counts too, since it is the right one if the later `@` was a part of the path after all.
        logins.push(login);
    }
    logins
}

/// The login whose password runs on to the last `@` that may belong to it, if there is a later one.
fn with_longer_password(text: &str, login: &Login) -> Option<Login> {
    let password = login.password.as_ref()?;
    let mut end = password.end;
    while let Some(length) = more_of_password(&text[end + 1..]) {
        end += 1 + length;
    }
    (end > password.end).then(|| Login { user: login.user.clone(), password: Some(password.start..end) })
}

/// The length of what `rest` holds before its first `@`, unless that is plainly a host and what follows one.
fn more_of_password(rest: &str) -> Option<usize> {
    static AFTER_PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
        let host = r"^(?:localhost|[\w.-]+\.[a-z]{2,}|[\d.]{7,15}|[\w.-]+:\d{2,5}|\[[\w:]+\](?::\d+)?)[/?,;]";
        let parameter = r"[?;][\w.-]+=";
        let package_scope = r"^[\w.-]+/(?:[\w.-]+/)*$";
        let end_of_url = r#"[\s"]|',|://"#;
        pattern(&[host, parameter, package_scope, end_of_url].join("|"))
    });
    let (before_sign, _) = rest.split_once('@')?;
    (!AFTER_PASSWORD.is_match(before_sign.as_bytes())).then_some(before_sign.len())
}

/// A proxy's address, Go's MySQL driver and Oracle's JDBC driver have no `//`.
fn find_without_scheme(text: &str) -> Vec<Login> {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"jdbc:oracle:\w+:(\w+)/(\S+)@|^([\w.%-]+):([^/\s]\S*)@(?:tcp\(|unix\(|[\w.-]+:\d{2,5}(?:/|$))")
    });
    LOGIN.captures_iter(text.as_bytes()).filter_map(|captures| login_of(&captures)).collect()
}

/// The first group that took part is the user, and the second is the password. `host:8080/path@` is no login.
fn login_of(captures: &Captures) -> Option<Login> {
    static PORT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^\d{1,5}[/?,;"]"#));
    let mut groups = captures.iter().skip(1).flatten();
    let user = groups.next()?;
    let password = groups.next();
    if password.is_some_and(|password| PORT.is_match(password.as_bytes())) {
        return None;
    }
    Some(Login { user: user.range(), password: password.map(|password| password.range()) })
}

/// `user/password@database`. As `owner/repository@branch` has that form too, the address, the name or the password
/// must tell them apart.
fn find_for_oracle(name: &str, text: &str) -> Vec<Login> {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        let start = r#"(?:^|[\s"'])(?:(?<label>[\w-]+)=["']?)?"#;
        let address = r#"//[\w\[]|tcps?://|\((?i:description)|[\w.-]+:\d{2,5}(?:[/:\s"']|$)"#;
        let alias = r#"[\w.-]+(?:/[\w.-]+)?(?:[\s"']|$)"#;
        pattern(&format!(r"{start}(?<user>[A-Za-z][\w$#]*)/(?<password>\S+)@(?:(?<address>{address})|{alias})"))
    });
    let mut logins = Vec::new();
    for captures in LOGIN.captures_iter(text.as_bytes()) {
        let (Some(user), Some(password)) = (captures.name("user"), captures.name("password")) else { continue };
        let label = captures.name("label").map_or(name, as_text);
        let is_generated = shape::is_generated(as_text(password)) && !as_text(password).contains(['/', '-', '.', '_']);
        if captures.name("address").is_some() || name::is_of_connection(label) || is_generated {
            logins.push(Login { user: user.range(), password: Some(password.range()) });
        }
    }
    logins
}
