//! One trial of a declarative eval, or one `grade` call, from its turn in the line to its verdict.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, OnceLock};

use futures::future::maybe_done;
use tokio_util::sync::CancellationToken;

use super::engine::{Cast, Engine};
use super::guess::Guess;
use super::line::{Place, Ticket};
use super::mutation::{Script, Understudy};
use super::scene::{self, Scene};
use super::servers::LateCrash;
use super::stage::Stage;
use super::voice::Voice;
use super::workspace::Workspace;
use crate::agent::{self, Speaker};
use crate::checks;
use crate::judge::Case;
use crate::model::{self, Message, Reply};
use crate::record::{Catalog, Halt, Result, Transcript, Trial, Verdict, digest, transcript};
use crate::recording::{Recording, SampleId, Tape};
use crate::suite::{Eval, ModelSpec, ServerSpec, Variables};
use crate::support::environment::Environment;
use crate::support::text;

pub struct Attempt<'a> {
    pub engine: &'a Engine,
    pub environment: &'a Environment,
    pub eval: &'a Eval,
    pub server: &'a ServerSpec,
    pub cast: &'a Cast,
    pub has_workspace: bool,
    /// With the numbers, from 1, of the trial and of the conversation in it.
    pub recording: Option<(&'a Arc<Recording>, usize, usize)>,
    pub understudy: Option<Understudy<'a>>,
    /// The audit's trial of `verify`: nothing happens between the steps.
    pub skips_agent: bool,
    /// Ends this trial as an interrupt ends them all.
    pub abort: &'a CancellationToken,
}

#[derive(Default)]
pub struct Played {
    /// Not yet redacted.
    pub trial: Trial,
    pub halt: Option<Halt>,
    /// Only in an audit.
    pub script: Option<Script>,
    pub late_crashes: Vec<LateCrash>,
}

impl Played {
    /// A trial that ended before it began.
    pub fn halted(halt: Halt) -> Self {
        let mut trial = Trial { cost: Some(0.0), ..Trial::default() };
        checks::conclude(&mut trial, Some(halt.clone()));
        Self { trial, halt: Some(halt), ..Self::default() }
    }
}

/// The values in the agent's calls that a comparison with a baseline should not take for a change.
fn varying(
    transcript: &Transcript,
    variables: &Variables,
    volatile: &[fancy_regex::Regex],
) -> BTreeMap<String, String> {
    const MAX_VALUES: usize = 200;
    let texts: Vec<Cow<str>> = transcript
        .calls()
        .flat_map(|call| [text::of_json(&call.arguments), call.result.text.as_str().into()])
        .collect();
    let matches = texts
        .iter()
        .flat_map(|text| volatile.iter().flat_map(|pattern| pattern.find_iter(text.as_ref()).map_while(Result::ok)));
    let numbered = matches.zip(1..).map(|(found, number)| (format!("volatile.{number}"), found.as_str().to_owned()));
    let named = variables
        .leaves()
        .into_iter()
        .take(MAX_VALUES)
        .filter(|(_, value)| texts.iter().any(|text| text.contains(value)));
    named.chain(numbered.take(MAX_VALUES)).collect()
}

