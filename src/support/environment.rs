//! The caller's surroundings. JavaScript passes them in, since a worker thread's `process.env` never reaches Rust.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use tokio::sync::watch;

use crate::record::{Fault, Result};
use crate::support::secrets::Secrets;
use crate::support::trace::Trace;

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Environment {
    pub vars: BTreeMap<String, String>,
    /// All that `.env` holds, also where `vars` overrides it. Only its secrets matter: a tool may read the file.
    #[serde(default)]
    pub dotenv: BTreeMap<String, String>,
    /// Those of `vars` that a `.env` has set, as against the shell.
    #[serde(default)]
    pub from_dotenv: Vec<String>,
    pub cwd: PathBuf,
    /// The running Node executable.
    pub node: PathBuf,
    /// The root of the running mcp-evals package.
    pub package: PathBuf,
    /// Node's flags for a JavaScript or TypeScript server, placed before its file.
    pub loader_args: Vec<String>,
    /// Variables that no server or step inherits.
    #[serde(skip)]
    pub withheld: Vec<String>,
    #[serde(skip)]
    pub secrets: Secrets,
    #[serde(skip)]
    pub trace: Trace,
    #[serde(skip)]
    pub background: Background,
}

/// What shell steps have left running. Clones share it.
#[derive(Clone, Default)]
pub struct Background(watch::Sender<()>);

impl Background {
    /// A change tells the holder to stop its process, and then to drop the receiver.
    pub fn listen(&self) -> watch::Receiver<()> {
        self.0.subscribe()
    }

    /// Returns once all are gone.
    pub async fn stop(&self) {
        self.0.send_replace(());
        self.0.closed().await;
    }
}

impl Environment {
    /// For what is kept for the user between runs. None for a user with no home folder.
    pub fn state_folder(&self) -> Option<PathBuf> {
        // A relative path would lead into the project.
        let absolute = |name: &str| self.var(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let usual = if cfg!(windows) {
            absolute("LOCALAPPDATA")
        } else {
            absolute("HOME").map(|home| home.join(".local/state"))
        };
        Some(absolute("XDG_STATE_HOME").or(usual)?.join("mcp-evals"))
    }

    /// Makes `secrets` this environment's set, and adds the secrets that its variables hold.
    pub fn guarded_by(self, secrets: Secrets) -> Self {
        for (name, value) in self.vars.iter().chain(&self.dotenv) {
            secrets.add_variable(name, value);
        }
        Self { secrets, ..self }
    }

    /// Under the rules of the run around it.
    pub fn within(self, outer: &Self) -> Self {
        Self { withheld: outer.withheld.clone(), trace: outer.trace.clone(), ..self }.guarded_by(outer.secrets.clone())
    }

    /// Applies a suite's `redact` and `not_secret`.
    pub fn declare_secrets(&self, redact: &[String], not_secret: &[String]) {
        self.secrets.declare(redact, not_secret, &self.vars);
        self.secrets.declare(redact, not_secret, &self.dotenv);
    }

    /// An empty variable counts as unset: that is how a missing secret reaches a CI job.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.vars.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// Bun loads `.env` unasked, into JavaScript's variables but not into those of the process.
    pub fn is_from_dotenv(&self, name: &str) -> bool {
        let is_as_in_file = self.dotenv.get(name).is_some_and(|value| self.vars.get(name) == Some(value));
        self.from_dotenv.iter().any(|known| known == name) || (is_as_in_file && std::env::var_os(name).is_none())
    }

    /// The variables that a child process may see.
    pub fn inherited(&self) -> impl Iterator<Item = (&String, &String)> {
        self.vars.iter().filter(|(name, _)| !self.withheld.contains(name))
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.cwd.join(path).components().collect()
    }

    /// Replaces `${VAR}` and `${VAR:-default}`.
    pub fn expand(&self, text: &str) -> Result<String> {
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\$\{(?:env:)?([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}").expect("a fixed pattern")
        });
        if !text.contains("${") {
            return Ok(text.to_owned());
        }
        let mut expanded = String::new();
        let mut copied_to = 0;
        for reference in REFERENCE.captures_iter(text) {
            let span = reference.get_match().range();
            let default = reference.get(2).map(|default| default.as_str());
            expanded.push_str(&text[copied_to..span.start]);
            expanded.push_str(self.value_of_reference(&reference[1], default)?);
            copied_to = span.end;
        }
        expanded.push_str(&text[copied_to..]);
        Ok(expanded)
    }

    /// An empty variable gives way to a default, but is no error without one.
    fn value_of_reference<'a>(&'a self, name: &str, default: Option<&'a str>) -> Result<&'a str> {
        let even_if_empty = self.vars.get(name).map(String::as_str);
        self.var(name).or(default).or(even_if_empty).ok_or_else(|| {
            Fault::suite(format!("${{{name}}} is used, but {name} is not set. Set it, or add it to .env."))
        })
    }
}
