//! The order of a trial's phases.

use super::assess::assess;
use super::converse::converse;
use super::spec::{Participants, TrialResult, TrialSpec};
use super::state::State;
use super::steps::{clean_up, set_up, verify};
use crate::suite::Variables;

/// Stops short of the verdict, so that what was done on the server can be kept first.
/// `variables` are those that the trial starts with, such as `workspace`.
pub async fn run(spec: TrialSpec<'_>, participants: Participants<'_>, variables: Variables) -> TrialResult {
    let Participants { server, agent, is_judged, keep } = participants;
    let mut state = State::new(spec, server, variables);

    let work = async {
        set_up(&mut state).await?;
        converse(&mut state, agent, is_judged).await?;
        verify(&mut state).await
    };
    let halt = spec.unless_stopped(work).await.err();

    // Cleaning up and stopping may take long, and the run may be killed meanwhile.
    let keep_so_far = |state: &State, is_cleanup_due: bool| {
        if let Some(keep) = keep.filter(|_| state.may_have_written()) {
            keep(assess(spec, state.evidence_so_far(), halt.clone(), is_judged), is_cleanup_due);
        }
    };
    if !spec.eval.cleanup.is_empty() {
        keep_so_far(&state, true);
    }
    // However the work ended, even by an interrupt.
    clean_up(&mut state, halt.as_ref()).await;
    keep_so_far(&state, false);
    let evidence = state.into_evidence().await;

    assess(spec, evidence, halt, is_judged)
}
