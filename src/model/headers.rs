//! The headers of a model request: the format's own, the key, and those that the user adds.

use std::collections::BTreeMap;

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};

use super::providers::{PRESETS, Preset};
use crate::record::{Fault, Result};
use crate::suite::{Api, ModelSettings};
use crate::support::environment::Environment;

/// The version that compatible servers know too, and the last that takes `temperature`.
const ANTHROPIC_VERSION: &str = "2023-06-01";
const SETTING: &str = "the model's headers";
const KEY_HEADERS: [&str; 3] = ["authorization", "x-api-key", "api-key"];
const SET_BY_HTTP: [&str; 3] = ["host", "content-length", "transfer-encoding"];
/// These name an application, whose name or address may well be in a prompt too.
const PUBLIC: [&str; 3] = ["http-referer", "x-title", "user-agent"];

/// A key or an address, with the name of the setting or variable that gave it.
#[derive(Clone, Copy)]
pub struct Sourced<'a> {
    pub source: &'static str,
    pub value: &'a str,
}

/// A header that the user adds.
pub struct Added<'a> {
    source: &'static str,
    /// In lower case. Empty for a line with no colon, which is then the value, and is refused if it is to be sent.
    name: String,
    value: &'a str,
}

impl<'a> Added<'a> {
    fn new(source: &'static str, name: &str, value: &'a str) -> Self {
        Self { source, name: name.trim().to_ascii_lowercase(), value: value.trim() }
    }

    pub fn hide(&self, environment: &Environment) {
        if PUBLIC.contains(&self.name.as_str()) {
            environment.secrets.add_header(&self.name, self.value);
        } else {
            environment.secrets.add_credential(if self.name.is_empty() { self.source } else { &self.name }, self.value);
        }
    }

    fn parse(&self) -> Result<(HeaderName, HeaderValue)> {
        let Self { source, name, value } = self;
        if name.is_empty() && *source != SETTING {
            return Err(Fault::suite(format!("A line in {source} is not a header. Write each as `Name: value`.")));
        }
        // The name is not shown, since what was meant as a value may have ended up in it.
        let parsed_name = HeaderName::from_bytes(name.as_bytes()).map_err(|_| {
            Fault::suite(format!("A name in {source} is not a header's name. Use letters, digits and - alone."))
        })?;
        if SET_BY_HTTP.contains(&name.as_str()) {
            return Err(Fault::suite(format!("{name} is set for each request. Remove it from {source}.")));
        }
        Ok((parsed_name, secret_value(value).ok_or_else(|| stray_character(name, source))?))
    }
}

/// What the provider's own SDK would add from the environment.
pub fn from_variables<'a>(preset: &Preset, environment: &'a Environment) -> Vec<Added<'a>> {
    let mut added = Vec::new();
    for &(variable, name) in preset.header_variables {
        added.extend(environment.var(variable).map(|value| Added::new(variable, name, value)));
    }
    if let Some(variable) = preset.header_list_variable {
        for line in environment.var(variable).unwrap_or_default().lines().filter(|line| !line.trim().is_empty()) {
            let (name, value) = line.split_once(':').unwrap_or(("", line));
            added.push(Added::new(variable, name, value));
        }
    }
    added
}

pub fn from_settings(headers: &BTreeMap<String, String>) -> impl Iterator<Item = Added<'_>> {
    headers.iter().map(|(name, value)| Added::new(SETTING, name, value))
}

pub fn hide_headers(settings: Option<&ModelSettings>, environment: &Environment) {
    for header in PRESETS.iter().flat_map(|preset| from_variables(preset, environment)) {
        header.hide(environment);
    }
    for (name, value) in settings.iter().flat_map(|settings| &settings.headers) {
        if let Ok(value) = environment.expand(value) {
            Added::new(SETTING, name, &value).hide(environment);
        }
    }
}

/// Where a key comes from that is among the added headers.
pub fn key_source(added: &[Added]) -> Option<&'static str> {
    let is_replaced = |at: usize| added[at + 1..].iter().any(|later| later.name == added[at].name);
    let holds_key = |header: &Added| KEY_HEADERS.contains(&header.name.as_str()) && !header.value.is_empty();
    added
        .iter()
        .enumerate()
        .rfind(|(at, header)| holds_key(header) && !is_replaced(*at))
        .map(|(_, header)| header.source)
}

/// Of two headers of one name, the later is sent.
pub fn build(provider: &str, api: Api, key: Option<Sourced>, added: &[Added]) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if api == Api::Messages {
        headers.insert("anthropic-version", HeaderValue::from_static(ANTHROPIC_VERSION));
    }
    if let Some(Sourced { source, value: key }) = key {
        let (name, text) = if api == Api::Messages && source != "ANTHROPIC_AUTH_TOKEN" {
            ("x-api-key", key.to_owned())
        } else if provider == "azure" {
            ("api-key", key.to_owned())
        } else {
            ("authorization", format!("Bearer {key}"))
        };
        headers.insert(name, secret_value(&text).ok_or_else(|| stray_character("key", source))?);
    }
    for header in added {
        // A secret that a CI job lacks arrives blank. Anthropic refuses that as a workspace, and the key that it was to
        // replace must not go in its place.
        if header.value.is_empty() {
            headers.remove(&header.name);
        } else {
            let (name, value) = header.parse()?;
            headers.insert(name, value);
        }
    }
    Ok(headers)
}

/// The header for what an `auth` command printed, which is given as a bearer token.
pub fn of_token(api: Api, bearer: &HeaderValue) -> (&'static str, HeaderValue) {
    // Under our `ANTHROPIC_VERSION`, Anthropic's own keys have a header of their own. Every cloud takes a bearer token.
    let key = bearer.to_str().ok().and_then(|text| text.strip_prefix("Bearer "));
    match key.filter(|key| api == Api::Messages && key.starts_with("sk-ant-api")).and_then(secret_value) {
        Some(key) => ("x-api-key", key),
        None => ("authorization", bearer.clone()),
    }
}

fn secret_value(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok().filter(|_| text.is_ascii())?;
    value.set_sensitive(true);
    Some(value)
}

fn stray_character(what: &str, source: &str) -> Fault {
    Fault::suite(format!("The {what} in {source} holds a line break or another stray character. Copy it again."))
}
