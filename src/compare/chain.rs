//! What a run's report hands on to the next run, whose baseline it may be.

use std::collections::{HashMap, HashSet};

use super::fall::Fall;
use super::gate::Gate;
use super::pairing::{self, Exclusion, Pair};
use crate::record::{EvalOutcome, History, Run, Status};

/// What passes from the baseline to a run, by the indexes in `Run::evals`.
struct CarriedOver {
    histories: HashMap<usize, History>,
    unaccepted_failures: HashSet<usize>,
}

/// Gives each unchanged eval its history, with this run added unless it counts. So a regression stays one until it is
/// fixed, even where its report becomes the next baseline.
pub fn carry_history(run: &mut Run, baseline: &Run) {
    let mut carried = pairing::with_pairs(run, baseline, CarriedOver::of);
    for (index, eval) in run.evals.iter_mut().enumerate() {
        eval.history = carried.histories.remove(&index);
        // An eval with no history starts one from its own trials. After a failure that counted, that would excuse the next.
        let is_unmended = carried.unaccepted_failures.contains(&index) && !is_mended(eval);
        eval.has_unaccepted_failure = eval.history.is_none() && (eval.status == Status::Failed || is_unmended);
    }
}

fn is_mended(eval: &EvalOutcome) -> bool {
    eval.status.is_passed_or_scored() && !eval.is_stale()
}

impl CarriedOver {
    fn of(pairs: &[Pair]) -> Self {
        let marked = pairs.iter().filter(|pair| pair.before.eval.has_unaccepted_failure);
        Self { histories: next_histories(pairs), unaccepted_failures: marked.map(|pair| pair.index).collect() }
    }
}

fn next_histories(pairs: &[Pair]) -> HashMap<usize, History> {
    let mut histories = HashMap::new();
    for pair in pairs {
        let says_nothing = matches!(pair.exclusion, Some(Exclusion::NoResult | Exclusion::Stale));
        if says_nothing && let Some(history) = &pair.history {
            histories.insert(pair.index, history.clone());
        }
    }
    let gate = Gate::new(pairs);
    let has_suite_fallen = gate.suite_fall().is_some();
    let has_suite_risen = gate.has_suite_risen();
    for ruling in &gate.rulings {
        let Some(mut history) = ruling.pair.history.clone() else { continue };
        if ruling.cause.is_none() && !has_suite_fallen {
            history.add(ruling.pair.after.eval);
            // A suite that got better is held to that from now on, except where this run fell short.
            if has_suite_risen && ruling.fall == Fall::None {
                history.keep_only_latest_run();
            }
        }
        histories.insert(ruling.pair.index, history);
    }
    histories
}
