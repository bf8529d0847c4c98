//! From one server's entry in a host's file to a server's settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::extras::Extras;
use super::file::{self, Found};
use super::folders::{Folders, without_tilde};
use super::host::Host;
use super::keys::{Keys, URL_KEYS};
use super::oauth::OAuthKeys;
use super::secrets;
use super::variables::{Variables, literal};
use crate::mcp::target::env_file;
use crate::record::Result;
use crate::suite::ServerSettings;
use crate::support::environment::Environment;
use crate::support::files::{self, MEGABYTE};
use crate::support::text;

const LOCAL_TYPES: [&str; 2] = ["stdio", "local"];
/// In lower case, and without `-` and `_`.
const REMOTE_TYPES: [&str; 5] = ["http", "streamablehttp", "httpstream", "sse", "remote"];

/// The configured server with `own` settings on top, or `None` where `locator` names no configuration file.
pub fn read(
    locator: &str,
    own: &ServerSettings,
    environment: &Environment,
) -> Result<Option<(ServerSettings, Extras)>> {
    let Some(found) = file::find(locator, environment)? else { return Ok(None) };
    for name in sensitive_names(&found) {
        for value in [&environment.vars, &environment.dotenv].iter().filter_map(|variables| variables.get(name)) {
            environment.secrets.add_credential(name, value);
        }
    }
    let folders = Folders::of(&found.path, &found.entry, environment);
    secrets::add_all(&found, &folders, environment);
    let mut keys = Keys::new(found.entry.clone(), locator);
    let mut reader = Reader {
        variables: Variables::new(&found, &folders, locator, environment)?,
        extras: Extras::read(&mut keys)?,
        keys,
        locator,
        found: &found,
        folders: &folders,
        own,
        environment,
    };
    let settings = if reader.is_local()? { reader.local()? } else { reader.remote()? };
    // The entry or the suite may give such a variable another value.
    for (name, value) in sensitive_names(&found).filter_map(|name| settings.env.get_key_value(name)) {
        environment.secrets.add_credential(name, &environment.expand(value).unwrap_or_default());
    }
    let Reader { keys, mut extras, .. } = reader;
    extras.unused.extend(keys.left_over());
    Ok(Some((ServerSettings { path: None, ..settings }, extras)))
}

/// The variables that a Gemini extension keeps in the keychain.
fn sensitive_names(found: &Found) -> impl Iterator<Item = &str> {
    let settings = found.document["settings"].as_array().into_iter().flatten();
    settings.filter(|setting| setting["sensitive"] == true).filter_map(|setting| setting["envVar"].as_str())
}

/// A value that `own` replaces is never expanded, so its variables need not be set.
struct Reader<'a> {
    keys: Keys<'a>,
    variables: Variables<'a>,
    extras: Extras,
    locator: &'a str,
    found: &'a Found,
    folders: &'a Folders,
    own: &'a ServerSettings,
    environment: &'a Environment,
}

