//! The PATH of a child process, which holds the project's own programs first, as under `npm run` or `uv run`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::support::environment::Environment;

const VENV_PROGRAMS: &str = if cfg!(windows) { "Scripts" } else { "bin" };

/// `home` is the folder of the server's code, or the one that it runs in.
pub fn search_path(home: &Path, environment: &Environment) -> OsString {
    let folders = || home.ancestors().chain(environment.cwd.ancestors().filter(|folder| !home.starts_with(folder)));
    let npm = folders().map(|folder| folder.join("node_modules").join(".bin")).filter(|bin| bin.is_dir());
    // An environment that the user has activated is on PATH already, and is the one that they mean.
    let venv = folders()
        .take_while(|_| environment.var("VIRTUAL_ENV").is_none())
        .flat_map(|folder| [folder.join(".venv"), folder.join("venv")])
        .find(|venv| venv.join("pyvenv.cfg").is_file());
    // Windows spells it `Path`.
    let is_path = |name: &str| name == "PATH" || (cfg!(windows) && name.eq_ignore_ascii_case("PATH"));
    let inherited = environment.vars.iter().find(|(name, _)| is_path(name)).map_or("/usr/bin:/bin", |(_, path)| path);
    let all = npm
        .chain(venv.map(|venv| venv.join(VENV_PROGRAMS)))
        .chain(env::split_paths(inherited))
        .chain(environment.node.parent().map(Path::to_owned));
    env::join_paths(all).unwrap_or_else(|_| inherited.into())
}

/// As a shell would: on Windows, PATHEXT turns `npx` into `npx.cmd`.
pub fn find_program(name: &str, search_path: &OsStr, cwd: &Path) -> Option<PathBuf> {
    which::which_in(name, Some(search_path), cwd).ok()
}
