//! Compares a run with an earlier one, eval by eval.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::changes::{self, ServerChange};
use super::delta::PairedDeltas;
use super::divergence::{self, Divergence};
use super::fall::Fall;
use super::gate::{Cause, Conclusion, Excuse, Gate};
use super::pairing::{self, Exclusion, Pair};
use crate::record::{EvalId, EvalOutcome, Run, Status, Tally, number};
use crate::stats;
use crate::stats::math::EPSILON;
use crate::stats::{EvalStats, Measured};
use crate::support::text::count;

/// A smaller move of the lowest score is not worth naming an eval for.
const NOTABLE_SCORE_CHANGE: f64 = 1.0;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub verdict: Conclusion,
    /// Why, in a sentence or two of our own words.
    pub reason: String,
    /// When the baseline was run, in RFC 3339.
    pub baseline_started_at: String,
    /// The outcomes that went into the tests. `call` evals never do.
    pub compared: usize,
    #[serde(rename = "shifts")]
    pub deltas: PairedDeltas,
    /// The evals that moved, worst first. Always show those with `Direction::Broke`.
    pub flips: Vec<Flip>,
    /// What changed in the server's tools and instructions.
    pub changes: Vec<ServerChange>,
    /// Not in the baseline, at least under this model.
    pub added: Vec<EvalId>,
    /// Only in the baseline. Empty for a shard or a filtered run, which cannot tell.
    pub removed: Vec<EvalId>,
    /// In both runs but left out of the tests, the edited ones among them.
    pub uncompared: Vec<Uncompared>,
    /// These evals are still compared.
    pub model_changes: Vec<Swap>,
    /// The scores of these evals are not compared, nor are passes that rest on the judge.
    pub judge_changes: Vec<Swap>,
    /// Failed evals that do not set the exit code, since they fail no more than in their history.
    pub excused: Vec<Excused>,
    /// Compared evals that set the exit code, whatever their status.
    pub counted: Vec<Counted>,
    /// The evals that did clearly worse than their history.
    pub suspects: Vec<Suspect>,
    /// Further things to know, as whole sentences.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Excused {
    #[serde(flatten)]
    pub eval: EvalId,
    pub why: Excuse,
    /// Its place in `Run::evals`.
    #[serde(skip)]
    pub place: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Counted {
    #[serde(flatten)]
    pub eval: EvalId,
    pub why: Cause,
    /// Its place in `Run::evals`.
    #[serde(skip)]
    pub place: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Suspect {
    #[serde(flatten)]
    pub eval: EvalId,
    /// Its whole history.
    pub before: Figures,
    /// This run's trials, the extra ones included.
    pub after: Figures,
    pub extra_trials: usize,
    pub result: Suspicion,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Suspicion {
    Confirmed,
    /// It was not run again until that was decided, so it counts.
    Undecided,
    Cleared,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub passed: usize,
    #[serde(default, skip_serializing_if = "number::is_zero")]
    pub scored: usize,
    pub trials: usize,
    pub lowest_score: Option<f64>,
}

impl Figures {
    fn of(tally: &Tally) -> Self {
        Self {
            passed: tally.passes().passed.saturating_sub(tally.scored),
            scored: tally.scored,
            trials: tally.trials,
            lowest_score: tally.lowest_score(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Uncompared {
    pub eval: EvalId,
    pub why: Exclusion,
}

/// One model or judge in place of another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Swap {
    pub before: String,
    pub after: String,
    /// How many evals it concerns.
    pub evals: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// From always passing to never.
    Broke,
    Worse,
    Better,
    /// From never passing to always.
    Fixed,
}

impl Direction {
    pub fn label(self) -> &'static str {
        match self {
            Self::Broke => "broke",
            Self::Worse => "worse",
            Self::Better => "better",
            Self::Fixed => "fixed",
        }
    }
}

/// How an eval did in one run. It displays as `4/5 passed, lowest score 3.4`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub status: Status,
    pub passed: usize,
    pub failed: usize,
    #[serde(default, skip_serializing_if = "number::is_zero")]
    pub scored: usize,
    pub lowest_score: Option<f64>,
}

impl Standing {
    fn of(Measured { eval, stats }: Measured) -> Self {
        Self {
            status: eval.status,
            passed: stats.passed,
            failed: stats.failed,
            scored: stats.scored,
            lowest_score: stats.lowest_score,
        }
    }
}

impl std::fmt::Display for Standing {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let trials = self.passed + self.failed + self.scored;
        if trials <= 1 || trials == self.scored {
            out.write_str(self.status.as_str())?;
        } else {
            write!(out, "{}/{trials} passed", self.passed)?;
        }
        self.lowest_score.iter().try_for_each(|score| write!(out, ", lowest score {score:.1}"))
    }
}

/// An eval whose pass rate changed, or whose lowest score moved by a point or more.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Flip {
    pub eval: EvalId,
    pub direction: Direction,
    pub before: Standing,
    pub after: Standing,
    /// Set where the eval is also in `Comparison::uncompared`.
    pub uncompared: Option<Exclusion>,
    /// None where the calls and the answer are the same, or were not kept.
    #[serde(rename = "departure")]
    pub divergence: Option<Divergence>,
    /// The tools in `Comparison::changes` that this eval called in either run.
    pub changed_tools: Vec<String>,
}

pub(super) fn compare(run: &Run, now: &[Measured], baseline: &Run) -> Comparison {
    let stats: Vec<_> = baseline.evals.iter().map(EvalStats::of).collect();
    let then = stats::measured(&baseline.evals, &stats);
    let pairs = pairing::with_history(&then, now);
    let gate = Gate::new(&pairs);
    let (verdict, reason) = gate.conclude();

    let id = |eval: &EvalOutcome| EvalId::of(eval, run.compares_models() || baseline.compares_models());
    let changes = changes::between(baseline, run, &pairs);
    let changed: HashSet<_> = changes.iter().filter_map(|change| change.tool.as_deref()).collect();
    let mut flips: Vec<_> = pairs.iter().filter_map(|pair| flip(pair, id(pair.after.eval), &changed)).collect();
    flips.sort_by_key(|flip| flip.direction);

    let matched: HashSet<_> = pairs.iter().map(|pair| std::ptr::from_ref(pair.before.eval)).collect();
    let unmatched = baseline.evals.iter().filter(|eval| !matched.contains(&std::ptr::from_ref(*eval)));
    let mut removed: Vec<_> = unmatched.map(id).collect();
    let mut notes = Vec::new();
    if run.is_partial() && !removed.is_empty() {
        notes.push(format!(
            "This run is part of a suite: it leaves out {} of the baseline.",
            count(removed.len(), "eval")
        ));
        removed.clear();
    }
    if baseline.is_partial() {
        notes.push("The baseline is part of a suite, so an eval that it lacks may not be new.".to_owned());
    }
    let unaccepted = run.evals.iter().filter(|eval| eval.has_unaccepted_failure).count();
    if unaccepted > 0 {
        notes.push(format!(
            "{} failed with no history. Such an eval counts whenever it fails, until it has passed once. To accept a \
             known failure, make a baseline in a run without --baseline.",
            count(unaccepted, "eval")
        ));
    }
    let paired: HashSet<_> = pairs.iter().map(|pair| pair.place).collect();
    let added = run.evals.iter().enumerate().filter(|(place, _)| !paired.contains(place));
    let uncompared = |pair: &Pair| Some(Uncompared { why: pair.exclusion?, eval: id(pair.after.eval) });
    let excused =
        gate.excused().into_iter().map(|(pair, why)| Excused { eval: id(pair.after.eval), why, place: pair.place });
    let mut counted = Vec::new();
    let mut suspects = Vec::new();
    for (pair, ruling) in &gate.rulings {
        if let Some(why) = ruling.cause {
            counted.push(Counted { eval: id(pair.after.eval), why, place: pair.place });
        }
        // The others are not run again, since no number of trials would excuse them.
        let is_up_to_trials = matches!(ruling.cause, None | Some(Cause::ConfirmedFall | Cause::UnconfirmedFall));
        if is_up_to_trials || !pair.after.eval.extra_trials.is_empty() {
            suspects.extend(suspect(pair, id(pair.after.eval), ruling.fall));
        }
    }
    counted.sort_by_key(|one| one.why);
    suspects.sort_by_key(|one| one.result);
    Comparison {
        verdict,
        reason,
        baseline_started_at: baseline.started_at.clone(),
        compared: pairs.iter().filter(|pair| pair.is_tested()).count(),
        flips,
        changes,
        added: added.map(|(_, eval)| id(eval)).collect(),
        removed,
        uncompared: pairs.iter().filter_map(uncompared).collect(),
        model_changes: swaps(&pairs, |eval| eval.model.as_deref()),
        judge_changes: swaps(&pairs, |eval| eval.judge.as_deref()),
        excused: excused.collect(),
        counted,
        suspects,
        notes,
        deltas: gate.deltas,
    }
}

fn suspect(pair: &Pair, id: EvalId, fall: Fall) -> Option<Suspect> {
    let result = match fall {
        Fall::None => return None,
        Fall::Cleared => Suspicion::Cleared,
        Fall::Confirmed => Suspicion::Confirmed,
        Fall::Open(_) => Suspicion::Undecided,
    };
    let eval = pair.after.eval;
    Some(Suspect {
        eval: id,
        before: Figures::of(&pair.history.as_ref()?.total()),
        after: Figures::of(&Tally::of(eval.trials.iter().chain(&eval.extra_trials))),
        extra_trials: eval.extra_trials.len(),
        result,
    })
}

fn swaps(pairs: &[Pair], label: fn(&EvalOutcome) -> Option<&str>) -> Vec<Swap> {
    let mut counts = IndexMap::<_, usize>::new();
    let labels = pairs.iter().filter_map(|pair| label(pair.before.eval).zip(label(pair.after.eval)));
    labels.filter(|(before, after)| before != after).for_each(|swap| *counts.entry(swap).or_default() += 1);
    counts
        .into_iter()
        .map(|((before, after), evals)| Swap { before: before.into(), after: after.into(), evals })
        .collect()
}

fn flip(pair: &Pair, eval: EvalId, changed: &HashSet<&str>) -> Option<Flip> {
    let direction = direction(pair)?;
    let trials = pair.before.eval.trials.iter().chain(&pair.after.eval.trials);
    let called: IndexSet<_> = trials.flat_map(|trial| &trial.calls).map(|call| call.tool.as_str()).collect();
    Some(Flip {
        eval,
        direction,
        before: Standing::of(pair.before),
        after: Standing::of(pair.after),
        uncompared: pair.exclusion,
        divergence: divergence::find(pair.before.eval, pair.after.eval, direction <= Direction::Worse),
        changed_tools: called.into_iter().filter(|tool| changed.contains(tool)).map(str::to_owned).collect(),
    })
}

fn direction(pair: &Pair) -> Option<Direction> {
    let gain = |measure: fn(&EvalStats) -> Option<f64>| Some(measure(pair.after.stats)? - measure(pair.before.stats)?);
    let in_passes = gain(EvalStats::pass_share).filter(|gain| gain.abs() > EPSILON);
    let in_failures = gain(|stats| Some(stats.failed as f64 / stats.pass_rate?.of as f64));
    let in_failures = in_failures.map(|rise| -rise).filter(|gain| gain.abs() > EPSILON);
    let in_scores = gain(|stats| stats.lowest_score).filter(|gain| gain.abs() + EPSILON >= NOTABLE_SCORE_CHANGE);
    let always_to_never =
        |from: &EvalStats, to: &EvalStats| from.pass_share() == Some(1.0) && to.pass_share() == Some(0.0);
    if always_to_never(pair.before.stats, pair.after.stats) {
        Some(Direction::Broke)
    } else if always_to_never(pair.after.stats, pair.before.stats) {
        Some(Direction::Fixed)
    } else if pair.after.stats.crashed && !pair.before.stats.crashed {
        Some(Direction::Worse)
    } else {
        let gain = in_passes.or(in_failures).or(in_scores.filter(|_| !pair.judge_changed()))?;
        Some(if gain < 0.0 { Direction::Worse } else { Direction::Better })
    }
}
