//! A live model, within the run's budget.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use crate::model::{self, ModelClient, Reply, Request};
use crate::record::{Fault, Halt};
use crate::runner::context::RunContext;
use crate::suite::ModelSpec;
use crate::support::environment::Environment;
use crate::support::sync::locked;

/// What the model calls of one trial have cost. Clones share the sum.
#[derive(Clone)]
pub struct CostMeter(Arc<Mutex<Option<f64>>>);

impl CostMeter {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Some(0.0))))
    }

    /// In US dollars; none where a price is unknown.
    pub fn total(&self) -> Option<f64> {
        *locked(&self.0)
    }

    fn add(&self, cost: Option<f64>) {
        let mut total = locked(&self.0);
        *total = total.zip(cost).map(|(so_far, more)| so_far + more);
    }
}

#[derive(Clone)]
pub struct LiveModel {
    pub context: Arc<RunContext>,
    pub environment: Arc<Environment>,
    pub spec: ModelSpec,
    pub meter: CostMeter,
}

#[async_trait]
impl ModelClient for LiveModel {
    async fn generate(&mut self, request: &Request<'_>) -> Result<Reply, Halt> {
        let budget = &self.context.budget;
        let model = self.context.admit(&self.spec, &self.environment)?;
        let reply = match model.generate(request).await {
            Ok(reply) => reply,
            Err(fault) => {
                budget.note_fault(&model::label(&self.spec), &fault);
                return Err(fault.into());
            }
        };
        // Every request has tokens, so the provider has not said how many.
        let is_uncounted = reply.usage.total() == 0;
        if is_uncounted && self.context.options.max_cost.is_some() {
            let label = model::label(&self.spec);
            let message = format!("--max-cost needs token counts, and {label} gave none. Remove the option.");
            let fault = Fault::provider(message).fatal();
            budget.note_fault(&label, &fault);
            return Err(fault.into());
        }
        let cost = if is_uncounted { None } else { model.cost(reply.usage) };
        budget.spend(cost.unwrap_or(0.0));
        self.meter.add(cost);
        Ok(reply)
    }
}
