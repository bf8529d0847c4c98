//! What a session has noticed about its server.

use std::collections::BTreeMap;
use std::process::ExitStatus;
use std::sync::Mutex;

use crate::process::describe_exit;
use crate::record::{Finding, UNCLEAN_EXIT};
use crate::support::sync::locked;

pub const SPECIFICATION: &str = "MCP specification";
pub const TYPESCRIPT_SDK: &str = "MCP TypeScript SDK";
pub const RUST_SDK: &str = "MCP Rust SDK";

/// Keeps the first finding for each id and place.
#[derive(Default)]
pub struct Findings(Mutex<BTreeMap<(String, String), Finding>>);

impl Findings {
    pub fn add(&self, finding: Finding) {
        locked(&self.0).entry((finding.id.clone(), finding.place.clone())).or_insert(finding);
    }

    pub fn all(&self) -> Vec<Finding> {
        locked(&self.0).values().cloned().collect()
    }
}

/// `output` is a paragraph to append.
pub fn failure_on_terminate(status: ExitStatus, output: &str) -> Finding {
    let message = format!("The server {} after SIGTERM. It may have failed to save.{output}", describe_exit(status));
    Finding::advice(UNCLEAN_EXIT, "shutdown", message, "Fix any error that it shows, and exit with code 0 on SIGTERM.")
}
