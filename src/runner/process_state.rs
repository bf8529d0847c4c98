//! What outlives a run, because a script may make many calls that must know of each other.

use std::sync::Arc;

use tokio::sync::RwLock;

use super::bridge::CallRegistry;
use super::live::prediction::ToolPredictions;
use super::server_queues::ServerQueues;

/// Clones share their state.
#[derive(Clone, Default)]
pub struct ProcessState {
    pub calls: CallRegistry,
    pub(super) queues: ServerQueues,
    pub(super) predictions: ToolPredictions,
    /// Every model call holds it: for writing if the call is timed, since a provider may serve one call at a time.
    pub(super) model_calls: Arc<RwLock<()>>,
}
