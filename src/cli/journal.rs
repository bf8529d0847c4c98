//! Where the journal of a command is kept: with the user's own state, outside the project.

use std::fs::{self, File, OpenOptions};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::console::Context;
use super::sources;
use crate::record::{Fault, Result, digest};
use crate::runner::{Journal, Listings, Plan};
use crate::support::files;
use crate::support::text::count;

/// That of a run which nobody resumes is removed after this.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Default)]
pub struct JournalFile {
    /// None where the run cannot be resumed.
    path: Option<PathBuf>,
    listings: Arc<Listings>,
    /// What the servers are made from, and when the run began.
    start: Option<(Vec<PathBuf>, SystemTime)>,
}

impl JournalFile {
    /// Gives `plan` its journal.
    pub fn open(context: &Context, plan: &mut Plan, suites: &[PathBuf], resumes: bool) -> Result<Self> {
        // A plan does not show the code in its suites.
        let text_of = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        let texts: String = suites.iter().map(|path| digest(&text_of(path))).collect();
        let identity = format!("{} {texts} {}", crate::VERSION, plan.digest());
        let mut path = path_of(context);
        let journal = if resumes {
            let journal = Journal::resume(earlier_file(path.as_deref())?, identity)?;
            if let Some(changed) = sources::first_changed(journal.earlier_sources()) {
                return Err(Fault::suite(format!(
                    "{changed} has changed since the run began, so its results would mix. Run it again without --resume."
                )));
            }
            context.say(&format!("Going on after {}.", count(journal.earlier_trials(), "finished trial")));
            journal
        } else if let Some(file) = path.as_deref().and_then(new_file) {
            Journal::new(file, identity)
        } else {
            // The same command may be running already, or the home folder may be read-only.
            path = None;
            let Ok(file) = tempfile::tempfile() else { return Ok(Self::default()) };
            Journal::new(file, identity)
        };
        let listings = journal.listings();
        let (named, began) = (server_paths(plan), SystemTime::now());
        let start = Some((named.clone(), began));
        if path.is_some() && !resumes {
            listings.read_sources_with(move || sources::stamps(&named, began));
        }
        plan.keep_journal(journal)?;
        Ok(Self { path, listings, start })
    }

    /// Fails where a resumed run has found that the server lists other tools than before.
    pub fn ensure_same_tools(&self) -> Result<()> {
        self.listings.refusal().map_or(Ok(()), Err)
    }

    /// The run's own report may be about to replace its baseline, with which a resumed run must still compare.
    pub fn keep_baseline(&self, baseline: &Path) {
        if let Some(kept) = self.path.as_deref().map(kept_baseline).filter(|kept| kept != baseline) {
            fs::copy(baseline, kept).ok();
        }
    }

    /// What `keep_baseline` kept for this command.
    pub fn earlier_baseline(context: &Context) -> Option<PathBuf> {
        Some(kept_baseline(&path_of(context)?)).filter(|kept| kept.is_file())
    }

    /// Gives whether the journal stays. One that it has replaced is brought back unless this one `has_results`.
    pub fn close(self, has_results: bool, is_unfinished: bool) -> bool {
        let Some(path) = self.path else { return false };
        let stays = has_results && is_unfinished;
        match self.start.filter(|_| stays) {
            Some((named, began)) => Journal::add_sources(&path, sources::settings_stamps(&named, began)),
            None => fs::remove_file(&path),
        }
        .ok();
        if !stays {
            fs::remove_file(kept_baseline(&path)).ok();
        }
        if has_results { fs::remove_file(replaced(&path)) } else { fs::rename(replaced(&path), &path) }.ok();
        stays
    }
}

/// The folders and files that the servers are made from, as far as the suites say.
fn server_paths(plan: &Plan) -> Vec<PathBuf> {
    let mut named = Vec::new();
    for (cwd, server) in plan.servers() {
        named.push(cwd.to_owned());
        named.extend(server.cloned().into_iter().flat_map(sources::paths_of).map(|path| cwd.join(path)));
    }
    named
}

fn earlier_file(path: Option<&Path>) -> Result<File> {
    let path = path.filter(|path| path.exists()).ok_or_else(|| {
        Fault::suite(
            "This command has no unfinished run in this folder. Give the same arguments, or leave out --resume.",
        )
    })?;
    open_locked(path).ok_or_else(|| Fault::suite("That run is still going on. Wait for it, or stop it."))
}

fn new_file(path: &Path) -> Option<File> {
    let folder = path.parent()?;
    files::create_private_folder(folder).ok()?;
    remove_old(folder);
    if open_locked(path)?.metadata().ok()?.len() > 0 {
        fs::rename(path, replaced(path)).ok()?;
    }
    fs::remove_file(kept_baseline(path)).ok();
    open_locked(path).filter(|file| file.set_len(0).is_ok())
}

fn replaced(path: &Path) -> PathBuf {
    path.with_extension("replaced")
}

fn kept_baseline(path: &Path) -> PathBuf {
    path.with_extension("baseline.json")
}

fn path_of(context: &Context) -> Option<PathBuf> {
    Some(context.environment.state_folder()?.join("journals").join(file_name(context)))
}

/// Without the options that may rightly change when a run goes on.
fn file_name(context: &Context) -> String {
    let mut words = vec![context.environment.cwd.to_string_lossy().into_owned()];
    let mut given = context.args.iter();
    while let Some(word) = given.next() {
        match word.split('=').next() {
            Some("--max-cost" | "--concurrency") if !word.contains('=') => {
                given.next();
            }
            Some("--max-cost" | "--concurrency" | "--resume" | "--verbose") => {}
            _ => words.push(word.clone()),
        }
    }
    format!("{}.jsonl", digest(&words.join("\0")))
}

fn open_locked(path: &Path) -> Option<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create(true).open(path).ok().filter(|file| file.try_lock().is_ok())
}

fn remove_old(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > KEPT_FOR) {
            fs::remove_file(entry.path()).ok();
        }
    }
}
