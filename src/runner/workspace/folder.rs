//! The temporary folder that holds a trial's workspace.

use std::io;
use std::path::PathBuf;

use tempfile::TempDir;

use super::copy;
use crate::record::{Fault, Result};

/// Dropping it removes the copy.
pub struct Workspace {
    _folder: TempDir,
    /// Holds the copies of what the workspace's links lead to outside it.
    _linked: Option<TempDir>,
    pub path: PathBuf,
}

impl Workspace {
    /// An empty folder, so that its path is known before the trial's turn comes.
    pub fn reserve() -> Result<Self> {
        let reserve = || {
            let folder = tempfile::Builder::new().prefix("mcp-evals-").tempdir()?;
            // Servers report the real path, and on macOS the temporary folder is behind a link.
            let path = if cfg!(unix) { folder.path().canonicalize()? } else { folder.path().into() };
            Ok(Self { _folder: folder, _linked: None, path })
        };
        reserve().map_err(|error: io::Error| Fault::suite(format!("Cannot make a workspace: {error}. Check TMPDIR.")))
    }

    pub async fn fill(&mut self, source: PathBuf) -> Result<()> {
        let shown = source.display().to_string();
        let target = self.path.clone();
        let copied = tokio::task::spawn_blocking(move || copy::copy(&source.canonicalize()?, &target)).await;
        self._linked = copied
            .unwrap_or_else(|error| Err(error.into()))
            .map_err(|error| Fault::suite(format!("Cannot copy the workspace {shown}: {error}.")))?;
        Ok(())
    }
}
