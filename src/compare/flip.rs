//! The evals that moved since the baseline, each with what may have moved it.

use std::collections::HashSet;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::divergence::{self, Closest, Divergence};
use super::pairing::{Exclusion, Pair};
use crate::record::{Entry, EvalId, EvalOutcome, Status, Transcript, Trial, number};
use crate::stats::math::EPSILON;
use crate::stats::{EvalStats, Measured};
use crate::support::varying::VaryingValues;

/// A smaller move of the lowest score is not worth naming an eval for.
const NOTABLE_SCORE_CHANGE: f64 = 1.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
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
        if let Some(score) = self.lowest_score {
            write!(out, ", lowest score {score:.1}")?;
        }
        Ok(())
    }
}

/// The baseline's trial that is most like the one which went wrong.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EarlierTrial {
    /// The place of that one in the eval's `trials`.
    pub compared_with: usize,
    /// Without their images, which would only make the report larger.
    pub transcripts: Vec<Transcript>,
}

impl EarlierTrial {
    fn of(Closest { before, after, .. }: &Closest, eval: &EvalOutcome) -> Option<Self> {
        if before.transcripts.is_empty() || after.transcripts.is_empty() {
            return None;
        }
        let mut transcripts = before.transcripts.load().to_vec();
        for entry in transcripts.iter_mut().flat_map(|transcript| &mut transcript.entries) {
            if let Entry::Call(call) | Entry::Step { call, .. } = entry {
                call.result.images.clear();
            }
        }
        let compared_with = eval.trials.iter().position(|trial| std::ptr::eq(trial, *after))?;
        Some(Self { compared_with, transcripts })
    }

    /// What is expected to differ between this trial and a later one.
    pub fn varying_values(&self, later: &Trial) -> VaryingValues {
        divergence::varying_between(&self.transcripts, later.transcripts.load())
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
    /// Only where the eval got worse, and both runs kept their transcripts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier: Option<EarlierTrial>,
}

impl Flip {
    pub(super) fn of(pair: &Pair, eval: EvalId, changed_tools: &HashSet<&str>, keeps_earlier: bool) -> Option<Self> {
        let direction = direction(pair)?;
        let trials = pair.before.eval.trials.iter().chain(&pair.after.eval.trials);
        let called: IndexSet<_> = trials.flat_map(|trial| &trial.calls).map(|call| call.tool.as_str()).collect();
        let got_worse = direction <= Direction::Worse;
        // Copies, so that the transcripts which this reads from disk do not stay in memory.
        let (before, after) = (pair.before.eval.clone(), pair.after.eval.clone());
        let closest = divergence::find(&before, &after, got_worse);
        Some(Self {
            eval,
            direction,
            before: Standing::of(pair.before),
            after: Standing::of(pair.after),
            uncompared: pair.exclusion,
            earlier: closest
                .as_ref()
                .filter(|_| got_worse && keeps_earlier)
                .and_then(|two| EarlierTrial::of(two, &after)),
            divergence: closest.and_then(|closest| closest.divergence),
            changed_tools: called.into_iter().filter(|tool| changed_tools.contains(tool)).map(str::to_owned).collect(),
        })
    }
}

fn direction(pair: &Pair) -> Option<Direction> {
    let before = pair.before.stats;
    let after = pair.after.stats;
    if before.pass_share() == Some(1.0) && after.pass_share() == Some(0.0) {
        Some(Direction::Broke)
    } else if before.pass_share() == Some(0.0) && after.pass_share() == Some(1.0) {
        Some(Direction::Fixed)
    } else if after.crashed && !before.crashed {
        Some(Direction::Worse)
    } else {
        let gain = gain_in_trials(before, after).or(gain_in_scores(pair))?;
        Some(if gain < 0.0 { Direction::Worse } else { Direction::Better })
    }
}

/// More passes; or, with as many, fewer failures and more trials that were scored.
fn gain_in_trials(before: &EvalStats, after: &EvalStats) -> Option<f64> {
    let in_passes = after.pass_share()? - before.pass_share()?;
    let in_failures = before.failure_share()? - after.failure_share()?;
    [in_passes, in_failures].into_iter().find(|gain| gain.abs() > EPSILON)
}

fn gain_in_scores(pair: &Pair) -> Option<f64> {
    let gain = pair.after.stats.lowest_score? - pair.before.stats.lowest_score?;
    let is_notable = gain.abs() + EPSILON >= NOTABLE_SCORE_CHANGE;
    (is_notable && pair.scale_change.is_none()).then_some(gain)
}
