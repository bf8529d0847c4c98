//! What an unchanged eval did in earlier runs, and how a run joins that.

use std::collections::{BTreeSet, HashMap};

use crate::record::{Check, Ending, EvalOutcome, History, Status, Tally, Trial};
use crate::stats::math::{self, EPSILON, Passes};

/// So many of the first runs stay for ever, so that a slow decline is still measured from where it began.
const FIRST_RUNS: usize = 4;
const LATEST_RUNS: usize = 4;
/// After a rise this large and this unlikely, the runs before it no longer say what the eval can do.
const CLEAR_RISE: f64 = 0.6;
const RISE_ALPHA: f64 = 0.02;

impl Tally {
    pub fn of<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> Self {
        let mut tally = Self::default();
        for trial in trials.into_iter().filter(|trial| trial.has_result()) {
            tally.trials += 1;
            if trial.status == Status::Scored {
                tally.scored += 1;
            }
            if trial.status == Status::Failed {
                tally.failed += 1;
                for name in failures(trial) {
                    *tally.failed_checks.entry(name).or_default() += 1;
                }
            }
            if let Some(score) = trial.lowest_score() {
                tally.judged += 1;
                tally.lowest_scores += score;
            }
        }
        tally
    }

    pub(super) fn sum(all: &[Self]) -> Self {
        let mut sum = Self::default();
        for tally in all {
            sum.trials = sum.trials.saturating_add(tally.trials);
            sum.failed = sum.failed.saturating_add(tally.failed);
            sum.scored = sum.scored.saturating_add(tally.scored);
            sum.judged = sum.judged.saturating_add(tally.judged);
            sum.lowest_scores += tally.lowest_scores;
            for (name, failed) in &tally.failed_checks {
                let so_far = sum.failed_checks.entry(name.clone()).or_default();
                *so_far = so_far.saturating_add(*failed);
            }
        }
        sum
    }

    /// For the gate's tests, in which a scored trial stands with those that passed: its score is a measure of its own.
    pub(super) fn passes(&self) -> Passes {
        Passes { passed: self.trials.saturating_sub(self.failed), trials: self.trials }
    }

    /// Counts only the failures of one of `failed_checks`.
    pub(super) fn passes_of(&self, check: &str) -> Passes {
        let failed = self.failed_checks.get(check).copied().unwrap_or(0);
        Passes { passed: self.trials.saturating_sub(failed), trials: self.trials }
    }

    pub(super) fn lowest_score(&self) -> Option<f64> {
        (self.judged > 0).then(|| self.lowest_scores / self.judged as f64)
    }
}

/// Each check with a name that is the same in every trial. Several of one key are numbered, as in `output.contains 2`.
pub(super) fn named_checks(trial: &Trial) -> Vec<(String, &Check)> {
    let mut counts = HashMap::<&str, usize>::new();
    let mut named = Vec::new();
    for check in &trial.checks {
        let number = counts.entry(&check.name).or_default();
        *number += 1;
        let name = if *number == 1 { check.name.clone() } else { format!("{} {number}", check.name) };
        named.push((name, check));
    }
    named
}

fn failures(trial: &Trial) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for (name, check) in named_checks(trial) {
        if !check.passed {
            names.insert(name);
        }
    }
    match trial.ending {
        Ending::Crashed => names.insert("crash".into()),
        Ending::NoAnswer => names.insert("no answer".into()),
        _ => false,
    };
    // A dead server fails the same checks as a weak model does, and an eval that often fails would hide it.
    if trial.has_no_working_call() {
        names.insert("no call worked".into());
    }
    names
}

fn working_tools(eval: &EvalOutcome) -> impl Iterator<Item = String> {
    eval.all_trials().flat_map(Trial::own_calls).filter(|call| !call.is_error).map(|call| call.tool.clone())
}

impl History {
    /// What `eval` holds a later run to. None where it has had no result that says something of the model, or only a
    /// failure that counted.
    pub(super) fn behind(eval: &EvalOutcome) -> Option<Self> {
        if eval.has_unaccepted_failure {
            return None;
        }
        match &eval.history {
            Some(history) if history.is_usable() => {
                let mut history = history.clone();
                history.working_tools.extend(working_tools(eval));
                Some(history)
            }
            _ => Self::starting_with(eval),
        }
    }

    pub(super) fn starting_with(eval: &EvalOutcome) -> Option<Self> {
        let tally = Tally::of(&eval.trials);
        if tally.trials == 0 || eval.is_stale() {
            return None;
        }
        let rubric = eval.rubric().unwrap_or_default();
        let (fingerprint, judge) = (eval.fingerprint.clone(), eval.judge.clone());
        let working_tools = working_tools(eval).collect();
        Some(Self { fingerprint, judge, rubric, runs: vec![tally], working_tools, ..Self::default() })
    }

    /// A report may have been edited by hand.
    fn is_usable(&self) -> bool {
        const MAX_TRIALS: usize = 100_000;
        (1..=FIRST_RUNS + LATEST_RUNS).contains(&self.runs.len())
            && self.runs.iter().all(|run| (1..=MAX_TRIALS).contains(&run.trials))
    }

    pub(super) fn total(&self) -> Tally {
        Tally::sum(&self.runs)
    }

    /// The scores of two judges, or of two rubrics, are not on one scale.
    pub(super) fn forget_scores(&mut self) {
        for run in &mut self.runs {
            run.judged = 0;
            run.lowest_scores = 0.0;
        }
    }

    pub(super) fn keep_only_latest_run(&mut self) {
        self.runs.drain(..self.runs.len() - 1);
    }

    /// Adds a run that the gate let through. A replay repeats an earlier run, so it adds nothing.
    pub(super) fn add(&mut self, eval: &EvalOutcome) {
        self.judge = eval.judge.clone();
        if let Some(rubric) = eval.rubric() {
            self.rubric = rubric;
        }
        let live = eval.all_trials().filter(|trial| trial.replay.is_none());
        let tally = Tally::of(live);
        if tally.trials == 0 {
            return;
        }
        self.runs.push(tally);
        if let Some(start) = self.start_of_rise() {
            self.runs.drain(..start);
        }
        if self.runs.len() > FIRST_RUNS + LATEST_RUNS {
            self.runs.remove(FIRST_RUNS);
        }
    }

    /// The place from which the latest runs are clearly better than all before them.
    fn start_of_rise(&self) -> Option<usize> {
        let earliest = self.runs.len().saturating_sub(LATEST_RUNS).max(1);
        (earliest..self.runs.len()).rev().find(|&start| {
            let before = Tally::sum(&self.runs[..start]).passes();
            let since = Tally::sum(&self.runs[start..]).passes();
            since.share() - before.share() + EPSILON >= CLEAR_RISE && math::fisher_test(before, since) <= RISE_ALPHA
        })
    }
}
