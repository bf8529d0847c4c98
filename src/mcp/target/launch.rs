//! The command line and the environment of a server process.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::entry::Entry;
use super::settings::{expand_values, refuse_unused};
use crate::process::{Grace, find_program, search_path};
use crate::record::{Fault, Result};
use crate::suite::{MODEL_KEY_VARIABLES, ServerSettings};
use crate::support::environment::Environment;

/// On Windows, `python3` is often only a link to the app store.
const PYTHONS: [&str; 2] = if cfg!(windows) { ["python", "py"] } else { ["python3", "python"] };
/// Nobody expects plain `node` to run these.
const COMPILED_EXTENSIONS: [&str; 5] = ["ts", "mts", "cts", "tsx", "jsx"];
/// Takes a folder and a `module:function`, and calls it as the script that pip would install does.
const PYTHON_SCRIPT_RUNNER: &str = "import os, pkgutil, sys; home, sys.argv = sys.argv[1], sys.argv[2:]; \
    sys.path[:1] = [os.path.join(home, 'src'), home]; sys.exit(pkgutil.resolve_name(sys.argv[0])())";

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Launch {
    program: PathBuf,
    /// Node's flags for our loader, which go before `args`.
    loader_flags: Vec<OsString>,
    args: Vec<OsString>,
    env: BTreeMap<String, String>,
    search_path: OsString,
    pub(super) cwd: PathBuf,
    /// The file or folder that the user named. Such a server is their own code, and inherits model keys.
    pub(super) source: Option<PathBuf>,
    pub(in crate::mcp) grace: Grace,
}

impl Launch {
    pub(super) fn of_command(command: &str, settings: &ServerSettings, environment: &Environment) -> Result<Self> {
        let mut launch = Self::without_program(None, settings, environment)?;
        let name = environment.expand(command.trim())?;
        let Some(program) = launch.find(&name) else {
            let advice = match command.trim().split_once(' ') {
                Some((program, _)) => format!("Give only `{program}` as the command, and the rest as `args`."),
                None if launch.cwd.join(&name).is_file() => "Make it executable, or name it as a file.".into(),
                None => "Install it, or give its full path.".into(),
            };
            return Err(Fault::suite(format!("The server's command `{command}` was not found. {advice}")));
        };
        launch.program = program;
        Ok(launch)
    }

    pub(super) fn of_entry(entry: Entry, settings: &ServerSettings, environment: &Environment) -> Result<Self> {
        let mut launch = Self::without_program(Some(entry.path()), settings, environment)?;
        match entry {
            Entry::Node(file) => {
                launch.program = environment.node.clone();
                launch.loader_flags = environment.loader_args.iter().map(OsString::from).collect();
                launch.args.insert(0, file.into());
            }
            Entry::Python(file) => {
                launch.program = launch.find_python()?;
                launch.args.insert(0, file.into());
            }
            Entry::PythonScript { project, function } => {
                launch.program = launch.find_python()?;
                launch.args.splice(..0, ["-c".into(), PYTHON_SCRIPT_RUNNER.into(), project.into(), function.into()]);
            }
            Entry::Executable(file) => launch.program = file,
        }
        Ok(launch)
    }

    /// `None` unless this runs a JavaScript file through our loader.
    pub(super) fn without_loader(&self) -> Option<Self> {
        let extension = self.source.as_ref()?.extension().unwrap_or_default();
        if self.loader_flags.is_empty() || COMPILED_EXTENSIONS.iter().any(|compiled| extension == *compiled) {
            return None;
        }
        Some(Self { loader_flags: Vec::new(), ..self.clone() })
    }

    pub fn command(&self, environment: &Environment) -> Command {
        let may_see = |name: &str| self.source.is_some() || !MODEL_KEY_VARIABLES.contains(&name);
        let mut command = Command::new(&self.program);
        command.args(&self.loader_flags).args(&self.args).current_dir(&self.cwd).env_clear();
        command.envs(environment.inherited().filter(|(name, _)| may_see(name))).envs(&self.env);
        command.env("PATH", &self.search_path);
        command
    }

    fn without_program(source: Option<&Path>, settings: &ServerSettings, environment: &Environment) -> Result<Self> {
        let unused = [("headers", !settings.headers.is_empty()), ("auth", settings.auth.is_some())];
        refuse_unused(&unused, "with no `url`")?;
        let cwd = environment.path(environment.expand(settings.cwd.as_deref().unwrap_or_default())?);
        if !cwd.is_dir() {
            return Err(Fault::suite(format!("The server's `cwd`, {}, is not a folder.", cwd.display())));
        }
        let env = expand_values(&settings.env, environment)?;
        let args = settings.args.iter().map(|arg| environment.expand(arg)).collect::<Result<Vec<_>>>()?;
        environment.secrets.add_command_line(&args, &env);
        let search_path = match env.get("PATH") {
            Some(path) => path.into(),
            None => search_path(source.unwrap_or(&cwd), environment),
        };
        Ok(Self {
            program: PathBuf::new(),
            loader_flags: Vec::new(),
            args: args.into_iter().map(Into::into).collect(),
            env,
            search_path,
            cwd,
            source: source.map(Path::to_owned),
            grace: Grace::of_server(settings.shutdown),
        })
    }

    fn find_python(&self) -> Result<PathBuf> {
        let python = PYTHONS.iter().find_map(|name| self.find(name));
        python.ok_or_else(|| Fault::suite("Python was not found. Install it, or make a .venv in the server's project."))
    }

    fn find(&self, program: &str) -> Option<PathBuf> {
        find_program(program, &self.search_path, &self.cwd)
    }
}
