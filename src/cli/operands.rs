//! Tells the suites on a command line from the server that may follow them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use clap::CommandFactory;
use indexmap::IndexMap;

use super::arguments::{Arguments, ServerOptions, SuiteArguments};
use crate::record::{Fault, Result};
use crate::suite::{ServerSpec, discovery, is_package};
use crate::support::environment::Environment;
use crate::support::text;

const MAX_LISTED_FILES: usize = 20;

pub struct Operands<'a> {
    /// As they were typed.
    pub suites: &'a [String],
    pub server: Option<&'a str>,
    options: &'a ServerOptions,
}

pub struct SuiteFile {
    pub path: PathBuf,
    /// For messages.
    pub shown: String,
    /// From the root of its repository, or else from the working directory.
    pub label: String,
}

impl<'a> Operands<'a> {
    /// The last of several is the server, unless it is a suite too.
    pub fn of(arguments: &'a SuiteArguments, environment: &Environment) -> Self {
        let all = arguments.evals.as_slice();
        let options = &arguments.server;
        let [first, .., last] = all else { return Self { suites: all, server: None, options } };
        let (first_path, last_path) = (environment.path(first), environment.path(last));
        let is_suite = if last_path.is_dir() {
            let may_be_server = is_package(&last_path) && !is_package(&first_path);
            !may_be_server && discovery::suites_in(&last_path, last).is_ok_and(|found| !found.is_empty())
        } else if all.len() == 2 && discovery::is_script(&last_path) {
            // This is 2.x's command line, whose server may be named `eval.ts`. `*/evals.ts` gives two of one name.
            let is_prefixed = last_path.file_stem().is_some_and(|stem| stem.to_string_lossy().contains('.'));
            discovery::is_suite(&last_path) && (is_prefixed || last_path.file_name() == first_path.file_name())
        } else {
            matches!(discovery::ending_of(&last_path).as_str(), "yaml" | "yml") || discovery::is_suite(&last_path)
        };
        if is_suite {
            Self { suites: all, server: None, options }
        } else {
            Self { suites: &all[..all.len() - 1], server: Some(last), options }
        }
    }

    pub fn server_spec(&self) -> Option<ServerSpec> {
        self.options.spec(self.server)
    }

    /// Each suite once, in the order given.
    pub fn files(&self, environment: &Environment) -> Result<Vec<SuiteFile>> {
        let mut files = IndexMap::new();
        for shown in self.suites {
            for file in files_of(shown, environment)? {
                files.entry(real(&file.path)).or_insert(file);
            }
        }
        Ok(files.into_values().collect())
    }

    /// Lists the scripts and YAML files in the folders that are neither one of `files` nor the server.
    pub fn note_on_passed_over(&self, files: &[SuiteFile], environment: &Environment) -> Result<Option<String>> {
        let server = self.server.map(|server| environment.path(server));
        let mut seen: HashSet<_> = files.iter().map(|file| &file.path).chain(&server).map(|path| real(path)).collect();
        let mut passed_over = Vec::new();
        for shown in self.suites {
            let folder = environment.path(shown);
            for path in discovery::candidates_in(&folder, shown)? {
                if discovery::ending_of(&path) != "json" && seen.insert(real(&path)) {
                    passed_over.push(shown_below(shown, &folder, &path));
                }
            }
        }
        if passed_over.is_empty() {
            return Ok(None);
        }
        let more = passed_over.len().saturating_sub(MAX_LISTED_FILES);
        passed_over.truncate(MAX_LISTED_FILES);
        passed_over.extend((more > 0).then(|| format!("and {more} more")));
        let names = passed_over.join(", ");
        Ok(Some(format!("note: not run as suites: {names}. To run one, name it like NAME.eval.ts or NAME.eval.yaml.")))
    }
}

pub fn files_of(shown: &str, environment: &Environment) -> Result<Vec<SuiteFile>> {
    let path = environment.path(shown);
    let file = |path: PathBuf, shown: String| SuiteFile { label: label_of(&path, &environment.cwd), path, shown };
    if path.is_file() {
        return Ok(vec![file(path, shown.into())]);
    }
    if !path.is_dir() {
        let command_line = Arguments::command();
        let way_out = match text::nearest(shown, command_line.get_subcommands().map(clap::Command::get_name)) {
            Some(command) => format!("Did you mean `mcp-eval {command}`?"),
            None => "Paths start from the working directory; `mcp-eval init <server>` drafts a suite.".into(),
        };
        return Err(Fault::suite(format!("{shown} does not exist. {way_out}")));
    }
    let found = discovery::suites_in(&path, shown)?;
    if found.is_empty() {
        return Err(Fault::suite(format!(
            "{shown} is a folder with no suite in it. Name a suite evals.yaml or NAME.eval.ts, or give its file."
        )));
    }
    Ok(found.into_iter().map(|inner| file(inner.clone(), shown_below(shown, &path, &inner))).collect())
}

/// `inner` as a path from `shown`, which is how `folder` was typed.
fn shown_below(shown: &str, folder: &Path, inner: &Path) -> String {
    Path::new(shown).join(inner.strip_prefix(folder).unwrap_or(inner)).display().to_string()
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn label_of(path: &Path, cwd: &Path) -> String {
    let (path, cwd) = (real(path), real(cwd));
    let repository = path.ancestors().find(|folder| folder.join(".git").exists());
    let root = repository.or_else(|| cwd.ancestors().find(|folder| path.starts_with(folder)));
    let relative = root.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(&path);
    relative.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
