//! Whether a drafted suite may run its evals in parallel.

use std::time::Duration;

use crate::mcp::{self, Session, Target};
use crate::record::{Catalog, Tool};
use crate::support::environment::Environment;
use crate::support::text;

/// Otherwise gives the reason, to follow "since".
pub async fn ensure_safe(
    catalog: &Catalog,
    target: &Target,
    environment: &Environment,
    timeout: Duration,
) -> Result<(), String> {
    if let Some(tool) = catalog.tools.iter().find(|tool| !tool.is_read_only()) {
        return Err(format!(
            "{} is not marked read-only, so one eval may change what another finds",
            text::excerpt(&tool.name, 80)
        ));
    }
    // `concurrency` overlaps calls too, which a service behind the server may refuse. The hint is true unless it is set.
    let is_closed = |tool: &&Tool| tool.annotations.as_ref().is_some_and(|hints| hints["openWorldHint"] == false);
    if let Some(tool) = catalog.tools.iter().find(|tool| !is_closed(tool)) {
        let name = text::excerpt(&tool.name, 80);
        return Err(format!(
            "{name} lacks `openWorldHint: false`, so it may reach a service that refuses parallel calls"
        ));
    }
    if !target.is_started_by_us() {
        return Ok(());
    }
    let first = Session::open(target, environment, timeout).await.ok();
    let runs_twice = mcp::probe(target, &[], environment, timeout).await.is_ok();
    let Some(first) = first else { return Err("the server did not start a second time".into()) };
    let has_survived = first.is_alive();
    first.close().await;
    if runs_twice && has_survived { Ok(()) } else { Err("the server cannot run twice at once".into()) }
}
