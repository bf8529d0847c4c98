//! What a session has noticed about its server.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::record::Finding;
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
