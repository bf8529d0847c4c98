//! Measures the judges of a run against labels or, where it has none, against the suite's own checks.

use serde::Serialize;

use super::kappa::{Confusion, Kappa};
use super::math::{self, Rate};
use crate::record::{EvalId, EvalKind, EvalOutcome, Label, Run, Scores, Trial, Usage, Verdict};
use crate::status;
use crate::suite::{Mark, MinScore, RECOMMENDED_MIN_SCORE};

/// A threshold of 1 fails nothing.
const THRESHOLDS: [u8; 4] = [2, 3, 4, 5];

/// What a judge is measured against.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reference {
    Labels,
    Checks,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct JudgeFigures {
    pub judge: String,
    pub reference: Reference,
    /// Trials with a verdict of this judge.
    pub judged: usize,
    /// Of those, the ones that it passes: at the trial's own `min_score`, or else at the recommended one.
    pub passed: usize,
    /// Labelled trials for which it has no verdict.
    pub unjudged_labels: usize,
    pub scores: Option<Scores>,
    pub usage: Usage,
    pub cost: Option<f64>,
    /// With the first judge as the reference. None for the first.
    pub against_first: Option<Agreement>,
    /// Empty where no judged trial has a reference.
    pub thresholds: Vec<Threshold>,
    /// Where `passed` and the reference differ.
    pub disagreements: Vec<Disagreement>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Threshold {
    pub min_score: u8,
    #[serde(flatten)]
    pub figures: Agreement,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Agreement {
    #[serde(flatten)]
    pub counts: Confusion,
    pub agreement: Rate,
    pub kappa: Option<Kappa>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Disagreement {
    pub eval: EvalId,
    /// Its `id`.
    pub trial: String,
    pub reference: Label,
    pub lowest_score: f64,
    pub overall_comments: String,
}

/// A trial, and what one judge made of it.
struct Judged<'a> {
    eval: &'a EvalOutcome,
    trial: &'a Trial,
    verdict: Option<&'a Verdict>,
    usage: Usage,
    cost: Option<f64>,
}

impl JudgeFigures {
    pub fn of(run: &Run) -> Vec<Self> {
        let has_labels = run.evals.iter().flat_map(EvalOutcome::all_trials).any(|trial| trial.label.is_some());
        let reference = if has_labels { Reference::Labels } else { Reference::Checks };
        run.judges.iter().map(|judge| Self::of_judge(run, judge, reference)).collect()
    }

    fn of_judge(run: &Run, judge: &str, reference: Reference) -> Self {
        let asked = trials_of(run, judge);
        let judged: Vec<_> = asked.iter().filter_map(|one| Some((one, one.verdict?))).collect();
        let labels = run.evals.iter().flat_map(EvalOutcome::all_trials).filter(|trial| trial.label.is_some()).count();

        let mut against_first = Confusion::default();
        let mut by_threshold = [Confusion::default(); THRESHOLDS.len()];
        let mut disagreements = Vec::new();
        for &(&Judged { eval, trial, .. }, verdict) in &judged {
            let is_pass = passes(verdict, own_threshold(trial));
            if let Some(first) = trial.verdict.as_ref().filter(|first| !std::ptr::eq(*first, verdict)) {
                against_first.add(passes(first, own_threshold(trial)), is_pass);
            }
            let Some(should_pass) = reference.passes(trial) else { continue };
            for (counts, mark) in by_threshold.iter_mut().zip(THRESHOLDS) {
                counts.add(should_pass, passes(verdict, MinScore::Lowest(Mark(mark.into()))));
            }
            if is_pass != should_pass {
                disagreements.push(Disagreement {
                    eval: EvalId::of(eval, run.compares_models()),
                    trial: trial.id.clone(),
                    reference: if should_pass { Label::Pass } else { Label::Fail },
                    lowest_score: verdict.scores.lowest(),
                    overall_comments: verdict.overall_comments.clone(),
                });
            }
        }
        let threshold = |(min_score, counts)| Some(Threshold { min_score, figures: Agreement::of(counts)? });
        Self {
            judge: judge.into(),
            reference,
            judged: judged.len(),
            passed: judged.iter().filter(|(one, verdict)| passes(verdict, own_threshold(one.trial))).count(),
            unjudged_labels: labels - judged.iter().filter(|(one, _)| one.trial.label.is_some()).count(),
            scores: Scores::mean(judged.iter().map(|(_, verdict)| verdict.scores)),
            usage: asked.iter().map(|one| one.usage).sum(),
            cost: math::sum_if_all_known(asked.iter().map(|one| one.cost)),
            against_first: Agreement::of(against_first),
            thresholds: THRESHOLDS.into_iter().zip(by_threshold).filter_map(threshold).collect(),
            disagreements,
        }
    }
}

impl Agreement {
    fn of(counts: Confusion) -> Option<Self> {
        Some(Self { counts, agreement: counts.agreement()?, kappa: counts.kappa() })
    }
}

impl Reference {
    fn passes(self, trial: &Trial) -> Option<bool> {
        match self {
            Self::Labels => trial.label.map(|label| label == Label::Pass),
            Self::Checks => trial.do_own_checks_hold(),
        }
    }
}

/// The trials that the judge was asked about.
fn trials_of<'a>(run: &'a Run, judge: &str) -> Vec<Judged<'a>> {
    let mut all = Vec::new();
    for eval in &run.evals {
        for trial in eval.all_trials() {
            if let Some(opinion) = trial.opinions.iter().find(|opinion| opinion.judge == judge) {
                let verdict = opinion.verdict.as_ref();
                all.push(Judged { eval, trial, verdict, usage: opinion.usage, cost: opinion.cost });
            } else if eval.judge.as_deref() == Some(judge) && is_up_to_judge(eval, trial) {
                let verdict = trial.verdict.as_ref();
                all.push(Judged { eval, trial, verdict, usage: trial.judge_usage, cost: trial.judge_cost });
            }
        }
    }
    all
}

/// A `run` function may have made scores of its own. A report from before cases were stored has only verdicts.
fn is_up_to_judge(eval: &EvalOutcome, trial: &Trial) -> bool {
    trial.case.is_some() || (eval.kind == EvalKind::Prompt && trial.verdict.is_some())
}

fn own_threshold(trial: &Trial) -> MinScore {
    let of_case = trial.case.as_ref().and_then(MinScore::of_case);
    of_case.unwrap_or(MinScore::Lowest(Mark(RECOMMENDED_MIN_SCORE.into())))
}

/// As a run would decide it, so an unmet criterion fails at every threshold.
fn passes(verdict: &Verdict, min_score: MinScore) -> bool {
    status::verdict_checks(verdict, Some(min_score)).iter().all(|check| check.passed)
}
