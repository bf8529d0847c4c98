//! A server that runs as a child process and speaks on its stdin and stdout.

use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::ClientJsonRpcMessage;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::OnceCell;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::inbox::Inbox;
use super::lines::{Line, Lines};
use super::process::{Output, Process, describe_exit, shut_down};
use super::target::Launch;
use crate::environment::Environment;
use crate::fault::{Fault, Result};

/// After a server's exit, a child of it may keep stdout open. What was written by then is read within this time.
const LAST_WORDS: Duration = Duration::from_millis(100);
/// A process closes its pipes before its exit code can be had.
const EXIT_AFTER_CLOSING: Duration = Duration::from_secs(1);

pub struct Stdio {
    process: Process,
    /// `None` closes stdin.
    input: UnboundedSender<Option<Vec<u8>>>,
    stderr: Output,
    inbox: Arc<Inbox>,
    closed: OnceCell<()>,
    _pumps: JoinSet<()>,
}

impl Stdio {
    pub fn start(launch: &Launch, label: &str, environment: &Environment, inbox: Arc<Inbox>) -> Result<Self> {
        let (process, pipes) = Process::spawn(launch.command(environment))
            .map_err(|error| Fault::server(format!("The server {label} could not be started: {error}.")))?;
        let (input, queue) = mpsc::unbounded_channel();
        let mut pumps = JoinSet::new();
        pumps.spawn(write(pipes.stdin, queue));
        pumps.spawn(read_until_end(pipes.stdout, process.exited(), inbox.clone()));
        let stderr = Output::tail_of(pipes.stderr);
        Ok(Self { process, input, stderr, inbox, closed: OnceCell::new(), _pumps: pumps })
    }

    pub fn send(&self, message: &ClientJsonRpcMessage) {
        if let Ok(mut line) = serde_json::to_vec(message) {
            line.push(b'\n');
            self.input.send(Some(line)).ok();
        }
    }

    /// Why no more messages come, to complete "The server ...", and whether that was a clean exit.
    pub async fn ending(&self) -> (String, bool) {
        let status = timeout(EXIT_AFTER_CLOSING, self.process.exited()).await.ok().flatten();
        self.stderr.settle().await;
        status.map_or(("closed its stdout".into(), false), |status| (describe_exit(status), status.success()))
    }

    pub fn last_lines(&self) -> String {
        self.stderr.last_lines(&self.inbox.secrets)
    }

    pub async fn close(&self, label: &str) {
        self.closed.get_or_init(|| shut_down(&self.process, label, || drop(self.input.send(None)))).await;
    }
}

async fn write(mut stdin: ChildStdin, mut queue: UnboundedReceiver<Option<Vec<u8>>>) {
    while let Some(Some(line)) = queue.recv().await {
        if stdin.write_all(&line).await.is_err() || stdin.flush().await.is_err() {
            return;
        }
    }
}

async fn read_until_end(stdout: ChildStdout, exit: impl Future<Output = Option<ExitStatus>>, inbox: Arc<Inbox>) {
    let died = async {
        // A launcher may leave once it has started the real server, which then holds the pipes.
        if exit.await.is_some_and(|status| status.success()) && inbox.greeting.get().is_none() {
            std::future::pending::<()>().await;
        }
        sleep(LAST_WORDS).await;
    };
    tokio::select! {
        biased;
        () = read(stdout, &inbox) => {}
        () = died => {}
    }
    inbox.end();
}

async fn read(mut stdout: ChildStdout, inbox: &Inbox) {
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
