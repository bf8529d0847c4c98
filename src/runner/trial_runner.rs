//! Runs a job's trials for the scheduler. An ordinary run has one such runner, and the audit another.

use std::sync::Arc;

use async_trait::async_trait;

use super::context::RunContext;
use super::job::{Job, JobTrial};
use super::queue::Ticket;
use crate::record::Command;

#[async_trait]
pub trait TrialRunner: Send + Sync {
    /// What the report says that it is of.
    fn command(&self) -> Command;

    fn trials(&self, job: &Job) -> usize;

    /// `number` counts from 1, and `ticket` is the trial's in the suite's order. What it gives is redacted.
    async fn run(&self, context: &Arc<RunContext>, job: &Arc<Job>, number: usize, ticket: Option<Ticket>) -> JobTrial;
}
