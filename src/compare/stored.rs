//! Reads back what saved runs made of their baseline, for when that baseline is not given again.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use super::baseline::Comparison;
use super::changed_results::ResultChanges;
use super::delta::PairedDeltas;
use super::gate::Conclusion;
use crate::record::{EvalId, Run, Status};

/// The comparisons that some saved runs were made with.
pub struct StoredComparisons {
    all: Vec<Stored>,
    is_of_one_run: bool,
}

struct Stored {
    json: Value,
    /// Tells its run from the others in a merge.
    label: String,
    /// An eval counted against its run, and no eval's status is sure to show that.
    has_unseen_cause: bool,
}

impl StoredComparisons {
    /// Call this before the runs are merged.
    pub fn take_from(runs: &mut [Run]) -> Self {
        let mut all = Vec::new();
        for run in runs.iter_mut() {
            if let Some(json) = run.stored.take().and_then(|analysis| analysis.comparison) {
                let has_unseen_cause = has_unseen_cause(run, &json);
                let label = match &run.shard {
                    Some(shard) => format!("Shard {}/{}", shard.index, shard.count),
                    None => run.subject.clone(),
                };
                all.push(Stored { json, label, has_unseen_cause });
            }
        }
        Self { all, is_of_one_run: runs.len() == 1 }
    }

    /// The comparison of a single run as it was, or else one that is no greener than any of them.
    pub fn restore(&self, merged: &Run) -> Option<Comparison> {
        let first = self.all.first()?;
        if !self.is_of_one_run {
            return Some(self.stand_in("These runs were compared with a baseline one by one, and not as a whole."));
        }
        let unreadable = || self.stand_in("This run was compared with a baseline, but that cannot be read back.");
        Some(first.read_back(merged).unwrap_or_else(unreadable))
    }

    /// For a run whose verdicts have changed since it was compared.
    pub fn outdated(&self) -> Option<Comparison> {
        self.all.first()?;
        Some(self.stand_in("This run was compared with a baseline before it was judged again."))
    }

    /// Keeps every regression and changed result, and excuses nothing.
    fn stand_in(&self, why: &str) -> Comparison {
        let mut regressions = Vec::new();
        for stored in &self.all {
            match stored.regression() {
                Some(reason) if self.is_of_one_run => regressions.push(reason.to_owned()),
                Some(reason) => regressions.push(format!("{}: {reason}", stored.label)),
                None => {}
            }
        }
        let (verdict, reason) = if regressions.is_empty() {
            (Conclusion::TooLittleData, "Failures count as with no baseline.".to_owned())
        } else {
            (Conclusion::Regressed, regressions.join(" "))
        };
        let started_at = self.all.iter().find_map(|stored| stored.json["baseline_started_at"].as_str());
        let results = self.all.iter().filter_map(|stored| ResultChanges::deserialize(&stored.json["results"]).ok());
        Comparison {
            verdict,
            reason,
            baseline_started_at: started_at.unwrap_or("an unknown time").to_owned(),
            compared: self.all.iter().map(Stored::compared).fold(0, usize::saturating_add),
            deltas: PairedDeltas::default(),
            flips: Vec::new(),
            changes: Vec::new(),
            results: results.fold(ResultChanges::default(), ResultChanges::join),
            added: Vec::new(),
            removed: Vec::new(),
            uncompared: Vec::new(),
            model_changes: Vec::new(),
            judge_changes: Vec::new(),
            excused: Vec::new(),
            counted: Vec::new(),
            suspects: Vec::new(),
            notes: vec![format!("{why} Give that baseline as --baseline FILE to compare again.")],
        }
    }
}

fn has_unseen_cause(run: &Run, comparison: &Value) -> bool {
    let failed = || run.evals.iter().filter(|eval| eval.status == Status::Failed);
    let names: HashSet<_> = failed().map(|eval| eval.name.as_str()).collect();
    let mut counted = comparison["counted"].as_array().into_iter().flatten();
    // `suite_pass_rate` may allow the other failures.
    failed().all(|eval| !eval.suite_rates.is_empty())
        && counted.any(|one| !names.contains(one["name"].as_str().unwrap_or_default()))
}

impl Stored {
    /// None where another release wrote it, or where it does not fit the run's evals.
    fn read_back(&self, run: &Run) -> Option<Comparison> {
        let mut comparison = Comparison::deserialize(&self.json).ok()?;
        let mut indexes = Indexes::of(run);
        for excused in &mut comparison.excused {
            excused.index = indexes.take(&excused.eval)?;
            if run.evals[excused.index].status != Status::Failed {
                return None;
            }
        }
        for counted in &mut comparison.counted {
            counted.index = indexes.take(&counted.eval)?;
        }
        Some(comparison)
    }

    fn compared(&self) -> usize {
        usize::deserialize(&self.json["compared"]).unwrap_or(0)
    }

    /// Why it made its run red, where the statuses of the evals may not show that.
    fn regression(&self) -> Option<&str> {
        if self.json["verdict"] == "regressed" {
            return Some(self.json["reason"].as_str().unwrap_or("A run had regressed."));
        }
        self.has_unseen_cause.then_some("An extra trial failed in a way that is never excused.")
    }
}

/// Where the outcomes of each name stand in `Run::evals`.
struct Indexes<'a> {
    run: &'a Run,
    by_name: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Indexes<'a> {
    fn of(run: &'a Run) -> Self {
        let mut by_name = HashMap::<&str, Vec<usize>>::new();
        for (index, eval) in run.evals.iter().enumerate() {
            by_name.entry(&eval.name).or_default().push(index);
        }
        Self { run, by_name }
    }

    /// Gives each index only once.
    fn take(&mut self, id: &EvalId) -> Option<usize> {
        let indexes = self.by_name.get_mut(id.name.as_str())?;
        let at = indexes.iter().position(|&index| id.model.is_none() || self.run.evals[index].model == id.model)?;
        Some(indexes.remove(at))
    }
}
