//! Tells a suite from a server or any other file. A script is known by its name alone.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use walkdir::{DirEntry, WalkDir};

use super::directory::is_package;
use super::load::MAX_FILE_BYTES;
use super::tree::on_large_stack;
use super::tree::{Kind, Node};
use crate::record::{Fault, Result};
use crate::support::files;

pub const DATA_ENDINGS: [&str; 3] = ["yaml", "yml", "json"];
pub const SCRIPT_ENDINGS: [&str; 8] = ["ts", "mts", "cts", "tsx", "js", "mjs", "cjs", "jsx"];
const SKIPPED_FOLDERS: [&str; 4] = ["node_modules", "venv", "__pycache__", "__recordings__"];
const OUTPUT_FOLDERS: [&str; 3] = ["target", "dist", "build"];
const MAX_ENTRIES: usize = 200_000;

pub fn ending_of(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn is_script(path: &Path) -> bool {
    SCRIPT_ENDINGS.contains(&ending_of(path).as_str())
}

fn is_data(path: &Path) -> bool {
    DATA_ENDINGS.contains(&ending_of(path).as_str())
}

/// A file named like `evals.ts` or `orders.eval.yaml`, or YAML or JSON with the key `evals`. A report is none.
pub fn is_suite(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let has_name = matches!(stem.rsplit('.').next(), Some("eval" | "evals"));
    if !is_data(path) {
        return has_name && is_script(path);
    }
    // A suite that cannot be read is taken, so that loading it says why.
    let Ok(text) = files::read_text(path, MAX_FILE_BYTES) else { return has_name || ending_of(path) != "json" };
    let Some(keys) = top_keys(&text) else {
        return has_name || text.contains("\"evals\":") || text.lines().any(|line| line.starts_with("evals:"));
    };
    let has = |key: &str| keys.iter().any(|each| each == key);
    let is_report = has("generator") && has("command");
    (has_name || has("evals")) && !is_report
}

/// None if the text is neither JSON nor YAML.
fn top_keys(text: &str) -> Option<Vec<String>> {
    // Reports, lock files and rows are large, and the YAML reader is much slower.
    if serde_json::from_str::<IgnoredAny>(text).is_ok() {
        let fields: HashMap<String, IgnoredAny> = serde_json::from_str(text).unwrap_or_default();
        return Some(fields.into_keys().collect());
    }
    match on_large_stack(|| Node::parse(text))?.ok()?.kind {
        Kind::Map(fields) => Some(fields.into_iter().map(|field| field.key).collect()),
        _ => Some(Vec::new()),
    }
}

/// The suites in a folder and below it, in the order of their paths.
pub fn suites_in(folder: &Path, shown: &str) -> Result<Vec<PathBuf>> {
    Ok(candidates_in(folder, shown)?.into_iter().filter(|path| is_suite(path)).collect())
}

/// The scripts and the YAML and JSON files in a folder and below it.
pub fn candidates_in(folder: &Path, shown: &str) -> Result<Vec<PathBuf>> {
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        // Elsewhere such a folder may hold the evals of a tool named `build`.
        let is_output = OUTPUT_FOLDERS.contains(&name.as_ref()) && entry.path().parent().is_some_and(is_package);
        entry.depth() == 0 || !(name.starts_with('.') || SKIPPED_FOLDERS.contains(&name.as_ref()) || is_output)
    };
    let mut found = Vec::new();
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_searched);
    // A link that leads nowhere, or back up, holds no further suite.
    let is_dead_end = |error: &walkdir::Error| error.path().is_some_and(Path::is_symlink);
    for (seen, entry) in entries.filter(|entry| !entry.as_ref().is_err_and(is_dead_end)).enumerate() {
        let entry = entry.map_err(|error| Fault::suite(format!("Cannot look for suites in {shown}: {error}.")))?;
        if seen == MAX_ENTRIES {
            return Err(Fault::suite(format!(
                "{shown} holds over {MAX_ENTRIES} files. Name the folder of the suites."
            )));
        }
        if entry.path().is_file() && (is_script(entry.path()) || is_data(entry.path())) {
            found.push(entry.into_path());
        }
    }
    Ok(found)
}
