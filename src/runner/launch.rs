//! Gets one trial going: chooses its models and their wrappers, waits for its turn, and hands it a server.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::checkpoint::Checkpoint;
use super::choice::{ModelChoice, cannot_record};
use super::context::{Reachable, RunContext};
use super::journal::{Conversation, Stage};
use super::listings::Listings;
use super::live::backend::{LiveBackend, Reserved};
use super::live::host::LiveHost;
use super::live::model::{CostMeter, LiveModel};
use super::live::needed_tools::NeededTools;
use super::live::other_servers::WithOtherServers;
use super::live::overlay::WithOverlay;
use super::live::prefetch::{EarlyCallSlot, Opening, Prefetching};
use super::pool::LateCrash;
use super::queue::TurnRequest;
use super::roles::{self, ModelRoles};
use super::workspace::Workspace;
use crate::agent::hosts::HostAgent;
use crate::agent::{Agent, BuiltinAgent, RepeatingAgent};
use crate::judge::{Judge, ModelJudge};
use crate::mcp::ToolBackend;
use crate::model::ModelClient;
use crate::record::{Catalog, Finding, Halt, Overlay, Result, Transcript, Trial, UNSEEN_EXIT};
use crate::recording::{Recorder, Recording, ReplaySettings, SampleId};
use crate::stats;
use crate::suite::{Eval, Execute, ModelSpec, ServerSpec, Step, Variables};
use crate::support::environment::Environment;
use crate::support::secrets::mark;
use crate::support::sync::locked;
use crate::support::volatile::Volatile;
use crate::trial::{self, Participants, TrialResult, TrialSpec};

/// One trial of a declarative eval, or one `grade` call.
pub struct Launch {
    pub eval: Arc<Eval>,
    pub roles: ModelRoles,
    pub(super) context: Arc<RunContext>,
    pub(super) environment: Arc<Environment>,
    pub(super) server: ServerSpec,
    /// All evals of the run have this server.
    pub(super) is_only_server: bool,
    pub(super) has_workspace: bool,
    pub(super) recording: Option<RecordingSlot>,
    /// Its calls are sent again, in place of an agent's.
    pub(super) repeat: Option<Transcript>,
    pub(super) retries: Option<Arc<Retries>>,
    pub(super) earlier_tools: Option<Arc<Catalog>>,
    /// Both only in a run that can be resumed.
    pub(super) listings: Option<Arc<Listings>>,
    pub(super) checkpoint: Option<Checkpoint>,
    pub(super) turn: TurnRequest,
    /// Ends this trial as an interrupt ends them all.
    pub(super) abort: CancellationToken,
}

/// Which calls are sent again when they err. The conversations of a `run` function share its eval's.
pub struct Retries {
    pub known_errors: BTreeSet<String>,
    pub may_repeat_writes: bool,
}

/// Where a conversation stands in its eval's recording.
pub struct RecordingSlot {
    pub recording: Arc<Recording>,
    /// From 1.
    pub trial: usize,
    /// From 1.
    pub conversation: usize,
}

#[derive(Default)]
pub struct Launched {
    pub result: TrialResult,
    pub(super) late_crashes: Vec<LateCrash>,
}

impl Launched {
    pub fn halted(halt: Halt) -> Self {
        Self { result: TrialResult::halted(halt), late_crashes: Vec::new() }
    }
}

/// What the models of one trial share.
struct ModelKit {
    meter: CostMeter,
    judge_meter: CostMeter,
    recorder: Option<Recorder>,
    early_call: EarlyCallSlot,
}

impl ModelKit {
    fn new(recorder: Option<Recorder>) -> Self {
        Self { meter: CostMeter::new(), judge_meter: CostMeter::new(), recorder, early_call: EarlyCallSlot::default() }
    }
}

impl Launch {
    /// Runs the trial against the eval's own server.
    pub async fn run(self) -> Launched {
        self.try_run().await.unwrap_or_else(Launched::halted)
    }

    /// Runs the trial against `backend`. No server starts, so it waits for no turn.
    pub async fn run_against(self, backend: Box<dyn ToolBackend>, variables: Variables) -> Launched {
        let running = async {
            let kit = self.model_kit()?;
            let agent = self.agent(&kit, |live| Box::new(live))?;
            let result = trial::run(self.spec(), self.participants(backend, agent), variables).await;
            Ok(self.judged(&kit, Launched { result, late_crashes: Vec::new() }).await)
        };
        running.await.unwrap_or_else(Launched::halted)
    }

