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

use super::inbox::Inbox;
use super::lines::{Line, Lines};
use super::target::Launch;
use crate::process::{Ending, Grace, Output, Process, Stage, describe_exit};
use crate::record::{Fault, Finding, Result};
use crate::support::environment::Environment;

/// After a server's exit, a child of it may keep stdout open. What was written by then is read within this time.
const LAST_WORDS: Duration = Duration::from_millis(100);
/// A process closes its pipes before its exit code can be had.
const EXIT_AFTER_CLOSING: Duration = Duration::from_secs(1);

pub struct Stdio {
    process: Process,
    grace: Grace,
    input: UnboundedSender<Vec<u8>>,
    stderr: Output,
    inbox: Arc<Inbox>,
    /// The first process only started the real server, so its exit says nothing about that.
    launcher_has_left: Arc<AtomicBool>,
}

impl Stdio {
    pub fn start(launch: &Launch, label: &str, environment: &Environment, inbox: Arc<Inbox>) -> Result<Self> {
        let (process, pipes) = Process::spawn(launch.command(environment), launch.grace)
            .map_err(|error| Fault::server(format!("The server {label} could not be started: {error}.")))?;
        process.follow_strays();
        let (input, queue) = mpsc::unbounded_channel();
        let launcher_has_left = Arc::new(AtomicBool::new(false));
        // These tasks outlive a dropped session: a server that finds its stdout closed may die before it has saved.
        tokio::spawn(write_until(process.end_of_input(), pipes.stdin, queue));
        tokio::spawn(read_until_end(pipes.stdout, process.exited(), launcher_has_left.clone(), inbox.clone()));
        let stderr = Output::tail_of(pipes.stderr);
        Ok(Self { process, grace: launch.grace, input, stderr, inbox, launcher_has_left })
    }

    pub fn send(&self, message: &ClientJsonRpcMessage) {
        if let Ok(mut line) = serde_json::to_vec(message) {
            line.push(b'\n');
            self.input.send(line).ok();
        }
    }

    pub fn has_ended(&self) -> bool {
        !self.inbox.is_open() || (self.process.status().is_some() && !self.launcher_has_left.load(Ordering::Acquire))
    }

    /// Why no more messages come, to complete "The server ...", and whether that was a clean exit.
    pub async fn ending(&self) -> (String, bool) {
        let status = timeout(EXIT_AFTER_CLOSING, self.process.exited()).await.ok().flatten();
        self.stderr.settle().await;
        let is_launchers = self.launcher_has_left.load(Ordering::Acquire) && self.inbox.greeting.get().is_some();
        match status {
            Some(status) if !is_launchers => (describe_exit(status), status.success()),
            _ => ("closed its stdout".into(), false),
        }
    }

    pub fn last_lines(&self) -> String {
        self.stderr.last_lines(&self.inbox.secrets)
    }

    /// Returns once the group is gone. Gives the exit status, if the server failed before any signal of ours.
    pub async fn close(&self) -> Option<ExitStatus> {
        let ending = self.process.shut_down().await;
        if let Some(finding) = forced_exit(&ending, self.grace) {
            self.inbox.findings.add(finding);
        }
        let status = ending.own_exit?;
        if status.success() {
            return None;
        }
        self.stderr.settle().await;
        Some(status)
    }
}

fn forced_exit(ending: &Ending, grace: Grace) -> Option<Finding> {
    let who = if ending.own_exit.is_some() { "A process that the server started" } else { "The server" };
    let fix = "When stdin ends, save, stop timers and child processes, and exit. If that takes longer, raise the \
               server's `shutdown` in the suite.";
    match ending.stage {
        Stage::Running | Stage::InputEnded => None,
        Stage::Terminated => {
            let waited = grace.before_terminate;
            let message = format!("{who} still ran {waited:?} after stdin ended, which is when it is sent SIGTERM.");
            Some(Finding::advice("slow-exit", "shutdown", message, fix))
        }
        Stage::Killed => {
            let waited = grace.before_terminate + grace.before_kill;
            let message =
                format!("{who} still ran {waited:?} after stdin ended, and was killed. What it had not saved is lost.");
            Some(Finding::advice("killed", "shutdown", message, fix).rejected_by(&["the official MCP SDKs"]))
        }
    }
}

async fn write_until(end: CancellationToken, mut stdin: ChildStdin, mut queue: UnboundedReceiver<Vec<u8>>) {
    let writing = async {
        while let Some(line) = queue.recv().await {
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
    launcher_has_left: Arc<AtomicBool>,
    inbox: Arc<Inbox>,
) {
    let died = async {
        // A launcher may leave once it has started the real server, which then holds the pipes.
        if exit.await.is_some_and(|status| status.success()) && inbox.greeting.get().is_none() {
            launcher_has_left.store(true, Ordering::Release);
            std::future::pending::<()>().await;
        }
        sleep(LAST_WORDS).await;
    };
    tokio::select! {
        biased;
        () = read(&mut stdout, &inbox) => {}
        () = died => {}
    }
    inbox.end();
    // A child that is still saving must be able to write.
    tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await.ok();
}

async fn read(stdout: &mut ChildStdout, inbox: &Inbox) {
    let mut lines = Lines::default();
    let mut accept = |chunk: &[u8]| {
        for line in lines.push(chunk) {
            match line {
                Line::Complete(line) => inbox.accept(&line, None),
                Line::TooLong => inbox.refuse_oversized(),
            }
        }
    };
    let mut chunk = Vec::with_capacity(64 * 1024);
    while let Ok(1..) = stdout.read_buf(&mut chunk).await {
        accept(&chunk);
        chunk.clear();
    }
    accept(b"\n");
}
