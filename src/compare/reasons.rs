//! Why a run is not green. The exit code, the headline, JUnit and the page all read this one list.

use serde::Serialize;

use super::baseline::Comparison;
use super::gate::Conclusion;
use super::suite_rates::SuiteRates;
use super::tool_changes::ToolChanges;
use crate::record::{CheckKind, Command, EvalOutcome, Exit, Finding, Role, Run, Severity, Trial, UNCLEAN_EXIT};
use crate::stats::{AuditTotals, Summary};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ReasonKind {
    Interrupted,
    Stopped,
    /// Evals that errored or were skipped.
    UnfinishedEvals,
    /// Trials that an error cut short, in whatever eval.
    IncompleteTrials,
    MissingOpinions,
    StaleReplays,
    UnwrittenReports,

    FailedEvals,
    MissedSuiteRates,
    /// The baseline's verdict, or evals that it counts whatever their status.
    WorseThanBaseline,
    HollowEvals,
    BreakingChanges,
    /// Under `check`.
    ErrorFindings,
    NoGain,

    /// The baseline excuses them, `suite_pass_rate` allows them, or `improve` has other business.
    ToleratedFailures,
    AllowedStaleReplays,
    LowScores,
    DisputedEvals,
    FalseClaims,
    /// Evals that passed only since `is_error: any` let every call fail.
    OnlyToleratedErrors,
    EvalsBlindToResults,
    /// Error findings, outside `check`.
    FlawsThatClientsRefuse,
    UncleanExit,
    UnseenExit,
    ChangedResults,
    ResultsAfterOtherWrites,
    /// Tools whose results differ between the baseline's own trials.
    VaryingResults,
    /// Tools that were called in other ways than in the baseline.
    UncomparedTools,
    ToolsWithOnlyErrors,
    ToolsWithNewErrors,
    NewSnapshots,

    /// No eval ran, none could be audited, or all were only scored.
    NothingProved,
}

