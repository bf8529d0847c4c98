//! The server as a suite records it: as it was given, but with `${VAR}` in place of each secret.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::environment::Environment;
use crate::secrets::Secrets;
use crate::spec::ServerSpec;

pub struct RecordedServer {
    pub value: Value,
    /// The variables that now stand for secrets which no variable held.
    pub to_set: Vec<String>,
}

/// Also adds what it finds to the environment's secrets.
pub fn record_server(spec: &ServerSpec, environment: &Environment) -> RecordedServer {
    let mut scrubber = Scrubber { environment, made_up: Vec::new() };
    let value = match spec {
        ServerSpec::Locator(locator) => scrubber.word("", locator).into(),
        ServerSpec::Settings(settings) => {
            let places = [("command", &settings.command), ("path", &settings.path), ("url", &settings.url)];
            let places = places.into_iter().filter_map(|(key, word)| Some((key, scrubber.word("", word.as_ref()?))));
            let mut value: Value = places.collect();
            let flags = std::iter::once("").chain(settings.args.iter().map(String::as_str));
            let args: Vec<_> = flags.zip(&settings.args).map(|(flag, word)| scrubber.word(flag, word)).collect();
            if !args.is_empty() {
                value["args"] = json!(args);
            }
            value
        }
    };
    RecordedServer { value, to_set: (0..scrubber.made_up.len()).map(made_up_name).collect() }
}

fn made_up_name(index: usize) -> String {
    if index == 0 { "MCP_SERVER_SECRET".into() } else { format!("MCP_SERVER_SECRET_{}", index + 1) }
}

fn is_secret(name: &str, value: &str) -> bool {
    let probe = Secrets::default();
    probe.add_variable(name, value);
    probe.redact(value) != value
}

struct Scrubber<'a> {
    environment: &'a Environment,
    made_up: Vec<String>,
}

impl Scrubber<'_> {
    /// `before` is the word that precedes this one on the command line.
    fn word(&mut self, before: &str, word: &str) -> String {
        static CREDENTIAL: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"://[^/:@\s]*:([^/\s]+)@|(?:Bearer|Basic) +(\S+)").expect("a fixed pattern"));
        static LABEL: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"([A-Za-z0-9_-]+)"?(?:=|: *)"?"#).expect("a fixed pattern"));
        let mut known: Vec<_> = self.environment.vars.iter().filter(|(name, value)| is_secret(name, value)).collect();
        known.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        let word = known
            .iter()
            .fold(word.to_owned(), |word, (name, value)| word.replace(value.trim(), &format!("${{{name}}}")));
        if before.starts_with('-') && !before.contains('=') && !word.starts_with('-') && is_secret(before, &word) {
            return self.variable_for(&word);
        }
        let credentials =
            CREDENTIAL.captures_iter(&word).filter_map(|found| Some(found.get(1).or(found.get(2))?.range()));
        let labelled = LABEL.captures_iter(&word).filter_map(|found| {
            let start = found.get(0)?.end();
            let value = word[start..].split([' ', '&', ';', '"']).next()?;
            is_secret(&found[1], value).then_some(start..start + value.len())
        });
        crate::text::replace_spans(&word, credentials.chain(labelled).collect(), |secret| self.variable_for(secret))
    }

    fn variable_for(&mut self, secret: &str) -> String {
        if secret.contains("${") {
            return secret.to_owned();
        }
        self.environment.secrets.add_likely(secret);
        let index = self.made_up.iter().position(|known| known == secret).unwrap_or_else(|| {
            self.made_up.push(secret.to_owned());
            self.made_up.len() - 1
        });
        format!("${{{}}}", made_up_name(index))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::ServerSettings;

    fn recorded(line: &str) -> String {
        let vars = [("SHOP_TOKEN".into(), "known-secret-value".into())].into();
        let settings = ServerSettings { args: shlex::split(line).unwrap(), ..Default::default() };
        let server = record_server(&ServerSpec::Settings(settings.into()), &Environment { vars, ..Default::default() });
        serde_json::from_value::<Vec<String>>(server.value["args"].clone()).unwrap().join(" ")
    }

    #[test]
    fn puts_a_variable_in_place_of_each_secret() {
        for (given, expected) in [
            ("x=known-secret-value", "x=${SHOP_TOKEN}"),
            ("--token known-secret-value", "--token ${SHOP_TOKEN}"),
            ("--api-key typed-secret-value", "--api-key ${MCP_SERVER_SECRET}"),
            ("postgres://me:pw@db/shop", "postgres://me:${MCP_SERVER_SECRET}@db/shop"),
            (
                "https://h:8/mcp?a=1&apiKey=typed-secret-value&b=2",
                "https://h:8/mcp?a=1&apiKey=${MCP_SERVER_SECRET}&b=2",
            ),
            ("--url=https://h/?key=typed-secret-value", "--url=https://h/?key=${MCP_SERVER_SECRET}"),
            ("--env=API_KEY=typed-secret-value", "--env=API_KEY=${MCP_SERVER_SECRET}"),
            (
                "-H 'Authorization: Bearer abc' KEY=typed-secret-value",
                "-H Authorization: Bearer ${MCP_SERVER_SECRET} KEY=${MCP_SERVER_SECRET_2}",
            ),
        ] {
            assert_eq!(recorded(given), expected);
        }
        let plain = "--max-tokens 5000 --key-file /etc/shop/site.pem --no-token --verbose-logging-on";
        assert_eq!(recorded(plain), plain);
    }
}
