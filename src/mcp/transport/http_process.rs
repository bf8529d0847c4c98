//! A server that runs as a child process and listens on HTTP: its start, its death and its shutdown.

use std::io::ErrorKind;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::Url;
use reqwest::header::ACCEPT;
use serde_json::json;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::incoming::Incoming;
use super::output_trace::traced_tail;
use crate::mcp::findings::failure_on_terminate;
use crate::mcp::target::{Endpoint, HttpLaunch};
use crate::process::{Grace, Output, Phase, PortClaim, Process, ServerSign, describe_exit};
use crate::record::{Fault, Finding, Result, UNSEEN_EXIT};
use crate::support::environment::Environment;
use crate::support::http;
use crate::support::sync::locked;

const POLL: Duration = Duration::from_millis(10);
/// Each of these polls is a request, which the server may log.
const POLL_WHILE_WARMING: Duration = Duration::from_millis(100);
/// Windows takes two seconds to refuse a connection, while a listener on loopback accepts one at once.
const CONNECT_WAIT: Duration = Duration::from_millis(250);
/// A server that holds a request this long has taken it, whether or not it answers pings.
const PING_WAIT: Duration = Duration::from_secs(1);
/// A reply that was sent just before an exit is read within this time.
const READ_AFTER_EXIT: Duration = Duration::from_millis(100);
/// A dying process closes its sockets one by one.
const BETWEEN_SOCKETS: Duration = Duration::from_millis(50);
/// A process closes its sockets before its exit code can be had, and a launcher such as `npm` exits later still.
const EXIT_AFTER_CLOSING: Duration = Duration::from_secs(1);
const USE_FREE_PORT: &str = "write {{port}} in `url` and in `args` or `env` to get a free port";

pub struct HttpProcess {
    process: Process,
    url: Url,
    port: u16,
    claim: Mutex<Option<PortClaim>>,
    pub grace: Grace,
    stdout: Output,
    stderr: Output,
    incoming: Arc<Incoming>,
    died: CancellationToken,
}

impl HttpProcess {
    /// Starts the process, unless its port is taken. It does not listen yet.
    pub async fn start(
        server: &HttpLaunch,
        label: &str,
        environment: &Environment,
        incoming: Arc<Incoming>,
    ) -> Result<(Self, Endpoint)> {
        let claim = claim_port(server, label)?;
        let port = claim.port();
        let (launch, endpoint) = server.on_port(port, environment)?;
        if connect(&endpoint.url).await.is_ok() {
            return Err(Fault::suite(format!(
                "The server {label} was not started, because something already listens on port {port}. Stop that, or \
                 {USE_FREE_PORT}. To test a server that is running, give only its `url`."
            )));
        }
        let (process, pipes) = Process::spawn(launch.command(environment), launch.grace, &environment.trace)
            .map_err(|error| Fault::server(format!("The server {label} could not be started: {error}.")))?;
        process.keep_tracking_detached();
        process.set_server(ServerSign::ListensOn(port));
        // Some development servers exit when their stdin ends.
        let end_of_input = process.end_of_input();
        tokio::spawn(async move {
            end_of_input.cancelled().await;
            drop(pipes.stdin);
        });
        let started = Self {
            url: endpoint.url.clone(),
            port,
            claim: Mutex::new(Some(claim)),
            grace: launch.grace,
            stdout: traced_tail(pipes.stdout, "stdout", process.trace()),
            stderr: traced_tail(pipes.stderr, "stderr", process.trace()),
            process,
            incoming,
            died: CancellationToken::new(),
        };
        Ok((started, endpoint))
    }

