//! What a caller decides about a run, beyond its suite.

use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::record::Overlay;
use crate::recording::Recording;
use crate::snapshot::SnapshotMode;
use crate::suite::{Isolation, ServerSpec, Settings, Suite};
use crate::support::secrets::Secrets;

pub const DEFAULT_TIMEOUT_MS: u32 = 60_000;

#[derive(Clone, Default)]
pub struct Options {
    /// As `--agent` takes them. A run's context folds them into `models`.
    pub agents: Vec<String>,
    /// Each replaces every model in turn.
    pub models: Vec<String>,
    /// Of `models`, the only one to run: that of the `run` function which started this run.
    pub only_model: Option<String>,
    pub judge: Option<String>,
    pub server: Option<ServerSpec>,
    pub concurrency: Option<u32>,
    pub isolation: Option<Isolation>,
    pub timeout: Option<u32>,
    /// Replace the suite's; an eval's own still hold.
    pub defaults: Settings,
    pub max_cost: Option<f64>,
    /// The suite's path, where it is one of several in the run.
    pub file: Option<String>,
    /// The suite does not run in the folder that the command was started in, or another of the run does not.
    pub changes_directory: bool,
    pub overlay: Option<Arc<Overlay>>,
    pub recordings: Option<Recordings>,
    pub snapshot_mode: SnapshotMode,
    /// For a suite that has no file.
    pub snapshot_folder: Option<String>,
    /// Of trials that went well; the others' are always kept.
    pub keep_transcripts: bool,
    pub allow_stale: bool,
    /// For a caller who has no exit code to say that a stale replay tells nothing of the model.
    pub errs_on_stale: bool,
    pub interrupt: CancellationToken,
}

#[derive(Clone)]
pub struct Recordings {
    pub folder: PathBuf,
    /// Stands before each eval's name: under an overlay, and in a run that a `run` function started.
    pub prefix: String,
    /// No model may be called.
    pub replay_only: bool,
    /// What is there is not replayed, and is replaced.
    pub records_again: bool,
    /// The command that records again.
    pub command: String,
}

impl Recordings {
    pub(super) fn of_eval(&self, name: &str, secrets: &Secrets) -> Recording {
        Recording::new(&self.folder, &format!("{}{name}", self.prefix), self.records_again, secrets)
    }
}

impl Options {
    /// The recordings, where no model may be called.
    pub(super) fn replay_only(&self) -> Option<&Recordings> {
        self.recordings.as_ref().filter(|recordings| recordings.replay_only)
    }

    pub(super) fn applied_to(&self, suite: Suite) -> Suite {
        Suite {
            concurrency: self.concurrency.or(suite.concurrency),
            isolation: self.isolation.or(suite.isolation),
            timeout: self.timeout.or(suite.timeout),
            defaults: Settings { server: self.server.clone(), ..self.defaults.clone() }.or(&suite.defaults),
            ..suite
        }
    }
}
