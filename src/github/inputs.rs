//! The Action's inputs. action.yml passes them as variables, so no shell ever reads them as code.
//!
//! A project's own copy of mcp-evals may be older or newer than the Action: these names must not change.

use std::path::Path;

use crate::record::{Fault, Result};
use crate::support::environment::Environment;

/// What would let a server act as the job: its tokens, and the files through which a step steers later steps.
pub const WITHHELD: &[&str] = &[
    "GITHUB_TOKEN",
    "MCP_EVALS_INPUT_GITHUB_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
    "GITHUB_ENV",
    "GITHUB_OUTPUT",
    "GITHUB_PATH",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
];

pub(super) fn input<'a>(environment: &'a Environment, name: &str) -> Option<&'a str> {
    environment.var(&format!("MCP_EVALS_INPUT_{}", name.to_uppercase()))
}

/// Whether or not the file exists.
pub fn wants_baseline(environment: &Environment) -> bool {
    input(environment, "baseline").is_some()
}

/// The whole command line that the inputs stand for, `--github` included.
pub fn action_arguments(environment: &Environment) -> Result<Vec<String>> {
    let args = shlex::split(input(environment, "args").unwrap_or_default())
        .ok_or_else(|| Fault::suite("The input `args` has a quote that is never closed. Quote it as in a shell."))?;
    let dashes = args.iter().position(|word| word == "--").unwrap_or(args.len());
    let (own_args, server_command) = args.split_at(dashes);

    let mut arguments = operands(environment, own_args)?;
    arguments.extend_from_slice(own_args);
    arguments.extend(options(environment));
    arguments.extend_from_slice(server_command);
    Ok(arguments)
}

/// The start of the command line. It is empty where the input `args` brings its own.
fn operands(environment: &Environment, args: &[String]) -> Result<Vec<String>> {
    let input = |name| input(environment, name);
    match (input("evals_path"), input("server_path"), input("reports")) {
        (Some(evals), server, None) => {
            let suites = evals.lines().map(str::trim).filter(|line| !line.is_empty());
            Ok(suites.chain(server).map(as_operand).collect())
        }
        (None, None, Some(folder)) => report_command(&environment.path(folder)),
        (None, None, None) if args.first().is_some_and(|word| !word.starts_with('-')) => Ok(Vec::new()),
        (_, _, Some(_)) => {
            Err(Fault::suite("The input `reports` publishes saved runs. Leave out `evals_path` and `server_path`."))
        }
        (None, _, None) => {
            Err(Fault::suite("No suite was named. Set the Action's `evals_path`, or give mcp-eval a file."))
        }
    }
}

fn options(environment: &Environment) -> Vec<String> {
    let input = |name| input(environment, name);
    let mut options = vec!["--github".to_owned()];
    let models = input("model").unwrap_or_default().split([',', '\n']).map(str::trim).filter(|name| !name.is_empty());
    options.extend(models.map(|name| format!("--model={name}")));
    // There is none before the first run on the main branch. `publish` says so.
    let baseline = input("baseline").filter(|path| environment.path(path).exists());
    for (option, value) in [("timeout", input("timeout")), ("min-score", input("min_score")), ("baseline", baseline)] {
        if let Some(value) = value {
            options.push(format!("--{option}={value}"));
        }
    }
    options
}

fn as_operand(path: &str) -> String {
    if path.starts_with('-') { format!("./{path}") } else { path.to_owned() }
}

/// Looks in subfolders too, since each downloaded artifact gets one.
fn report_command(folder: &Path) -> Result<Vec<String>> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().filter_map(Result::ok);
    let files = entries.filter(|entry| entry.path().extension().is_some_and(|ending| ending == "json"));
    let files: Vec<_> = files.map(|entry| entry.path().display().to_string()).collect();
    if files.is_empty() {
        let folder = folder.display();
        return Err(Fault::suite(format!("{folder} holds no JSON report. Download the runs' artifacts to it first.")));
    }
    Ok([vec!["report".to_owned()], files].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(inputs: &[(&str, &str)]) -> Result<String> {
        let vars = inputs.iter().map(|(name, value)| (format!("MCP_EVALS_INPUT_{name}"), (*value).to_owned()));
        Ok(action_arguments(&Environment { vars: vars.collect(), ..Environment::default() })?.join("|"))
    }

    #[test]
    fn each_input_stays_one_argument() {
        let inputs = [
            ("EVALS_PATH", "-my $(evals).ts"),
            ("SERVER_PATH", ""),
            ("MODEL", "a/b, --watch\n"),
            ("TIMEOUT", " 5000 "),
            ("BASELINE", "no/such/file.json"),
            ("ARGS", "--filter 'two words'\n-- python \"$HOME/s.py\""),
        ];
        let expected = "./-my $(evals).ts|--filter|two words|--github|--model=a/b|--model=--watch|--timeout=5000|\
                        --|python|$HOME/s.py";
        assert_eq!(arguments(&inputs).unwrap(), expected);
        assert_eq!(arguments(&[("ARGS", "check server.js")]).unwrap(), "check|server.js|--github");
    }

    #[test]
    fn a_bad_input_is_named() {
        for (inputs, named) in [
            (&[("SERVER_PATH", "s.js")][..], "`evals_path`"),
            (&[("ARGS", "--trials 3")], "`evals_path`"),
            (&[("EVALS_PATH", "e.ts"), ("ARGS", "--filter 'open")], "`args`"),
            (&[("EVALS_PATH", "e.ts"), ("REPORTS", "shards")], "`reports`"),
            (&[("REPORTS", "no/such/folder")], "no JSON report"),
        ] {
            assert!(arguments(inputs).unwrap_err().message.contains(named), "{inputs:?}");
        }
    }
}
