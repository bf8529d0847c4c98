//! An installed host, and one conversation with it. Each turn is a process of its own.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use regex::Regex;
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{Mutex, MutexGuard, mpsc};

use super::adapter::{Invocation, Output, RejectedCall, RelayedServer, Setup, Start, TurnOutput};
use super::choice::HostChoice;
use super::failure;
use super::settings::{Carried, anchor_paths};
use crate::model::{self, Message, Reply, Request, Stop};
use crate::process::{self, Grace, Process};
use crate::record::{Fault, Result, Usage, transcript};
use crate::support::environment::Environment;
use crate::support::files::{self, MEGABYTE};
use crate::support::secrets::without_possible_keys;
use crate::support::text;

const MAX_OUTPUT_BYTES: u64 = 1024 * MEGABYTE;
const MAX_LOG_LINE_BYTES: usize = 64 * 1024;
const MAX_ERROR_CHARS: usize = 400;
/// A host has nothing to save.
const GRACE: Grace = Grace { before_terminate: Duration::ZERO, before_kill: Duration::from_secs(2) };

#[derive(Clone)]
pub struct Host {
    pub(super) choice: HostChoice,
    /// Without what `.env` has set, and with the variables of the host's own settings.
    pub(super) environment: Arc<Environment>,
    pub(super) carried: Arc<Carried>,
    /// How long it may go without a word or a call.
    pub(super) patience: Duration,
    program: PathBuf,
    extra_args: Vec<String>,
}

/// What one turn gave, also where it failed.
pub struct HostAnswer {
    pub reply: Reply,
    /// US dollars, where the host reports them.
    pub cost: Option<f64>,
    /// Those that answered, as the host names them.
    pub models: Vec<String>,
}

impl Host {
    /// Starts nothing.
    pub fn find(choice: &HostChoice, environment: &Environment) -> Result<Self> {
        Self::set_up(choice, environment).map_err(Fault::fatal)
    }

    fn set_up(choice: &HostChoice, environment: &Environment) -> Result<Self> {
        let adapter = choice.adapter;
        let path = process::search_path(&environment.cwd, environment);
        let program = process::find_program(adapter.program, &path, &environment.cwd).ok_or_else(|| {
            let (title, program, package) = (adapter.title, adapter.program, adapter.package);
            Fault::suite(format!(
                "{title} is not installed: `{program}` is not on PATH. Run `npm install -g {package}`."
            ))
        })?;
        let variable = format!("MCP_EVALS_{}_ARGS", adapter.name.to_uppercase().replace('-', "_"));
        if environment.is_from_dotenv(&variable) {
            return Err(Fault::suite(format!("A host gets nothing from .env, so set {variable} in your shell.")));
        }
        let extra_args = shlex::split(environment.var(&variable).unwrap_or_default()).ok_or_else(|| {
            Fault::suite(format!("{variable} has a quote that is never closed. Quote it as in a shell."))
        })?;
        let patience = model::timeout(environment)?;

        // A key that is there for the server, or for the built-in agent, would take the place of the host's login.
        let of_shell = environment.vars.iter().filter(|(name, _)| !environment.is_from_dotenv(name));
        let vars = of_shell.map(|(name, value)| (name.clone(), value.clone())).collect();
        let mut environment = Environment { vars, ..environment.clone() };
        let setup = Setup { model: choice.model.as_deref(), extra_args: &extra_args, environment: &environment };
        let carried = (adapter.carry)(&setup)?;
        carried.add_secrets(&environment.secrets);
        environment.vars.extend(carried.vars.clone());
        anchor_paths(&mut environment);
        let (environment, carried) = (Arc::new(environment), Arc::new(carried));
        Ok(Self { choice: choice.clone(), environment, carried, patience, program, extra_args })
    }

    /// What may be shown of its error. We do not read its login, which a gateway may quote.
    fn quotable(&self, said: &str) -> String {
        without_possible_keys(&self.environment.secrets.redact(said))
    }

    /// Uses the host as a plain model, with no tool at all.
    pub async fn generate(&self, request: &Request<'_>) -> Result<HostAnswer> {
        let mut session = Session::new(self.clone(), request.system, false)?;
        let mut turn = session.begin_turn(&as_one_prompt(request.messages), &[], "").await?;
        while turn.read_on().await? {}
        turn.end().await
    }
}

