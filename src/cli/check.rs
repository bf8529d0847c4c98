//! `mcp-eval check`: lists a server's tools, and reports what its author should change.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::arguments::CheckArguments;
use super::console::{Context, Ending};
use super::output::Output;
use super::suites;
use crate::compare;
use crate::lint;
use crate::mcp::{self, Probe, Target};
use crate::record::{Blame, Command, Fault, Finding, Result, Run, transcript};
use crate::runner::SuiteServer;
use crate::support::environment::Environment;
use crate::support::redact::Redact;

pub async fn check(context: &Context, arguments: CheckArguments) -> Result<Ending> {
    let (of_suite, _calls) = suites::context_to_check(context, &arguments.server).await?;
    let server = SuiteServer::of(&of_suite).await?;
    let SuiteServer { target, environment, timeout, .. } = &server;
    let baseline = arguments.baseline.as_deref();
    let output = Output::prepare(context, &arguments.output, baseline, arguments.server.file().as_slice())?;
    if let Some(baseline) = output.baseline() {
        compare::require_tool_list(baseline)?;
    }

    let expected: Vec<_> =
        output.baseline().iter().flat_map(|run| &run.servers).flat_map(|list| list.names()).collect();

    let mut run = Run::begin(Command::Check, target.to_string());
    let started = Instant::now();
    match context.interrupt.run_until_cancelled(examine(&mut run, target, &expected, environment, *timeout)).await {
        Some(Ok(())) => {}
        Some(Err(fault)) if fault.blame == Blame::Suite => return Err(fault),
        Some(Err(fault)) => run.stopped = Some(fault),
        None => run.interrupted = true,
    }
    run.duration_ms = transcript::millis(started.elapsed());
    if let Some(most) = arguments.max_tokens {
        run.findings.extend(lint::too_many_tokens(&run.context, most as usize));
    }
    run.findings.sort();
    if let Some(baseline) = output.baseline() {
        run.baseline_lists = compare::baseline_lists(&run, baseline)?;
    }
    // The baseline may have been written where a secret was not known to be one.
    for list in &mut run.baseline_lists {
        Arc::make_mut(&mut list.server).redact(&environment.secrets);
    }
    run.subject.redact(&environment.secrets);
    run.findings.redact(&environment.secrets);
    run.stopped.redact(&environment.secrets);
    Ok(output.deliver(context, &run).await)
}

async fn examine(
    run: &mut Run,
    target: &Target,
    expected: &[&str],
    environment: &Environment,
    timeout: Duration,
) -> Result<()> {
    let (probe, start_finding) = probe_as_hosts_do(target, expected, environment, timeout).await?;
    let Probe { catalog, findings, crash, .. } = probe;
    let patterns = lint::Patterns::of(&catalog, environment).await?;
    run.findings = findings;
    run.findings.extend(lint::inspect(&catalog, &patterns));
    run.findings.extend(start_finding);
    run.findings.extend(crash.map(crashed));
    run.context = lint::context_sizes(&catalog.listed());
    run.servers = vec![catalog];
    Ok(())
}

/// Hosts start a JavaScript file with plain `node`. If only our loader can start it, its tools are still examined.
async fn probe_as_hosts_do(
    target: &Target,
    expected: &[&str],
    environment: &Environment,
    timeout: Duration,
) -> Result<(Probe, Option<Finding>)> {
    let plain = target.without_loader();
    let fault = match mcp::probe(plain.as_ref().unwrap_or(target), expected, environment, timeout).await {
        Ok(probe) => {
            let finding = lint::slow_start(probe.start_time);
            return Ok((probe, finding));
        }
        Err(fault) if plain.is_none() => return Err(fault),
        Err(fault) => fault,
    };
    match mcp::probe(target, expected, environment, timeout).await {
        Ok(probe) => Ok((probe, Some(needs_loader(&fault)))),
        Err(_) => Err(fault),
    }
}

fn needs_loader(fault: &Fault) -> Finding {
    let message = format!("Plain node cannot start this file, though the loader of a run can. {fault}");
    let fix = "Write each import as Node reads it, such as './util.js' for './util', or build the server first.";
    Finding::advice("needs-loader", "start-up", message, fix).rejected_by(&["hosts that start it with node"])
}

fn crashed(fault: Fault) -> Finding {
    let fix = "Keep the server running until its stdin ends, and catch the errors of work in the background.";
    Finding::advice("crash", "process", fault.message, fix).rejected_by(&["every host"])
}
