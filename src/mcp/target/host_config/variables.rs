//! The variables in the values of a host's file.

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::file::{Found, read_document};
use super::folders::{self, Folders};
use super::host::Host;
use crate::record::{Fault, Result, digest};
use crate::support::environment::Environment;
use crate::support::files::{self, MEGABYTE};
use crate::support::text;

const PLUGIN_ROOTS: [&str; 3] = ["CLAUDE_PLUGIN_ROOT", "CURSOR_PLUGIN_ROOT", "PLUGIN_ROOT"];
const PLUGIN_DATA: [&str; 2] = ["CLAUDE_PLUGIN_DATA", "PLUGIN_DATA"];
/// Where VS Code's files list their inputs.
const INPUT_LISTS: [&str; 4] = ["/inputs", "/mcp/inputs", "/settings/mcp/inputs", "/customizations/vscode/mcp/inputs"];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

static BRACED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{(?<braced>[^}]+)\}"));
static BRACED_OR_BARE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{(?<braced>[^}]+)\}|\$(?<bare>\w+)"));
static OF_OPENCODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{(?<braced>(?:env|file):[^}]+)\}"));
/// A value that can only be meant as a variable.
static ONLY_BARE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:\w+ )?\$([A-Z][A-Z0-9_]+)$"));

pub struct Variables<'a> {
    found: &'a Found,
    folders: &'a Folders,
    locator: &'a str,
    environment: &'a Environment,
    /// What a plugin or an extension asks its user for, by name.
    options: Value,
}

impl<'a> Variables<'a> {
    pub fn new(found: &'a Found, folders: &'a Folders, locator: &'a str, environment: &'a Environment) -> Result<Self> {
        let options = match &folders.plugin_manifest {
            Some(manifest) => read_document(manifest)?["userConfig"].clone(),
            None => found.document["user_config"].clone(),
        };
        Ok(Self { found, folders, locator, environment, options })
    }

    pub fn expand(&self, text: &str) -> Result<String> {
        let references = match self.found.host {
            Host::Codex | Host::Zed => return Ok(text.to_owned()),
            Host::Common | Host::VsCode => &BRACED,
            Host::Gemini | Host::Copilot => &BRACED_OR_BARE,
            Host::Opencode => &OF_OPENCODE,
        };
        replace(references, text, |reference| match (reference.name("braced"), reference.name("bare")) {
            (Some(name), _) => self.value_of(name.as_str()),
            (_, Some(name)) if ONLY_BARE.is_match(text) => self.variable(name.as_str()),
            // Both leave an unset one alone, and it may be meant for a shell.
            (_, Some(name)) => Ok(self.environment.vars.get(name.as_str()).cloned()),
            (None, None) => Ok(None),
        })
    }

    /// In `env`, Copilot CLI also takes a variable's name with no `$` (seen in 1.0.102).
    pub fn expand_env(&self, text: &str) -> Result<String> {
        match self.environment.vars.get(text) {
            Some(value) if self.found.host == Host::Copilot => Ok(value.clone()),
            _ => self.expand(text),
        }
    }

    /// In a Claude Desktop extension, an option with several values gives one argument for each.
    pub fn expand_argument(&self, text: &str) -> Result<Vec<String>> {
        if let Some(name) = text.strip_prefix("${user_config.").and_then(|rest| rest.strip_suffix('}'))
            && !self.environment.vars.contains_key(&input_variable(name))
            && let Some(defaults) = self.options[name]["default"].as_array()
        {
            return defaults.iter().map(|default| self.expand_default(default)).collect();
        }
        Ok(vec![self.expand(text)?])
    }