impl<'a> Attempt<'a> {
    pub async fn play(mut self, place: Place) -> Played {
        let (engine, environment) = (self.engine, self.environment);
        let (mut voice, workspace, variables) = match self.prepare() {
            Ok(prepared) => prepared,
            Err(halt) => return Played::halted(halt),
        };
        let is_live = self.understudy.is_none();
        let stage = Stage::new(engine, environment, self.server, self.understudy.take());
        let (catalog, transcript, trial) = Default::default();
        let mut scene = Scene {
            eval: self.eval,
            environment,
            timeout: engine.timeout(),
            schemas: &engine.schemas,
            stage,
            variables,
            catalog,
            transcript,
            trial,
        };

        // Some once the trial has had its turn, and so may have something to clean up.
        let mut turn = None;
        let acting = async {
            if is_live {
                let opening = self.open(&mut scene, &mut voice, &place, &mut turn, workspace.as_ref()).await?;
                if !self.skips_agent {
                    self.act(&mut scene, &mut voice, opening).await?;
                }
                scene.verify().await
            } else {
                scene
                    .trial
                    .notes
                    .extend((!self.eval.verify.is_empty()).then(|| "verify was skipped: no server ran.".into()));
                scene.begin().await?;
                self.act(&mut scene, &mut voice, None).await
            }
        };
        let mut halt = self.unless_interrupted(acting).await.err();
        if turn.is_some() {
            scene.clean_up(matches!(halt, Some(Halt::Crash(_) | Halt::Skip))).await;
        }
        scene.stage.release().await;
        drop((turn, place, workspace));

        let Scene { variables, stage, mut transcript, mut trial, .. } = scene;
        let Stage { seen: catalog, crash, late_crash, .. } = stage;
        match (crash, &halt) {
            (Some(crash), None | Some(Halt::NoAnswer(_))) => halt = Some(Halt::Crash(crash)),
            (Some(crash), Some(Halt::Fault(_))) => trial.notes.push(crash.message),
            _ => {}
        }
        transcript.varying = varying(&transcript, &variables, &engine.volatile);
        let judging = async {
            match self.cast.judge.as_ref().filter(|_| halt.is_none()) {
                Some(judge) => self.judge(&mut voice, judge, &catalog, &transcript.entries, &variables).await.map(Some),
                None => Ok(None),
            }
        };
        let is_tool_call = self.eval.call.as_ref().is_none_or(|call| call.tool.is_some());
        // Schemas compile while the judge thinks.
        let facts = async {
            transcript.calls().filter(|_| is_tool_call).map(|call| engine.schemas.facts(&catalog, call)).collect()
        };
        let (judged, calls) = tokio::join!(biased; self.unless_interrupted(judging), facts);
        if let Some(tape) = voice.tape {
            trial.replay = tape.replay();
            // Half a conversation must not replace a whole one.
            if matches!(halt, None | Some(Halt::Crash(_) | Halt::NoAnswer(_))) {
                tape.keep(&environment.secrets);
            }
        }
        match judged {
            Ok(verdict) => trial.verdict = verdict,
            Err(late) => halt = halt.or(Some(late)),
        }
        trial.checks.extend(
            trial.verdict.iter().flat_map(|verdict| checks::verdict_checks(verdict, self.eval.settings.min_score)),
        );
        trial.calls = calls;
        if is_live {
            trial.checks.extend(checks::invalid_results(&trial.calls, ""));
        }
        if halt.is_none() && !self.eval.allows_tool_errors() {
            trial.checks.extend(checks::only_errors(&trial));
        }
        checks::conclude(&mut trial, halt.clone());
        let script = (engine.options.audit && is_live).then(|| Script {
            catalog,
            variables,
            calls: transcript.calls().cloned().collect(),
        });
        trial.cost = voice.cost;
        trial.judge_usage = voice.judge_usage;
        (trial.usage, trial.duration_ms) =
            (transcript::usage(&transcript.entries), transcript::duration_ms(&transcript.entries));
        trial.transcripts.extend((!transcript.entries.is_empty()).then_some(transcript));
        Played { trial, halt, script, late_crashes: late_crash.into_iter().collect() }
    }

    fn prepare(&self) -> Result<(Voice<'a>, Option<Workspace>, Variables), Halt> {
        let tape = self.recording.zip(self.cast.agent.as_ref()).map(|((recording, trial, conversation), agent)| {
            let temperature = if let ModelSpec::Settings(settings) = agent { settings.temperature } else { None };
            let id = SampleId { model: model::label(agent), trial, conversation };
            Tape::new(recording.clone(), id, temperature, self.engine.volatile.clone())
        });
        let Self { engine, environment, cast, .. } = *self;
        let voice = Voice {
            engine,
            environment,
            cast,
            tape: tape.transpose()?,
            cost: Some(0.0),
            judge_usage: Default::default(),
        };
        self.ensure_models()?;
        if let Some(understudy) = &self.understudy {
            return Ok((voice, None, understudy.script.variables.clone()));
        }
        let workspace = self.has_workspace.then(Workspace::reserve).transpose()?;
        let mut variables = Variables::default();
        variables.set("trial", format!("t{:012x}", fastrand::u64(..1 << 48)));
        workspace.iter().for_each(|workspace| variables.set("workspace", workspace.path.to_string_lossy()));
        Ok((voice, workspace, variables))
    }

