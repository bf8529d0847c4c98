//! Gathers the figures of a run, and the reasons why it is not green.

use serde::Serialize;

use super::baseline::{self, Comparison};
use super::models::{self, ModelRow};
use super::reasons::Reasons;
use super::stored::StoredComparisons;
use super::suite_rates::SuiteRates;
use super::tool_changes::ToolChanges;
use crate::record::{Command, Exit, Run};
use crate::stats::{self, AuditTotals, EvalStats, JudgeFigures, Measured, Scorecard, Summary};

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
    /// Only under `check` with a baseline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_changes: Option<ToolChanges>,
    /// Only under `audit`.
    pub audit: Option<AuditTotals>,
    /// One for each judge of a run that was judged again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub judges: Vec<JudgeFigures>,
    /// Never under `improve`, whose exit code is about its gain.
    #[serde(skip_serializing_if = "SuiteRates::is_empty")]
    pub suite_rates: SuiteRates,
    /// Empty for a run that has earned its tick.
    pub reasons: Reasons,
}

impl Analysis {
    pub fn exit(&self) -> Exit {
        self.reasons.exit()
    }
}

pub fn analyse(run: &Run, baseline: Option<&Run>) -> Analysis {
    analyse_with(run, |all| Some(baseline::compare(run, all, baseline?)))
}

/// For saved runs whose baseline is not at hand.
pub fn analyse_as_stored(run: &Run, stored: &StoredComparisons) -> Analysis {
    analyse_with(run, |_| stored.restore(run))
}

/// For a saved run that was judged again, and whose baseline is not at hand.
pub fn analyse_as_outdated(run: &Run, stored: &StoredComparisons) -> Analysis {
    analyse_with(run, |_| stored.outdated())
}

fn analyse_with(run: &Run, compare: impl FnOnce(&[Measured]) -> Option<Comparison>) -> Analysis {
    let evals: Vec<_> = run.evals.iter().map(EvalStats::of).collect();
    let all = stats::measured(&run.evals, &evals);
    let summary = Summary::of(&all);
    let models = if run.compares_models() { models::table(&all) } else { Vec::new() };
    let mut comparison = if run.command == Command::Check { None } else { compare(&all) };
    let suite_rates = if run.command == Command::Improve {
        SuiteRates::default()
    } else {
        SuiteRates::apply(run, comparison.as_mut())
    };
    let audit = (run.command == Command::Audit).then(|| AuditTotals::of(run));
    let tool_changes = ToolChanges::of(run);
    let reasons = Reasons::of(run, &summary, &suite_rates, comparison.as_ref(), audit.as_ref(), tool_changes.as_ref());
    Analysis {
        summary,
        evals,
        models,
        scorecard: Scorecard::of(run),
        comparison,
        tool_changes,
        audit,
        judges: JudgeFigures::of(run),
        suite_rates,
        reasons,
    }
}
