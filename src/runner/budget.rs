//! What a run has spent on models, and whether it may call one again.

use std::collections::HashSet;
use std::sync::Mutex;

use crate::record::{Fault, Halt};
use crate::support::sync::locked;

pub struct Budget {
    max_cost: Option<f64>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    spent: f64,
    stopped: Option<Fault>,
    /// The labels of models that will never answer. Evals that need none of them still run.
    retired: HashSet<String>,
}

impl Budget {
    pub fn new(max_cost: Option<f64>) -> Self {
        Self { max_cost, state: Mutex::default() }
    }

    pub fn ensure_open_to(&self, model: &str) -> Result<(), Halt> {
        let mut state = locked(&self.state);
        if let Some(limit) = self.max_cost
            && state.spent >= limit
        {
            let message = format!("The run reached its --max-cost of ${limit}. Raise it, or run fewer evals.");
            state.stopped.get_or_insert(Fault::suite(message));
            return Err(Halt::Skip);
        }
        if state.retired.contains(model) {
            return Err(Halt::Skip);
        }
        Ok(())
    }

    pub fn spend(&self, dollars: f64) {
        locked(&self.state).spent += dollars;
    }

    /// After a fatal fault, the model is not called again.
    pub fn note_fault(&self, model: &str, fault: &Fault) {
        if fault.fatal {
            let mut state = locked(&self.state);
            state.retired.insert(model.to_owned());
            state.stopped.get_or_insert_with(|| fault.clone());
        }
    }

    /// The first thing that kept evals from running.
    pub fn stopped(&self) -> Option<Fault> {
        locked(&self.state).stopped.clone()
    }
}