    /// A header that the host would send with a variable's name in place of a token is surely a mistake.
    pub fn expand_header(&self, name: &str, value: &str) -> Result<String> {
        if !matches!(self.found.host, Host::Gemini | Host::Copilot)
            && let Some(bare) = ONLY_BARE.captures(value)
        {
            let variable = &bare[1];
            let way_out = match self.found.host {
                Host::Codex => "Use `bearer_token_env_var` or `env_http_headers`".into(),
                Host::Opencode => format!("Write {{env:{variable}}}"),
                Host::Zed => "Give the header in the suite's `server`".into(),
                Host::VsCode => format!("Write ${{env:{variable}}}"),
                Host::Common | Host::Gemini | Host::Copilot => format!("Write ${{{variable}}}"),
            };
            return Err(self.fault(&format!(
                "has ${variable} in its header {name}, which only Gemini and Copilot expand. {way_out}"
            )));
        }
        self.expand(value)
    }

    /// What Claude Code adds to the environment of a server.
    pub fn exported(&self) -> BTreeMap<String, String> {
        let mut names = Vec::new();
        if self.folders.plugin_manifest.is_some() {
            names.extend(["CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA"]);
        } else if self.found.path.ends_with(".mcp.json") || self.found.path.ends_with(".claude.json") {
            names.push("CLAUDE_PROJECT_DIR");
        }
        let mut exported = BTreeMap::new();
        for name in names {
            if let Ok(Some(value)) = self.value_of(name) {
                exported.insert(name.to_owned(), value);
            }
        }
        let options = self.options.as_object().filter(|_| self.folders.plugin_manifest.is_some());
        for (name, option) in options.into_iter().flatten() {
            if let Ok(value) = self.input(name, option)
                && !value.is_empty()
            {
                exported.insert(format!("CLAUDE_PLUGIN_OPTION_{}", name.to_ascii_uppercase()), value);
            }
        }
        exported
    }

    /// The value of an environment variable, which must be set. `None` if `name` cannot be one.
    pub fn variable(&self, name: &str) -> Result<Option<String>> {
        let reference = format!("${{{name}}}");
        let value = self.environment.expand(&reference)?;
        Ok(if value == reference { None } else { Some(value) })
    }

    /// `name` is what stands between the braces. `None` leaves the reference as it is.
    fn value_of(&self, name: &str) -> Result<Option<String>> {
        if let Some(id) = name.strip_prefix("input:") {
            let lists = INPUT_LISTS.iter().filter_map(|pointer| self.found.document.pointer(pointer)?.as_array());
            let declared = lists.flatten().find(|input| input["id"] == id);
            return self.input(id, declared.unwrap_or(&Value::Null)).map(Some);
        }
        if let Some(id) = name.strip_prefix("user_config.") {
            return self.input(id, &self.options[id]).map(Some);
        }
        if let Some(path) = name.strip_prefix("file:") {
            return self.file_content(path).map(Some);
        }
        let is_of_editor = ["command:", "config:", "workspaceFolder:"].iter().any(|prefix| name.starts_with(prefix));
        if is_of_editor && !name.contains(":-") {
            return Err(
                self.fault(&format!("uses ${{{name}}}, which only an editor knows. Use ${{env:NAME}} in its place"))
            );
        }
        self.plain_value_of(name)
    }

    /// A variable that the host defines, or else one of the environment.
    fn plain_value_of(&self, name: &str) -> Result<Option<String>> {
        let Folders { root, project, .. } = self.folders;
        let bare_name = name.split(":-").next().unwrap_or(name);
        let in_home = |folder: &str| folders::home(self.environment).map(|home| Path::new(home).join(folder));
        let path = match bare_name {
            "workspaceFolder" | "workspaceRoot" | "workspacePath" | "cwd" => Some(project.clone()),
            "workspaceFolderBasename" => project.file_name().map(PathBuf::from),
            "extensionPath" | "__dirname" => Some(root.clone()),
            "/" | "pathSeparator" => Some(MAIN_SEPARATOR_STR.into()),
            "userHome" => folders::home(self.environment).map(PathBuf::from),
            // The rest look like environment variables, so the environment can replace them.
            _ if self.environment.var(bare_name).is_some() => None,
            "CLAUDE_PROJECT_DIR" => Some(project.clone()),
            _ if PLUGIN_ROOTS.contains(&bare_name) => Some(root.clone()),
            _ if PLUGIN_DATA.contains(&bare_name) => Some(self.plugin_data(bare_name)?),
            "HOME" => folders::home(self.environment).map(PathBuf::from),
            "DESKTOP" => in_home("Desktop"),
            "DOCUMENTS" => in_home("Documents"),
            "DOWNLOADS" => in_home("Downloads"),
            _ => None,
        };
        match path {
            Some(path) => Ok(Some(path.to_string_lossy().into_owned())),
            None => self.variable(name),
        }
    }

