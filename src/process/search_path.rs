//! The PATH of a child process, which holds the project's own programs first, as under `npm run` or `uv run`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::support::environment::Environment;

const VENV_PROGRAMS: &str = if cfg!(windows) { "Scripts" } else { "bin" };

/// `home` is the folder of the server's code, or the one that it runs in.
pub fn search_path(home: &Path, environment: &Environment) -> OsString {
    let above_cwd = environment.cwd.ancestors().filter(|folder| !home.starts_with(folder));
    let folders: Vec<&Path> = home.ancestors().chain(above_cwd).collect();
    let inherited = inherited_path(environment);

    let npm_folders = folders.iter().map(|folder| folder.join("node_modules").join(".bin"));
    let mut entries: Vec<PathBuf> = npm_folders.filter(|bin| bin.is_dir()).collect();
    // An environment that the user has activated is on PATH already, and is the one that they mean.
    if environment.var("VIRTUAL_ENV").is_none()
        && let Some(venv) = find_venv(&folders)
    {
        entries.push(venv.join(VENV_PROGRAMS));
    }
    entries.extend(env::split_paths(inherited));
    entries.extend(environment.node.parent().map(Path::to_owned));
    env::join_paths(entries).unwrap_or_else(|_| inherited.into())
}

fn find_venv(folders: &[&Path]) -> Option<PathBuf> {
    let mut candidates = folders.iter().flat_map(|folder| [folder.join(".venv"), folder.join("venv")]);
    candidates.find(|venv| venv.join("pyvenv.cfg").is_file())
}

fn inherited_path(environment: &Environment) -> &str {
    for (name, value) in &environment.vars {
        // Windows spells it `Path`.
        if name == "PATH" || (cfg!(windows) && name.eq_ignore_ascii_case("PATH")) {
            return value;
        }
    }
    "/usr/bin:/bin"
}

/// As a shell would: on Windows, PATHEXT turns `npx` into `npx.cmd`.
pub fn find_program(name: &str, search_path: &OsStr, cwd: &Path) -> Option<PathBuf> {
    which::which_in(name, Some(search_path), cwd).ok()
}
