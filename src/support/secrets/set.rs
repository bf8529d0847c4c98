//! The set of a run's secrets, which grows as variables, servers and models become known.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::matcher::Matcher;
use super::name::{self, Hint};
use super::secret::{self, Evidence, MIN_DECLARED_LENGTH, Secret};
use super::{argument, mark, restore, shape};
use crate::support::sync::locked;
use crate::support::text;

/// Hiding these would blank `application/json` in every result.
const PUBLIC_HEADERS: [&str; 3] = ["accept", "content-type", "user-agent"];
/// Earlier releases hid any value of this length under a name like a secret's.
const MIN_FORMERLY_HIDDEN_LENGTH: usize = 12;

/// Clones share one set, so a token that is learnt mid-run is hidden everywhere.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// Only those that hold a secret. They are kept by source because `not_secret` is known later than the variables.
    sources: IndexMap<Source, Vec<Secret>>,
    /// The names in `redact`, each with the length of its shortest value once it has been seen set.
    declared: BTreeMap<String, Option<usize>>,
    exempt_names: BTreeSet<String>,
    exempt_values: BTreeSet<String>,
    formerly_hidden: BTreeSet<String>,
    /// The names of variables from which a model of the run takes a key.
    model_variables: BTreeSet<String>,
    /// Built at the first use after a change.
    matcher: Option<Arc<Matcher>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Source {
    name: String,
    value: String,
    evidence: Evidence,
}

impl Secrets {
    /// Applies a suite's `redact` and `not_secret`, to `variables` and to whatever is added later.
    pub fn declare(&self, redact: &[String], not_secret: &[String], variables: &BTreeMap<String, String>) {
        let mut state = locked(&self.0);
        for name in redact {
            state.declared.entry(name.clone()).or_default();
        }
        for name in not_secret {
            state.exempt_names.insert(name.clone());
            // A server may be given the value under another name.
            if let Some(value) = variables.get(name) {
                state.exempt_values.insert(value.trim().to_owned());
            }
            state.matcher = None;
        }
        for (name, value) in redact.iter().filter_map(|name| variables.get_key_value(name)) {
            state.add(name, value, Evidence::Declared);
        }
    }

    /// Adds a variable's value if its name says that it is a secret, and in any case the credentials inside it.
    pub fn add_variable(&self, name: &str, value: &str) {
        locked(&self.0).add(name, value, Evidence::Name(name::hint_of_variable(name)));
    }

    /// Adds the secrets among a server's arguments and its own variables.
    pub fn add_command_line(&self, args: &[String], env: &BTreeMap<String, String>) {
        for (name, value) in env {
            self.add_variable(name, value);
        }
        let mut before = "";
        for arg in args {
            match argument::named_value(before, arg) {
                Some((name, start)) => {
                    self.add_variable(name, &arg[start..]);
                    self.add_address(name, &arg[start..]);
                }
                None => self.add_address("argument", arg),
            }
            before = arg;
        }
    }

    /// Adds the credentials in the URL of a server or a model, which include a token in its path.
    pub fn add_address(&self, name: &str, url: &str) {
        locked(&self.0).add(name, url, Evidence::Address);
    }

    /// Any header that a user sets may be a credential, so a generated value counts whatever its name is.
    pub fn add_header(&self, name: &str, value: &str) {
        let hint = match name::hint(name) {
            Hint::Nothing if !PUBLIC_HEADERS.contains(&name.to_ascii_lowercase().as_str()) => Hint::Doubtful,
            hint => hint,
        };
        locked(&self.0).add(name, value, Evidence::Name(hint));
    }

    /// Adds a password or a key, whatever its name suggests.
    pub fn add_credential(&self, name: &str, value: &str) {
        locked(&self.0).add(name, value, Evidence::Name(Hint::Secret));
    }

    /// Adds a model's `api_key`.
    pub fn add_likely(&self, value: &str) {
        self.add_credential("api_key", value);
    }

    /// Adds a token that a server's `auth` gave.
    pub fn add(&self, value: &str) {
        locked(&self.0).add("auth", value, Evidence::Declared);
    }

    pub fn add_model_variable(&self, name: &str) {
        locked(&self.0).model_variables.insert(name.into());
    }

    pub fn is_model_variable(&self, name: &str) -> bool {
        locked(&self.0).model_variables.contains(name)
    }

    /// What to tell the user once every server of the run has been resolved.
    pub fn warnings(&self) -> Vec<String> {
        let state = locked(&self.0);
        state.declared.iter().filter_map(|(name, length)| warning_for_declared(name, *length)).collect()
    }

