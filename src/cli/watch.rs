//! `--watch`: runs again when the suite or the server's source changes.
//!
//! Each run is a new process, since Node cannot forget the modules that an eval file imported.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use walkdir::WalkDir;

use super::arguments::SuiteArguments;
use super::console::{Context, Ending};
use crate::record::{Exit, Fault, Result};
use crate::suite;
use crate::suite::ServerSpec;

const CODE: [&str; 16] =
    ["ts", "mts", "cts", "tsx", "js", "mjs", "cjs", "jsx", "py", "go", "rs", "rb", "java", "kt", "cs", "sh"];
/// A run may write such files itself, so they count only between runs.
const DATA: [&str; 4] = ["json", "yaml", "yml", "toml"];
const SKIPPED_FOLDERS: [&str; 5] = ["node_modules", "target", "venv", "__pycache__", "__recordings__"];
const MAX_ENTRIES: usize = 50_000;
const POLL: Duration = Duration::from_millis(200);

type Stamps = BTreeMap<PathBuf, (Option<SystemTime>, u64)>;

pub async fn watch(context: &Context, arguments: &SuiteArguments) -> Result<Ending> {
    let suite = context.environment.path(arguments.evals.as_deref().unwrap_or_default());
    loop {
        let roots = roots(context, arguments, &suite);
        let before = stamps(&roots)?;
        run_once(context).await?;
        let mut known = stamps(&roots)?;
        // An edit made during the run is not in its results.
        known.retain(|path, _| !(has_ending(path, &CODE) || *path == suite) || before.contains_key(path));
        known.extend(before.into_iter().filter(|(path, _)| has_ending(path, &CODE) || *path == suite));
        if !context.interrupt.is_cancelled() {
            context.say("\nWatching for changes. Press Ctrl-C to stop.");
        }
        let Some(changed) = context.interrupt.run_until_cancelled(next_change(&roots, known)).await else {
            return Ok(Ending::new(Exit::Interrupted, "", ""));
        };
        let changed = changed?;
        context.say(&format!(
            "\n{} changed.",
            changed.strip_prefix(&context.environment.cwd).unwrap_or(&changed).display()
        ));
    }
}

async fn run_once(context: &Context) -> Result<()> {
    let environment = &context.environment;
    let mut args = context.args.clone();
    args.iter().position(|word| word == "--watch").map(|at| args.remove(at));
    let mut command = std::process::Command::new(&environment.node);
    command.arg(environment.package.join("src/js/cli.js")).args(args);
    // In a group of its own it gets one signal, from us; a second one would cut its clean-up short.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let failed = |error| Fault::suite(format!("Cannot start a run: {error}."));
    // Node marks its own streams close-on-exec, so they are handed over by name.
    command.stdin(std::process::Stdio::null()).stdout(std::io::stdout()).stderr(std::io::stderr());
    let mut child = command.spawn().map_err(failed)?;
    let mut is_told = false;
    while child.try_wait().map_err(failed)?.is_none() {
        if context.interrupt.is_cancelled() && !std::mem::replace(&mut is_told, true) {
            #[cfg(unix)]
            // SAFETY: the child is not reaped yet, so its id is still its own.
            unsafe {
                libc::kill(child.id().cast_signed(), libc::SIGINT);
            }
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

/// The working directory, and the folders of the suite and the server where they lie outside it.
fn roots(context: &Context, arguments: &SuiteArguments, suite: &Path) -> Vec<PathBuf> {
    let of_suite = || suite::from_file(suite, "").ok()?.suite.defaults.server;
    let words = match arguments.server.spec().or_else(of_suite) {
        Some(ServerSpec::Locator(path)) => vec![path],
        Some(ServerSpec::Settings(settings)) => settings
            .path
            .into_iter()
            .chain(settings.args.into_iter().filter(|word| has_ending(Path::new(word), &CODE)))
            .collect(),
        None => Vec::new(),
    };
    let cwd = &context.environment.cwd;
    let paths =
        words.iter().map(|word| cwd.join(word)).chain([suite.into()]).filter_map(|path| path.canonicalize().ok());
    let folders = paths.filter_map(|path| if path.is_dir() { Some(path) } else { path.parent().map(Path::to_owned) });
    folders.filter(|folder| !folder.starts_with(cwd)).chain([cwd.clone(), suite.into()]).collect()
}

/// Ends once the files have changed and come to rest, so that a save of several is one run.
async fn next_change(roots: &[PathBuf], mut known: Stamps) -> Result<PathBuf> {
    let mut changed = None;
    loop {
        let started = Instant::now();
        let now = stamps(roots)?;
        let differing = now.keys().chain(known.keys()).find(|path| now.get(*path) != known.get(*path)).cloned();
        match (differing, changed.take()) {
            (None, Some(path)) => return Ok(path),
            (differing, earlier) => changed = earlier.or(differing),
        }
        known = now;
        tokio::time::sleep(POLL.max(started.elapsed() * 10)).await;
    }
}

fn stamps(roots: &[PathBuf]) -> Result<Stamps> {
    let is_entered = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || SKIPPED_FOLDERS.contains(&&*name))
    };
    let entries =
        roots.iter().flat_map(|root| WalkDir::new(root).into_iter().filter_entry(is_entered)).filter_map(Result::ok);
    let entries: Vec<_> = entries.take(MAX_ENTRIES).collect();
    if entries.len() == MAX_ENTRIES {
        return Err(Fault::suite(format!(
            "--watch follows up to {MAX_ENTRIES} files. Run it from the server's own folder."
        )));
    }
    let watched =
        entries.into_iter().filter(|entry| has_ending(entry.path(), &CODE) || has_ending(entry.path(), &DATA));
    Ok(watched
        .filter_map(|entry| {
            entry.path().metadata().ok().map(|file| (entry.into_path(), (file.modified().ok(), file.len())))
        })
        .collect())
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().and_then(|ending| ending.to_str()).is_some_and(|ending| endings.contains(&ending))
}
