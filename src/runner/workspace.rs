//! A trial's own copy of the `workspace` folder.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::fault::{Fault, Result};

/// Dropping it removes the copy.
pub struct Workspace {
    _folder: TempDir,
    pub path: PathBuf,
}

impl Workspace {
    /// An empty folder, so that its path is known before the trial's turn comes.
    pub fn reserve() -> Result<Self> {
        let reserve = || {
            let folder = tempfile::Builder::new().prefix("mcp-evals-").tempdir()?;
            // Servers report the real path, and on macOS the temporary folder is behind a link.
            let path = if cfg!(unix) { folder.path().canonicalize()? } else { folder.path().into() };
            Ok(Self { _folder: folder, path })
        };
        reserve().map_err(|error: io::Error| Fault::suite(format!("Cannot make a workspace: {error}. Check TMPDIR.")))
    }

    pub async fn fill(&self, source: PathBuf) -> Result<()> {
        let (shown, target) = (source.display().to_string(), self.path.clone());
        let copied = tokio::task::spawn_blocking(move || copy(&source.canonicalize()?, &target)).await;
        copied
            .unwrap_or_else(|error| Err(error.into()))
            .map_err(|error| Fault::suite(format!("Cannot copy the workspace {shown}: {error}.")))
    }
}

fn copy(source: &Path, target: &Path) -> io::Result<()> {
    for entry in WalkDir::new(source).min_depth(1).into_iter().filter_entry(|entry| entry.path() != target) {
        let entry = entry?;
        let copy = target.join(entry.path().strip_prefix(source).map_err(io::Error::other)?);
        match entry.file_type() {
            kind if kind.is_dir() => fs::create_dir(copy)?,
            #[cfg(unix)]
            kind if kind.is_symlink() => std::os::unix::fs::symlink(relinked(entry.path(), source, target)?, copy)?,
            _ if entry.path().is_file() => drop(fs::copy(entry.path(), copy)?),
            _ => {}
        }
    }
    Ok(())
}

/// A link into the source must lead into the copy, or a trial would write to the original.
#[cfg(unix)]
fn relinked(link: &Path, source: &Path, target: &Path) -> io::Result<PathBuf> {
    match link.canonicalize() {
        Ok(real) => Ok(real.strip_prefix(source).map_or_else(|_| real.clone(), |inside| target.join(inside))),
        Err(_) => fs::read_link(link),
    }
}