impl Reader<'_> {
    fn is_local(&mut self) -> Result<bool> {
        let mut kind = self.keys.text("type")?;
        if self.keys.peek("transport").is_string() {
            kind = kind.or(self.keys.text("transport")?);
        }
        let plain_kind = kind.as_deref().unwrap_or_default().to_ascii_lowercase().replace(['-', '_'], "");
        let says_local = LOCAL_TYPES.contains(&plain_kind.as_str());
        let says_remote = REMOTE_TYPES.contains(&plain_kind.as_str());
        if let Some(kind) = kind.filter(|_| !says_local && !says_remote) {
            return Err(self
                .keys
                .fault(&format!("has the type `{kind}`, but only stdio and HTTP servers can be tested")));
        }
        match (self.keys.has("command"), URL_KEYS.iter().any(|key| self.keys.has(key))) {
            (true, true) if says_local || says_remote => Ok(says_local),
            (false, false) if self.found.host == Host::Zed => Err(self
                .keys
                .fault("comes from a Zed extension, which holds its command. Name that command or its file")),
            (has_command, has_url) if has_command != has_url => Ok(has_command),
            _ => Err(self.keys.fault("needs either a `command` or a `url`")),
        }
    }

    fn local(&mut self) -> Result<ServerSettings> {
        self.refuse_other_places()?;
        let mut words = match self.keys.peek("command") {
            Value::Array(_) => self.keys.list("command")?.unwrap_or_default(),
            _ => self.keys.text("command")?.into_iter().collect(),
        };
        if words.first().is_none_or(|command| command.trim().is_empty()) {
            return Err(self.keys.fault("has an empty `command`. Name the program that starts it"));
        }
        words.extend(self.keys.list("args")?.unwrap_or_default());
        let mut expanded = Vec::new();
        for word in &words {
            expanded.extend(self.variables.expand_argument(word)?);
        }
        let is_vs_code = self.found.host == Host::VsCode;
        let mut words = expanded
            .into_iter()
            .map(|word| literal(&if is_vs_code { without_tilde(&word, self.environment) } else { word }));
        let written_cwd = self.keys.text("cwd")?.unwrap_or_default();
        let cwd = match &self.own.cwd {
            Some(cwd) => cwd.clone(),
            None => literal(&self.path(&written_cwd)?.to_string_lossy()),
        };
        Ok(ServerSettings {
            command: words.next(),
            args: words.chain(self.own.args.clone()).collect(),
            env: beneath(self.env()?, &self.own.env),
            cwd: Some(cwd),
            ..self.own.clone()
        })
    }

    /// Run here and unconfined, such a server could reach what its author kept from it.
    fn refuse_other_places(&mut self) -> Result<()> {
        let way_out = "To run it as an ordinary process, give its `command` and `args` in the suite's `server`";
        if self.keys.take("sandboxEnabled") == true {
            return Err(self.keys.fault(&format!("has `sandboxEnabled`, and mcp-evals has no sandbox. {way_out}")));
        }
        if self.keys.text("experimental_environment")?.is_some_and(|place| place != "local") {
            return Err(self.keys.fault(&format!("runs elsewhere, by its `experimental_environment`. {way_out}")));
        }
        Ok(())
    }

    fn env(&mut self) -> Result<BTreeMap<String, String>> {
        let mut env = self.variables.exported();
        for name in self.forwarded_names()? {
            if let Some((name, value)) = self.environment.vars.get_key_value(&name) {
                env.insert(name.clone(), value.clone());
            }
        }
        if let Some(written) = self.keys.text("envFile")? {
            let file = self.path(&written)?;
            if !file.is_file() {
                let what = format!("has the `envFile` {}, which is not a file. Create it", file.display());
                return Err(self.keys.fault(&what));
            }
            env.extend(env_file::parse(&files::read_text(&file, MEGABYTE)?));
        }
        let mut written = self.keys.map("env")?;
        written.extend(self.keys.map("environment")?);
        written.retain(|name, _| !self.own.env.contains_key(name));
        for (name, value) in written {
            if value.is_null() {
                env.remove(&name);
                self.extras.unset.push(name);
                continue;
            }
            let mut value = self.variables.expand_env(&text::of_json(&value))?;
            // VS Code adds to the PATH, where other hosts replace it.
            if self.found.host == Host::VsCode
                && name == "PATH"
                && let Some(inherited) = self.environment.var("PATH")
            {
                value = format!("{inherited}{}{value}", if cfg!(windows) { ';' } else { ':' });
            }
            env.insert(name, value);
        }
        Ok(env)
    }

    /// The variables that Codex's `env_vars` and a Gemini extension's `settings` pass on. They may be model keys.
    fn forwarded_names(&mut self) -> Result<Vec<String>> {
        let listed = match self.keys.take("env_vars") {
            Value::Null => Vec::new(),
            Value::Array(items) => items,
            _ => return Err(self.keys.fault("needs a list as `env_vars`")),
        };
        let of_codex = listed.iter().filter_map(|item| item.as_str().or(item["name"].as_str()));
        let settings = self.found.document["settings"].as_array().into_iter().flatten();
        let names = of_codex.chain(settings.filter_map(|setting| setting["envVar"].as_str()));
        Ok(names
            .filter(|name| !self.environment.withheld.iter().any(|withheld| withheld == name))
            .map(Into::into)
            .collect())
    }

    fn remote(&mut self) -> Result<ServerSettings> {
        if self.own.url.is_some() {
            return Err(self.keys.fault("has a URL of its own. Remove the suite's `url`, or its `path`"));
        }
        let mut url = None;
        for key in URL_KEYS {
            url = url.or(self.keys.text(key)?);
        }
        let url = literal(&self.variables.expand(&url.unwrap_or_default())?);
        self.refuse_other_credentials()?;
        let headers = beneath(self.headers()?, &self.own.headers);
        let mut settings = ServerSettings { url: Some(url), headers, ..self.own.clone() };
        let mut oauth = OAuthKeys::take(&mut self.keys, self.found, &self.variables);
        let client = oauth.client(self.own.auth.as_ref(), &self.environment.secrets)?;
        let login = oauth.login(self.locator, client.is_some(), &self.keys)?;
        self.extras.unused.extend(oauth.left_over());
        // Hosts start no login where a header holds the credentials.
        if !settings.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")) {
            settings.auth = client.or(settings.auth);
            self.extras.login = login;
        }
        Ok(settings)
    }

    fn refuse_other_credentials(&mut self) -> Result<()> {
        let has_own = self.own.auth.is_some() || !self.own.headers.is_empty();
        for key in ["headersHelper", "authProviderType"] {
            if self.keys.text(key)?.is_some_and(|value| value != "dynamic_discovery") && !has_own {
                return Err(self.keys.fault(&format!(
                    "gets its credentials by `{key}`, which mcp-evals does not run. In the suite's `server`, give \
                     `headers` or an `auth` command beside the `path`"
                )));
            }
        }
        Ok(())
    }

    fn headers(&mut self) -> Result<BTreeMap<String, String>> {
        let own = self.own;
        let is_replaced = |name: &str| {
            own.headers.keys().any(|own_name| own_name.eq_ignore_ascii_case(name))
                || (own.auth.is_some() && name.eq_ignore_ascii_case("authorization"))
        };
        let mut headers = BTreeMap::new();
        let mut written = self.keys.map("headers")?;
        written.extend(self.keys.map("http_headers")?);
        for (name, value) in written.into_iter().filter(|(name, value)| !is_replaced(name) && !value.is_null()) {
            let value = self.variables.expand_header(&name, &text::of_json(&value))?;
            headers.insert(name, value);
        }
        // Codex leaves out a header whose variable is unset or empty, but needs the one for a bearer token.
        for (name, variable) in self.keys.map("env_http_headers")? {
            if let Some(value) = self.environment.var(&text::of_json(&variable)).filter(|_| !is_replaced(&name)) {
                headers.insert(name, value.to_owned());
            }
        }
        if let Some(variable) = self.keys.text("bearer_token_env_var")?.filter(|_| !is_replaced("authorization")) {
            let Some(token) = self.environment.var(&variable) else {
                // People paste the token itself here, so the message must not repeat it.
                let what = "names a variable in `bearer_token_env_var` that is not set. Set it, or add it to .env";
                return Err(self.keys.fault(what));
            };
            headers.retain(|name, _| !name.eq_ignore_ascii_case("authorization"));
            headers.insert("Authorization".into(), format!("Bearer {token}"));
        }
        Ok(headers)
    }

    fn path(&self, written: &str) -> Result<PathBuf> {
        Ok(self.folders.start.join(without_tilde(&self.variables.expand(written)?, self.environment)))
    }
}

/// The file's finished values, with the suite's own on top.
fn beneath(of_file: BTreeMap<String, String>, own: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    of_file.into_iter().map(|(name, value)| (name, literal(&value))).chain(own.clone()).collect()
}
