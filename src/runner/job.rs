//! One eval under one model: playing a trial of it, and summing up its trials.

use std::sync::Arc;

use futures::FutureExt;

use super::attempt::{Attempt, Played};
use super::engine::{Cast, Engine};
use super::line::{Place, Ticket};
use super::mutation::{Script, Understudy};
use super::servers::LateCrash;
use super::{audit, function};
use crate::record::{EvalKind, EvalOutcome, Fault, Halt, Mutant, Mutation, Noticed, Run, Status, Trial, digest};
use crate::recording::Recording;
use crate::suite::Eval;
use crate::support::redact::Redact;
use crate::{checks, model, stats};

pub struct Job {
    pub index: usize,
    /// With the suite's settings filled in.
    pub eval: Arc<Eval>,
    /// The `--model` value that it runs under.
    pub replacement: Option<String>,
    /// Of a `run` function, nothing is known until it calls `grade`.
    pub cast: Cast,
    pub has_workspace: bool,
    pub recording: Option<Arc<Recording>>,
    /// The eval as JSON, without what does not change its meaning.
    pub definition: String,
}

/// A fault to plant, and the passing trial to serve it from.
#[derive(Clone)]
pub struct Planted {
    pub mutation: Mutation,
    pub scripts: Arc<[Script]>,
    /// What the `run` function's `evaluate` calls gave. Their evals were audited as they ran.
    pub nested_runs: Arc<[Run]>,
}

/// What is done to a trial.
enum Variant {
    AsWritten,
    NoAgent,
    Planted(Planted),
}

#[derive(Default)]
pub struct Performed {
    pub trial: Trial,
    pub scripts: Vec<Script>,
    /// Only in an audit.
    pub nested_runs: Vec<Run>,
    /// A `run` function's `grade` calls: each one's models and prompt.
    pub gradings: Vec<(Cast, String)>,
    pub mutants: Vec<Mutant>,
    pub late_crashes: Vec<LateCrash>,
}

impl Job {
    pub fn trials(&self) -> usize {
        self.eval.settings.trials.unwrap_or(1) as usize
    }

    /// `number` counts from 1, and `ticket` is its place in the suite's order. What it gives is redacted.
    pub async fn perform(self: &Arc<Self>, engine: &Arc<Engine>, number: usize, ticket: Option<Ticket>) -> Performed {
        let tries_verify = engine.options.audit && self.eval.run.is_none() && !self.eval.verify.is_empty();
        // A `run` function may do anything, so it holds its turn from start to end, its mutants included.
        let (ticket, held) = if self.eval.run.is_some() || tries_verify { (None, ticket) } else { (ticket, None) };
        if let Some(held) = &held {
            held.within(0).await;
        }
        // First, since what the agent leaves on the server could meet `verify` afterwards.
        let mut without_agent = None;
        if tries_verify {
            without_agent = Some(self.play(engine, number, None, Variant::NoAgent).await.trial);
        }
        let mut performed = self.play(engine, number, ticket, Variant::AsWritten).await;
        if engine.options.audit && matches!(performed.trial.status, Status::Passed | Status::Scored) {
            self.plant_faults(engine, number, &mut performed).await;
            if let Some(trial) = without_agent {
                let noticed = audit::noticed(&performed.trial, &trial);
                performed.mutants.push(Mutant { mutation: Mutation::NoAgent, noticed, trial });
            }
        }
        performed
    }

    async fn plant_faults(self: &Arc<Self>, engine: &Arc<Engine>, number: usize, performed: &mut Performed) {
        let scripts: Arc<[Script]> = std::mem::take(&mut performed.scripts).into();
        let nested_runs: Arc<[Run]> = std::mem::take(&mut performed.nested_runs).into();
        // No step runs beside a planted fault, so such an eval would have nothing to notice it with.
        let rests_on_verify = performed.trial.verdict.is_none()
            && performed.trial.checks.iter().all(|check| check.name.starts_with("verify "));
        for mutation in Mutation::OF_TOOLS {
            if !rests_on_verify && audit::applies(mutation, &self.eval, &scripts) {
                let planted = Planted { mutation, scripts: scripts.clone(), nested_runs: nested_runs.clone() };
                let trial = self.play(engine, number, None, Variant::Planted(planted)).await.trial;
                performed.mutants.push(Mutant { mutation, noticed: audit::noticed(&performed.trial, &trial), trial });
            } else if nested_runs.is_empty() {
                let trial = Played::halted(Halt::Skip).trial;
                performed.mutants.push(Mutant { mutation, noticed: Noticed::NotApplicable, trial });
            }
        }
        let nested_evals = nested_runs.iter().flat_map(|run| &run.evals);
        performed.mutants.extend(nested_evals.flat_map(|eval| eval.mutants.iter().cloned()));
    }

