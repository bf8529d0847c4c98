//! The audit of one eval: run it, and if it passes, run it again with each fault.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use super::backend::RecordedCalls;
use super::hooks::{Original, WithPlantedFault, WithoutAgent};
use super::noticed::{applies, noticed};
use crate::record::{Command, Halt, Mutant, Mutation, Noticed, Run, Scope, Trial};
use crate::runner::{
    Job, JobTrial, Launch, Launched, Nested, Plan, RunContext, Ticket, TrialHooks, TrialRunner, run_with_hooks,
};
use crate::support::sync::locked;

pub struct Audit;

#[async_trait]
impl TrialRunner for Audit {
    fn command(&self) -> Command {
        Command::Audit
    }

    fn trials(&self, _job: &Job) -> usize {
        1
    }

    async fn run(
        &self,
        context: &Arc<RunContext>,
        job: &Arc<Job>,
        number: usize,
        mut ticket: Option<Ticket>,
    ) -> JobTrial {
        let is_function = job.eval.run.is_some();
        let tries_verify = !is_function && !job.eval.verify.is_empty();
        // Such an eval may reach its server more than once, so it holds its turn to the end.
        let held_ticket = if is_function || tries_verify { ticket.take() } else { None };
        if let Some(ticket) = &held_ticket {
            ticket.within(0).await;
        }
        // First, since what the agent leaves on the server could meet `verify` afterwards.
        let mut without_agent = None;
        if tries_verify {
            without_agent = Some(run_with_hooks(context, job, number, None, Arc::new(WithoutAgent)).await.trial);
        }
        let observer = Arc::new(Observer::default());
        let mut ended = run_with_hooks(context, job, number, ticket, observer.clone()).await;
        if ended.trial.status.is_passed_or_scored() {
            ended.mutants = plant_faults(context, job, &ended.trial, Arc::new(observer.take())).await;
            if let Some(trial) = without_agent {
                ended.mutants.push(mutant(Mutation::NoAgent, &ended.trial, trial));
            }
        }
        ended
    }
}

async fn plant_faults(
    context: &Arc<RunContext>,
    job: &Arc<Job>,
    passed: &Trial,
    original: Arc<Original>,
) -> Vec<Mutant> {
    // No step runs beside a planted fault, so such an eval would have nothing to notice it with.
    let rests_on_verify = passed.verdict.is_none() && passed.checks.iter().all(|check| check.scope == Scope::Verify);
    let is_checked_in_code =
        job.eval.run.is_some() && (passed.verdict.is_none() || passed.do_own_checks_hold().is_some());
    let mut mutants = Vec::new();
    for mutation in Mutation::OF_TOOLS {
        if !rests_on_verify && applies(mutation, &job.eval, &original.conversations) {
            let hooks = Arc::new(WithPlantedFault { mutation, original: original.clone(), is_checked_in_code });
            mutants.push(mutant(mutation, passed, run_with_hooks(context, job, 1, None, hooks).await.trial));
        } else if original.nested_runs.is_empty() {
            let trial = JobTrial::halted(Halt::Skip).trial;
            mutants.push(Mutant { mutation, noticed: Noticed::NotApplicable, trial });
        }
    }
    for nested in original.nested_runs.iter().flat_map(|run| &run.evals) {
        mutants.extend(nested.mutants.iter().cloned());
    }
    mutants
}

fn mutant(mutation: Mutation, passed: &Trial, trial: Trial) -> Mutant {
    Mutant { mutation, noticed: noticed(passed, &trial), trial }
}

/// Runs a trial as it is written, and keeps what it saw by the number of each call.
#[derive(Default)]
struct Observer {
    conversations: Mutex<BTreeMap<usize, Arc<RecordedCalls>>>,
    nested_runs: Mutex<BTreeMap<usize, Run>>,
}

impl Observer {
    fn take(&self) -> Original {
        Original {
            conversations: std::mem::take(&mut *locked(&self.conversations)).into_values().collect(),
            nested_runs: std::mem::take(&mut *locked(&self.nested_runs)).into_values().collect(),
        }
    }
}

#[async_trait]
impl TrialHooks for Observer {
    async fn run_conversation(&self, number: usize, launch: Launch) -> Launched {
        let launched = launch.run().await;
        locked(&self.conversations).insert(number, Arc::new(RecordedCalls::of(&launched.result)));
        launched
    }

    fn nested(&self, _number: usize) -> Nested {
        Nested::RunWith(Arc::new(Audit))
    }

    fn note_nested_run(&self, number: usize, run: &Run) {
        locked(&self.nested_runs).insert(number, run.clone());
    }
}

pub struct ModelCalls {
    /// If each prompt takes one tool call.
    pub usual: usize,
    pub most: usize,
}

/// What auditing the plan will take. A `run` function counts as one prompt.
pub fn model_calls(plan: &Plan) -> ModelCalls {
    let runs = 1 + Mutation::OF_TOOLS.len();
    let mut calls = ModelCalls { usual: 0, most: 0 };
    for job in plan.jobs().filter(|job| job.eval.call.is_none()) {
        let prompts = job.eval.prompts().count().max(1);
        let verdicts = usize::from(job.roles.judge.is_some() || job.eval.run.is_some());
        let steps = job.eval.max_steps() as usize;
        // With no tools there is no second call.
        calls.usual += runs * (prompts * steps.min(2) + verdicts) - prompts;
        // A verdict is asked for again where it is unreadable, and again where it misquotes.
        calls.most += runs * (prompts * steps + 3 * verdicts);
    }
    calls
}