fn as_one_prompt(messages: &[Message]) -> String {
    let parts = messages.iter().filter_map(|message| match message {
        Message::User(text) => Some(text.clone()),
        Message::Assistant(reply) => Some(format!("You replied:\n{}", reply.text)),
        Message::Results(_) => None,
    });
    parts.collect::<Vec<_>>().join("\n\n")
}

pub struct Session {
    host: Host,
    /// Redacted.
    system: String,
    has_several_turns: bool,
    folder: TempDir,
    output: Output,
}

impl Session {
    pub fn new(host: Host, system: &str, has_several_turns: bool) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("mcp-evals-host-").tempdir().map_err(|error| cannot_start(&host, &error))?;
        Ok(Self { host, system: system.into(), has_several_turns, folder, output: Output::default() })
    }

    /// `prompt` is redacted.
    pub async fn begin_turn(&mut self, prompt: &str, servers: &[RelayedServer], token: &str) -> Result<HostTurn<'_>> {
        let Host { choice, environment, carried, .. } = &self.host;
        let first = if choice.adapter.first_turn_runs_alone { wait_for_first_turn().await } else { None };
        let cwd = self.folder.path().join("work");
        let start = (choice.adapter.start)(&Invocation {
            model: choice.model.as_deref(),
            system: &self.system,
            prompt,
            servers,
            token,
            resume: self.output.session.as_deref(),
            has_several_turns: self.has_several_turns,
            cwd: &cwd,
            private: self.folder.path(),
            settings: &carried.settings,
            environment,
        });
        let lacks_system = !choice.adapter.takes_system && self.output.session.is_none() && !self.system.is_empty();
        let prompt = if lacks_system { format!("{}\n\n{prompt}", self.system) } else { prompt.to_owned() };

        let started = prepare_folder(&cwd, &start)
            .and_then(|()| Process::spawn(self.command(&start, cwd), GRACE, &environment.trace));
        let (process, pipes) = started.map_err(|error| cannot_start(&self.host, &error))?;
        tokio::spawn(write_and_close(pipes.stdin, as_plain_text(&prompt)));
        self.output.turn = TurnOutput::default();
        let (log_lines, log) = mpsc::unbounded_channel();
        Ok(HostTurn {
            stdout: BufReader::new(pipes.stdout.take(MAX_OUTPUT_BYTES)),
            stderr: process::Output::tail_of(pipes.stderr, line_by_line(log_lines)),
            log,
            line: Vec::new(),
            process,
            usage_file: start.usage_file,
            usage_before: self.output.usage,
            cost_before: self.output.cost.unwrap_or(0.0),
            started: Instant::now(),
            _first: first,
            session: self,
        })
    }

    fn command(&self, start: &Start, cwd: PathBuf) -> Command {
        let Host { program, extra_args, environment, .. } = &self.host;
        let mut command = Command::new(program);
        command.args(&start.args).args(extra_args).env_clear().envs(environment.inherited());
        command.env("PATH", process::search_path(&environment.cwd, environment));
        // opencode goes by this, and not by its real folder.
        command.env("PWD", &cwd).current_dir(cwd);
        for name in ["NO_PROXY", "no_proxy"] {
            let listed = environment.var(name).or(environment.var("NO_PROXY")).or(environment.var("no_proxy"));
            if listed != Some("*") {
                command.env(name, listed.map_or("127.0.0.1".into(), |hosts| format!("{hosts},127.0.0.1")));
            }
        }
        for (name, value) in &start.vars {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}

/// The first turn of this process gets the guard, and every other waits until that is dropped.
async fn wait_for_first_turn() -> Option<MutexGuard<'static, bool>> {
    static HAS_BEGUN: Mutex<bool> = Mutex::const_new(false);
    let mut has_begun = HAS_BEGUN.lock().await;
    (!std::mem::replace(&mut *has_begun, true)).then_some(has_begun)
}