    async fn play(
        self: &Arc<Self>,
        engine: &Arc<Engine>,
        number: usize,
        ticket: Option<Ticket>,
        variant: Variant,
    ) -> Performed {
        let skips_agent = matches!(variant, Variant::NoAgent);
        let planted = if let Variant::Planted(planted) = variant { Some(planted) } else { None };
        let mut performed = match (self.eval.run, &self.eval.settings.server) {
            _ if engine.options.interrupt.is_cancelled() => Performed::halted(Halt::Skip),
            (Some(id), _) => function::play(engine, self, id, number, planted).await,
            (None, None) => Performed::halted(no_server().into()),
            (None, Some(server)) => {
                let no_models = Cast::default();
                let attempt = Attempt {
                    engine,
                    environment: &engine.environment,
                    eval: &self.eval,
                    server,
                    cast: if skips_agent { &no_models } else { &self.cast },
                    has_workspace: self.has_workspace,
                    recording: self.recording.as_ref().map(|recording| (recording, number, 1)),
                    understudy: planted
                        .as_ref()
                        .and_then(|planted| Some(Understudy::new(planted.scripts.first()?, planted.mutation))),
                    skips_agent,
                    abort: &engine.options.interrupt,
                };
                let next = Some((engine.line_of(server, &engine.environment), engine.concurrency()));
                attempt.play(Place { ticket, next }).boxed().await.into()
            }
        };
        let trial = &mut performed.trial;
        if !engine.options.keep_transcripts && matches!(trial.status, Status::Passed | Status::Scored) {
            trial.transcripts = Vec::new();
        }
        trial.redact(&engine.environment.secrets);
        performed
    }

    /// A recording that cannot be written makes errors of the trials that it was for.
    pub fn save_recording<'a>(&self, trials: impl Iterator<Item = &'a mut Trial>) {
        if let Some(recording) = &self.recording
            && let Err(fault) = recording.save()
        {
            for trial in trials.filter(|trial| trial.fault.is_none()) {
                checks::conclude(trial, Some(fault.clone().into()));
            }
        }
    }

    pub fn outcome(&self, engine: &Engine, mut performed: Vec<Performed>) -> EvalOutcome {
        let eval = &self.eval;
        self.save_recording(performed.iter_mut().map(|each| &mut each.trial));
        let gradings =
            performed.iter().map(|each| each.gradings.as_slice()).find(|all| !all.is_empty()).unwrap_or_default();
        let cast = gradings.first().map_or(&self.cast, |(cast, _)| cast);
        let prompts: Vec<_> = gradings.iter().map(|(_, prompt)| prompt).collect();
        let secrets = &engine.environment.secrets;
        let mut outcome = EvalOutcome {
            name: secrets.redact(&eval.name).into(),
            description: secrets.redact(&eval.description).into(),
            kind: match (eval.run, &eval.call) {
                (Some(_), _) => EvalKind::Function,
                (_, Some(_)) => EvalKind::Call,
                _ => EvalKind::Prompt,
            },
            index: self.index,
            fingerprint: digest(&format!("[{},{}]", self.definition, serde_json::json!(prompts))),
            model: cast.agent.as_ref().map(model::label),
            judge: cast.judge.as_ref().map(model::label),
            pass_rate: eval.settings.pass_rate.unwrap_or(1.0),
            has_pass_rate: eval.settings.pass_rate.is_some(),
            ..EvalOutcome::default()
        };
        for each in performed {
            outcome.trials.push(each.trial);
            outcome.mutants.extend(each.mutants);
        }
        outcome.status = stats::status_of(&outcome.trials, outcome.pass_rate);
        outcome
    }
}

impl Performed {
    pub fn halted(halt: Halt) -> Self {
        Played::halted(halt).into()
    }
}

impl From<Played> for Performed {
    fn from(played: Played) -> Self {
        let scripts = played.script.into_iter().collect();
        Self { trial: played.trial, scripts, late_crashes: played.late_crashes, ..Self::default() }
    }
}

pub fn no_server() -> Fault {
    Fault::suite(
        "No server was given. Name it after the suite (mcp-eval evals.yaml server.ts), as the suite's `server`, or as \
         the third argument of `grade`.",
    )
}
