//! `mcp-eval check`: lists a server's tools, calls none, and reports what its author should change.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::arguments::CheckArguments;
use super::console::{Context, Ending};
use super::output::Output;
use crate::environment::Environment;
use crate::fault::{Blame, Result};
use crate::mcp::{Session, Target};
use crate::outcome::{Command, Run};
use crate::redact::Redact;
use crate::runner::DEFAULT_TIMEOUT_MS;
use crate::{lint, transcript};

pub async fn check(context: &Context, arguments: CheckArguments) -> Result<Ending> {
    let environment = &context.environment;
    let target = Target::resolve(&arguments.server.required_spec()?, environment)?;
    let output = Output::prepare(context, &arguments.output, None, arguments.server.file().as_slice())?;
    let timeout = Duration::from_millis(arguments.server.timeout.unwrap_or(DEFAULT_TIMEOUT_MS).into());

    let (mut run, started) = (Run::begin(Command::Check, target.to_string()), Instant::now());
    match context.interrupt.run_until_cancelled(examine(&mut run, &target, environment, timeout)).await {
        Some(Ok(())) => {}
        Some(Err(fault)) if fault.blame == Blame::Suite => return Err(fault),
        Some(Err(fault)) => run.stopped = Some(fault),
        None => run.interrupted = true,
    }
    run.duration_ms = transcript::millis(started.elapsed());
    run.subject.redact(&environment.secrets);
    run.findings.redact(&environment.secrets);
    run.stopped.redact(&environment.secrets);
    Ok(output.deliver(context, &run, None).await)
}

async fn examine(run: &mut Run, target: &Target, environment: &Environment, timeout: Duration) -> Result<()> {
    let started = Instant::now();
    let session = Session::open(target, environment, timeout).await?;
    let slow_start = lint::slow_start(started.elapsed());
    let catalog = session.catalog().await;
    // Closing first lets the findings include what the server writes as it exits.
    session.close().await;
    let mut catalog = catalog?;
    Arc::make_mut(&mut catalog).redact(&environment.secrets);
    run.findings = session.findings().into_iter().chain(lint::inspect(&catalog)).chain(slow_start).collect();
    run.findings.sort();
    run.context = lint::context_sizes(&catalog);
    run.servers = vec![catalog];
    Ok(())
}
