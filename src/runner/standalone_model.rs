//! A model outside any trial: to judge a conversation that has already taken place, or to draft something.

use std::sync::Arc;

use super::choice::ModelChoice;
use super::context::RunContext;
use super::live::model::{CostMeter, LiveModel};
use super::roles;
use crate::judge::{Judge, ModelJudge, Question};
use crate::model::ModelClient;
use crate::record::{Fault, Opinion, Result, with_host_models};
use crate::support::redact::Redact;

#[derive(Clone)]
pub struct StandaloneModel {
    context: Arc<RunContext>,
    choice: ModelChoice,
    /// Of every `client`.
    meter: CostMeter,
}

impl StandaloneModel {
    /// `name` is as `--judge` takes it.
    pub fn new(context: Arc<RunContext>, name: &str) -> Self {
        let choice = roles::named_judge(&context.suite, name);
        Self::of(context, choice)
    }

    pub(super) fn of(context: Arc<RunContext>, choice: ModelChoice) -> Self {
        Self { context, choice, meter: CostMeter::new() }
    }

    pub fn label(&self) -> String {
        self.choice.label()
    }

    /// With the models that a host has used for a `client` so far.
    pub fn label_as_used(&self) -> String {
        with_host_models(&self.label(), &self.meter.host_models())
    }

    /// Fails for a missing key, or for a price that `--max-cost` needs.
    pub fn ensure_usable(&self) -> Result<()> {
        self.context.model(&self.choice, &self.context.environment).map(drop)
    }

    pub fn has_own_settings(&self) -> bool {
        self.choice.has_own_settings()
    }

    pub fn client(&self) -> Box<dyn ModelClient> {
        Box::new(LiveModel { meter: self.meter.clone(), ..self.live() })
    }

    /// A client, and what gives the dollars that it has spent.
    pub fn metered_client(&self) -> (Box<dyn ModelClient>, impl Fn() -> Option<f64> + use<>) {
        let live = self.live();
        let meter = live.meter.clone();
        (Box::new(live), move || meter.total())
    }

    fn live(&self) -> LiveModel {
        LiveModel {
            context: self.context.clone(),
            environment: self.context.environment.clone(),
            choice: self.choice.clone(),
            meter: CostMeter::new(),
            is_timed: false,
        }
    }

    pub async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.context.options.interrupt.run_until_cancelled(work).await
    }

    /// What it gives is redacted. It has neither a verdict nor a fault where the run stopped first.
    pub async fn judge(&self, question: &Question<'_>) -> Opinion {
        let environment = &self.context.environment;
        let live = self.live();
        let meter = live.meter.clone();
        let mut judge = ModelJudge::new(Box::new(live), self.label(), environment.secrets.clone());
        let (verdict, fault) = match self.unless_interrupted(judge.judge(question)).await {
            Some(Ok(verdict)) => (Some(verdict), None),
            Some(Err(halt)) => (None, halt.into_fault()),
            None => (None, None),
        };
        let mut opinion = Opinion {
            judge: self.label(),
            host_models: meter.host_models(),
            verdict,
            fault,
            usage: judge.usage(),
            cost: meter.total(),
        };
        opinion.redact(&environment.secrets);
        opinion
    }

    /// What keeps this judge, or another of the same run, from being asked again.
    pub fn stopped(&self) -> Option<Fault> {
        let mut stopped = self.context.budget.stopped();
        stopped.redact(&self.context.environment.secrets);
        stopped
    }
}
