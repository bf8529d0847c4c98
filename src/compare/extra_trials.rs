//! Says, as each eval ends, whether further trials could clear or confirm a fall. It looks at that eval alone.

use std::collections::HashMap;

use super::calls::CallRules;
use super::fall::{self, Fall};
use super::pairing;
use super::ruling::Ruling;
use crate::record::{EvalOutcome, Run};
use crate::stats::{EvalStats, Measured};

/// The run is then red whatever follows, and a broken server would make every eval a suspect.
const ENOUGH_REGRESSIONS: usize = 5;

pub struct ExtraTrials<'a> {
    pub rules: CallRules,
    baseline: HashMap<&'a str, Vec<&'a EvalOutcome>>,
    alpha: f64,
    compares_models: bool,
    regressions: usize,
}

impl<'a> ExtraTrials<'a> {
    /// `run` need have no evals yet.
    pub fn new(run: &Run, baseline: &'a Run) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for eval in &baseline.evals {
            by_name.entry(eval.name.as_str()).or_default().push(eval);
        }
        Self {
            rules: CallRules::of(run),
            baseline: by_name,
            alpha: fall::alpha_against(baseline),
            compares_models: run.compares_models(),
            regressions: 0,
        }
    }

    /// False where an eval of this name will get none, however it ends.
    pub fn are_possible(&self, name: &str) -> bool {
        self.regressions < ENOUGH_REGRESSIONS && self.baseline.contains_key(name)
    }

    pub fn earlier_self(&self, eval: &EvalOutcome) -> Option<&'a EvalOutcome> {
        let namesakes = self.baseline.get(eval.name.as_str())?;
        pairing::earlier_self(eval, !self.compares_models, namesakes, |eval| eval).copied()
    }

    /// Ask again after each, until the answer is no.
    pub fn needs_another(&mut self, eval: &EvalOutcome) -> bool {
        let Some(earlier) = self.earlier_self(eval).filter(|_| self.are_possible(&eval.name)) else { return false };
        let (stats_before, stats_after) = (EvalStats::of(earlier), EvalStats::of(eval));
        let before = Measured { eval: earlier, stats: &stats_before };
        let after = Measured { eval, stats: &stats_after };
        let pairs = pairing::with_history(&[before], &[after], &self.rules, self.alpha);
        let Some(ruling) = pairs.first().and_then(Ruling::new) else { return false };
        let can_go_on = eval.extra_trials.iter().all(|trial| trial.has_result() && !trial.is_incomplete());
        let is_open = ruling.fall == Fall::Open && ruling.is_up_to_trials() && can_go_on;
        self.regressions += usize::from(ruling.is_regression && !is_open);
        is_open
    }
}
