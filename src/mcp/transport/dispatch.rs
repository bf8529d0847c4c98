//! One interface over the stdio and HTTP transports, and rmcp's handle on it.

use std::convert::Infallible;
use std::sync::{Arc, Weak};

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use tokio::task::JoinHandle;

use super::http::HttpTransport;
use super::incoming::{Incoming, Source};
use super::stdio::StdioTransport;
use crate::mcp::target::{Target, TargetKind};
use crate::record::{Fault, Finding, Result, Tool};
use crate::support::environment::Environment;

enum Kind {
    Stdio(StdioTransport),
    Http(HttpTransport),
}

/// Dropping it shuts the server's processes down, or ends its HTTP streams.
pub struct Transport {
    kind: Kind,
    pub target: Target,
    pub incoming: Arc<Incoming>,
}

impl Transport {
    pub fn open(target: &Target, environment: &Environment) -> Result<Arc<Self>> {
        let label = target.to_string();
        let source = match target.kind {
            TargetKind::Process(_) => Source::Stdout,
            TargetKind::Http(_) => Source::HttpResponse,
        };
        let incoming = Arc::new(Incoming::new(source, environment.secrets.clone()));
        let kind = match &target.kind {
            TargetKind::Process(launch) => {
                Kind::Stdio(StdioTransport::start(launch, &label, environment, incoming.clone())?)
            }
            TargetKind::Http(endpoint) => {
                Kind::Http(HttpTransport::new(endpoint, label, environment, incoming.clone())?)
            }
        };
        Ok(Arc::new(Self { kind, target: target.clone(), incoming }))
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
        let Some(stdio) = self.stdio() else { return self.fault(&format!("ended the session {when}.")) };
        let disconnect = stdio.explain_disconnect().await;
        if disconnect.is_clean_exit && !self.incoming.has_handshake() {
            let advice = self.target.entry_advice();
            let what = format!("exited with code 0 and never answered: it starts no MCP server on stdio. {advice}");
            return self.fault(&what);
        }
        self.fault(&format!("{} {when}.", disconnect.how))
    }

    /// `what` completes "The server ...". What the server last wrote is added.
    pub fn fault(&self, what: &str) -> Fault {
        let mut message = format!("The server {} {what}", self.target);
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

    pub fn process_has_ended(&self) -> bool {
        self.stdio().is_some_and(StdioTransport::has_ended)
    }

    pub async fn close(&self) {
        match &self.kind {
            Kind::Stdio(stdio) => {
                stdio.close().await;
            }
            Kind::Http(http) => http.close().await,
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
