//! One interface over the stdio and HTTP transports, and rmcp's handle on it.

use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::Duration;

use reqwest::Url;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use tokio::task::JoinHandle;

use super::error::TransportError;
use super::http::HttpTransport;
use super::http_process::HttpProcess;
use super::incoming::{Incoming, Source};
use super::stdio::StdioTransport;
use crate::mcp::target::{Target, TargetKind};
use crate::record::{Fault, Finding, Result, Tool};
use crate::support::environment::Environment;
use crate::support::http;

enum Kind {
    Stdio(StdioTransport),
    Http(HttpTransport),
}

/// Dropping it shuts the server's processes down, or ends its HTTP streams.
pub struct Transport {
    kind: Kind,
    /// The process behind an HTTP server that we started.
    http_process: Option<HttpProcess>,
    pub target: Target,
    pub incoming: Arc<Incoming>,
}

impl Transport {
    /// An HTTP server that must be started has `start_timeout` to take requests.
    pub async fn open(target: &Target, environment: &Environment, start_timeout: Duration) -> Result<Arc<Self>> {
        let label = target.to_string();
        let source = match target.kind {
            TargetKind::Process(_) => Source::Stdout,
            TargetKind::Http(_) | TargetKind::HttpProcess(_) => Source::HttpResponse,
        };
        let incoming = Arc::new(Incoming::new(source, environment.secrets.clone()));
        for finding in target.findings() {
            incoming.findings.add(finding);
        }
        let mut http_process = None;
        let kind = match &target.kind {
            TargetKind::Process(launch) => {
                Kind::Stdio(StdioTransport::start(launch, &label, environment, incoming.clone())?)
            }
            TargetKind::Http(endpoint) => {
                Kind::Http(HttpTransport::new(endpoint, label, environment, incoming.clone())?)
            }
            TargetKind::HttpProcess(server) => {
                let (process, endpoint) = HttpProcess::start(server, &label, environment, incoming.clone()).await?;
                http_process = Some(process);
                Kind::Http(HttpTransport::new(&endpoint, label, environment, incoming.clone())?)
            }
        };
        let transport = Arc::new(Self { kind, http_process, target: target.clone(), incoming });
        if let Some(process) = &transport.http_process {
            let client = http::client(environment, process.url().as_str())?;
            if let Err(what) = process.wait_until_ready(&client, start_timeout).await {
                let fault = transport.fault(&what);
                transport.close().await;
                return Err(fault);
            }
        }
        Ok(transport)
    }

    pub fn rmcp_adapter(self: &Arc<Self>) -> RmcpAdapter {
        RmcpAdapter { transport: Arc::downgrade(self), incoming: self.incoming.clone() }
    }

    pub fn add_finding(&self, finding: Finding) {
        self.incoming.findings.add(finding);
    }

    /// Leaves out the tools that cannot be called over this transport.
    pub fn retain_callable(&self, tools: &mut Vec<Tool>) {
        if let Kind::Http(http) = &self.kind {
            http.retain_callable(tools);
        }
    }

    /// The fault for a transport that ended `when`, such as "during the call to add".
    pub async fn disconnect_fault(&self, when: &str) -> Fault {
        let Some(stdio) = self.stdio() else {
            let how = self.explain_death().await.unwrap_or_else(|| "ended the session".into());
            return self.fault(&format!("{how} {when}."));
        };
        let disconnect = stdio.explain_disconnect().await;
        if disconnect.is_clean_exit && !self.incoming.has_handshake() {
            let advice = self.target.entry_advice();
            let what = format!("exited with code 0 and never answered: it starts no MCP server on stdio. {advice}");
            return self.fault(&what);
        }
        self.fault(&format!("{} {when}.", disconnect.how))
    }

    /// The fault for a request that failed `when`. The death of a server that we started says more than its symptom.
    pub async fn error_fault(&self, error: TransportError, when: &str) -> Fault {
        let mut fault = error.into_fault();
        if let Some(process) = &self.http_process {
            if process.confirm_death().await {
                return self.disconnect_fault(when).await;
            }
            fault.message += &process.last_lines();
        }
        fault
    }

    /// Completes "The server ...", for a process of ours that has ended.
    pub async fn explain_death(&self) -> Option<String> {
        match (self.stdio(), &self.http_process) {
            (Some(stdio), _) => Some(stdio.explain_disconnect().await.how),
            (None, Some(process)) => Some(process.explain_death().await),
            (None, None) => None,
        }
    }

    /// `what` completes "The server ...". What the server last wrote is added.
    pub fn fault(&self, what: &str) -> Fault {
        let mut message = format!("The server {} {what}", self.target);
        if !self.incoming.has_handshake() {
            message += &self.target.start_note();
        }
        if let Some(process) = &self.http_process {
            message += &process.last_lines();
        }
        if let Some(stdio) = self.stdio() {
            if !self.incoming.has_handshake()
                && let Some(noise) = self.incoming.first_noise()
            {
                message += &format!("\nIt wrote to stdout: {noise}");
            }
            message += &stdio.last_lines();
        }
        Fault::server(message)
    }

    pub fn has_lost_stream(&self) -> bool {
        matches!(&self.kind, Kind::Http(http) if http.has_lost_stream())
    }

    pub fn is_waiting_for_token(&self) -> bool {
        match &self.kind {
            Kind::Stdio(_) => false,
            Kind::Http(http) => http.is_waiting_for_token(),
        }
    }

    /// The server's process, unless it is reached over HTTP.
    pub fn stdio(&self) -> Option<&StdioTransport> {
        match &self.kind {
            Kind::Stdio(stdio) => Some(stdio),
            Kind::Http(_) => None,
        }
    }

    pub fn http_process(&self) -> Option<&HttpProcess> {
        self.http_process.as_ref()
    }

    /// Where the server is reached, unless that is on stdio.
    pub fn url(&self) -> Option<&Url> {
        match &self.target.kind {
            TargetKind::Http(endpoint) => Some(&endpoint.url),
            _ => self.http_process.as_ref().map(HttpProcess::url),
        }
    }

    pub fn process_has_ended(&self) -> bool {
        self.stdio().is_some_and(StdioTransport::has_ended)
            || self.http_process.as_ref().is_some_and(HttpProcess::has_died)
    }

    pub async fn close(&self) {
        match &self.kind {
            Kind::Stdio(stdio) => {
                stdio.close().await;
            }
            Kind::Http(http) => http.close().await,
        }
        if let Some(process) = &self.http_process {
            process.close().await;
        }
        self.incoming.end();
    }

    /// Gives the task to wait for where the next message must not overtake this one.
    fn send(&self, message: &ClientJsonRpcMessage) -> Option<JoinHandle<()>> {
        match &self.kind {
            Kind::Stdio(stdio) => {
                stdio.send(message);
                None
            }
            Kind::Http(http) => http.send(message),
        }
    }
}

/// Holds the transport weakly: rmcp lets go of its adapter only some time after a session is dropped.
pub struct RmcpAdapter {
    transport: Weak<Transport>,
    incoming: Arc<Incoming>,
}

impl rmcp::transport::Transport<RoleClient> for RmcpAdapter {
    /// A failure reaches its request through `Incoming`, in order with the replies.
    type Error = Infallible;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        self.incoming.note_sent(&message);
        let sending = self.transport.upgrade().and_then(|transport| transport.send(&message));
        async move {
            if let Some(task) = sending {
                task.await.ok();
            }
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.incoming.next().await
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