/// What a reason does to its run, from the mildest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Exit code 0, and no tick.
    Unproven,
    /// The same, with a warning sign.
    Warning,
    Failed,
    Incomplete,
    Interrupted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Reason {
    pub kind: ReasonKind,
    pub effect: Effect,
    pub count: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Reasons(Vec<Reason>);

impl Reasons {
    /// All but `run` are parts of the run's analysis.
    pub(super) fn of(
        run: &Run,
        summary: &Summary,
        suite_rates: &SuiteRates,
        comparison: Option<&Comparison>,
        audit: Option<&AuditTotals>,
        tool_changes: Option<&ToolChanges>,
    ) -> Self {
        use Effect::{Failed, Incomplete, Interrupted, Unproven, Warning};
        use ReasonKind as Kind;

        let counts = summary.counts;
        let is_check = run.command == Command::Check;
        let evals = |is_meant: fn(&EvalOutcome) -> bool| run.evals.iter().filter(|eval| is_meant(eval)).count();
        let opinions = run.evals.iter().flat_map(EvalOutcome::all_trials).flat_map(|trial| &trial.opinions);
        let excused = comparison.map_or(0, |comparison| comparison.excused.len());
        let tolerated = if run.improvement.is_some() { counts.failed } else { excused + suite_rates.allowed.len() };
        let is_worse = comparison.is_some_and(|one| one.verdict == Conclusion::Regressed || !one.counted.is_empty());
        let error_findings = run.findings.iter().filter(|finding| finding.severity == Severity::Error).count();
        let is_unproven = (run.evals.is_empty() && !is_check)
            || (counts.passed == 0 && counts.scored > 0)
            || audit.is_some_and(|audit| audit.audited == 0);

        let mut all = Self::default();
        all.add(Kind::Interrupted, Interrupted, run.interrupted.into());
        all.add(Kind::Stopped, Incomplete, run.stopped.is_some().into());
        all.add(Kind::UnfinishedEvals, Incomplete, counts.errored + counts.skipped);
        all.add(Kind::IncompleteTrials, Incomplete, summary.incomplete_trials + audit.map_or(0, |it| it.errored));
        all.add(Kind::MissingOpinions, Incomplete, opinions.filter(|opinion| opinion.verdict.is_none()).count());
        all.add(Kind::FailedEvals, Failed, counts.failed - tolerated);
        all.add(Kind::MissedSuiteRates, Failed, suite_rates.missed().count());
        all.add(Kind::WorseThanBaseline, Failed, is_worse.into());
        all.add(Kind::HollowEvals, Failed, audit.map_or(0, |audit| audit.hollow.len()));
        all.add(Kind::BreakingChanges, Failed, tool_changes.map_or(0, |changes| changes.breaking));
        all.add(Kind::NoGain, Failed, run.improvement.as_ref().is_some_and(|one| !one.is_significant).into());
        all.add(Kind::ToleratedFailures, Warning, tolerated);
        if run.allows_stale {
            all.add(Kind::AllowedStaleReplays, Warning, summary.stale);
        } else {
            all.add(Kind::StaleReplays, Incomplete, summary.stale);
        }
        all.add(Kind::LowScores, Warning, evals(|eval| eval.has_low_scores() && !eval.is_disputed()));
        all.add(Kind::DisputedEvals, Warning, evals(EvalOutcome::is_disputed));
        all.add(Kind::FalseClaims, Warning, evals(EvalOutcome::has_false_claim));
        all.add(Kind::OnlyToleratedErrors, Unproven, evals(has_only_tolerated_errors));
        all.add(Kind::EvalsBlindToResults, Warning, audit.map_or(0, |audit| audit.ignore_results.len()));
        if is_check {
            all.add(Kind::ErrorFindings, Failed, error_findings);
        } else {
            all.add(Kind::FlawsThatClientsRefuse, Warning, error_findings);
        }
        all.add(Kind::UncleanExit, Warning, run.findings.iter().any(|finding| finding.id == UNCLEAN_EXIT).into());
        all.add(Kind::UnseenExit, Warning, run.findings.iter().any(Finding::is_unseen_exit).into());
        if let Some(Comparison { results, changes, .. }) = comparison {
            all.add(Kind::BreakingChanges, Warning, changes.iter().filter(|change| change.is_breaking()).count());
            all.add(Kind::ChangedResults, Warning, results.changed.count);
            all.add(Kind::ResultsAfterOtherWrites, Warning, results.after_other_writes.count);
            all.add(Kind::VaryingResults, Warning, results.varying.len());
            all.add(Kind::UncomparedTools, Warning, results.uncompared.len());
            all.add(Kind::ToolsWithNewErrors, Warning, results.new_errors.len());
            all.add(Kind::ToolsWithOnlyErrors, Warning, results.only_errors.len());
        }
        let checks = run.evals.iter().flat_map(EvalOutcome::all_trials).flat_map(|trial| &trial.checks);
        all.add(Kind::NewSnapshots, Warning, checks.filter(|check| check.kind == CheckKind::NewSnapshot).count());
        all.add(Kind::NothingProved, Unproven, is_unproven.into());
        all
    }

    /// A count of 0 is no reason.
    pub fn add(&mut self, kind: ReasonKind, effect: Effect, count: usize) {
        if count > 0 {
            self.0.push(Reason { kind, effect, count });
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Reason> {
        self.0.iter().copied()
    }

    pub fn has(&self, kind: ReasonKind) -> bool {
        self.iter().any(|reason| reason.kind == kind)
    }

    /// None for a run that has earned its tick.
    pub fn effect(&self) -> Option<Effect> {
        self.iter().map(|reason| reason.effect).max()
    }

    pub fn exit(&self) -> Exit {
        match self.effect() {
            None | Some(Effect::Unproven | Effect::Warning) => Exit::Success,
            Some(Effect::Failed) => Exit::Failed,
            Some(Effect::Incomplete) => Exit::Incomplete,
            Some(Effect::Interrupted) => Exit::Interrupted,
        }
    }
}

fn has_only_tolerated_errors(eval: &EvalOutcome) -> bool {
    let tolerates = |trial: &Trial| trial.checks.iter().any(|check| check.role == Role::ToleratedError);
    eval.status.is_passed_or_scored() && eval.trials.iter().all(|trial| trial.has_no_working_call() && tolerates(trial))
}
