//! The order of a trial's phases.

use super::assess::assess;
use super::converse::converse;
use super::spec::{Participants, TrialResult, TrialSpec};
use super::state::State;
use super::steps::{clean_up, set_up, verify};
use crate::suite::Variables;

/// Stops short of the verdict, so that what was done on the server can be kept first.
/// `variables` are those that the trial starts with, such as `workspace`.
pub async fn run(spec: TrialSpec<'_>, participants: Participants, variables: Variables) -> TrialResult {
    let Participants { server, agent, is_judged } = participants;
    let mut state = State::new(spec, server, variables);

    let work = async {
        set_up(&mut state).await?;
        converse(&mut state, agent, is_judged).await?;
        verify(&mut state).await
    };
    let halt = spec.unless_stopped(work).await.err();

    // However the work ended, even by an interrupt.
    clean_up(&mut state, halt.as_ref()).await;
    let evidence = state.into_evidence().await;

    assess(spec, evidence, halt, is_judged)
}
