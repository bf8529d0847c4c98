//! Gathers the figures of a run, and decides its exit code.

use serde::{Serialize, Serializer};

use super::baseline::{self, Comparison};
use super::gate::Conclusion;
use super::models::{self, ModelRow};
use super::stored::StoredComparisons;
use crate::record::{Command, Exit, Run, Severity};
use crate::stats;
use crate::stats::{AuditTotals, EvalStats, Measured, Scorecard, Summary};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Analysis {
    pub summary: Summary,
    /// One for each of `Run::evals`, in the same order.
    pub evals: Vec<EvalStats>,
    /// One row for each model; empty unless the run compares models.
    pub models: Vec<ModelRow>,
    pub scorecard: Scorecard,
    /// Only with a baseline, and never under `check`.
    pub comparison: Option<Comparison>,
    /// Only under `audit`.
    pub audit: Option<AuditTotals>,
    /// In JSON, the number.
    #[serde(serialize_with = "as_number")]
    pub exit: Exit,
}

fn as_number<S: Serializer>(exit: &Exit, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u8(*exit as u8)
}

pub fn analyse(run: &Run, baseline: Option<&Run>) -> Analysis {
    analyse_with(run, |all| Some(baseline::compare(run, all, baseline?)))
}

/// For saved runs whose baseline is not at hand.
pub fn analyse_as_stored(run: &Run, stored: &StoredComparisons) -> Analysis {
    analyse_with(run, |_| stored.restore(run))
}

fn analyse_with(run: &Run, compare: impl FnOnce(&[Measured]) -> Option<Comparison>) -> Analysis {
    let evals: Vec<_> = run.evals.iter().map(EvalStats::of).collect();
    let all = stats::measured(&run.evals, &evals);
    let summary = Summary::of(&all);
    let models = if run.compares_models() { models::table(&all) } else { Vec::new() };
    let comparison = if run.command == Command::Check { None } else { compare(&all) };
    let audit = (run.command == Command::Audit).then(|| AuditTotals::of(run));
    let exit = exit_of(run, &summary, comparison.as_ref(), audit.as_ref());
    Analysis { summary, evals, models, scorecard: Scorecard::of(run), comparison, audit, exit }
}

fn exit_of(run: &Run, summary: &Summary, comparison: Option<&Comparison>, audit: Option<&AuditTotals>) -> Exit {
    let unfinished = summary.incomplete_trials + summary.counts.errored + summary.counts.skipped;
    let incomplete = run.stopped.is_some()
        || unfinished > 0
        || (summary.stale > 0 && !run.allows_stale)
        || audit.is_some_and(|audit| audit.errored > 0);
    let failed = summary.counts.failed > comparison.map_or(0, |comparison| comparison.excused.len())
        || comparison
            .is_some_and(|comparison| comparison.verdict == Conclusion::Regressed || !comparison.counted.is_empty())
        || audit.is_some_and(|audit| !audit.hollow.is_empty())
        || (run.command == Command::Check && run.findings.iter().any(|finding| finding.severity == Severity::Error));
    match (run.interrupted, incomplete, failed) {
        (true, _, _) => Exit::Interrupted,
        (_, true, _) => Exit::Incomplete,
        (_, _, true) => Exit::Failed,
        _ => Exit::Success,
    }
}
