//! A live model, within the run's budget.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use indexmap::IndexSet;

use crate::agent::hosts::HostAnswer;
use crate::model::{ModelClient, Reply, Request};
use crate::record::{Fault, Halt};
use crate::runner::choice::ModelChoice;
use crate::runner::context::{Reachable, RunContext};
use crate::support::environment::Environment;
use crate::support::sync::locked;

/// What the model calls of one trial have cost, and which models a host made them to. Clones share both.
#[derive(Clone)]
pub struct CostMeter {
    total: Arc<Mutex<Option<f64>>>,
    host_models: Arc<Mutex<IndexSet<String>>>,
}

impl CostMeter {
    pub fn new() -> Self {
        Self { total: Arc::new(Mutex::new(Some(0.0))), host_models: Arc::default() }
    }

    pub fn host_models(&self) -> Vec<String> {
        locked(&self.host_models).iter().cloned().collect()
    }

    pub fn add_host_models(&self, models: impl IntoIterator<Item = String>) {
        locked(&self.host_models).extend(models);
    }

    /// In US dollars; none where a price is unknown.
    pub fn total(&self) -> Option<f64> {
        *locked(&self.total)
    }

    pub fn add(&self, cost: Option<f64>) {
        let mut total = locked(&self.total);
        *total = total.zip(cost).map(|(so_far, more)| so_far + more);
    }
}

#[derive(Clone)]
pub struct LiveModel {
    pub context: Arc<RunContext>,
    pub environment: Arc<Environment>,
    pub choice: ModelChoice,
    pub meter: CostMeter,
    /// Its calls count against `limits.seconds`, so no other may slow them.
    pub is_timed: bool,
}

impl LiveModel {
    pub(in crate::runner) fn admit(&self) -> Result<Reachable, Halt> {
        self.context.admit(&self.choice, &self.environment)
    }

    /// Runs a call once it may. The wait is no part of the time that the call reports.
    pub async fn in_turn<T>(&self, call: impl Future<Output = T>) -> T {
        let model_calls = &self.context.process.model_calls;
        let _alone = if self.is_timed { Some(model_calls.write().await) } else { None };
        let _beside_others = if self.is_timed { None } else { Some(model_calls.read().await) };
        call.await
    }

    /// Runs the model's `auth` command before any tool, which may read the token where the command does.
    pub async fn learn_token(&self) -> Result<(), Halt> {
        let Ok(Reachable::Api(model)) = self.context.model(&self.choice, &self.environment) else { return Ok(()) };
        let Some(command) = model.auth_command() else { return Ok(()) };
        // With recordings, the token may never be needed.
        if self.context.options.recordings.is_some() {
            command.make_token_secret().await;
            return Ok(());
        }
        command.header(None).await.map(drop).map_err(|fault| self.note_fault(fault.fatal()))
    }

    pub fn note_host_models<'a>(&self, models: impl IntoIterator<Item = &'a String>) {
        let redacted = models.into_iter().map(|model| self.environment.secrets.redact(model).into_owned());
        self.meter.add_host_models(redacted);
    }

    pub fn note_fault(&self, fault: Fault) -> Halt {
        self.context.budget.note_fault(&self.choice.label(), &fault);
        fault.into()
    }

    /// Fails where `--max-cost` could not be kept to, since the cost is unknown.
    pub fn pay(&self, cost: Option<f64>) -> Result<(), Halt> {
        self.context.budget.spend(cost.unwrap_or(0.0));
        self.meter.add(cost);
        if cost.is_none() && self.context.options.max_cost.is_some() {
            let needed = if matches!(self.choice, ModelChoice::Host(_)) { "a cost" } else { "token counts" };
            let message =
                format!("--max-cost needs {needed}, and {} gave none. Remove the option.", self.choice.label());
            return Err(self.note_fault(Fault::provider(message).fatal()));
        }
        Ok(())
    }
}

#[async_trait]
impl ModelClient for LiveModel {
    async fn generate(&mut self, request: &Request<'_>) -> Result<Reply, Halt> {
        let answered = match self.admit()? {
            Reachable::Api(model) => self.in_turn(model.generate(request)).await.map(|reply| {
                // Every request has tokens, so without any the provider has not said how many.
                let cost = if reply.usage.total() == 0 { None } else { model.cost(reply.usage) };
                (reply, cost)
            }),
            Reachable::Host(host) => {
                self.in_turn(host.generate(request)).await.map(|HostAnswer { reply, cost, models }| {
                    self.note_host_models(&models);
                    (reply, cost)
                })
            }
        };
        let (reply, cost) = answered.map_err(|fault| self.note_fault(fault))?;
        // A provider that refuses the model's own malformed call gives no count for it.
        if cost.is_none() && reply.stop.is_bad_call() {
            self.meter.add(None);
        } else {
            self.pay(cost)?;
        }
        Ok(reply)
    }
}
