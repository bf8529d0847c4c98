//! Env files, in the grammar of npm's dotenv, which reads `.env` but cannot be called from here. Rust's dotenv
//! libraries expand `$NAME` in values, which would change a password that holds a dollar sign.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::support::environment::Environment;
use crate::support::files::MEGABYTE;
use crate::support::secrets::Secrets;

const MAX_BYTES: u64 = 4 * MEGABYTE;
/// Such a file holds stand-ins, and hiding those would change results.
const EXAMPLE_WORDS: [&str; 3] = ["example", "sample", "template"];
const MANIFESTS: [&str; 2] = ["package.json", "pyproject.toml"];

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"(?:export[ \t]+)?(?<name>[^#=:\s]+)";
    // Up to the closing quote on any line, or else up to the last one on the same line.
    let quoted = |form: &str, quote: char| format!(r"{quote}(?<{form}>(?:\\{quote}|[^{quote}])*|.*?){quote}");
    let value = [quoted("double", '"'), quoted("single", '\''), quoted("backtick", '`')].join("|");
    Regex::new(&format!(r"(?m)^[ \t]*{name}[ \t]*[=:][ \t]*(?:{value}|(?<bare>[^#\n]*?))[ \t]*(?:#.*)?$"))
        .expect("a fixed pattern")
});

/// Of a name that is assigned twice, the last value counts.
pub fn parse(source: &str) -> BTreeMap<String, String> {
    assignments(source).into_iter().collect()
}

/// Lines that assign nothing are skipped.
fn assignments(source: &str) -> Vec<(String, String)> {
    let mut all = Vec::new();
    for assignment in ASSIGNMENT.captures_iter(&source.replace("\r\n", "\n").replace('\r', "\n")) {
        let value = match ["single", "backtick", "bare"].iter().find_map(|form| assignment.name(form)) {
            Some(plain) => plain.as_str().to_owned(),
            None => assignment["double"].replace("\\n", "\n").replace("\\r", "\r"),
        };
        all.push((assignment["name"].to_owned(), value));
    }
    all
}

/// What the file's text holds and dotenv drops: a line that is commented out, and a value's rest after a `#`, which
/// a shell and Python keep. The form is strict, so that a comment in prose is left alone.
fn assignments_as_written(source: &str) -> Vec<(String, String)> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^[ \t#]*(?:export[ \t]+)?([A-Z0-9_]+)=["']?([^\s"']+)["']?(?:[ \t]+#.*|[ \t\r]*)$"#)
            .expect("a fixed pattern")
    });
    LINE.captures_iter(source).map(|found| (found[1].to_owned(), found[2].to_owned())).collect()
}

/// Adds the secrets of the env files that a server may load: those that its command line names, and those in its
/// `cwd`, in ours, and beside the paths among its `words`.
pub fn add_secrets_near(cwd: &Path, words: &[String], environment: &Environment) {
    let mut folders = BTreeSet::from([cwd.to_owned(), environment.cwd.clone()]);
    let mut before = "";
    // A word may be a script, as after `sh -c`.
    let pieces = words.iter().flat_map(|word| word.split([' ', ';', '&'])).filter(|piece| !piece.is_empty());
    for word in words.iter().map(String::as_str).chain(pieces) {
        let (flag, value) = word.split_once('=').unwrap_or((before, word));
        before = word;
        let path = cwd.join(value);
        if flag.starts_with("--env-file") {
            add_secrets_in(&path, &environment.secrets);
        }
        if path.is_dir() {
            folders.insert(path);
        } else if path.is_file() {
            let is_package = |folder: &&Path| MANIFESTS.iter().any(|manifest| folder.join(manifest).is_file());
            folders.extend(path.parent().into_iter().chain(path.ancestors().find(is_package)).map(Path::to_owned));
        }
    }
    for file in folders.iter().flat_map(|folder| env_files_in(folder)) {
        add_secrets_in(&file, &environment.secrets);
    }
}

/// A file that cannot be read is the server's to report. A pipe is left alone, since reading would empty it.
pub fn add_secrets_in(file: &Path, secrets: &Secrets) {
    if file.metadata().is_ok_and(|found| found.is_file() && found.len() <= MAX_BYTES) {
        let source = fs::read(file).unwrap_or_default();
        let source = String::from_utf8_lossy(&source);
        let source = source.trim_start_matches('\u{feff}');
        for (name, value) in [assignments(source), assignments_as_written(source)].concat() {
            secrets.add_variable(&name, &value);
        }
    }
}

/// Sorted, so that marks are numbered alike on every machine.
fn env_files_in(folder: &Path) -> BTreeSet<PathBuf> {
    let is_env_file = |name: &str| {
        (name.starts_with(".env") || name.ends_with(".env")) && !EXAMPLE_WORDS.iter().any(|word| name.contains(word))
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| is_env_file(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect()
}
