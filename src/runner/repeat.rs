//! An extra trial that sends another trial's calls again, between the eval's own steps.

use std::sync::Arc;

use super::context::RunContext;
use super::job::{Job, JobTrial};
use super::launch::Launch;
use super::queue::Ticket;
use super::roles::ModelRoles;
use crate::compare::Repeat;
use crate::record::CheckKind;
use crate::status;
use crate::suite::{Eval, Expectations};
use crate::support::redact::Redact;

/// What it gives is redacted.
pub async fn run_repeat(context: &Arc<RunContext>, job: &Job, repeat: Repeat, ticket: Option<Ticket>) -> JobTrial {
    let launch = match job.launch(context, 1, ticket) {
        Ok(launch) => launch,
        Err(halt) => return JobTrial::halted(halt),
    };
    let launch = Launch {
        eval: Arc::new(with_checks_on_server(&job.eval)),
        roles: ModelRoles::default(),
        recording: None,
        checkpoint: None,
        repeat: Some(repeat.transcript),
        retries: None,
        ..launch
    };
    let mut ended = JobTrial::from(launch.run().await);
    let trial = &mut ended.trial;
    trial.repeat_of = Some(repeat.of);
    trial.checks.retain(|check| check.kind != CheckKind::WorkingCall);
    status::decide(trial);
    trial.redact(&context.environment.secrets);
    ended
}

fn with_checks_on_server(eval: &Eval) -> Eval {
    let on_results =
        |all: &Expectations| Expectations { tool_output: all.tool_output.clone(), ..Expectations::default() };
    Eval {
        name: eval.name.clone(),
        row: eval.row.clone(),
        setup: eval.setup.clone(),
        stubs: eval.stubs.clone(),
        common_stubs: eval.common_stubs.clone(),
        // The calls may pass on a secret from the prompts.
        prompt: Some(Vec::from_iter(eval.prompts()).join("\n")),
        has_own_server: eval.has_own_server,
        verify: eval.verify.clone(),
        expectations: on_results(&eval.expectations),
        common_expectations: eval.common_expectations.iter().map(on_results).collect(),
        cleanup: eval.cleanup.clone(),
        isolation: eval.isolation,
        settings: eval.settings.clone(),
        ..Eval::default()
    }
}
