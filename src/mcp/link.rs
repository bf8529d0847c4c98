//! One way to a server, stdio or HTTP, and rmcp's handle on it.

use std::convert::Infallible;
use std::sync::{Arc, Weak};

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;

use super::http::Http;
use super::inbox::Inbox;
use super::stdio::Stdio;
use super::target::{Reach, Target};
use crate::record::{Fault, Result, Tool};
use crate::support::environment::Environment;

enum Wire {
    Stdio(Stdio),
    Http(Http),
}

/// Dropping it shuts the server's processes down, or ends its HTTP streams.
pub struct Link {
    wire: Wire,
    pub target: Target,
    pub inbox: Arc<Inbox>,
}

impl Link {
    pub fn open(target: &Target, environment: &Environment) -> Result<Arc<Self>> {
        let label = target.to_string();
        let inbox = |place| Arc::new(Inbox::new(place, environment.secrets.clone()));
        let (wire, inbox) = match &target.reach {
            Reach::Process(launch) => {
                let inbox = inbox("stdout");
                (Wire::Stdio(Stdio::start(launch, &label, environment, inbox.clone())?), inbox)
            }
            Reach::Http(endpoint) => {
                let inbox = inbox("HTTP response");
                (Wire::Http(Http::new(endpoint, label, environment, inbox.clone())?), inbox)
            }
        };
        Ok(Arc::new(Self { wire, target: target.clone(), inbox }))
    }

    pub fn transport(self: &Arc<Self>) -> LinkTransport {
        LinkTransport { link: Arc::downgrade(self), inbox: self.inbox.clone() }
    }

    /// Leaves out the tools that cannot be called over this link.
    pub fn admit(&self, tools: &mut Vec<Tool>) {
        if let Wire::Http(http) = &self.wire {
            http.admit(tools);
        }
    }

    /// The fault for a link that ended `when`, such as "during the call to add".
    pub async fn ended(&self, when: &str) -> Fault {
        let (how, cleanly) = match &self.wire {
            Wire::Stdio(stdio) => stdio.ending().await,
            Wire::Http(_) => ("ended the session".into(), false),
        };
        if cleanly && self.inbox.greeting.get().is_none() {
            let advice = self.target.entry_advice();
            return self
                .fault(&format!("exited with code 0 and never answered: it starts no MCP server on stdio. {advice}"));
        }
        self.fault(&format!("{how} {when}."))
    }

    /// `what` completes "The server ...". What the server last said is added.
    pub fn fault(&self, what: &str) -> Fault {
        let mut message = format!("The server {} {what}", self.target);
        if let Wire::Stdio(stdio) = &self.wire {
            if let Some(noise) = self.inbox.first_noise.get().filter(|_| self.inbox.greeting.get().is_none()) {
                message += &format!("\nIt wrote to stdout: {noise}");
            }
            message += &stdio.last_lines();
        }
        Fault::server(message)
    }

    pub fn awaits_token(&self) -> bool {
        matches!(&self.wire, Wire::Http(http) if http.awaits_token())
    }

    /// The server's process, unless it is reached over HTTP.
    pub fn stdio(&self) -> Option<&Stdio> {
        match &self.wire {
            Wire::Stdio(stdio) => Some(stdio),
            Wire::Http(_) => None,
        }
    }

    pub async fn close(&self) {
        match &self.wire {
            Wire::Stdio(stdio) => {
                stdio.close().await;
            }
            Wire::Http(http) => http.close().await,
        }
        self.inbox.end();
    }
}

/// Holds the link weakly: rmcp lets go of its transport only some time after a session is dropped.
pub struct LinkTransport {
    link: Weak<Link>,
    inbox: Arc<Inbox>,
}

impl Transport<RoleClient> for LinkTransport {
    /// A failure reaches its request through the inbox, in order with the replies.
    type Error = Infallible;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        self.inbox.note_sent(&message);
        let sending = self.link.upgrade().and_then(|link| match &link.wire {
            Wire::Stdio(stdio) => {
                stdio.send(&message);
                None
            }
            Wire::Http(http) => http.send(&message),
        });
        async move {
            futures::future::OptionFuture::from(sending).await;
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.inbox.next().await
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
