//! The evals in the order of the page, each with its address and what the analysis says of it.

use std::collections::{HashMap, HashSet};

use super::links::slug;
use crate::compare::{Analysis, Direction, Flip};
use crate::record::{EvalOutcome, Noticed, POOR_SCORE, Run, Status};
use crate::report::document::Tone;
use crate::report::wording;
use crate::stats::EvalStats;

/// Why an eval needs a look, the most pressing first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    Hollow,
    /// It failed, and did better in the baseline.
    Broke,
    Failed,
    Errored,
    /// It did not fail, but did better in the baseline.
    Worse,
    IgnoresResults,
    /// It failed, and the baseline excuses that.
    Excused,
    Flaky,
    /// It did not fail, but its replay is stale or the judge thinks little of it.
    Doubtful,
    MissedFault,
    None,
}

#[derive(Clone)]
pub struct Listed<'a> {
    pub eval: &'a EvalOutcome,
    pub stats: &'a EvalStats,
    /// Its name, and its model where the run compares models.
    pub label: String,
    /// The `id` of its element. It comes from the name, so that a link holds in the next run's report too.
    pub anchor: String,
    pub flip: Option<&'a Flip>,
    /// The baseline's reason for excusing its failure.
    pub excuse: Option<&'static str>,
    /// It has another result under another model.
    pub is_contested: bool,
}

impl Listed<'_> {
    pub fn got_worse(&self) -> bool {
        self.flip.is_some_and(|flip| flip.direction <= Direction::Worse)
    }

    pub fn missed_faults(&self) -> usize {
        self.eval.mutants.iter().filter(|mutant| mutant.noticed == Noticed::Missed).count()
    }

    pub fn concern(&self) -> Concern {
        let has_poor_score = self.stats.lowest_score.is_some_and(|score| score <= POOR_SCORE);
        match self.eval.status {
            Status::Failed if self.excuse.is_some() => Concern::Excused,
            Status::Failed if self.got_worse() => Concern::Broke,
            Status::Failed => Concern::Failed,
            Status::Errored => Concern::Errored,
            _ if self.eval.is_hollow() => Concern::Hollow,
            _ if self.eval.extra_trials.iter().any(|trial| trial.has_hard_failure()) => Concern::Worse,
            _ if self.got_worse() => Concern::Worse,
            _ if self.eval.ignores_results() => Concern::IgnoresResults,
            _ if self.stats.flaky => Concern::Flaky,
            _ if has_poor_score || wording::tone(self.eval) == Tone::Warn => Concern::Doubtful,
            _ if self.missed_faults() > 0 => Concern::MissedFault,
            _ => Concern::None,
        }
    }
}

/// Evals on which models disagree come first, each with its outcomes together.
pub fn worst_first<'a>(run: &'a Run, analysis: &'a Analysis) -> Vec<Listed<'a>> {
    let mut all = in_suite_order(run, analysis);
    all.sort_by_cached_key(|one| {
        let group = if one.is_contested { one.eval.index } else { usize::MAX };
        (!one.is_contested, group, one.concern(), std::cmp::Reverse(one.missed_faults()))
    });
    all
}

fn in_suite_order<'a>(run: &'a Run, analysis: &'a Analysis) -> Vec<Listed<'a>> {
    let comparison = analysis.comparison.as_ref();
    let flips = comparison.iter().flat_map(|comparison| &comparison.flips);
    let flips: HashMap<_, _> = flips.map(|flip| ((&*flip.eval.name, flip.eval.model.as_deref()), flip)).collect();
    let excused = comparison.iter().flat_map(|comparison| &comparison.excused);
    let excuses: HashMap<_, _> = excused.map(|one| (one.index, one.why.label())).collect();
    let contested = contested_names(run);
    let mut uses = HashMap::new();
    let mut all = Vec::new();
    for (index, (eval, stats)) in run.evals.iter().zip(&analysis.evals).enumerate() {
        let label = wording::short_label(eval, run.compares_models());
        let name = eval.name.as_str();
        all.push(Listed {
            eval,
            stats,
            anchor: unique_anchor(&label, &mut uses),
            label,
            flip: flips.get(&(name, eval.model.as_deref())).or(flips.get(&(name, None))).copied(),
            excuse: excuses.get(&index).copied(),
            is_contested: contested.contains(name),
        });
    }
    all
}

/// No slug has `_`, so a numbered anchor is never another eval's own.
fn unique_anchor(label: &str, uses: &mut HashMap<String, usize>) -> String {
    let anchor = format!("eval-{}", slug(label));
    let number = uses.entry(anchor.clone()).or_default();
    *number += 1;
    if *number == 1 { anchor } else { format!("{anchor}_{number}") }
}

fn contested_names(run: &Run) -> HashSet<&str> {
    let mut first_statuses = HashMap::new();
    let mut contested = HashSet::new();
    for eval in run.evals.iter().filter(|eval| run.compares_models() && eval.status.is_result()) {
        if *first_statuses.entry(&eval.name).or_insert(eval.status) != eval.status {
            contested.insert(eval.name.as_str());
        }
    }
    contested
}