    /// The error completes "The server ...".
    pub async fn wait_until_ready(&self, client: &http::Client, limit: Duration) -> Result<(), String> {
        let port = self.port;
        let mut has_listened = false;
        let polling = async {
            loop {
                self.ensure_running().await?;
                if connect(&self.url).await.is_err() {
                    sleep(POLL).await;
                    continue;
                }
                has_listened = true;
                if self.process.has_other_listener(port) {
                    return Err(format!(
                        "cannot be tested, because a process that it did not start listens on port {port}. Stop that, \
                         or {USE_FREE_PORT}. The command must run the server itself, not hand it to a daemon."
                    ));
                }
                if takes_requests(client, &self.url).await {
                    return Ok(());
                }
                sleep(POLL_WHILE_WARMING).await;
            }
        };
        let Ok(outcome) = timeout(limit, polling).await else {
            let what = if has_listened { "took no request" } else { "did not listen" };
            return Err(format!(
                "{what} on port {port} within {limit:?}. Check that it serves HTTP at the host and port of `url`; if \
                 it is slow to start, raise --timeout."
            ));
        };
        outcome?;
        self.process.note_server_is_up();
        self.watch_for_exit();
        Ok(())
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn has_died(&self) -> bool {
        self.died.is_cancelled()
    }

    /// For a request that failed: whether the server has died, even if a launcher or a file watcher outlives it.
    pub async fn confirm_death(&self) -> bool {
        timeout(BETWEEN_SOCKETS, self.died.cancelled()).await.ok();
        if !self.has_died() && refuses_connections(&self.url).await {
            self.died.cancel();
        }
        self.has_died()
    }

    /// Completes "The server ...".
    pub async fn explain_death(&self) -> String {
        let status = timeout(EXIT_AFTER_CLOSING, self.process.exited()).await.ok().flatten();
        self.wait_for_output().await;
        status.map_or_else(|| "stopped listening".into(), describe_exit)
    }

    /// Many web frameworks log their errors to stdout.
    pub fn last_lines(&self) -> String {
        let secrets = &self.incoming.secrets;
        self.stdout.last_lines_on("stdout", secrets) + &self.stderr.last_lines(secrets)
    }

    /// For a server that has had its time to save: `close` sends SIGTERM at once.
    pub fn end_grace(&self) {
        self.process.end_grace();
    }

    /// Returns once the group is gone.
    pub async fn close(&self) {
        let was_running = self.process.status().is_none() && !self.has_died();
        let outcome = self.process.shut_down().await;
        if outcome.phase == Phase::Killed && cfg!(unix) {
            let waited = self.grace.before_kill;
            let message = format!(
                "The server still ran {waited:?} after SIGTERM, and was killed. What it had not saved is lost."
            );
            let fix = "On SIGTERM, save, close open connections, and exit. If that takes longer, raise the server's \
                       `shutdown` in the suite.";
            self.incoming.findings.add(Finding::advice("killed", "shutdown", message, fix));
        } else if outcome.has_outlived_server {
            let message = "The server's command ran on after the server, so a crash or a failed save would not show.";
            let fix = "Start the server without a file watcher or a process manager.";
            self.incoming.findings.add(Finding::advice(UNSEEN_EXIT, "shutdown", message, fix));
        } else if was_running && let Some(status) = outcome.failed_exit {
            self.wait_for_output().await;
            self.incoming.findings.add(failure_on_terminate(status, &self.last_lines()));
        }
        if self.process.trace().is_on() {
            self.wait_for_output().await;
        }
        locked(&self.claim).take();
    }

    /// A launcher may exit once it has started the real server.
    async fn ensure_running(&self) -> Result<(), String> {
        let Some(status) = self.process.status() else { return Ok(()) };
        if status.success() && !self.process.is_over() {
            return Ok(());
        }
        self.wait_for_output().await;
        let advice = if status.success() { " The command must serve HTTP, and stay in the foreground." } else { "" };
        Err(format!("{} before it answered on port {}.{advice}", describe_exit(status), self.port))
    }

    fn watch_for_exit(&self) {
        let exit = self.process.exited();
        let url = self.url.clone();
        let died = self.died.clone();
        let incoming = self.incoming.clone();
        tokio::spawn(async move {
            let may_be_launcher = exit.await.is_some_and(|status| status.success());
            if may_be_launcher && connect(&url).await.is_ok() {
                return;
            }
            died.cancel();
            sleep(READ_AFTER_EXIT).await;
            incoming.end();
        });
    }

    async fn wait_for_output(&self) {
        tokio::join!(self.stdout.wait_for_end(), self.stderr.wait_for_end());
    }
}

fn claim_port(server: &HttpLaunch, label: &str) -> Result<PortClaim> {
    let Some(port) = server.fixed_port else {
        return PortClaim::of_free_port()
            .map_err(|error| Fault::suite(format!("No free port was found for the server {label}: {error}.")));
    };
    PortClaim::of(port).ok_or_else(|| {
        Fault::suite(format!(
            "The server {label} was not started, because another server of this run has port {port}. To run both, \
             {USE_FREE_PORT}."
        ))
    })
}

async fn connect(url: &Url) -> Result<(), ErrorKind> {
    let address = format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    match timeout(CONNECT_WAIT, TcpStream::connect(address)).await {
        // With no listener, the system may pick that very port for our end, which then connects to itself.
        Ok(Ok(stream)) if stream.local_addr().ok() == stream.peer_addr().ok() => {
            stream.set_zero_linger().ok();
            Err(ErrorKind::ConnectionRefused)
        }
        Ok(Ok(_)) => Ok(()),
        Ok(Err(error)) => Err(error.kind()),
        Err(_) => Err(ErrorKind::TimedOut),
    }
}

/// False for an address that is not on this machine, where a proxy may answer in the server's place.
pub async fn refuses_connections(url: &Url) -> bool {
    http::is_loopback(url) && connect(url).await == Err(ErrorKind::ConnectionRefused)
}

/// A container's port accepts connections before the server in it does. A ping needs no session, and even a refusal
/// of it shows that the server is there.
async fn takes_requests(client: &http::Client, url: &Url) -> bool {
    let ping = json!({ "jsonrpc": "2.0", "id": 0, "method": "ping" });
    let request = client.post(url.clone()).header(ACCEPT, "application/json, text/event-stream").json(&ping);
    match timeout(PING_WAIT, client.send(request)).await {
        Ok(Ok(response)) => !matches!(response.status().as_u16(), 502..=504),
        Ok(Err(_)) => false,
        Err(_) => true,
    }
}
