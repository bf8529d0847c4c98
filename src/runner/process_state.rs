//! What outlives a run, because a script may make many calls that must know of each other.

use super::bridge::CallRegistry;
use super::live::prediction::ToolPredictions;
use super::server_queues::ServerQueues;

/// Clones share their state.
#[derive(Clone, Default)]
pub struct ProcessState {
    pub calls: CallRegistry,
    pub(super) queues: ServerQueues,
    pub(super) predictions: ToolPredictions,
}