    /// Saves starting a server for a model that cannot be called. A recording may need no model at all.
    fn ensure_models(&self) -> Result<(), Halt> {
        let mut needed = self.cast.agent.iter().chain(&self.cast.judge).filter(|_| self.recording.is_none());
        needed.try_for_each(|spec| self.engine.admit(spec, self.environment).map(drop))
    }

    /// Waits for the turn, sets up and starts the server. Meanwhile it asks for the first reply on a guess at the
    /// tools, and gives that reply if the guess was right.
    async fn open(
        &self,
        scene: &mut Scene<'_>,
        voice: &mut Voice<'_>,
        place: &Place,
        turn: &mut Option<Option<Ticket>>,
        workspace: Option<&Workspace>,
    ) -> Result<Option<Result<Reply, Halt>>, Halt> {
        let (guess, assumed) = (Guess::of(self.server, &self.environment.cwd), OnceLock::new());
        let variables = scene.variables.clone();
        let is_foreseeable = self.eval.setup.iter().all(|step| step.save.is_none());
        let may_waste = !self.skips_agent && voice.tape.is_none() && self.engine.options.max_cost.is_none();
        let early = async {
            let Some(prompt) = self.eval.prompts().next().filter(|_| is_foreseeable && may_waste) else {
                return std::future::pending().await;
            };
            // No earlier than that, or a long line would spend its money before the first result is in.
            place.within(1).await;
            let catalog = guess.catalog().await;
            assumed.get_or_init(|| catalog.id.clone());
            let system = agent::instructions(&catalog, &scene::added_system(self.eval, &variables, self.environment)?);
            let messages = [Message::User(scene::spoken(prompt, &variables, self.environment)?)];
            voice.speak(&agent::request(&system, &messages, &catalog)).await
        };
        let starting = async {
            let ticket = place.arrive().await;
            // The run may have stopped while this trial waited.
            self.ensure_models()?;
            *turn = Some(ticket);
            if let Some((workspace, source)) = workspace.zip(self.eval.settings.workspace.as_ref()) {
                workspace.fill(self.environment.path(source)).await?;
            }
            scene.set_up().await?;
            scene.begin().await?;
            Ok::<_, Halt>(scene.catalog.clone())
        };
        let (mut early, mut starting) = (pin!(maybe_done(early)), pin!(starting));
        let catalog = tokio::select! {
            biased;
            started = &mut starting => started?,
            () = &mut early => starting.await?,
        };
        guess.learn(&catalog);
        if assumed.get() != Some(&catalog.id) {
            return Ok(None);
        }
        early.as_mut().await;
        Ok(early.take_output())
    }

    async fn act(
        &self,
        scene: &mut Scene<'_>,
        voice: &mut Voice<'_>,
        opening: Option<Result<Reply, Halt>>,
    ) -> Result<(), Halt> {
        match &self.eval.call {
            Some(call) => scene.call(call).await,
            None => scene.converse(voice, opening).await,
        }
    }

    async fn judge(
        &self,
        voice: &mut Voice<'_>,
        judge: &ModelSpec,
        catalog: &Catalog,
        entries: &[transcript::Entry],
        variables: &Variables,
    ) -> Result<Verdict, Halt> {
        let (mut expected_results, mut criteria) = (Vec::new(), Vec::new());
        for (turn, expected) in self.eval.all_expectations() {
            let of_turn =
                |text: &str| turn.map_or_else(|| text.to_owned(), |number| format!("In turn {number}: {text}"));
            expected_results.extend(
                (!expected.expected_result.is_null()).then(|| of_turn(&text::of_json(&expected.expected_result))),
            );
            criteria.extend(expected.success_criteria.iter().map(|criterion| of_turn(criterion)));
        }
        let asked = digest(&serde_json::json!([expected_results, criteria]).to_string());
        for template in expected_results.iter_mut().chain(&mut criteria) {
            *template = variables.text(template)?;
        }
        let system = scene::added_system(self.eval, variables, self.environment)?;
        let case = Case { catalog, system: &system, entries, expected_results: &expected_results, criteria: &criteria };
        voice.judge(judge, &case, &asked).await
    }

    async fn unless_interrupted<T>(&self, work: impl Future<Output = Result<T, Halt>>) -> Result<T, Halt> {
        let work = self.engine.options.interrupt.run_until_cancelled(work);
        self.abort.run_until_cancelled(work).await.flatten().unwrap_or(Err(Halt::Skip))
    }
}
