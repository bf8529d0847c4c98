//! Matches each eval with its earlier self, and decides what the two can be compared on.

use std::collections::HashMap;

use serde::Serialize;

use super::eval::Measured;
use crate::outcome::{EvalKind, EvalOutcome, Status};

/// Names one outcome.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct EvalId {
    pub name: String,
    /// Only where the run compares models.
    pub model: Option<String>,
}

impl EvalId {
    pub fn of(eval: &EvalOutcome, with_model: bool) -> Self {
        Self { name: eval.name.clone(), model: eval.model.clone().filter(|_| with_model) }
    }
}

impl std::fmt::Display for EvalId {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.name)?;
        self.model.iter().try_for_each(|model| write!(out, " ({model})"))
    }
}

/// Why an eval that is in both runs stays out of the tests. Such an eval gates as it would with no baseline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Exclusion {
    Edited,
    Stale,
    NoResult,
    JudgeChanged,
    PassMarkChanged,
}

impl Exclusion {
    pub fn label(self) -> &'static str {
        match self {
            Self::Edited => "edited",
            Self::Stale => "a stale replay",
            Self::NoResult => "errored or skipped in one of the runs",
            Self::JudgeChanged => "rests on the judge, which changed",
            Self::PassMarkChanged => "has a pass mark in only one of the runs",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub before: Measured<'a>,
    pub after: Measured<'a>,
}

impl Pair<'_> {
    pub fn judge_changed(&self) -> bool {
        matches!((&self.before.eval.judge, &self.after.eval.judge), (Some(before), Some(after)) if before != after)
    }

    pub fn exclusion(&self) -> Option<Exclusion> {
        let either = |holds: fn(Measured) -> bool| holds(self.before) || holds(self.after);
        let has_mark = |side: Measured| side.stats.pass_rate.is_some();
        let rests_on_judge = |side: Measured| {
            let mut checks = side.eval.trials.iter().flat_map(|trial| &trial.checks);
            side.stats.pass_rate.is_none() || checks.any(|check| check.by_judge)
        };
        if self.before.eval.fingerprint != self.after.eval.fingerprint {
            Some(Exclusion::Edited)
        } else if either(|side| side.stats.is_stale()) {
            Some(Exclusion::Stale)
        } else if either(has_no_result) {
            Some(Exclusion::NoResult)
        } else if self.judge_changed() && either(rests_on_judge) {
            Some(Exclusion::JudgeChanged)
        } else if has_mark(self.before) != has_mark(self.after) && !either(|side| side.stats.crashed) {
            Some(Exclusion::PassMarkChanged)
        } else {
            None
        }
    }

    /// A `call` eval has no model and so no noise to allow for.
    pub fn is_tested(&self) -> bool {
        self.after.eval.kind != EvalKind::Call && self.exclusion().is_none()
    }

    /// Whether the eval's passes before and after can be set side by side.
    pub fn has_passes(&self) -> bool {
        self.before.stats.pass_rate.is_some() && self.after.stats.pass_rate.is_some()
    }

    /// It passed every trial before, and none now.
    pub fn broke(&self) -> bool {
        self.has_passes() && self.before.stats.failed == 0 && self.after.stats.passed == 0
    }

    pub fn reversed(&self) -> Self {
        Self { before: self.after, after: self.before }
    }
}

fn has_no_result(side: Measured) -> bool {
    side.eval.trials.iter().all(|trial| matches!(trial.status, Status::Errored | Status::Skipped))
}

/// The earlier self of each of `after`: the one with the same name and model, or else, where each run has just one
/// of that name, that one.
pub fn earlier<'a>(before: &[Measured<'a>], after: &[Measured<'a>]) -> Vec<Option<Measured<'a>>> {
    let (old, new) = (by_name(before), by_name(after));
    let find = |now: &Measured| {
        let name = now.eval.name.as_str();
        let namesakes = old.get(name)?;
        let only = namesakes.first().filter(|_| namesakes.len() == 1 && new[name].len() == 1);
        only.or(namesakes.iter().find(|then| then.eval.model == now.eval.model)).copied()
    };
    after.iter().map(find).collect()
}

fn by_name<'a>(all: &[Measured<'a>]) -> HashMap<&'a str, Vec<Measured<'a>>> {
    let mut groups = HashMap::<&str, Vec<_>>::new();
    all.iter().for_each(|one| groups.entry(&one.eval.name).or_default().push(*one));
    groups
}

pub fn pairs<'a>(earlier: &[Option<Measured<'a>>], after: &[Measured<'a>]) -> Vec<Pair<'a>> {
    earlier.iter().zip(after).filter_map(|(before, &after)| Some(Pair { before: (*before)?, after })).collect()
}
