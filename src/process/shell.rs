//! The shell commands of a suite: its steps, and a server's `auth`.

use std::time::Duration;

use super::{Grace, Output, Process, describe_exit, search_path, shell_command};
use crate::record::ToolResult;
use crate::support::environment::Environment;
use crate::support::files::MEGABYTE;

const MAX_OUTPUT_MB: usize = 64;
/// What a shell exits with where a command cannot be run, or is not found; cmd.exe has 9009.
const NOT_RUN: [i32; 3] = [126, 127, 9009];

/// The result's text is the trimmed stdout. What the command leaves in the background lives until the host ends.
pub async fn run_shell(
    command: &str,
    extra_vars: &[(String, String)],
    environment: &Environment,
    timeout: Duration,
) -> ToolResult {
    let mut shell = shell_command(command);
    shell.current_dir(&environment.cwd).env_clear().envs(environment.inherited());
    shell.env("PATH", search_path(&environment.cwd, environment)).envs(extra_vars.iter().cloned());
    let (process, pipes) = match Process::spawn(shell, Grace::OF_STEP) {
        Ok(started) => started,
        Err(error) => return never_ran(ToolResult::error(format!("The command could not be started: {error}."))),
    };
    drop(pipes.stdin);
    let (stdout, stderr) =
        (Output::keep(pipes.stdout, MAX_OUTPUT_MB * MEGABYTE as usize), Output::tail_of(pipes.stderr));
    let failure =
        |what: String| ToolResult::error(format!("The command {what}.{}", stderr.last_lines(&environment.secrets)));

    let Ok(Some(status)) = tokio::time::timeout(timeout, process.exited()).await else {
        // The next step must not run beside what is left of this one.
        process.shut_down().await;
        return never_ran(failure(format!("did not end within {timeout:?}. If it needs longer, raise --timeout")));
    };
    process.release();
    tokio::join!(stdout.settle(), stderr.settle());
    match stdout.whole().as_deref().map(str::trim) {
        None => failure(format!("printed more than the limit of {MAX_OUTPUT_MB} MB")),
        Some(text) if status.success() => ToolResult { text: text.to_owned(), ..ToolResult::default() },
        Some(_) if status.code().is_some_and(|code| NOT_RUN.contains(&code)) => {
            never_ran(failure(describe_exit(status)))
        }
        Some("") => failure(describe_exit(status)),
        Some(text) => ToolResult::error(format!("{}\nIts stdout:\n{text}", failure(describe_exit(status)).text)),
    }
}

/// Such an error is not the one that a step with `is_error: true` asks for.
fn never_ran(result: ToolResult) -> ToolResult {
    ToolResult { flaw: Some(result.text.clone()), ..result }
}
