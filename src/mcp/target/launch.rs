//! The command line and the environment of a server process.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::decorators;
use super::entry::Entry;
use super::port;
use super::python::{self, Serving};
use super::settings::{expand_values, refuse_unused};
use super::shebang::Shebang;
use crate::process::{Grace, find_program, search_path};
use crate::record::{Fault, Result};
use crate::suite::{MODEL_KEY_VARIABLES, ServerSettings};
use crate::support::environment::Environment;
use crate::support::files::{self, MEGABYTE};

/// On Windows, `python3` is often only a link to the app store.
const PYTHONS: [&str; 2] = if cfg!(windows) { ["python", "py"] } else { ["python3", "python"] };
/// Nobody expects plain `node` to run these.
const COMPILED_EXTENSIONS: [&str; 5] = ["ts", "mts", "cts", "tsx", "jsx"];
/// Takes a folder and a `module:function`, and calls it as the script that pip would install does.
const PYTHON_SCRIPT_RUNNER: &str = "import os, pkgutil, sys; home, sys.argv = sys.argv[1], sys.argv[2:]; \
    sys.path[:1] = [os.path.join(home, 'src'), home]; sys.exit(pkgutil.resolve_name(sys.argv[0])())";
/// A bundled server may be this large.
const MAX_SOURCE_BYTES: u64 = 64 * MEGABYTE;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Launch {
    program: PathBuf,
    /// Node's flags for our loader, which go before `args`.
    loader_flags: Vec<OsString>,
    args: Vec<OsString>,
    env: BTreeMap<String, String>,
    /// Inherited variables that the server's configuration removes.
    pub(super) unset: Vec<String>,
    search_path: OsString,
    /// The program that the file's `#!` line names, where it is not installed.
    pub(super) missing_runner: Option<String>,
    pub(super) lacks_decorator_metadata: bool,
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
                launch.args.insert(0, file.clone().into());
                let source = read_source(&file);
                match launch.use_shebang(&source) {
                    Some(shebang) => launch.prepend(shebang.args),
                    None => launch.run_in_own_runtime(&file, &source, environment),
                }
            }
            Entry::Python(file) => launch.run_python_file(&file, settings, environment)?,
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
        if self.loader_flags.is_empty() || is_compiled(self.source.as_ref()?) {
            return None;
        }
        Some(Self { loader_flags: Vec::new(), ..self.clone() })
    }

    pub(super) fn is_told_port(&self) -> bool {
        let args = self.args.iter().filter_map(|arg| arg.to_str());
        args.chain(self.env.values().map(String::as_str)).any(port::is_in)
    }

    pub(super) fn on_port(&self, port: u16) -> Self {
        let mut launch = self.clone();
        for arg in &mut launch.args {
            if let Some(text) = arg.to_str() {
                *arg = port::fill(text, port).into();
            }
        }
        for value in launch.env.values_mut() {
            *value = port::fill(value, port);
        }
        launch
    }

    pub fn command(&self, environment: &Environment) -> Command {
        let is_model_key =
            |name: &String| MODEL_KEY_VARIABLES.contains(&name.as_str()) || environment.secrets.is_model_variable(name);
        let may_see = |name: &String| self.source.is_some() || !is_model_key(name);
        let mut command = Command::new(&self.program);
        command.args(&self.loader_flags).args(&self.args).current_dir(&self.cwd).env_clear();
        let inherited = environment.inherited().filter(|(name, _)| may_see(name) && !self.unset.contains(name));
        command.envs(inherited).envs(&self.env);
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
            unset: Vec::new(),
            search_path,
            missing_runner: None,
            lacks_decorator_metadata: false,
            cwd,
            source: source.map(Path::to_owned),
            grace: Grace::of_server(settings.shutdown),
        })
    }

    fn run_in_own_runtime(&mut self, file: &Path, source: &str, environment: &Environment) {
        self.program = environment.node.clone();
        self.loader_flags = environment.loader_args.iter().map(OsString::from).collect();
        if !is_compiled(file) || !decorators::need_metadata(file, source) {
            return;
        }
        // Only Bun takes no loader.
        if self.loader_flags.is_empty() {
            self.loader_flags.extend(decorators::flag_for_bun(file).map(OsString::from));
        } else {
            self.lacks_decorator_metadata = true;
        }
    }

    fn run_python_file(&mut self, file: &Path, settings: &ServerSettings, environment: &Environment) -> Result<()> {
        let source = read_source(file);
        let url = settings.url.as_deref().map(|url| environment.expand(url)).transpose()?;
        let serving = match url.as_deref() {
            None => Serving::Stdio,
            Some(url) if port::is_in(url) && !port::is_given_to_process(settings) => Serving::HttpInPlaceOfMain(url),
            Some(url) => Serving::Http(url),
        };
        let shebang = self.use_shebang(&source);
        // Of the programs in a `#!` line, only uv is known to run the runner with the file's dependencies.
        let can_use_runner = shebang.as_ref().is_none_or(|shebang| shebang.name == "uv");
        let runner_args = python::runner_args(file, &source, &serving).filter(|_| can_use_runner);
        let uses_runner = runner_args.is_some();
        if uses_runner {
            self.env.insert(python::RUNNER_VARIABLE.into(), python::RUNNER.into());
        }
        self.prepend(runner_args.unwrap_or_else(|| vec![file.into()]));
        match shebang {
            Some(shebang) if uses_runner => self.prepend(python::uv_args(shebang.args, file, &source)),
            Some(shebang) => self.prepend(shebang.args),
            None => self.program = self.find_python()?,
        }
        Ok(())
    }

    /// Makes the program of a `#!` line the one to run. Where it is not installed, Node or Python may still do.
    fn use_shebang(&mut self, source: &str) -> Option<Shebang> {
        let shebang = Shebang::of(source)?;
        let Some(program) = self.find(&shebang.program).or_else(|| self.find(&shebang.name)) else {
            self.missing_runner = Some(shebang.name);
            return None;
        };
        self.program = program;
        Some(shebang)
    }

    fn prepend(&mut self, args: Vec<impl Into<OsString>>) {
        self.args.splice(..0, args.into_iter().map(Into::into));
    }

    fn find_python(&self) -> Result<PathBuf> {
        let python = PYTHONS.iter().find_map(|name| self.find(name));
        python.ok_or_else(|| Fault::suite("Python was not found. Install it, or make a .venv in the server's project."))
    }

    fn find(&self, program: &str) -> Option<PathBuf> {
        find_program(program, &self.search_path, &self.cwd)
    }
}

fn is_compiled(file: &Path) -> bool {
    file.extension().is_some_and(|extension| COMPILED_EXTENSIONS.iter().any(|compiled| extension == *compiled))
}

/// What cannot be read as UTF-8 is left for its interpreter to judge.
fn read_source(file: &Path) -> String {
    files::read_text(file, MAX_SOURCE_BYTES).unwrap_or_default()
}
