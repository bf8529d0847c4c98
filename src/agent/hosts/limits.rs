//! What each host does to a server. `bench/hosts.mjs` measures limits.json from the real hosts.

use std::sync::LazyLock;

use serde::Deserialize;

use super::adapter::Adapter;
use super::choice::HostChoice;

const MAX_SERVER_NAME: usize = 24;

pub static LIMITS: LazyLock<Vec<Limits>> =
    LazyLock::new(|| serde_json::from_str(include_str!("limits.json")).expect("a fixed table"));

/// A limit of `None` was not reached.
#[derive(Deserialize, Clone)]
pub struct Limits {
    pub host: String,
    pub version: String,
    /// Of a tool's name, with `SERVER` for the server's.
    pub prefix: String,
    pub name_chars: Option<usize>,
    /// Where the tool is not deferred.
    pub description_chars: Option<usize>,
    /// What a model gets before it looks a tool up.
    pub instructions_chars: Option<usize>,
    pub shows_text_beside_structured: bool,
    /// The models for which it does, where that is not all. Codex shows the text only to those that call tools from a
    /// script.
    pub shows_text_only_to: Option<Vec<String>>,
    pub shows_structured_beside_text: bool,
    pub shows_structured_alone: bool,
    /// Otherwise a call fails where its text is JSON but no object, and it has no structured content.
    pub takes_any_json_text: bool,
    pub result: ResultLimit,
    /// The keywords of an input schema that a model does not get.
    pub drops: Vec<String>,
}

#[derive(Deserialize, Clone, Copy)]
pub struct ResultLimit {
    pub most: usize,
    pub unit: Unit,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Characters,
    Bytes,
}

impl Limits {
    pub fn of(adapter: &Adapter) -> &'static Self {
        LIMITS.iter().find(|limits| limits.host == adapter.name).expect("a row for each host")
    }

    /// As they are in a run with these models. Codex knows a model by the start of its name, after any `provider/`.
    pub fn under<'a>(&self, mut models: impl Iterator<Item = &'a String>) -> Self {
        let is_shown_text = |model: &String| {
            let own_name = model.rsplit('/').next().unwrap_or_default();
            self.shows_text_only_to.as_ref().is_none_or(|names| names.iter().any(|name| own_name.starts_with(name)))
        };
        let shows_text_beside_structured = self.shows_text_beside_structured && models.all(is_shown_text);
        Self { shows_text_beside_structured, shows_text_only_to: None, ..self.clone() }
    }

    pub fn title(&self) -> &str {
        HostChoice::parse(&self.host).map_or(self.host.as_str(), |choice| choice.title())
    }

    /// Such as `Claude Code 2.1.358`.
    pub fn label(&self) -> String {
        format!("{} {}", self.title(), self.version)
    }
}

/// A name that every host takes, and that a user might give a server with this name of its own.
pub fn server_name(own_name: &str) -> String {
    let last_part = own_name.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let words = last_part.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("-");
    name.truncate(MAX_SERVER_NAME);
    if name.is_empty() { "server".into() } else { name.trim_end_matches('-').into() }
}