    /// Values that are no secret, but that an earlier release may have replaced by a mark in a recording.
    pub fn formerly_hidden(&self) -> Vec<String> {
        locked(&self.0).formerly_hidden.iter().cloned().collect()
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let matcher = self.matcher();
        let found = matcher.find(text);
        if found.is_empty() {
            return text.into();
        }
        let spans = found.iter().map(|secret| secret.span.clone()).collect();
        // The spans are in order and apart, so each takes the next mark.
        let mut marks = found.iter().map(|secret| secret.mark.as_ref());
        text::replace_spans(text, spans, |_| marks.next().unwrap_or(mark::BARE).into()).into()
    }

    /// The mark for the value of a JSON field, where only its key shows that it is a password.
    pub fn mark_for_field(&self, key: &str, value: &str) -> Option<String> {
        let matcher = self.matcher();
        if !matcher.is_secret(value) {
            return None;
        }
        let field = format!("\"{key}\":\"{value}\"");
        let found = matcher.find(&field);
        let last = found.last()?;
        let ends_at_quote = last.span.end == field.len() - 1;
        ends_at_quote.then(|| last.mark.to_string())
    }

    /// Puts back the secrets whose marks a model repeated in a call. `given` is what the model was given, as it was
    /// before redaction.
    pub fn restore_arguments(&self, arguments: &mut Value, given: &[&str]) {
        let matcher = self.matcher();
        text::edit_strings(arguments, &mut |text| *text = restore::in_argument(&matcher, text, given));
    }

    /// As `restore_arguments`, for the model's answer.
    pub fn restore_answer(&self, answer: &str, given: &[&str]) -> String {
        restore::in_answer(&self.matcher(), answer, given)
    }

    fn matcher(&self) -> Arc<Matcher> {
        let mut state = locked(&self.0);
        if let Some(matcher) = &state.matcher {
            return matcher.clone();
        }
        let matcher = Arc::new(state.build_matcher());
        state.matcher.insert(matcher).clone()
    }
}

impl State {
    fn add(&mut self, name: &str, value: &str, mut evidence: Evidence) {
        let value = value.trim();
        if value.is_empty() {
            return;
        }
        if let Some(length) = self.declared.get_mut(name) {
            *length = Some(length.map_or(value.len(), |known| known.min(value.len())));
            evidence = Evidence::Declared;
        }
        let source = Source { name: name.into(), value: value.into(), evidence };
        if self.sources.contains_key(&source) {
            return;
        }
        let secrets = secret::secrets_in(name, value, evidence);
        let is_named = matches!(evidence, Evidence::Name(Hint::Doubtful | Hint::Secret));
        let is_hidden = secret::hides_everywhere(&secrets, value);
        if is_named && !is_hidden && value.len() >= MIN_FORMERLY_HIDDEN_LENGTH && !shape::is_path(value) {
            self.formerly_hidden.insert(value.into());
        }
        if !secrets.is_empty() {
            self.sources.insert(source, secrets);
            self.matcher = None;
        }
    }

    fn build_matcher(&self) -> Matcher {
        let mut marked = Vec::new();
        let mut exempt = self.exempt_values.clone();
        // Each value gets a mark of its own, or a model could not say which of two it means.
        let mut values_by_name: BTreeMap<&str, IndexSet<&str>> = BTreeMap::new();
        for (source, secrets) in &self.sources {
            let name = source.name.trim_start_matches('-');
            let is_exempt = self.exempt_names.contains(name) || self.exempt_values.contains(&source.value);
            if is_exempt && source.evidence != Evidence::Declared {
                exempt.extend(secrets.iter().map(|secret| secret.value.clone()));
                continue;
            }
            for secret in secrets {
                let (index, _) = values_by_name.entry(name).or_default().insert_full(&secret.value);
                marked.push((secret.clone(), mark::named(name, index + 1)));
            }
        }
        Matcher::new(marked, exempt)
    }
}

/// `length` is that of the value of a name in `redact`, if it is set.
fn warning_for_declared(name: &str, length: Option<usize>) -> Option<String> {
    match length {
        None => Some(format!(
            "`redact` names {name}, which is set neither in the environment nor in a server's `env`, so nothing is \
             hidden for it. Check its spelling, or set it."
        )),
        Some(length) if length < MIN_DECLARED_LENGTH => Some(format!(
            "`redact` names {name}, whose value is too short to tell from other text, so it is hidden only after \
             its name and in URLs. Give it {MIN_DECLARED_LENGTH} or more characters."
        )),
        Some(_) => None,
    }
}
