//! The values that must not reach a model, the output or a file.

use std::borrow::Cow;
use std::sync::{Arc, PoisonError, RwLock};

use serde_json::Value;

pub const MARK: &str = "[redacted]";
/// Shorter values are too likely to be ordinary words of a result.
const MIN_GUESSED_LENGTH: usize = 12;
const MIN_NAMED_LENGTH: usize = 4;
const SECRET_WORDS: [&str; 9] =
    ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "PASSPHRASE", "CREDENTIAL"];

/// Clones share one set, so a token that is learnt mid-run is hidden everywhere.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Vec<String>>>);

impl Secrets {
    /// Adds a variable's value if its name says that it is a secret.
    pub fn add_variable(&self, name: &str, value: &str) {
        if is_secret_name(name) {
            self.add_likely(value);
        }
    }

    /// Adds the secrets among a server's arguments and its own variables.
    pub fn add_command_line(&self, args: &[String], env: &std::collections::BTreeMap<String, String>) {
        let flags = args.windows(2).filter(|pair| pair[0].starts_with('-') && !pair[0].contains('='));
        let named = flags.map(|pair| (&*pair[0], &*pair[1])).chain(args.iter().filter_map(|arg| arg.split_once('=')));
        for (name, value) in named.chain(env.iter().map(|(name, value)| (&**name, &**value))) {
            self.add_variable(name, value);
        }
    }

    /// What to tell the user once every server of the run has been resolved.
    pub fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// Adds a key or a header's value, unless it is short, a number or a path.
    pub fn add_likely(&self, value: &str) {
        let value = value.trim();
        if value.chars().count() >= MIN_GUESSED_LENGTH && !is_number(value) && !is_path(value) {
            self.add(value);
        }
    }

    /// Adds a value that the user named as a secret.
    pub fn add(&self, value: &str) {
        let value = value.trim();
        if value.len() < MIN_NAMED_LENGTH || self.values().iter().any(|known| known == value) {
            return;
        }
        // Tools often return JSON text, sometimes within JSON, where the value stands escaped.
        let once = escaped(value);
        let mut values = self.0.write().unwrap_or_else(PoisonError::into_inner);
        values.extend([escaped(&once), once, value.to_owned()]);
        values.sort();
        values.dedup();
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let values = self.values();
        let present = values.iter().filter(|value| text.contains(value.as_str()));
        let spans: Vec<_> =
            present.flat_map(|value| text.match_indices(value.as_str()).map(|(at, _)| at..at + value.len())).collect();
        if spans.is_empty() {
            return text.into();
        }
        crate::text::replace_spans(text, spans, |_| MARK.into()).into()
    }

    fn values(&self) -> std::sync::RwLockReadGuard<'_, Vec<String>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}

fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Whole parts only: `API_KEY` and `apiKey` are secrets, `KEYBOARD` is not.
fn is_secret_name(name: &str) -> bool {
    let parted = crate::text::split_camel_case(name).to_ascii_uppercase();
    // libpq's variable has no separator.
    name == "PGPASSWORD"
        || parted.split(|letter: char| !letter.is_ascii_alphabetic()).any(|part| {
            SECRET_WORDS.contains(&part) || part.strip_suffix('S').is_some_and(|one| SECRET_WORDS.contains(&one))
        })
}

fn is_number(value: &str) -> bool {
    value.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
}

fn is_path(value: &str) -> bool {
    // One base64 secret in 64 starts with a slash; unlike a path it mixes cases and digits with no dot or dash.
    let holds = |class: fn(&u8) -> bool| value.as_bytes().iter().any(class);
    let base64 = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
        && holds(u8::is_ascii_digit)
        && value.bytes().filter(u8::is_ascii_uppercase).count() * 5 >= value.len();
    let rooted = ["/", "./", "../", "~/", ".\\", "\\\\"].iter().any(|start| value.starts_with(start));
    (rooted && !base64) || value.get(1..3) == Some(":\\") || std::path::Path::new(value).exists()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn hides(name: &str, value: &str) -> bool {
        let secrets = Secrets::default();
        secrets.add_variable(name, value);
        secrets.redact(value) == MARK
    }

    #[test]
    fn takes_only_what_is_named_and_shaped_like_a_secret() {
        for name in ["OPENAI_API_KEY", "apiKey", "db-password", "API_KEYS", "TOKEN2", "PGPASSWORD"] {
            assert!(hides(name, "abcd-efgh-ijkl"), "{name}");
        }
        assert!(hides("AWS_SECRET_ACCESS_KEY", "/K7MDENG+bPxRfiCYzQ8wJalrXUtnFEMI"));
        assert!(!hides("KEYBOARD", "abcd-efgh-ijkl") && !hides("MONKEY", "abcd-efgh-ijkl"));
        for value in ["5000", "5000000000000000", "short", "/etc/ssl/private/site", "C:\\keys\\site.pem"] {
            assert!(!hides("MAX_TOKENS", value), "{value}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_secret_survives_in_text_or_json(values in prop::collection::vec("[ab\"\\\\é]{12,14}", 1..4), gap in "[ab ]{0,3}") {
            let secrets = Secrets::default();
            values.iter().for_each(|value| secrets.add(value));
            let text = values.join(&gap);
            let data = [secrets.redact(&text).into_owned(), secrets.redact(&Value::from(text).to_string()).into_owned()];
            for value in &values {
                prop_assert!(data.iter().all(|text| !text.contains(value) && !text.contains(&escaped(value))));
            }
        }
    }
}
