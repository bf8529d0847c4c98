//! Compares one result with its snapshot, and writes the snapshot where the run may.

use std::collections::HashSet;

use super::content::{TrialValues, contents_of};
use super::file::{self, Contents, Stored};
use super::folder::{SnapshotMode, Snapshots};
use crate::record::{CheckKind, Fault, Phase, Result, ToolResult};
use crate::suite::{Eval, Variables};
use crate::support::diff::diff;
use crate::support::environment::Environment;
use crate::support::files::shown_from;
use crate::support::sync::locked;
use crate::support::varying::VaryingValues;
use crate::support::volatile::Volatile;

/// The snapshot of an eval's `call`, or of one of its steps.
pub struct Snapshot<'a> {
    pub all: &'a Snapshots,
    pub eval: &'a Eval,
    /// With its number in its phase.
    pub step: Option<(Phase, usize)>,
    pub volatile: &'a Volatile,
    pub environment: &'a Environment,
    /// No check of the trial has failed so far. A result that is known to be wrong is never written.
    pub is_sound: bool,
}

pub struct Compared {
    pub kind: CheckKind,
    pub passed: bool,
    pub expected: String,
    pub actual: String,
}

impl Snapshot<'_> {
    /// None where there is no file, and the trial has failed anyway.
    pub fn compare(&self, result: &ToolResult, variables: &Variables) -> Result<Option<Compared>> {
        let Environment { secrets, cwd, .. } = self.environment;
        let values = TrialValues::of(self.eval, variables, self.environment);
        // No tool is named, since one that is volatile as a whole has no snapshot.
        let mask = |result: ToolResult| self.volatile.mask_result("", &values.hidden_in(result, secrets));
        let masked = |contents: Contents| Contents {
            result: mask(contents.result),
            resources: mask(ToolResult { text: contents.resources, ..ToolResult::default() }).text,
            saved: contents.saved,
        };
        let live = masked(contents_of(result));
        let now = file::sections(&live);
        let path = self.all.path(&self.eval.name, self.step, secrets);
        let shown = shown_from(&path, cwd);
        let update = self.all.way_to_update();
        let expected = || format!("the result in {shown}");
        let compared =
            |passed, actual| Ok(Some(Compared { kind: CheckKind::Output, passed, expected: expected(), actual }));

        let mut activity = locked(&self.all.activity);
        let may_update = self.all.mode == SnapshotMode::Update && self.is_sound && !activity.settled.contains(&path);
        match file::read(&path)? {
            Stored::Whole(stored) => {
                let stored = masked(*stored);
                let then = file::sections(&stored);
                let with_placeholders = |kept| values.placeholders.clone().into_iter().chain(kept).collect();
                let varying =
                    VaryingValues::between(&with_placeholders(stored.saved), &with_placeholders(values.kept.clone()));
                if varying.first_difference(&then, &now).is_none() {
                    activity.settled.insert(path);
                    return compared(true, "the same".into());
                }
                if !may_update {
                    let is_settled = activity.settled.contains(&path);
                    drop(activity);
                    return compared(false, self.explain(&with_live_values(&then, &now, &varying), &now, is_settled));
                }
                activity.updated += 1;
            }
            Stored::Damaged if may_update => activity.updated += 1,
            Stored::Damaged => {
                return Err(Fault::suite(format!("The snapshot {shown} is damaged. Restore it, or {update}.")));
            }
            Stored::Missing if !self.is_sound => return Ok(None),
            Stored::Missing if self.all.mode == SnapshotMode::ReadOnly => {
                let reason = "CI, `audit` and `improve` write none";
                return compared(false, format!("no such file, and {reason}. To write it, {update}, and commit it."));
            }
            Stored::Missing => activity.written += 1,
        }
        let mut saved = values.kept.clone();
        saved.retain(|_, value| now.contains(value.as_str()));
        file::write(&path, &secrets.redact(&self.name()), &Contents { saved, ..live })?;
        activity.settled.insert(path);
        let kind = if self.all.mode == SnapshotMode::Update { CheckKind::Output } else { CheckKind::NewSnapshot };
        Ok(Some(Compared {
            kind,
            passed: true,
            expected: expected(),
            actual: "a result that was written to it".into(),
        }))
    }

    fn name(&self) -> String {
        match (self.step, self.eval.name.as_str()) {
            (Some((_, number)), "") => format!("before_all {number}"),
            (Some((phase, number)), name) => format!("{name}: {} {number}", phase.as_str()),
            (None, name) => name.into(),
        }
    }

    /// `is_settled` where another trial of this run agreed with the file, so that no update can help.
    fn explain(&self, then: &str, now: &str, is_settled: bool) -> String {
        let mut lines = vec![
            "another result:".to_owned(),
            diff(then.trim_end_matches('\n'), now.trim_end_matches('\n')).join("\n"),
        ];
        if is_settled {
            lines.push("It differs between the trials of this run.".into());
        } else if self.is_sound {
            lines.push(format!("To accept it, {}.", self.all.way_to_update()));
        }
        if let Some(line) = self.volatile.propose(then, now) {
            lines.push(format!("If that differs on every run, put this in the suite: {line}"));
        }
        lines.join("\n")
    }
}

/// For a diff, in which a saved value is no change. A line that is still there held the old value only by chance.
fn with_live_values(then: &str, now: &str, varying: &VaryingValues) -> String {
    let live_lines: HashSet<_> = now.lines().collect();
    then.lines()
        .map(|line| if live_lines.contains(line) { line.to_owned() } else { varying.text(line) } + "\n")
        .collect()
}
