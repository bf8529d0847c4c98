//! Says, as each eval ends, whether further trials could show a change or decide a fall. It looks at that eval alone.

use std::collections::{BTreeSet, HashMap};

use super::calls::CallRules;
use super::fall::{self, Fall};
use super::pairing::{self, Pair};
use super::repeats::{self, Repeat};
use super::ruling::Ruling;
use super::server_faults;
use crate::record::{EvalOutcome, History, Run};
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
        self.baseline.contains_key(name)
    }

    /// The errors that the baseline accepts of the evals of this name. None where it has no such eval.
    pub fn known_errors(&self, name: &str) -> Option<BTreeSet<String>> {
        let mut known = BTreeSet::new();
        for earlier in self.baseline.get(name)? {
            let mut history = History::behind(earlier)?;
            server_faults::accept_first_errors(earlier, &mut history, self.rules.reader(earlier));
            known.extend(history.accepted_errors?);
        }
        Some(known)
    }

    pub fn earlier_self(&self, eval: &EvalOutcome) -> Option<&'a EvalOutcome> {
        let namesakes = self.baseline.get(eval.name.as_str())?;
        pairing::earlier_self(eval, !self.compares_models, namesakes, |eval| eval).copied()
    }

    /// Ask again after each, until there is none. Repeats cost no tokens, so they come before `needs_another`.
    pub fn next_repeat(&self, eval: &EvalOutcome) -> Option<Repeat> {
        let found = self.with_pair(eval, |pair| {
            let of_baseline =
                repeats::of_baseline(pair.before.eval, eval, pair.comparable_history()?, self.rules.reader(eval));
            of_baseline.or_else(|| repeats::of_failed_trial(eval).filter(|_| pair.server_fault.is_none()))
        });
        found.filter(|_| can_go_on(eval))
    }

    /// Ask again after each, until the answer is no.
    pub fn needs_another(&mut self, eval: &EvalOutcome) -> bool {
        if self.regressions >= ENOUGH_REGRESSIONS {
            return false;
        }
        let ruled = self.with_pair(eval, |pair| {
            let ruling = Ruling::new(pair)?;
            Some((ruling.fall == Fall::Open && ruling.is_up_to_trials() && can_go_on(eval), ruling.is_regression))
        });
        let Some((is_open, is_regression)) = ruled else { return false };
        self.regressions += usize::from(is_regression && !is_open);
        is_open
    }

    fn with_pair<T>(&self, eval: &EvalOutcome, work: impl FnOnce(&Pair) -> Option<T>) -> Option<T> {
        let earlier = self.earlier_self(eval)?;
        let (stats_before, stats_after) = (EvalStats::of(earlier), EvalStats::of(eval));
        let before = Measured { eval: earlier, stats: &stats_before };
        let after = Measured { eval, stats: &stats_after };
        work(pairing::with_history(&[before], &[after], &self.rules, self.alpha).first()?)
    }
}

fn can_go_on(eval: &EvalOutcome) -> bool {
    eval.extra_trials.iter().all(|trial| {
        trial.is_conversation_whole() && !trial.is_incomplete() && (trial.has_result() || trial.repeat_of.is_some())
    })
}
