//! The server as a suite records it: as it was given, but with `${VAR}` in place of each secret.

use std::ops::Range;

use indexmap::IndexSet;
use serde_json::{Map, Value};

use crate::suite::{Auth, ServerSettings, ServerSpec};
use crate::support::environment::Environment;
use crate::support::{secrets, text};

pub struct RecordedServer {
    pub value: Value,
    /// The variables that now stand for secrets which no variable held.
    pub to_set: Vec<String>,
}

/// Also adds what it finds to the environment's secrets.
pub fn record_server(spec: &ServerSpec, environment: &Environment) -> RecordedServer {
    let mut replacer = SecretReplacer { environment, new_secrets: IndexSet::new() };
    let value = match spec {
        ServerSpec::Locator(locator) => replacer.word("", locator).into(),
        ServerSpec::Settings(settings) => replacer.settings(settings),
    };
    RecordedServer { value, to_set: (0..replacer.new_secrets.len()).map(new_variable_name).collect() }
}

fn new_variable_name(index: usize) -> String {
    if index == 0 { "MCP_SERVER_SECRET".into() } else { format!("MCP_SERVER_SECRET_{}", index + 1) }
}

/// A long generated word with no flag before it, which is no file, package or address.
fn is_bare_token(before: &str, word: &str) -> bool {
    const MIN_LENGTH: usize = 20;
    let is_one_word = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    let is_alone = !before.is_empty() && !before.starts_with('-') && !word.starts_with('-');
    is_alone && is_one_word && word.len() >= MIN_LENGTH && secrets::is_generated(word) && !secrets::is_readable(word)
}

struct SecretReplacer<'a> {
    environment: &'a Environment,
    /// The secrets that no variable held, in the order of the variables that now stand for them.
    new_secrets: IndexSet<String>,
}

impl SecretReplacer<'_> {
    fn settings(&mut self, settings: &ServerSettings) -> Value {
        let mut fields = Map::new();
        for (key, word) in [("command", &settings.command), ("path", &settings.path), ("url", &settings.url)] {
            if let Some(word) = word {
                fields.insert(key.into(), self.word("", word).into());
            }
        }
        let mut args = Vec::new();
        let mut before = settings.command.as_deref().or(settings.path.as_deref()).unwrap_or_default();
        for arg in &settings.args {
            args.push(self.word(before, arg));
            before = arg;
        }
        if !args.is_empty() {
            fields.insert("args".into(), args.into());
        }
        if !settings.headers.is_empty() {
            let headers = settings.headers.iter().map(|(name, value)| (name, self.header(name, value)));
            fields.insert("headers".into(), headers.collect());
        }
        if let Some(auth) = &settings.auth {
            fields.insert("auth".into(), self.auth(auth));
        }
        if let Some(dispatcher) = &settings.dispatcher {
            fields.insert("dispatcher".into(), serde_json::json!(dispatcher));
        }
        fields.into()
    }

    /// Any header may be a credential, so only plain words under a plain name are kept.
    fn header(&mut self, name: &str, value: &str) -> String {
        let is_hidden = self.environment.secrets.redact(value) != value;
        if value.is_empty() || (!is_hidden && !secrets::is_secret_name(name) && secrets::is_readable(value)) {
            return value.to_owned();
        }
        match value.split_once(' ') {
            Some((scheme @ ("Bearer" | "Basic"), token)) => format!("{scheme} {}", self.variable_for(token.trim())),
            _ => self.variable_for(value),
        }
    }

    fn auth(&mut self, auth: &Auth) -> Value {
        let recorded = Auth {
            command: auth.command.as_deref().map(|command| self.shell_command(command)),
            client_secret: auth.client_secret.as_deref().map(|secret| self.variable_for(secret)),
            refresh_token: auth.refresh_token.as_deref().map(|token| self.variable_for(token)),
            params: auth
                .params
                .iter()
                .map(|(name, value)| (name.clone(), self.word(&format!("--{name}"), value)))
                .collect(),
            ..auth.clone()
        };
        let Value::Object(mut fields) = serde_json::json!(recorded) else { return Value::Null };
        fields.retain(|_, value| !value.is_null());
        fields.into()
    }

    fn shell_command(&mut self, command: &str) -> String {
        let mut words = Vec::new();
        let mut before = "";
        for word in command.split(' ') {
            let bare = word.trim_matches(['"', '\'']);
            let is_hidden = self.environment.secrets.redact(bare) != bare;
            words.push(if is_hidden { self.variable_for(bare) } else { self.word(before, word) });
            before = word;
        }
        words.join(" ")
    }

    /// `before` is the word that precedes this one on the command line.
    fn word(&mut self, before: &str, word: &str) -> String {
        let mut spans = secrets::spans_in_argument(before, word);
        if is_bare_token(before, word) {
            spans.push(0..word.len());
        }
        for (name, value) in &self.environment.vars {
            let value = value.trim();
            let is_whole_word = value == word && !spans.is_empty();
            if word.contains(value) && (is_whole_word || secrets::is_secret_variable(name, value)) {
                spans.extend(word.match_indices(value).map(|(at, _)| at..at + value.len()));
            }
        }
        text::replace_spans(word, merged(spans), |secret| self.variable_for(secret))
    }

    fn variable_for(&mut self, secret: &str) -> String {
        if secret.contains("${") {
            return secret.to_owned();
        }
        // A plain word may be the value of an unrelated variable, such as USER.
        let is_distinctive = !secrets::is_readable(secret) || secret.contains("://");
        for (name, value) in &self.environment.vars {
            if value.trim() == secret && (is_distinctive || secrets::is_secret_name(name)) {
                return format!("${{{name}}}");
            }
        }
        let (index, _) = self.new_secrets.insert_full(secret.to_owned());
        let name = new_variable_name(index);
        self.environment.secrets.add_credential(&name, secret);
        format!("${{{name}}}")
    }
}

/// Spans that overlap become one, so that each variable stands for all the text that it replaces.
fn merged(mut spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
    spans.sort_by_key(|span| span.start);
    let mut merged: Vec<Range<usize>> = Vec::new();
    for span in spans {
        match merged.last_mut() {
            Some(last) if span.start < last.end => last.end = last.end.max(span.end),
            _ => merged.push(span),
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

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
            ("--password pw", "--password ${MCP_SERVER_SECRET}"),
            ("https://h/s/a8f3k2m9x7q1b5/mcp", "https://h/s/${MCP_SERVER_SECRET}/mcp"),
            ("Server=db;Pwd=pw;Port=1", "Server=db;Pwd=${MCP_SERVER_SECRET};Port=1"),
            ("stdio a8f3k2m9x7q1b5a8f3k2m9", "stdio ${MCP_SERVER_SECRET}"),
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