fn prepare_folder(cwd: &Path, start: &Start) -> io::Result<()> {
    std::fs::create_dir_all(cwd)?;
    for (path, content) in &start.files {
        files::replace(path, |file| write!(file, "{content}")).map_err(io::Error::other)?;
    }
    for (original, link) in &start.links {
        std::fs::create_dir_all(link.parent().unwrap_or(cwd))?;
        if !original.is_file() || link.exists() {
            continue;
        }
        #[cfg(unix)]
        std::os::unix::fs::symlink(original, link)?;
        // A symbolic link needs a privilege there, and a copy would lose a refreshed token.
        #[cfg(not(unix))]
        std::fs::hard_link(original, link)?;
    }
    Ok(())
}

fn line_by_line(lines: mpsc::UnboundedSender<String>) -> impl FnMut(&[u8]) + Send {
    let mut line = Vec::new();
    move |chunk| {
        for &byte in chunk {
            if byte == b'\n' {
                lines.send(String::from_utf8_lossy(&std::mem::take(&mut line)).into_owned()).ok();
            } else if line.len() < MAX_LOG_LINE_BYTES {
                line.push(byte);
            }
        }
    }
}

async fn write_and_close(mut stdin: ChildStdin, prompt: String) {
    // A host that ends early says why on its own.
    stdin.write_all(prompt.as_bytes()).await.ok();
}

/// Hosts take a prompt that starts with `/` for a command, and put in the file that an `@` names. A word joiner, which
/// is invisible, prevents both. The folder is empty, so only a path that leads out of it needs one.
fn as_plain_text(prompt: &str) -> String {
    static MENTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"@(?:"?(?:[/\\~.$%]|[A-Za-z]:[/\\])|"[^"@]*\.\.|[^\s@]*\.\.)"#).expect("a fixed pattern")
    });
    let plain = MENTION.replace_all(prompt, "\u{2060}$0");
    if plain.trim_start().starts_with(['/', '!', '?']) { format!("\u{2060}{plain}") } else { Cow::into_owned(plain) }
}

fn cannot_start(host: &Host, error: &io::Error) -> Fault {
    Fault::suite(format!("{} could not be started: {error}.", host.choice.title()))
}

/// Dropping it ends the host.
pub struct HostTurn<'a> {
    session: &'a mut Session,
    process: Process,
    stdout: BufReader<tokio::io::Take<ChildStdout>>,
    stderr: process::Output,
    /// The lines of stderr.
    log: mpsc::UnboundedReceiver<String>,
    /// What has come of the next line.
    line: Vec<u8>,
    usage_file: Option<PathBuf>,
    usage_before: Usage,
    cost_before: f64,
    started: Instant,
    _first: Option<MutexGuard<'static, bool>>,
}