    /// What the host would ask its user for.
    fn input(&self, id: &str, declared: &Value) -> Result<String> {
        let variable = input_variable(id);
        let default = &declared["default"];
        let is_optional = self.options[id].is_object() && declared["required"] != true;
        let value = match self.environment.var(&variable) {
            Some(given) => given.to_owned(),
            None if !default.is_null() => self.expand_default(default)?,
            None if is_optional || self.environment.vars.contains_key(&variable) => String::new(),
            None => {
                let what = format!("asks its user for `{id}`, which has no default. Set {variable}, or add it to .env");
                return Err(self.fault(&what));
            }
        };
        if declared["password"] == true || declared["sensitive"] == true {
            self.environment.secrets.add_credential(&variable, &value);
        }
        Ok(value)
    }

    fn expand_default(&self, default: &Value) -> Result<String> {
        replace(&BRACED, &text::of_json(default), |reference| self.plain_value_of(&reference["braced"]))
    }

    fn file_content(&self, path: &str) -> Result<String> {
        let folder = self.found.path.parent().unwrap_or(&self.folders.root);
        let file = folder.join(folders::without_tilde(path, self.environment));
        if !file.is_file() {
            return Err(self.fault(&format!("reads a value from {}, which is not a file. Create it", file.display())));
        }
        let content = files::read_text(&file, MEGABYTE)?.trim().to_owned();
        // Hosts offer this to keep secrets out of the configuration.
        self.environment.secrets.add_credential("file", &content);
        Ok(content)
    }

    /// Not the host's own folder, so that an eval cannot change the data of an installed plugin.
    fn plugin_data(&self, name: &str) -> Result<PathBuf> {
        let in_home = folders::home(self.environment).map(|home| Path::new(home).join(".cache"));
        let cache = self.environment.var("XDG_CACHE_HOME").map(PathBuf::from).or(in_home);
        let id = digest(&self.folders.root.to_string_lossy());
        let folder = cache.map(|cache| cache.join("mcp-evals").join("plugin-data").join(id));
        folder.filter(|folder| std::fs::create_dir_all(folder).is_ok()).ok_or_else(|| {
            self.fault(&format!("needs a folder for its data, and none could be made. Set {name} to one"))
        })
    }

    fn fault(&self, what: &str) -> Fault {
        Fault::suite(format!("The server {} {what}.", self.locator))
    }
}

/// Makes text pass unchanged through the expansion that all of a server's settings get, which reads each reference once.
pub fn literal(text: &str) -> String {
    text.replace("${", "${MCP_EVALS_NEVER_SET:-$}{")
}

fn input_variable(id: &str) -> String {
    let name = id.to_ascii_uppercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    format!("MCP_INPUT_{name}")
}

fn replace(references: &Regex, text: &str, value_of: impl Fn(&Captures) -> Result<Option<String>>) -> Result<String> {
    let mut replaced = String::new();
    let mut copied_to = 0;
    for reference in references.captures_iter(text) {
        if let Some(value) = value_of(&reference)? {
            let span = reference.get_match().range();
            replaced.push_str(&text[copied_to..span.start]);
            replaced.push_str(&value);
            copied_to = span.end;
        }
    }
    Ok(replaced + &text[copied_to..])
}
