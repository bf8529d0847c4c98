//! Snapshots: results kept in files beside a suite, which later results must equal.

mod content;
mod file;
mod folder;
mod matching;

pub use content::other_content;
pub use folder::{FOLDER, SnapshotMode, Snapshots};
pub use matching::{Compared, Snapshot};
