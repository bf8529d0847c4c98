//! `--watch`: runs again when the suite or the server's source changes.
//!
//! Each run is a new process, since Node cannot forget the modules that an eval file imported.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use super::arguments::SuiteArguments;
use super::console::{Context, Ending};
use super::load::folders_for;
use super::operands::{Operands, SuiteFile};
use super::sources::{self, CODE, MAX_ENTRIES, folder_of, has_ending};
#[cfg(unix)]
use crate::process::{Grace, Group};
use crate::record::{Exit, Fault, Result};
use crate::suite::{self, Function, Loaded};
use crate::support::files::shown_from;

/// A server or a report often writes such files, so they count only between runs.
const DATA: [&str; 8] = ["csv", "tsv", "jsonl", "ndjson", "json", "yaml", "yml", "toml"];
const POLL: Duration = Duration::from_millis(200);
const CHILD_POLL: Duration = Duration::from_millis(20);
/// In a large folder, the pause after a scan is this many times as long as the scan.
const PAUSE_PER_SCAN: u32 = 10;

#[derive(PartialEq)]
struct Stamp {
    modified: Option<SystemTime>,
    bytes: u64,
}

type Stamps = BTreeMap<PathBuf, Stamp>;

struct Watched {
    /// The working directory, and the folders of the suites and of what they name where those lie outside it.
    roots: Vec<PathBuf>,
    /// The suites, and the files that they name unless a suite has a command or code that could build those.
    handwritten: BTreeSet<PathBuf>,
}

pub async fn watch(context: &Context, arguments: &SuiteArguments) -> Result<Ending> {
    let cwd = &context.environment.cwd;
    let operands = Operands::of(arguments, &context.environment);
    let mut suites = operands.files(&context.environment)?;
    // Source files that were saved between runs, which no run can have done.
    let mut edited = BTreeSet::new();
    // Files whose change during a run has started another. A run may be their writer after all, so each gets one.
    let mut spent = BTreeSet::new();
    loop {
        // A suite may be missing for a moment, as an editor saves it.
        suites = operands.files(&context.environment).unwrap_or(suites);
        let is_source = |path: &Path| has_ending(path, &CODE) || suites.iter().any(|suite| suite.path == path);
        let Watched { roots, handwritten } = watched(context, &operands, &suites);
        let before = stamps(&roots)?;
        run_once(context).await?;
        let after = stamps(&roots)?;
        if context.interrupt.is_cancelled() {
            break;
        }
        let during: Vec<_> = differing(&before, &after).filter(|path| is_source(path)).collect();
        let is_edit = |path: &PathBuf| (handwritten.contains(path) || edited.contains(path)) && !spent.contains(path);
        let mut changed: BTreeSet<_> = during.iter().filter(|path| is_edit(path)).cloned().collect();
        spent.extend(changed.clone());
        if changed.is_empty() {
            if let Some(path) = during.first() {
                let files = match during.len() - 1 {
                    0 => shown_from(path, cwd),
                    others => format!("{} and {others} more", shown_from(path, cwd)),
                };
                context.say(&format!("\nThe run may have written {files}. If that was your edit, save it again."));
            }
            context.say("\nWatching for changes. Press Ctrl-C to stop.");
            let Some(saved) = context.interrupt.run_until_cancelled(next_changes(&roots, after)).await else { break };
            changed = saved?;
            edited.extend(changed.iter().filter(|path| path.exists()).cloned());
            spent.retain(|path| !changed.contains(path));
        }
        if let Some(path) = changed.first() {
            context.say(&format!("\n{} changed.", shown_from(path, cwd)));
        }
    }
    Ok(Ending::new(Exit::Interrupted, "", ""))
}

async fn run_once(context: &Context) -> Result<()> {
    let failed = |error| Fault::suite(format!("Cannot start a run: {error}."));
    // In a group of its own the run gets one signal from us, and a second from the watchdog only if we are ended.
    #[cfg(unix)]
    let (mut child, _group) = Group::spawn(&mut command_without_watch(context), Grace::OF_STEP).map_err(failed)?;
    #[cfg(windows)]
    let mut child = command_without_watch(context).spawn().map_err(failed)?;
    let mut is_interrupted = false;
    while child.try_wait().map_err(failed)?.is_none() {
        if context.interrupt.is_cancelled() && !is_interrupted {
            is_interrupted = true;
            #[cfg(unix)]
            // SAFETY: the child is not reaped yet, so its id is still its own.
            unsafe {
                libc::kill(child.id().cast_signed(), libc::SIGINT);
            }
        }
        tokio::time::sleep(CHILD_POLL).await;
    }
    Ok(())
}

