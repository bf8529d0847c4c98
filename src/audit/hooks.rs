//! The ways in which the audit runs a trial again: with a planted fault, and with no agent.

use std::sync::Arc;

use async_trait::async_trait;

use super::backend::{PlantedBackend, RecordedCalls};
use super::checked::Checked;
use crate::record::{Fault, Mutation, Run};
use crate::runner::{Launch, Launched, ModelRoles, Nested, Ordinary, TrialHooks};

const UNKNOWN_CALL: &str = "With a planted fault, `run` made a call that it had not made before.";

/// What a passing trial did, each in the order of its calls.
#[derive(Default)]
pub struct Original {
    pub conversations: Vec<Arc<RecordedCalls>>,
    /// What a `run` function's `evaluate` calls gave. Their evals were audited as they ran.
    pub nested_runs: Vec<Run>,
}

pub struct WithPlantedFault {
    pub mutation: Mutation,
    pub original: Arc<Original>,
    /// A `run` function does not leave it all to the judge.
    pub is_checked_in_code: bool,
}

#[async_trait]
impl TrialHooks for WithPlantedFault {
    async fn run_conversation(&self, number: usize, mut launch: Launch) -> Launched {
        let conversations = &self.original.conversations;
        let Some(recorded) = conversations.get(number - 1).or(conversations.last()) else {
            return Launched::halted(Fault::suite(UNKNOWN_CALL).into());
        };
        let eval = Arc::make_mut(&mut launch.eval);
        let had_verify = !eval.verify.is_empty();
        eval.setup.clear();
        eval.verify.clear();
        eval.cleanup.clear();
        let mut checked = Checked::by(eval, &recorded.variables);
        checked.is_everything |= self.is_checked_in_code;
        let backend = PlantedBackend::new(recorded.clone(), self.mutation, checked);
        let mut launched = launch.run_against(Box::new(backend), recorded.variables.clone()).await;
        if had_verify {
            launched.result.trial.notes.push("verify was skipped: no server ran.".into());
        }
        launched
    }

    /// An agent that is fed false data must not act on the real server.
    fn nested(&self, number: usize) -> Nested {
        let stored = self.original.nested_runs.get(number - 1).cloned().map(Box::new);
        Nested::AnswerWith(stored.ok_or_else(|| Fault::suite(UNKNOWN_CALL)))
    }

    /// The function's own code has caught the fault.
    fn fails_on_throw(&self) -> bool {
        true
    }
}

/// Nothing happens between `setup` and `verify`.
pub struct WithoutAgent;

#[async_trait]
impl TrialHooks for WithoutAgent {
    async fn run_conversation(&self, _number: usize, mut launch: Launch) -> Launched {
        Arc::make_mut(&mut launch.eval).call = None;
        launch.roles = ModelRoles::default();
        launch.run().await
    }

    fn nested(&self, _number: usize) -> Nested {
        Nested::RunWith(Arc::new(Ordinary))
    }
}
