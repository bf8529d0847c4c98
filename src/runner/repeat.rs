//! An extra trial that sends an earlier trial's calls again, between the eval's own steps.

use std::sync::Arc;

use super::context::RunContext;
use super::job::{Job, JobTrial};
use super::launch::Launch;
use super::ordinary::launch_of;
use super::queue::Ticket;
use super::roles::ModelRoles;
use crate::record::{HardFailure, Repeat};
use crate::status;
use crate::suite::{Eval, Step};
use crate::support::redact::Redact;

/// What it gives is redacted.
pub async fn run_repeat(context: &Arc<RunContext>, job: &Job, repeat: Repeat, ticket: Option<Ticket>) -> JobTrial {
    let launch = match launch_of(context, job, 0, ticket) {
        Ok(launch) => launch,
        Err(halt) => return JobTrial::halted(halt),
    };
    let of = repeat.of;
    let launch = Launch {
        eval: Arc::new(without_checks(&job.eval)),
        roles: ModelRoles::default(),
        recording: None,
        checkpoint: None,
        repeat: Some(repeat),
        ..launch
    };
    let mut ended = JobTrial::from(launch.run().await);
    let trial = &mut ended.trial;
    trial.repeat_of = Some(of);
    trial.checks.retain(|check| check.hard_failure() == Some(HardFailure::InvalidResult));
    status::decide(trial);
    trial.redact(&context.environment.secrets);
    ended
}

fn without_checks(eval: &Eval) -> Eval {
    // A `cleanup` step may need what a `verify` step saves.
    let is_needed = |step: &&Step| step.tool.is_some() || step.save.is_some();
    Eval {
        name: eval.name.clone(),
        row: eval.row.clone(),
        setup: eval.setup.clone(),
        stubs: eval.stubs.clone(),
        // The calls may pass on a secret from the prompts.
        prompt: Some(Vec::from_iter(eval.prompts()).join("\n")),
        has_own_server: eval.has_own_server,
        verify: eval.verify.iter().filter(is_needed).map(|step| Step { output: None, ..step.clone() }).collect(),
        cleanup: eval.cleanup.clone(),
        settings: eval.settings.clone(),
        ..Eval::default()
    }
}
