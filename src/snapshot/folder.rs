//! The snapshots of one suite: where they are, which may be written, and what a run did to them.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::file::{self, Stored};
use crate::record::Phase;
use crate::suite::{Eval, Step, Suite, TextCheck};
use crate::support::environment::Environment;
use crate::support::files::shown_from;
use crate::support::secrets::Secrets;
use crate::support::sync::locked;
use crate::support::text::{self, count};

pub const FOLDER: &str = "__snapshots__";
/// Not `.snap`, since Jest deletes such a file if no test of its own wrote it.
const ENDING: &str = "txt";
/// Azure Pipelines, Jenkins and TeamCity do not set `CI`.
const OTHER_CI_VARIABLES: [&str; 3] = ["TF_BUILD", "JENKINS_URL", "TEAMCITY_VERSION"];
const MAX_NAMED_FILES: usize = 3;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum SnapshotMode {
    #[default]
    ReadOnly,
    WriteMissing,
    Update,
}

impl SnapshotMode {
    pub fn of_run(updates: bool, environment: &Environment) -> Self {
        let is_ci = match environment.var("CI") {
            Some(value) => value != "0" && !value.eq_ignore_ascii_case("false"),
            None => OTHER_CI_VARIABLES.iter().any(|name| environment.var(name).is_some()),
        };
        match (updates, is_ci) {
            (true, _) => Self::Update,
            (false, true) => Self::ReadOnly,
            (false, false) => Self::WriteMissing,
        }
    }
}

#[derive(Clone, Default)]
pub struct Snapshots {
    folder: PathBuf,
    pub(super) mode: SnapshotMode,
    /// Set for a suite's file. Several calls of the API may share a folder.
    has_one_suite: bool,
    /// Held while a file is read and then written.
    pub(super) activity: Arc<Mutex<Activity>>,
}

#[derive(Default)]
pub(super) struct Activity {
    /// Written or confirmed in this run, so that a later trial must agree with them.
    pub settled: HashSet<PathBuf>,
    pub written: usize,
    pub updated: usize,
    unused: BTreeSet<PathBuf>,
}

impl Snapshots {
    pub fn of_suite(suite: &Path, mode: SnapshotMode) -> Self {
        let folder = suite.with_file_name(FOLDER).join(suite.file_name().unwrap_or_default());
        Self { folder, mode, has_one_suite: true, ..Self::default() }
    }

    pub fn of_api(folder: PathBuf, mode: SnapshotMode) -> Self {
        Self { folder, mode, ..Self::default() }
    }

    /// For the API calls that an eval file makes.
    pub fn nested(&self) -> Self {
        Self { folder: self.folder.join("evaluate"), has_one_suite: false, ..self.clone() }
    }

    /// How a user accepts a result.
    pub(super) fn way_to_update(&self) -> &'static str {
        if self.has_one_suite {
            "run mcp-eval with -u"
        } else {
            "run with `update_snapshots: true`, or mcp-eval with -u"
        }
    }

    /// `step` has its number in its phase, and is none for the eval's `call`.
    pub(super) fn path(&self, eval: &str, step: Option<(Phase, usize)>, secrets: &Secrets) -> PathBuf {
        let step = step.map(|(phase, number)| format!(".{}-{number}", phase.as_str())).unwrap_or_default();
        self.folder.join(format!("{}{step}.{ENDING}", text::file_stem(eval, &secrets.redact(eval))))
    }

    /// Notes the files that belong to none of `evals`, which are all of the suite's, skipped ones included.
    pub fn find_unused(&self, suite: &Suite, evals: &[Eval], secrets: &Secrets) {
        let Some(entries) = fs::read_dir(&self.folder).ok().filter(|_| self.has_one_suite) else { return };
        let mut unused: BTreeSet<_> = entries.flatten().map(|entry| entry.path()).collect();
        let before_all = Eval { setup: suite.before_all.clone(), ..Eval::default() };
        let with_common_steps = evals.iter().cloned().map(|mut eval| {
            suite.common.add_to(&mut eval);
            eval
        });
        for eval in with_common_steps.chain([before_all]) {
            for step in snapshot_steps(&eval) {
                unused.remove(&self.path(&eval.name, step, secrets));
            }
        }
        // Any other file is the user's.
        unused.retain(|path| path.is_file() && matches!(file::read(path), Ok(Stored::Whole(_))));
        locked(&self.activity).unused = unused;
    }

    /// Gives the run's notes. Where it `is_whole`, unused files are named, or under `Update` removed.
    pub fn finish(&self, is_whole: bool, cwd: &Path) -> Vec<String> {
        let Activity { written, updated, mut unused, .. } = std::mem::take(&mut *locked(&self.activity));
        unused.retain(|_| is_whole);
        let removed = unused.extract_if(.., |path| self.mode == SnapshotMode::Update && fs::remove_file(path).is_ok());
        let changes = [("written", written), ("updated", updated), ("removed", removed.count())];
        let changes = changes.iter().filter(|(_, number)| *number > 0);
        let changes: Vec<_> = changes.map(|(how, number)| format!("{} {how}", count(*number, "snapshot"))).collect();
        let folder = shown_from(&self.folder, cwd);
        let mut notes = Vec::new();
        if !changes.is_empty() {
            notes.push(format!("{} in {folder}. Review the files, and commit them.", changes.join(", ")));
        }
        if !unused.is_empty() {
            let names: Vec<_> =
                unused.iter().take(MAX_NAMED_FILES).map(|path| shown_from(path, &self.folder)).collect();
            let more = if unused.len() > names.len() { ", …" } else { "" };
            let number = count(unused.len(), "unused snapshot");
            notes.push(format!("{number} in {folder}, which -u removes: {}{more}", names.join(", ")));
        }
        notes
    }
}

/// What has a snapshot in the eval, as `Snapshots::path` takes it.
fn snapshot_steps(eval: &Eval) -> Vec<Option<(Phase, usize)>> {
    let is_kept = |output: &Option<TextCheck>| output.as_ref().is_some_and(TextCheck::has_snapshot);
    let mut steps = Vec::from_iter(is_kept(&eval.expectations.output).then_some(None));
    for (phase, list) in [(Phase::Setup, &eval.setup), (Phase::Verify, &eval.verify)] {
        let kept = list.iter().zip(1..).filter(|(Step { output, .. }, _)| is_kept(output));
        steps.extend(kept.map(|(_, number)| Some((phase, number))));
    }
    steps
}
