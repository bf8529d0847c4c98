//! The folders that the paths in a host's file start from.

use std::path::{Component, Path, PathBuf};

use serde_json::{Map, Value};

use crate::support::environment::Environment;

const PLUGIN_FOLDERS: [&str; 3] = [".claude-plugin", ".cursor-plugin", ".codex-plugin"];
/// A host keeps a project's file in one of these, at the top of the project.
const SETTINGS_FOLDERS: [&str; 10] = [
    ".vscode",
    ".cursor",
    ".gemini",
    ".codex",
    ".zed",
    ".opencode",
    ".windsurf",
    ".claude",
    ".devcontainer",
    ".github",
];
/// A host looks for these in the top folder itself.
const TOP_FILES: [&str; 3] = [".mcp.json", "opencode.json", "opencode.jsonc"];
const EXTENSION_FILES: [&str; 2] = ["gemini-extension.json", "manifest.json"];

pub struct Folders {
    /// The plugin, extension or project that holds the file.
    pub root: PathBuf,
    /// Where the server starts, and what its `cwd` starts from.
    pub start: PathBuf,
    /// The project that the host would have open.
    pub project: PathBuf,
    /// The manifest of the plugin that the file belongs to.
    pub plugin_manifest: Option<PathBuf>,
}

impl Folders {
    pub fn of(file: &Path, entry: &Map<String, Value>, environment: &Environment) -> Self {
        let working = &environment.cwd;
        let mut manifests = file
            .ancestors()
            .skip(1)
            .take(2)
            .flat_map(|folder| PLUGIN_FOLDERS.map(|name| folder.join(name).join("plugin.json")));
        let in_settings_folder = file.parent().is_some_and(|folder| is_one_of(folder, &SETTINGS_FOLDERS));
        let plugin_manifest = manifests.find(|manifest| !in_settings_folder && belongs_to_plugin(file, manifest));
        let root = root_of(plugin_manifest.as_deref().unwrap_or(file));
        let is_extension = plugin_manifest.is_some() || is_one_of(file, &EXTENSION_FILES);
        let is_where_host_looks = is_extension
            || in_settings_folder
            || is_one_of(file, &TOP_FILES)
            || file.extension().is_some_and(|extension| extension == "code-workspace");

        let paths = relative_paths(entry);
        let starts_in_root = if !is_extension && is_users_own(&root, environment) {
            false
        } else if is_where_host_looks {
            // A path that leads into the root from the working directory was written for the working directory.
            let leads_in = |path: &&str| working.join(path).starts_with(&root) && is_only_in(working, &root, path);
            !paths.iter().any(leads_in)
        } else {
            let is_in_root = paths.iter().any(|path| is_only_in(&root, working, path));
            is_in_root && !paths.iter().any(|path| is_only_in(working, &root, path))
        };
        let start = if starts_in_root { root.clone() } else { working.clone() };
        let project = if is_extension { working.clone() } else { start.clone() };
        Self { root, start, project, plugin_manifest }
    }
}

pub fn root_of(file: &Path) -> PathBuf {
    let folder = file.parent().unwrap_or(file);
    let is_nested = is_one_of(folder, &SETTINGS_FOLDERS) || is_one_of(folder, &PLUGIN_FOLDERS);
    folder.parent().filter(|_| is_nested).unwrap_or(folder).to_owned()
}

pub fn home(environment: &Environment) -> Option<&str> {
    environment.var("HOME").or(environment.var("USERPROFILE"))
}

pub fn without_tilde(path: &str, environment: &Environment) -> String {
    match (path.strip_prefix('~'), home(environment)) {
        (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with(['/', '\\']) => format!("{home}{rest}"),
        _ => path.to_owned(),
    }
}

/// A project's own `.mcp.json` in a subfolder is no part of a plugin above it.
fn belongs_to_plugin(file: &Path, manifest: &Path) -> bool {
    manifest.is_file() && (root_of(manifest) == root_of(file) || !is_one_of(file, &TOP_FILES))
}

/// A file such as ~/.cursor/mcp.json applies to whichever project is open.
fn is_users_own(root: &Path, environment: &Environment) -> bool {
    let Some(home) = home(environment).map(Path::new) else { return false };
    let Ok(below_home) = root.strip_prefix(home) else { return false };
    let Some(Component::Normal(first)) = below_home.components().next() else { return true };
    let holds_settings = first.to_string_lossy().starts_with('.') || first == "Library" || first == "AppData";
    holds_settings && !environment.cwd.starts_with(home.join(first))
}

/// The words of an entry that may be relative paths.
fn relative_paths(entry: &Map<String, Value>) -> Vec<&str> {
    let mut paths = Vec::new();
    for value in ["command", "args", "cwd"].iter().filter_map(|key| entry.get(*key)) {
        let words = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        for word in words.iter().filter_map(Value::as_str) {
            paths.push(word.strip_prefix("${workspaceFolder}/").unwrap_or(word));
        }
    }
    paths
}

fn is_only_in(folder: &Path, other: &Path, path: &str) -> bool {
    folder.join(path).exists() && !other.join(path).exists()
}

fn is_one_of(path: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| path.ends_with(name))
}
