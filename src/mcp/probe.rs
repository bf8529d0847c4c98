//! Opening a server only to list its tools.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::session::Session;
use super::target::Target;
use crate::record::{Catalog, Fault, Finding, Result};
use crate::support::environment::Environment;
use crate::support::redact::Redact;

pub struct Probe {
    /// Redacted, so that it can go to a model or into a file.
    pub catalog: Arc<Catalog>,
    /// From the start of the server to the end of its first tool list.
    pub start_time: Duration,
    /// These include what the server did as it exited.
    pub findings: Vec<Finding>,
    pub crash: Option<Fault>,
}

/// Opens the server, lists its tools and closes it. No tool is called. `expected` tools that are missing are waited for.
pub async fn probe(target: &Target, expected: &[&str], environment: &Environment, timeout: Duration) -> Result<Probe> {
    let started = Instant::now();
    let session = Session::open(target, environment, timeout).await?;
    let start_time = started.elapsed();
    let is_enough =
        |catalog: &Catalog| !catalog.tools.is_empty() && expected.iter().all(|name| catalog.tool(name).is_some());
    let listed = session.catalog_once(is_enough).await;
    let crash = session.close().await;

    let mut catalog = listed?;
    Arc::make_mut(&mut catalog).redact(&environment.secrets);
    Ok(Probe { catalog, start_time, findings: session.findings(), crash })
}
