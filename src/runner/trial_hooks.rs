//! A way to run one trial of a job: as it is written, or changed as the audit changes it.

use std::sync::Arc;

use async_trait::async_trait;

use super::launch::{Launch, Launched};
use super::trial_runner::TrialRunner;
use crate::record::{Result, Run};

/// A `run` function may make many calls. `number` counts those of one kind, from 1.
#[async_trait]
pub trait TrialHooks: Send + Sync {
    /// A declarative eval's one conversation, or a call of `grade`.
    async fn run_conversation(&self, number: usize, launch: Launch) -> Launched;

    /// How to answer a call of `evaluate` or `runAllEvals`.
    fn nested(&self, number: usize) -> Nested;

    fn note_nested_run(&self, _number: usize, _run: &Run) {}

    /// Whether an error that the `run` function throws fails the trial, where it would otherwise make it errored.
    fn fails_on_throw(&self) -> bool {
        false
    }
}

pub enum Nested {
    RunWith(Arc<dyn TrialRunner>),
    /// Nothing runs, and nothing is added to the function's trial.
    AnswerWith(Result<Box<Run>>),
}
