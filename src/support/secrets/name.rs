//! What the name of a variable, flag, header or parameter says about its value.

use crate::support::text;

const SECRET_WORDS: &[&str] =
    &["PASS", "PW", "PWD", "DBPASS", "PGPASS", "SSHPASS", "PAT", "JWT", "BEARER", "COOKIE", "AUTHORIZATION"];
/// These count at the end of a longer word too, as in `PGPASSWORD`.
const SECRET_ENDINGS: &[&str] = &[
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "SECRET",
    "TOKEN",
    "CREDENTIAL",
    "APIKEY",
    "ACCESSKEY",
    "SECRETKEY",
    "PRIVATEKEY",
];
/// A key may be a column's name, unless one of these comes before it.
const KINDS_OF_SECRET_KEY: &[&str] =
    &["API", "ACCESS", "PRIVATE", "SIGNING", "ENCRYPTION", "MASTER", "LICENSE", "AUTH", "ADMIN", "SUBSCRIPTION"];
const DOUBTFUL_WORDS: &[&str] = &["KEY", "SIG", "SIGNATURE", "WEBHOOK"];
/// A name that ends so tells about a secret, as `TOKEN_TYPE` does.
const DESCRIBING_WORDS: &[&str] = &[
    "URL",
    "URI",
    "ENDPOINT",
    "HOST",
    "DOMAIN",
    "NAME",
    "ID",
    "FILE",
    "PATH",
    "DIR",
    "TYPE",
    "MODE",
    "METHOD",
    "FIELD",
    "HEADER",
    "PREFIX",
    "SCOPE",
    "ISSUER",
    "AUDIENCE",
    "ALGORITHM",
    "PROVIDER",
    "STORE",
    "POLICY",
    "LENGTH",
    "LIMIT",
    "COUNT",
    "RATE",
    "TTL",
    "EXPIRY",
    "ENV",
    "VAR",
    "STDIN",
];
/// A long number under such a name is a time or an amount, as in `TOKEN_EXPIRES_AT`.
const MEASURING_WORDS: &[&str] = &[
    "AT",
    "TIME",
    "TIMESTAMP",
    "EXPIRE",
    "EXPIRY",
    "EXPIRATION",
    "ISSUED",
    "CREATED",
    "UPDATED",
    "MAX",
    "LIMIT",
    "COUNT",
    "AMOUNT",
    "BALANCE",
    "BUDGET",
];
const CONNECTION_WORDS: &[&str] = &["ORACLE", "ORA", "CONN", "CONNECT", "CONNECTION", "DSN", "USERID", "LOGON"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Hint {
    Nothing,
    /// The value decides: `STRIPE_KEY` holds a secret, and `PARTITION_KEY` does not.
    Doubtful,
    Secret,
}

/// Whole words only: `API_KEY` and `apiKey` are secrets, `KEYBOARD` is not.
pub fn hint(name: &str) -> Hint {
    let words = words_of(name);
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let Some(last) = words.last() else { return Hint::Nothing };

    let is_secret_key = |pair: &[&str]| KINDS_OF_SECRET_KEY.contains(&pair[0]) && singular(pair[1]) == "KEY";
    let names_a_secret =
        *last == "AUTH" || words.iter().any(|word| is_secret_word(word)) || words.windows(2).any(is_secret_key);
    // `MAX_TOKENS` counts a model's tokens.
    let describes = DESCRIBING_WORDS.contains(&singular(last)) || words.contains(&"MAX") || words[0] == "NO";
    if names_a_secret && !describes {
        Hint::Secret
    } else if names_a_secret || words.iter().any(|word| DOUBTFUL_WORDS.contains(&singular(word))) {
        Hint::Doubtful
    } else {
        Hint::Nothing
    }
}

/// As `hint`, but the shell's `PWD` is a folder, where a connection string's is a password.
pub fn hint_of_variable(name: &str) -> Hint {
    if name == "PWD" { Hint::Nothing } else { hint(name) }
}

pub fn is_secret_name(name: &str) -> bool {
    hint_of_variable(name) != Hint::Nothing
}

pub fn is_of_measure(name: &str) -> bool {
    has_any(name, MEASURING_WORDS)
}

/// Whether the name is one for the login to a database, as `ORACLE_CONN` is.
pub fn is_of_connection(name: &str) -> bool {
    has_any(name, CONNECTION_WORDS)
}

fn has_any(name: &str, known: &[&str]) -> bool {
    words_of(name).iter().any(|word| known.contains(&singular(word)))
}

/// In capitals.
fn words_of(name: &str) -> Vec<String> {
    let parted = text::split_camel_case(name);
    let parts = parted.split(|letter: char| !letter.is_ascii_alphabetic());
    parts.filter(|part| !part.is_empty()).map(str::to_ascii_uppercase).collect()
}

fn is_secret_word(word: &str) -> bool {
    let word = singular(word);
    SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
}

fn singular(word: &str) -> &str {
    if word.ends_with("SS") { word } else { word.strip_suffix('S').unwrap_or(word) }
}