impl HostTurn<'_> {
    /// Reads one line, and says whether more may come. It is safe to cancel.
    pub async fn read_on(&mut self) -> Result<bool> {
        let Session { host, output, .. } = &mut *self.session;
        let reading = async {
            while !output.turn.is_refused {
                tokio::select! {
                    read = self.stdout.read_until(b'\n', &mut self.line) => return read,
                    Some(line) = self.log.recv() => (host.choice.adapter.read_log)(&line, &mut output.turn),
                }
            }
            Ok(0)
        };
        let Ok(read) = tokio::time::timeout(host.patience, reading).await else {
            let (title, seconds) = (host.choice.title(), host.patience.as_secs_f64());
            let last_lines = host.quotable(&last_lines_of(&self.stderr, host));
            return Err(Fault::provider(format!(
                "{title} said nothing for {seconds} s. If it needs longer, raise {}.{last_lines}",
                model::TIMEOUT_VARIABLE
            )));
        };
        let line = std::mem::take(&mut self.line);
        let line = String::from_utf8_lossy(&line);
        self.process.trace().line(|| format!("stdout: {}", for_trace(line.trim_end(), host)));
        if let Ok(event) = serde_json::from_str(&text::without_lone_surrogates(&line)) {
            (host.choice.adapter.read)(&event, output);
        }
        Ok(read.is_ok_and(|bytes| bytes > 0) && !output.turn.is_refused)
    }

    /// The host's own tools that the model has used.
    pub fn own_tools(&self) -> &[String] {
        &self.session.output.turn.own_tools
    }

    /// As in `TurnOutput`.
    pub fn announced_calls(&self) -> &[(usize, String, Value)] {
        &self.session.output.turn.announced_calls
    }

    /// As in `TurnOutput`.
    pub fn reply(&self) -> usize {
        self.session.output.turn.reply
    }

    /// Those that have answered so far.
    pub fn models(&self) -> impl Iterator<Item = &String> {
        self.session.output.turn.models.iter()
    }

    /// Those that the host has reported since this was last asked.
    pub fn take_rejected_calls(&mut self) -> Vec<RejectedCall> {
        std::mem::take(&mut self.session.output.turn.rejected_calls)
    }

    pub async fn stop(&self) {
        self.process.shut_down().await;
    }

    /// For when `read_on` has said that no more will come.
    pub async fn end(mut self) -> Result<HostAnswer> {
        let Session { host, output, .. } = &mut *self.session;
        let wait = if output.turn.is_refused { Duration::ZERO } else { GRACE.before_kill };
        let status = tokio::time::timeout(wait, self.process.exited()).await.ok().flatten();
        self.process.shut_down().await;
        self.stderr.wait_for_end().await;
        while let Ok(line) = self.log.try_recv() {
            (host.choice.adapter.read_log)(&line, &mut output.turn);
        }
        if let Some(path) = &self.usage_file
            && let Ok(Ok(figures)) = files::read_text(path, MEGABYTE).map(|json| serde_json::from_str(&json))
        {
            (host.choice.adapter.read)(&figures, output);
        }
        let turn = &output.turn;
        if let Some(tool) = &turn.denied_tool {
            return Err(Fault::suite(format!(
                "A managed policy of {} denied the call to {}, so that says nothing of the server. Have the policy \
                 allow it, or use another agent.",
                host.choice.title(),
                text::excerpt(tool, MAX_ERROR_CHARS)
            )));
        }
        let has_failed = turn.error.is_some() || !turn.is_finished || status.is_some_and(|status| !status.success());
        if has_failed && turn.cut_off.is_none() {
            return Err(fault_of(host, turn, status, &self.stderr));
        }
        let reply = Reply {
            text: turn.earlier_pieces.clone() + &turn.answer,
            stop: turn.cut_off.clone().map_or(Stop::Done, Stop::Other),
            usage: output.usage.since(self.usage_before),
            duration_ms: transcript::millis(self.started.elapsed()),
            ..Reply::default()
        };
        let cost = output.cost.map(|total| (total - self.cost_before).max(0.0));
        Ok(HostAnswer { reply, cost, models: turn.models.iter().cloned().collect() })
    }
}

/// An error may quote the host's login.
fn for_trace(line: &str, host: &Host) -> String {
    if line.to_lowercase().contains("error") { host.quotable(line) } else { line.to_owned() }
}

/// A log of what went well is no evidence, and may name the user's account.
fn last_lines_of(stderr: &process::Output, host: &Host) -> String {
    let all = stderr.last_lines(&host.environment.secrets);
    all.split_inclusive('\n').filter(|line| !line.contains("INFO ") && !line.contains("TRACE ")).collect()
}

fn fault_of(host: &Host, turn: &TurnOutput, status: Option<ExitStatus>, stderr: &process::Output) -> Fault {
    let adapter = host.choice.adapter;
    let title = adapter.title;
    let last_lines = last_lines_of(stderr, host);
    let quote = |said: &str| text::excerpt(&host.quotable(said), MAX_ERROR_CHARS);
    let printed = || last_lines.lines().collect();
    let evidence = turn.error.as_deref().map_or_else(printed, |said| vec![said]);
    if let Some((cause, said)) = failure::lasting(adapter, &evidence, !host.environment.dotenv.is_empty()) {
        return Fault::provider(format!("{cause} It said: {}", quote(said))).fatal();
    }
    match &turn.error {
        Some(said) => Fault::provider(format!("{title} failed: {}", quote(said))),
        None => {
            let ending = status.map_or("stopped".into(), process::describe_exit);
            let advice = "Check that it works on its own, and that it is up to date";
            Fault::provider(format!("{title} {ending} without an answer. {advice}.{}", host.quotable(&last_lines)))
        }
    }
}
