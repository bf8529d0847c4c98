//! One eval under one model, and how its trials sum up to an outcome.

use std::sync::Arc;

use super::checkpoint::Checkpoint;
use super::choice::ModelChoice;
use super::context::RunContext;
use super::journal::Asked;
use super::launch::{Launch, Launched, RecordingSlot, Retries};
use super::pool::LateCrash;
use super::queue::{Ticket, TurnRequest};
use super::roles::ModelRoles;
use crate::record::{Catalog, EvalKind, EvalOutcome, Fault, Halt, Mutant, SuiteRate, Trial, digest};
use crate::recording::Recording;
use crate::status;
use crate::suite::{Eval, ServerSpec};
use crate::support::secrets::Secrets;

/// A rate limit lowers it further.
const CHOICES_AT_ONCE: usize = 32;
/// Each is a large process.
const CHOICES_IN_HOSTS_AT_ONCE: usize = 4;

pub struct Job {
    /// With the suite's settings filled in.
    pub eval: Arc<Eval>,
    /// In the run.
    pub name: String,
    pub(super) file: Option<String>,
    /// Of a `run` function, nothing is known until it calls `grade`.
    pub roles: ModelRoles,
    /// The eval's place in the suite.
    pub(super) index: usize,
    /// The `--model` value that it runs under.
    pub(super) replacement: Option<String>,
    pub(super) has_workspace: bool,
    /// It needs nothing of its server but the tool list, so it cannot affect another such job.
    pub(super) is_choice: bool,
    /// Redacted.
    pub(super) suite_rates: Vec<SuiteRate>,
    /// All evals of the run have its server.
    pub(super) is_only_server: bool,
    pub(super) recording: Option<Arc<Recording>>,
    /// Only in a run that can be resumed.
    pub(super) checkpoint: Option<Checkpoint>,
    /// Only under a baseline.
    pub(super) retries: Option<Arc<Retries>>,
    /// What its server listed in the baseline.
    pub(super) earlier_tools: Option<Arc<Catalog>>,
    /// The eval as JSON, without what does not change its meaning.
    pub(super) definition: Arc<str>,
}

/// One trial of a job.
#[derive(Default)]
pub struct JobTrial {
    pub trial: Trial,
    /// The same trial run again with planted faults.
    pub mutants: Vec<Mutant>,
    /// Only of a `run` function that made API calls.
    pub(super) asked: Option<Asked>,
    pub(super) late_crashes: Vec<LateCrash>,
}

pub struct Question {
    pub roles: ModelRoles,
    pub prompt: String,
    /// Each one that the call named.
    pub servers: Vec<ServerSpec>,
}

impl Question {
    /// Another model may answer a retry.
    pub fn repeats(&self, earlier: &Self) -> bool {
        self.prompt == earlier.prompt && self.servers == earlier.servers
    }
}

impl JobTrial {
    pub fn halted(halt: Halt) -> Self {
        Launched::halted(halt).into()
    }
}

impl From<Launched> for JobTrial {
    fn from(launched: Launched) -> Self {
        Self { trial: launched.result.trial, late_crashes: launched.late_crashes, ..Self::default() }
    }
}

impl Job {
    /// How many trials may use its server at once.
    pub(super) fn concurrency(&self, context: &RunContext) -> usize {
        match self.roles.agent {
            _ if !self.is_choice => context.concurrency(),
            Some(ModelChoice::Host(_)) => context.concurrency_or(CHOICES_IN_HOSTS_AT_ONCE),
            _ => context.concurrency_or(CHOICES_AT_ONCE),
        }
    }

    pub(super) fn has_servers_of(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|job| (&job.eval.settings.server, &job.eval.settings.other_servers));
        own == others
    }

    /// The one conversation of a declarative eval. `number` is the trial's, from 1.
    pub(super) fn launch(
        &self,
        context: &Arc<RunContext>,
        number: usize,
        ticket: Option<Ticket>,
    ) -> Result<Launch, Halt> {
        if context.options.interrupt.is_cancelled() {
            return Err(Halt::Skip);
        }
        let server = self.eval.settings.server.as_ref().ok_or_else(no_server)?;
        let server_queue = context.queue_of(server, &context.environment);
        Ok(Launch {
            eval: self.eval.clone(),
            roles: self.roles.clone(),
            context: context.clone(),
            environment: context.environment.clone(),
            server: server.clone(),
            is_only_server: self.is_only_server,
            has_workspace: self.has_workspace,
            listings: self.checkpoint.as_ref().map(Checkpoint::listings),
            checkpoint: self.checkpoint.as_ref().map(|of_job| of_job.within(number)),
            recording: self.recording.clone().map(|recording| RecordingSlot {
                recording,
                trial: number,
                conversation: 1,
            }),
            repeat: None,
            retries: self.retries.clone(),
            earlier_tools: self.earlier_tools.clone(),
            turn: TurnRequest { ticket, then: Some((server_queue, self.concurrency(context))) },
            abort: context.options.interrupt.clone(),
        })
    }

    /// A recording that cannot be written makes errors of the trials that it was for.
    pub(super) fn save_recording<'a>(&self, trials: impl Iterator<Item = &'a mut Trial>) {
        if let Some(recording) = &self.recording
            && let Err(fault) = recording.save()
        {
            for trial in trials.filter(|trial| trial.fault.is_none()) {
                status::end(trial, Fault::system(&fault.message).into());
            }
        }
    }

    pub(super) fn asked(&self, questions: &[Question]) -> Asked {
        let roles = questions.first().map_or(&self.roles, |question| &question.roles);
        let prompts: Vec<_> = questions.iter().map(|question| &question.prompt).collect();
        Asked {
            model: roles.agent.as_ref().map(ModelChoice::label),
            judge: roles.judge.as_ref().map(ModelChoice::label),
            fingerprint: digest(&format!("[{},{}]", self.definition, serde_json::json!(prompts))),
        }
    }

    pub(super) fn outcome(&self, mut trials: Vec<JobTrial>, secrets: &Secrets) -> EvalOutcome {
        let eval = &self.eval;
        let asked = trials.iter_mut().find_map(|each| each.asked.take());
        let Asked { model, judge, fingerprint } = asked.unwrap_or_else(|| self.asked(&[]));
        let mut outcome = EvalOutcome {
            name: secrets.redact(&self.name).into(),
            file: self.file.clone(),
            tags: eval.tags.iter().map(|tag| secrets.redact(tag).into()).collect(),
            description: secrets.redact(&eval.description).into(),
            kind: kind_of(eval),
            index: self.index,
            fingerprint,
            model,
            judge,
            trials: Vec::with_capacity(trials.len()),
            pass_rate: eval.settings.pass_rate.unwrap_or(1.0),
            has_pass_rate: eval.settings.pass_rate.is_some(),
            suite_rates: self.suite_rates.clone(),
            ..EvalOutcome::default()
        };
        for each in trials {
            outcome.trials.push(each.trial);
            outcome.mutants.extend(each.mutants);
        }
        outcome.status = status::of_eval(&outcome.trials, outcome.pass_rate);
        outcome
    }
}

fn kind_of(eval: &Eval) -> EvalKind {
    if eval.run.is_some() {
        EvalKind::Function
    } else if eval.call.is_some() {
        EvalKind::Call
    } else {
        EvalKind::Prompt
    }
}

pub fn no_server() -> Fault {
    Fault::suite(
        "No server was given. Name it after the suite (mcp-eval evals.yaml server.ts), as the suite's `server`, or as \
         the third argument of `grade`.",
    )
}
