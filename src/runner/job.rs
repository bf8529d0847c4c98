//! One eval under one model: playing a trial of it, and summing up its trials.

use std::sync::Arc;

use super::attempt::{self, Attempt};
use super::engine::{Cast, Engine};
use super::line::Place;
use super::mutation::{Script, Understudy};
use super::{audit, function};
use crate::fault::{Fault, Halt};
use crate::outcome::{EvalKind, EvalOutcome, Mutant, Mutation, Noticed, Status, Trial};
use crate::recording::Recording;
use crate::redact::Redact;
use crate::suite::Eval;
use crate::{model, stats, text};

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

/// A fault to plant, and the passing conversations to serve it from.
pub type Planted = (Mutation, Arc<[Script]>);

#[derive(Default)]
pub struct Performed {
    pub trial: Trial,
    pub scripts: Vec<Script>,
    /// A `run` function's `grade` calls: each one's models and prompt.
    pub gradings: Vec<(Cast, String)>,
    pub mutants: Vec<Mutant>,
}

impl Job {
    pub fn trials(&self) -> usize {
        self.eval.settings.trials.unwrap_or(1) as usize
    }

    /// `number` counts from 1. What it gives is redacted.
    pub async fn perform(self: &Arc<Self>, engine: &Arc<Engine>, number: usize, place: Place) -> Performed {
        // A `run` function may do anything, so it holds its turn from start to end, its mutants included.
        let (place, _held) = match self.eval.run {
            Some(_) => (Place::Independent, Some((place.within(0).await, place))),
            None => (place, None),
        };
        let mut performed = self.play(engine, number, place, None).await;
        if engine.options.audit && matches!(performed.trial.status, Status::Passed | Status::Scored) {
            let scripts: Arc<[Script]> = std::mem::take(&mut performed.scripts).into();
            for mutation in Mutation::ALL {
                let mut mutant =
                    Mutant { mutation, noticed: Noticed::NotApplicable, trial: attempt::halted(Halt::Skip) };
                if audit::applies(mutation, &self.eval, &scripts) {
                    mutant.trial =
                        self.play(engine, number, Place::Independent, Some((mutation, scripts.clone()))).await.trial;
                    mutant.noticed = audit::noticed(&performed.trial, &mutant.trial);
                }
                performed.mutants.push(mutant);
            }
        }
        performed
    }

    async fn play(
        self: &Arc<Self>,
        engine: &Arc<Engine>,
        number: usize,
        place: Place,
        planted: Option<Planted>,
    ) -> Performed {
        let mut performed = match (self.eval.run, &self.eval.settings.server) {
            _ if engine.options.interrupt.is_cancelled() => Performed::halted(Halt::Skip),
            (Some(id), _) => function::play(engine, self, id, number, planted).await,
            (None, None) => Performed::halted(no_server().into()),
            (None, Some(server)) => {
                let understudy =
                    planted.as_ref().and_then(|(mutation, scripts)| Some(Understudy::new(scripts.first()?, *mutation)));
                let recording = self.recording.as_ref().map(|recording| (recording, number, 1));
                let (environment, eval, cast, has_workspace) =
                    (&engine.environment, &*self.eval, &self.cast, self.has_workspace);
                let played = Attempt { engine, environment, eval, server, cast, has_workspace, recording, understudy }
                    .play(place)
                    .await;
                Performed { trial: played.trial, scripts: played.script.into_iter().collect(), ..Performed::default() }
            }
        };
        let trial = &mut performed.trial;
        if !engine.options.keep_transcripts && matches!(trial.status, Status::Passed | Status::Scored) {
            trial.transcripts = Vec::new();
        }
        trial.redact(&engine.environment.secrets);
        performed
    }

    pub fn outcome(&self, engine: &Engine, mut performed: Vec<Performed>) -> EvalOutcome {
        let eval = &self.eval;
        if let Some(Err(fault)) = self.recording.as_ref().map(|recording| recording.save()) {
            for each in performed.iter_mut().filter(|each| each.trial.fault.is_none()) {
                attempt::conclude(&mut each.trial, Some(fault.clone().into()));
            }
        }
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
            fingerprint: text::digest(&format!("[{},{}]", self.definition, serde_json::json!(prompts))),
            model: cast.agent.as_ref().map(model::label),
            judge: cast.judge.as_ref().map(model::label),
            pass_rate: eval.settings.pass_rate.unwrap_or(1.0),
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
        Self { trial: attempt::halted(halt), ..Self::default() }
    }
}

pub fn no_server() -> Fault {
    Fault::suite(
        "No server was given. Name it after the suite (mcp-eval evals.yaml server.ts), as the suite's `server`, or as \
         the third argument of `grade`.",
    )
}
