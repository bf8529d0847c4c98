//! The source files of a project, whose changes `--watch` and `--resume` look for.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::{DirEntry, WalkDir};

use crate::record::digest;
use crate::runner::Sources;
use crate::suite::ServerSpec;
use crate::support::files::MEGABYTE;

pub const CODE: [&str; 16] =
    ["ts", "mts", "cts", "tsx", "js", "mjs", "cjs", "jsx", "py", "go", "rs", "rb", "java", "kt", "cs", "sh"];
const SETTINGS: [&str; 4] = ["json", "yaml", "yml", "toml"];
pub const MAX_ENTRIES: usize = 50_000;
const MAX_READ_FILES: usize = 1000;
/// The coarsest clock of a usual file system.
const CLOCK_STEP: Duration = Duration::from_secs(2);
const SKIPPED_FOLDERS: [&str; 5] = ["node_modules", "target", "venv", "__pycache__", "__recordings__"];

/// At most `MAX_ENTRIES`.
pub fn entries_below(roots: &[PathBuf]) -> Vec<PathBuf> {
    let walks = roots.iter().flat_map(|root| WalkDir::new(root).into_iter().filter_entry(is_followed));
    walks.filter_map(Result::ok).map(DirEntry::into_path).take(MAX_ENTRIES).collect()
}

fn is_followed(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_skipped = name.starts_with('.') || SKIPPED_FOLDERS.contains(&name.as_ref());
    entry.depth() == 0 || !is_skipped
}

pub fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().and_then(|ending| ending.to_str()).is_some_and(|ending| endings.contains(&ending))
}

/// The words of a server that may name its program or its source.
pub fn paths_of(server: ServerSpec) -> Vec<PathBuf> {
    let file = |locator: &str| PathBuf::from(locator.split('#').next().unwrap_or_default());
    match server {
        ServerSpec::Locator(locator) => vec![file(&locator)],
        ServerSpec::Settings(settings) => {
            let cwd = PathBuf::from(settings.cwd.unwrap_or_default());
            let scripts = settings.args.iter().filter(|word| has_ending(Path::new(word), &CODE));
            let program = settings.command.iter().filter(|command| command.starts_with('.'));
            let in_cwd = scripts.chain(program).map(|word| cwd.join(word));
            settings.path.iter().map(|path| file(path)).chain(in_cwd).collect()
        }
    }
}

/// The real path of a folder, or of a file's folder. None if there is no such path.
pub fn folder_of(path: &Path) -> Option<PathBuf> {
    let real = path.canonicalize().ok()?;
    if real.is_dir() { Some(real) } else { real.parent().map(Path::to_owned) }
}

/// A file is known by its content. In a large project, one that the run cannot have built is known by its time of change.
pub fn stamps(named: &[PathBuf], run_began: SystemTime) -> Sources {
    let files = times_of_change(named, &CODE);
    let is_large = files.len() > MAX_READ_FILES;
    let stamp = |(path, time): (PathBuf, SystemTime)| {
        let stamp =
            if is_large && time + CLOCK_STEP < run_began { format!("{time:?}") } else { content_digest(&path)? };
        Some((path.to_str()?.to_owned(), stamp))
    };
    files.into_iter().filter_map(stamp).collect()
}

/// For when a run ends. A file of these kinds that it has left alone is no data of its own, and may hold settings.
pub fn settings_stamps(named: &[PathBuf], run_began: SystemTime) -> Sources {
    let untouched = times_of_change(named, &SETTINGS).into_iter().filter(|(_, time)| *time + CLOCK_STEP < run_began);
    let small = untouched.filter(|(path, _)| path.metadata().is_ok_and(|file| file.len() <= MEGABYTE));
    small.filter_map(|(path, _)| Some((path.to_str()?.to_owned(), content_digest(&path)?))).collect()
}

pub fn first_changed(sources: &Sources) -> Option<&String> {
    let is_same = |path: &Path, stamp: &String| {
        let time = path.metadata().ok().and_then(|file| changed_at(&file));
        time.is_some_and(|time| format!("{time:?}") == *stamp) || content_digest(path).as_ref() == Some(stamp)
    };
    sources.iter().find(|(path, stamp)| !is_same(Path::new(path), stamp)).map(|(path, _)| path)
}

fn content_digest(path: &Path) -> Option<String> {
    Some(digest(&String::from_utf8_lossy(&std::fs::read(path).ok()?)))
}

/// When each file last changed, of `named` and of those with one of the `endings` in their folders.
fn times_of_change(named: &[PathBuf], endings: &[&str]) -> Vec<(PathBuf, SystemTime)> {
    let mut roots: Vec<_> = named.iter().filter_map(|path| folder_of(path)).collect();
    // Inner folders first, since a walk passes over hidden ones and has a limit.
    roots.sort_by(|one, other| other.cmp(one));
    roots.dedup();
    let found = entries_below(&roots).into_iter().filter(|path| has_ending(path, endings));
    let with_time = |path: PathBuf| {
        let time = changed_at(&path.metadata().ok().filter(Metadata::is_file)?)?;
        Some((path, time))
    };
    named.iter().cloned().chain(found).filter_map(with_time).collect()
}

/// A file that is moved into place keeps its time of modification.
#[cfg(unix)]
fn changed_at(file: &Metadata) -> Option<SystemTime> {
    use std::os::unix::fs::MetadataExt;
    let since_epoch = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
    Some(SystemTime::UNIX_EPOCH + since_epoch)
}

#[cfg(windows)]
fn changed_at(file: &Metadata) -> Option<SystemTime> {
    file.modified().ok()
}