    async fn try_run(mut self) -> Result<Launched, Halt> {
        if let Some((earlier, tools)) = self.checkpoint.as_ref().and_then(Checkpoint::take_earlier) {
            return self.go_on_from(earlier, tools).await;
        }
        let kit = self.model_kit()?;
        self.spec().unless_stopped(self.learn_tokens(&kit)).await?;
        let launched = self.converse_in_turn(&kit).await.unwrap_or_else(Launched::halted);
        // Otherwise the trial ends here, and is then put in the journal anyway.
        if self.roles.judge.is_some() || self.context.is_nested || self.eval.run.is_some() {
            self.keep(&kit, launched.result.trial.clone(), &launched.result.tool_lists, Stage::Stopped);
        }
        Ok(self.judged(&kit, launched).await)
    }

    fn keep(&self, kit: &ModelKit, mut trial: Trial, tool_lists: &[String], stage: Stage) {
        if let Some(checkpoint) = self.checkpoint.as_ref().filter(|_| trial.is_conversation_whole()) {
            trial.cost = kit.meter.total();
            trial.host_models = kit.meter.host_models();
            trial.replay = kit.recorder.as_ref().and_then(Recorder::replay);
            let sample = kit.recorder.as_ref().map(Recorder::sample);
            let conversation = Conversation { trial, tool_lists: tool_lists.to_vec(), sample, stage };
            checkpoint.keep(conversation, &self.context, &self.environment.secrets);
        }
    }

    /// Does what a run that was killed had left to do.
    async fn go_on_from(mut self, earlier: Conversation, tools: Arc<Catalog>) -> Result<Launched, Halt> {
        let Conversation { mut trial, tool_lists, sample, stage } = earlier;
        let kit = ModelKit::new(self.recorder()?);
        if let (Some(recorder), Some(sample)) = (&kit.recorder, sample) {
            recorder.go_on_from(sample, trial.replay);
        }
        kit.meter.add(trial.cost);
        kit.meter.add_host_models(trial.host_models.clone());
        let turn = std::mem::take(&mut self.turn);
        // The journal itself knows whether a shared server's exit was seen.
        let has_own_process = !self.context.is_shared(self.eval.isolation) || self.has_workspace;
        if has_own_process && !matches!(stage, Stage::Stopped) {
            let message =
                "The run was killed as a trial ended, so a crash or a failed save of its server would not show.";
            let finding = Finding::advice(UNSEEN_EXIT, "--resume", message, "To be sure, run that eval again.");
            self.context.pool.observations.note_findings(vec![finding]);
        }
        if let Stage::Conversed(variables) = stage {
            trial.notes.extend(self.clean_up_late(turn, variables).await);
            self.keep(&kit, trial.clone(), &tool_lists, Stage::CleanedUp);
        } else {
            drop(turn);
        }
        let result = TrialResult { trial, tools, tool_lists, ..TrialResult::default() };
        Ok(self.judged(&kit, Launched { result, late_crashes: Vec::new() }).await)
    }

    /// Gives what went wrong. `variables` are redacted.
    async fn clean_up_late(&self, turn: TurnRequest, variables: Variables) -> Vec<String> {
        let needs_secret = |step: &Step| {
            variables.text(&serde_json::json!(step).to_string()).is_ok_and(|text| mark::spans(&text).next().is_some())
        };
        if let Some(index) = self.eval.cleanup.iter().position(needs_secret) {
            let number = index + 1;
            return vec![format!(
                "cleanup was not run: step {number} needs a secret, which the journal does not keep."
            )];
        }
        let server = self.own_server(Reserved { _turn: turn.wait().await, _workspace: None });
        let eval = Eval { cleanup: self.eval.cleanup.clone(), ..Eval::default() };
        trial::run_hook(TrialSpec { eval: &eval, ..self.spec() }, Box::new(server), variables).await.notes
    }

    async fn learn_tokens(&self, kit: &ModelKit) -> Result<(), Halt> {
        for choice in self.roles.all().filter(|choice| choice.has_auth_command()) {
            self.live_model(choice, &kit.meter).learn_token().await?;
        }
        roles::make_tokens_secret(&self.context.suite, &self.environment).await;
        Ok(())
    }

    fn own_server(&self, reserved: Reserved) -> LiveBackend {
        let mut own = LiveBackend::new(self.context.clone(), self.environment.clone(), self.server.clone(), reserved);
        own.isolation = self.eval.isolation;
        own.listings = self.listings.clone();
        own.needed_tools = NeededTools::of(&self.eval);
        own.needed_tools.earlier.clone_from(&self.earlier_tools);
        own
    }

