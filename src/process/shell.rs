//! The shell commands of a suite: its steps, and a server's `auth`.

mod batch;

use std::process::Command;
use std::time::Duration;

use self::batch::{Batch, OnFailure};
use super::child::{Process, describe_exit};
use super::grace::Grace;
use super::output::Output;
use super::platform::shell_command;
use super::search_path::{find_program, search_path};
use crate::record::ToolResult;
use crate::support::environment::Environment;
use crate::support::files::MEGABYTE;

const MAX_OUTPUT_MB: usize = 64;
/// What a shell exits with where a command cannot be run, or is not found; cmd.exe has 9009.
const NOT_RUN: [i32; 3] = [126, 127, 9009];

/// The result's text is the trimmed stdout. What the command leaves running joins the environment's `background`.
pub async fn run_shell(
    command: &str,
    extra_vars: &[(String, String)],
    environment: &Environment,
    timeout: Duration,
) -> ToolResult {
    run_script(command, OnFailure::GoOn, extra_vars, environment, timeout).await
}

/// As `run_shell`, but a script ends at its first command that fails. Otherwise only its last line could fail it.
pub async fn run_shell_strictly(
    command: &str,
    extra_vars: &[(String, String)],
    environment: &Environment,
    timeout: Duration,
) -> ToolResult {
    run_script(command, OnFailure::Stop, extra_vars, environment, timeout).await
}

async fn run_script(
    script: &str,
    on_failure: OnFailure,
    extra_vars: &[(String, String)],
    environment: &Environment,
    timeout: Duration,
) -> ToolResult {
    if !cfg!(windows) {
        return run_command(unix_shell(script, on_failure, environment), extra_vars, environment, timeout).await;
    }
    let script = script.trim();
    if !script.contains('\n') {
        return run_command(shell_command(script), extra_vars, environment, timeout).await;
    }
    match Batch::write(script, on_failure) {
        Ok(batch) => {
            let extra_vars = [extra_vars, &[batch.variable()]].concat();
            run_command(shell_command(&Batch::command()), &extra_vars, environment, timeout).await
        }
        Err(error) => never_ran(format!("The script could not be written to the temporary folder: {error}.")),
    }
}

/// The shell and the options of a GitHub Actions step with `shell: bash`, or else `sh`.
fn unix_shell(script: &str, on_failure: OnFailure, environment: &Environment) -> Command {
    let stops = matches!(on_failure, OnFailure::Stop);
    let Some(bash) = find_program("bash", &search_path(&environment.cwd, environment), &environment.cwd) else {
        return shell_command(&if stops { format!("set -e; {script}") } else { script.to_owned() });
    };
    let mut command = Command::new(bash);
    command.args(["--noprofile", "--norc"]);
    if stops {
        command.args(["-eo", "pipefail"]);
    }
    command.args(["-c", script]);
    command
}

async fn run_command(
    mut shell: Command,
    extra_vars: &[(String, String)],
    environment: &Environment,
    timeout: Duration,
) -> ToolResult {
    shell.current_dir(&environment.cwd).env_clear().envs(environment.inherited());
    shell.env("PATH", search_path(&environment.cwd, environment)).envs(extra_vars.iter().cloned());
    let (process, pipes) = match Process::spawn(shell, Grace::OF_STEP, &environment.trace) {
        Ok(started) => started,
        Err(error) => return never_ran(format!("The command could not be started: {error}.")),
    };
    drop(pipes.stdin);
    let stdout = Output::up_to(pipes.stdout, MAX_OUTPUT_MB * MEGABYTE as usize);
    let stderr = Output::tail_of(pipes.stderr, |_| {});
    let explain = |what: &str| format!("The command {what}.{}", stderr.last_lines(&environment.secrets));

    let Ok(Some(status)) = tokio::time::timeout(timeout, process.exited()).await else {
        // The next step must not run beside what is left of this one.
        process.shut_down().await;
        let message = explain(&format!("did not end within {timeout:?}. If it needs longer, raise --timeout"));
        stdout.wait_for_end().await;
        return with_stdout(never_ran(message), &stdout.whole().unwrap_or_default());
    };
    process.release(&environment.background);
    tokio::join!(stdout.wait_for_end(), stderr.wait_for_end());
    let Some(printed) = stdout.whole() else {
        return ToolResult::error(explain(&format!("printed more than the limit of {MAX_OUTPUT_MB} MB")));
    };
    if status.success() {
        return ToolResult { text: printed.trim().to_owned(), ..ToolResult::default() };
    }
    let message = explain(&describe_exit(status));
    let has_run = status.code().is_none_or(|code| !NOT_RUN.contains(&code));
    with_stdout(if has_run { ToolResult::error(message) } else { never_ran(message) }, &printed)
}

fn with_stdout(mut error: ToolResult, printed: &str) -> ToolResult {
    if !printed.trim().is_empty() {
        error.text += &format!("\nIts stdout:\n{}", printed.trim());
    }
    error
}

/// Such an error is not the one that a step with `is_error: true` asks for.
fn never_ran(message: String) -> ToolResult {
    ToolResult { flaw: Some(message.clone()), ..ToolResult::error(message) }
}
