//! A server that runs as a child process and speaks on its stdin and stdout.

use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rmcp::model::ClientJsonRpcMessage;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::incoming::Incoming;
use super::lines::{Line, Lines};
use super::output_trace::traced_tail;
use super::trace::MessageTrace;
use crate::mcp::findings::failure_on_terminate;
use crate::mcp::target::Launch;
use crate::process::{Grace, Output, Phase, Process, ServerSign, ShutdownOutcome, describe_exit};
use crate::record::{Fault, Finding, Result};
use crate::support::environment::Environment;

/// After a server's exit, a child of it may keep stdout open. What was written by then is read within this time.
const READ_AFTER_EXIT: Duration = Duration::from_millis(100);
/// A process closes its pipes before its exit code can be had.
const EXIT_AFTER_CLOSING: Duration = Duration::from_secs(1);
const READ_BYTES: usize = 64 * 1024;

/// Why no more messages come from a server.
pub struct Disconnect {
    /// Completes "The server ...".
    pub how: String,
    pub is_clean_exit: bool,
}

pub struct StdioTransport {
    process: Process,
    grace: Grace,
    input: UnboundedSender<Vec<u8>>,
    stderr: Output,
    incoming: Arc<Incoming>,
    /// The first process only started the real server, so its exit says nothing about that.
    launcher_has_exited: Arc<AtomicBool>,
}

impl StdioTransport {
    pub fn start(launch: &Launch, label: &str, environment: &Environment, incoming: Arc<Incoming>) -> Result<Self> {
        let (process, pipes) = Process::spawn(launch.command(environment), launch.grace, &environment.trace)
            .map_err(|error| Fault::server(format!("The server {label} could not be started: {error}.")))?;
        process.keep_tracking_detached();
        process.set_server(ServerSign::ReadsStdin);
        let trace = MessageTrace::of_process(&environment.trace, process.trace().pid());
        let (input, queue) = mpsc::unbounded_channel();
        let launcher_has_exited = Arc::new(AtomicBool::new(false));
        // These tasks outlive a dropped session: a server that finds its stdout closed may die before it has saved.
        tokio::spawn(write_until(process.end_of_input(), pipes.stdin, queue, trace.clone()));
        tokio::spawn(read_until_end(
            pipes.stdout,
            process.exited(),
            launcher_has_exited.clone(),
            incoming.clone(),
            trace,
        ));
        let stderr = traced_tail(pipes.stderr, "stderr", process.trace());
        Ok(Self { process, grace: launch.grace, input, stderr, incoming, launcher_has_exited })
    }

    pub fn send(&self, message: &ClientJsonRpcMessage) {
        if let Ok(mut line) = serde_json::to_vec(message) {
            line.push(b'\n');
            self.input.send(line).ok();
        }
    }

    pub fn has_ended(&self) -> bool {
        let server_has_exited = self.process.status().is_some() && !self.launcher_has_exited.load(Ordering::Acquire);
        server_has_exited || !self.incoming.is_open()
    }

    pub async fn explain_disconnect(&self) -> Disconnect {
        let status = timeout(EXIT_AFTER_CLOSING, self.process.exited()).await.ok().flatten();
        self.stderr.wait_for_end().await;
        let is_exit_of_launcher = self.launcher_has_exited.load(Ordering::Acquire) && self.incoming.has_handshake();
        match status {
            Some(status) if !is_exit_of_launcher => {
                Disconnect { how: describe_exit(status), is_clean_exit: status.success() }
            }
            _ => Disconnect { how: "closed its stdout".into(), is_clean_exit: false },
        }
    }

    pub fn note_server_is_up(&self) {
        self.process.note_server_is_up();
    }

    pub fn last_lines(&self) -> String {
        self.stderr.last_lines(&self.incoming.secrets)
    }

    /// Returns once the group is gone. Gives the exit status, if the server failed before any signal of ours.
    pub async fn close(&self) -> Option<ExitStatus> {
        let outcome = self.process.shut_down().await;
        if let Some(finding) = forced_exit(&outcome, self.grace) {
            self.incoming.findings.add(finding);
        }
        let failure = outcome.own_exit.filter(|status| !status.success());
        if failure.or(outcome.failed_exit).is_some() || self.process.trace().is_on() {
            self.stderr.wait_for_end().await;
        }
        if let Some(status) = outcome.failed_exit {
            self.incoming.findings.add(failure_on_terminate(status, &self.last_lines()));
        }
        failure
    }
}

fn forced_exit(outcome: &ShutdownOutcome, grace: Grace) -> Option<Finding> {
    let who = if outcome.own_exit.is_some() { "A process that the server started" } else { "The server" };
    let fix = "When stdin ends, save, stop timers and child processes, and exit. If that takes longer, raise the \
               server's `shutdown` in the suite.";
    match outcome.phase {
        Phase::Running | Phase::InputEnded => None,
        Phase::Terminated => {
            let waited = grace.before_terminate;
            let message = format!("{who} still ran {waited:?} after stdin ended, which is when it is sent SIGTERM.");
            Some(Finding::advice("slow-exit", "shutdown", message, fix))
        }
        Phase::Killed => {
            let waited = grace.before_terminate + grace.before_kill;
            let message =
                format!("{who} still ran {waited:?} after stdin ended, and was killed. What it had not saved is lost.");
            Some(Finding::advice("killed", "shutdown", message, fix).rejected_by(&["the official MCP SDKs"]))
        }
    }
}

async fn write_until(
    end: CancellationToken,
    mut stdin: ChildStdin,
    mut queue: UnboundedReceiver<Vec<u8>>,
    trace: MessageTrace,
) {
    let writing = async {
        while let Some(line) = queue.recv().await {
            trace.sent(&line);
            if stdin.write_all(&line).await.is_err() || stdin.flush().await.is_err() {
                return;
            }
        }
    };
    // What is queued goes first, as far as the server reads it.
    tokio::select! {
        biased;
        () = writing => {}
        () = end.cancelled() => {}
    }
}

async fn read_until_end(
    mut stdout: ChildStdout,
    exit: impl Future<Output = Option<ExitStatus>>,
    launcher_has_exited: Arc<AtomicBool>,
    incoming: Arc<Incoming>,
    trace: MessageTrace,
) {
    let died = async {
        // A launcher may exit once it has started the real server, which then holds the pipes.
        if exit.await.is_some_and(|status| status.success()) && !incoming.has_handshake() {
            launcher_has_exited.store(true, Ordering::Release);
            std::future::pending::<()>().await;
        }
        sleep(READ_AFTER_EXIT).await;
    };
    tokio::select! {
        biased;
        () = read(&mut stdout, &incoming, &trace) => {}
        () = died => {}
    }
    incoming.end();
    // A child that is still saving must be able to write.
    tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await.ok();
}

async fn read(stdout: &mut ChildStdout, incoming: &Incoming, trace: &MessageTrace) {
    let mut lines = Lines::default();
    let mut chunk = Vec::with_capacity(READ_BYTES);
    while let Ok(1..) = stdout.read_buf(&mut chunk).await {
        for line in lines.push(&chunk) {
            accept(line, incoming, trace);
        }
        chunk.clear();
    }
    if let Some(line) = lines.finish() {
        accept(line, incoming, trace);
    }
}

fn accept(line: Line, incoming: &Incoming, trace: &MessageTrace) {
    match line {
        Line::Complete(bytes) => {
            trace.received(&bytes);
            incoming.accept(&bytes, None);
        }
        Line::TooLong => {
            trace.received_oversized();
            incoming.fail_all_as_oversized();
        }
    }
}