fn command_without_watch(context: &Context) -> Command {
    let mut args = context.args.clone();
    if let Some(at) = args.iter().position(|word| word == "--watch") {
        args.remove(at);
    }
    let mut command = Command::new(&context.environment.node);
    command.arg(context.environment.package.join("src/js/cli.js")).args(args);
    // The run reads `.env` itself, and must not take its variables for the shell's.
    for name in &context.environment.from_dotenv {
        command.env_remove(name);
    }
    // Node marks its own streams close-on-exec, so they are handed over by name.
    command.stdin(Stdio::null()).stdout(std::io::stdout()).stderr(std::io::stderr());
    command
}

fn watched(context: &Context, operands: &Operands, suites: &[SuiteFile]) -> Watched {
    let cwd = &context.environment.cwd;
    let mut named: Vec<_> =
        operands.server_spec().into_iter().flat_map(sources::paths_of).map(|path| cwd.join(path)).collect();
    let mut may_build = false;
    for file in suites {
        named.push(file.path.clone());
        let folders = folders_for(&file.path, cwd);
        let Ok(Loaded { mut suite, inputs, .. }) = suite::from_file(&file.path, "", &folders) else {
            may_build = true;
            continue;
        };
        let of_evals = suite.evals.iter().flat_map(|eval| [&eval.setup, &eval.verify, &eval.cleanup]);
        may_build |= of_evals.chain([&suite.before_all, &suite.after_all]).flatten().any(|step| step.run.is_some());
        named.extend(inputs);
        let mut paths: BTreeSet<_> = suite.defaults.server.take().into_iter().flat_map(sources::paths_of).collect();
        for (_, _, function) in suite.functions_mut() {
            if let Function::Named(name) = function {
                paths.extend(name.split('#').next().map(PathBuf::from));
            }
        }
        named.extend(paths.iter().flat_map(|path| folders.iter().map(move |folder| folder.join(path))));
    }
    let mut roots: BTreeSet<_> = named.iter().filter_map(|path| folder_of(path)).collect();
    roots.retain(|folder| !folder.starts_with(cwd));
    roots.extend(suites.iter().map(|suite| suite.path.clone()).chain([cwd.clone()]));
    named.retain(|_| !may_build);
    let handwritten = named.into_iter().chain(suites.iter().map(|suite| suite.path.clone())).collect();
    Watched { roots: roots.into_iter().collect(), handwritten }
}

/// Ends once the files have changed and come to rest, so that a save of several is one run.
async fn next_changes(roots: &[PathBuf], mut known: Stamps) -> Result<BTreeSet<PathBuf>> {
    let mut changed = BTreeSet::new();
    loop {
        let started = Instant::now();
        let now = stamps(roots)?;
        if now == known && !changed.is_empty() {
            return Ok(changed);
        }
        changed.extend(differing(&known, &now));
        known = now;
        tokio::time::sleep(POLL.max(started.elapsed() * PAUSE_PER_SCAN)).await;
    }
}

fn differing<'a>(old: &'a Stamps, new: &'a Stamps) -> impl Iterator<Item = PathBuf> {
    let removed = old.keys().filter(|path| !new.contains_key(*path));
    new.keys().filter(|path| new.get(*path) != old.get(*path)).chain(removed).cloned()
}

fn stamps(roots: &[PathBuf]) -> Result<Stamps> {
    let paths = sources::entries_below(roots);
    if paths.len() == MAX_ENTRIES {
        return Err(Fault::suite(format!(
            "--watch follows up to {MAX_ENTRIES} files. Run it from the server's own folder."
        )));
    }
    let mut stamps = Stamps::new();
    for path in paths {
        let is_watched = has_ending(&path, &CODE) || has_ending(&path, &DATA);
        if is_watched && let Ok(file) = path.metadata() {
            stamps.insert(path, Stamp { modified: file.modified().ok(), bytes: file.len() });
        }
    }
    Ok(stamps)
}