    async fn converse_in_turn(&mut self, kit: &ModelKit) -> Result<Launched, Halt> {
        let workspace = if self.has_workspace { Some(Workspace::reserve()?) } else { None };
        let variables = self.first_variables(workspace.as_ref());
        let agent = self.agent(kit, |live| self.with_prefetch(live, kit, &variables))?;
        let turn = std::mem::take(&mut self.turn);
        let reserved = self.spec().unless_stopped(self.reserve(turn, workspace)).await?;
        let own = self.own_server(reserved);
        let late_crashes = vec![own.late_crash()];
        let keep = |result: TrialResult, is_cleanup_due: bool| {
            let stage = if is_cleanup_due { Stage::Conversed(result.variables) } else { Stage::CleanedUp };
            self.keep(kit, result.trial, &result.tool_lists, stage);
        };
        let participants = Participants {
            keep: self.checkpoint.is_some().then_some(&keep),
            ..self.participants(self.with_overlay(self.with_other_servers(own)), agent)
        };
        Ok(Launched { result: trial::run(self.spec(), participants, variables).await, late_crashes })
    }

    fn participants(&self, server: Box<dyn ToolBackend>, agent: Option<Box<dyn Agent>>) -> Participants<'_> {
        Participants { server, agent, is_judged: self.roles.judge.is_some(), keep: None }
    }

    /// With its verdict and its cost.
    async fn judged(&self, kit: &ModelKit, mut launched: Launched) -> Launched {
        if let Some(judge) = self.judge(kit) {
            trial::judge(self.spec(), &mut launched.result, judge).await;
        }
        let trial = &mut launched.result.trial;
        if let (Some(case), Some(judge)) = (&mut trial.case, &self.roles.judge) {
            case.has_judge_settings = judge.has_own_settings();
            trial.judge_cost = kit.judge_meter.total();
        }
        trial.host_models = kit.meter.host_models();
        trial.judge_host_models = kit.judge_meter.host_models();
        if let Some(recorder) = &kit.recorder {
            trial.replay = recorder.replay();
            // Half a conversation must not replace a whole one.
            if trial.is_conversation_whole() {
                recorder.keep();
            }
        }
        // A call that was made ahead is paid for, whether or not its reply was used.
        let settled = async { Ok(kit.early_call.unused_usage().await) };
        trial.discarded_usage = self.spec().unless_stopped(settled).await.unwrap_or_default();
        trial.cost = stats::math::sum_if_all_known([kit.meter.total(), kit.judge_meter.total()]);
        launched
    }

    fn with_other_servers(&self, own: LiveBackend) -> Box<dyn ToolBackend> {
        let named = self.eval.settings.other_servers.iter().flatten();
        let others: Vec<_> = named.map(|(key, spec)| (key.clone(), own.beside(spec.clone()))).collect();
        if others.is_empty() {
            return Box::new(own);
        }
        Box::new(WithOtherServers { context: self.context.clone(), others, own, offered: Arc::default() })
    }

    fn with_overlay(&self, server: Box<dyn ToolBackend>) -> Box<dyn ToolBackend> {
        let Some(overlay) = self.context.options.overlay.clone() else { return server };
        Box::new(WithOverlay { context: self.context.clone(), overlay, server, is_only_server: self.is_only_server })
    }

    async fn reserve(&self, turn: TurnRequest, mut workspace: Option<Workspace>) -> Result<Reserved, Halt> {
        let turn = turn.wait().await;
        // The run may have stopped meanwhile.
        self.ensure_models()?;
        if let Some(workspace) = &mut workspace
            && let Some(source) = &self.eval.settings.workspace
        {
            workspace.fill(self.environment.path(source)).await?;
        }
        Ok(Reserved { _turn: turn, _workspace: workspace })
    }

    fn spec(&self) -> TrialSpec<'_> {
        TrialSpec {
            environment: &self.environment,
            abort: &self.abort,
            known_errors: self.retries.as_ref().map(|retries| &retries.known_errors),
            may_repeat_writes: self.retries.as_ref().is_some_and(|retries| retries.may_repeat_writes),
            ..self.context.trial_spec(&self.eval)
        }
    }

    fn model_kit(&self) -> Result<ModelKit, Halt> {
        let recorder = self.recorder()?;
        self.ensure_models()?;
        Ok(ModelKit::new(recorder))
    }

    /// Saves starting a server for a model that cannot be called. A recording may need no model at all.
    fn ensure_models(&self) -> Result<(), Halt> {
        if self.recording.is_none() {
            for spec in self.roles.all() {
                self.context.admit(spec, &self.environment)?;
            }
        }
        Ok(())
    }

    fn recorder(&self) -> Result<Option<Recorder>> {
        let (Some(slot), Some(agent)) = (&self.recording, &self.roles.agent) else { return Ok(None) };
        let temperature = match agent {
            ModelChoice::Host(host) => return Err(cannot_record(host)),
            ModelChoice::Api(ModelSpec::Settings(settings)) => settings.temperature,
            ModelChoice::Api(_) => None,
        };
        let id = SampleId { model: agent.label(), trial: slot.trial, conversation: slot.conversation };
        let settings = ReplaySettings {
            temperature,
            model_settings: agent.settings_key(&self.environment),
            volatile: self.context.volatile.clone(),
            cwd: self.environment.cwd.to_string_lossy().into_owned(),
            stubbed_tools: self.eval.stubs.keys().cloned().collect(),
            secrets: self.environment.secrets.clone(),
            command_to_record: self.context.options.replay_only().map(|recordings| recordings.command.clone()),
        };
        Recorder::new(slot.recording.clone(), id, settings).map(Some)
    }

    fn live_model(&self, choice: &ModelChoice, meter: &CostMeter) -> LiveModel {
        LiveModel {
            context: self.context.clone(),
            environment: self.environment.clone(),
            choice: choice.clone(),
            meter: meter.clone(),
            is_timed: false,
        }
    }

    fn agent(
        &self,
        kit: &ModelKit,
        wrap: impl FnOnce(LiveModel) -> Box<dyn ModelClient>,
    ) -> Result<Option<Box<dyn Agent>>, Halt> {
        if let Some(repeat) = self.repeat.clone() {
            let (secrets, volatile) = (self.environment.secrets.clone(), Volatile::clone(&self.context.volatile));
            return Ok(Some(Box::new(RepeatingAgent::new(repeat, secrets, volatile))));
        }
        let Some(choice) = &self.roles.agent else { return Ok(None) };
        let has_time_limit = self.eval.all_limits().any(|limits| limits.seconds.is_some());
        let is_timed = has_time_limit && self.context.concurrency() == 1;
        let live = LiveModel { is_timed, ..self.live_model(choice, &kit.meter) };
        if matches!(choice, ModelChoice::Host(_))
            && let Reachable::Host(host) = live.admit()?
        {
            let agent = HostAgent::new(host, self.eval.max_steps(), self.eval.prompts().count() > 1);
            return Ok(Some(Box::new(LiveHost { agent, account: live })));
        }
        let mut model = wrap(live);
        if let Some(recorder) = &kit.recorder {
            model = recorder.around_model(model);
        }
        Ok(Some(Box::new(BuiltinAgent::new(model, self.environment.secrets.clone(), self.eval.max_steps()))))
    }

    fn judge(&self, kit: &ModelKit) -> Option<Box<dyn Judge>> {
        let spec = self.roles.judge.as_ref()?;
        let model = Box::new(self.live_model(spec, &kit.judge_meter));
        let judge = Box::new(ModelJudge::new(model, spec.label(), self.environment.secrets.clone()));
        match &kit.recorder {
            Some(recorder) => Some(recorder.around_judge(judge, spec.key(&self.environment))),
            None => Some(judge),
        }
    }

    fn with_prefetch(&self, live: LiveModel, kit: &ModelKit, variables: &Variables) -> Box<dyn ModelClient> {
        // Its server is running already, so there is no wait to fill.
        if self.eval.execute() == Execute::None && self.context.is_shared(self.eval.isolation) {
            return Box::new(live);
        }
        let prediction = self.context.process.predictions.of(self.prediction_key());
        let mut model = Prefetching::new(live, prediction, kit.early_call.clone());
        let may_waste_a_call = self.recording.is_none() && self.context.options.max_cost.is_none();
        if may_waste_a_call && let Some(opening) = self.opening(variables) {
            // No earlier than that, or a long queue would spend its money before the first result is in.
            model.ask_early(opening, self.turn.within(1));
        }
        Box::new(model)
    }

    /// All that decides which tools the agent is offered.
    fn prediction_key(&self) -> String {
        let overlay = self.context.options.overlay.as_deref().map(Overlay::id);
        let cwd = self.environment.cwd.to_string_lossy();
        serde_json::json!([self.server, self.eval.settings.other_servers, overlay, cwd]).to_string()
    }

    /// None where the first request may depend on what `setup` saves.
    fn opening(&self, variables: &Variables) -> Option<Opening> {
        if self.eval.setup.iter().any(|step| step.save.is_some()) {
            return None;
        }
        Some(Opening {
            system: variables.text(self.eval.system()).ok()?,
            prompt: variables.text(self.eval.prompts().next()?).ok()?,
        })
    }

    fn first_variables(&self, workspace: Option<&Workspace>) -> Variables {
        let mut variables = locked(&self.context.saved).clone();
        variables.set_row(self.eval.row.clone());
        variables.set("trial", format!("t{:012x}", fastrand::u64(..1 << 48)));
        if let Some(workspace) = workspace {
            variables.set("workspace", workspace.path.to_string_lossy());
        }
        variables
    }
}
