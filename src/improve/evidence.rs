//! Whether the held-out evals show a gain.

use crate::compare::Gain;
use crate::record::{EvalOutcome, Measures, Run};
use crate::stats::{self, EvalStats, Summary};

/// A rewrite that does nothing passes one of the two tests at most this often, and so either in at most 5% of runs.
pub const PASSES_ALPHA: f64 = 0.025;
const FIRST_PICKS_ALPHA: f64 = 0.025;

/// What a gain over each of `earlier` amounts to: no more than the weakest of them.
pub fn gain(earlier: &[&Run], reworded: &Run, is_held_out: &dyn Fn(&EvalOutcome) -> bool) -> Gain {
    let mut weakest = Gain { p_passes: 0.0, p_first_picks: 0.0 };
    for run in earlier {
        let gain = Gain::between(run, reworded, is_held_out);
        weakest.p_passes = weakest.p_passes.max(gain.p_passes);
        weakest.p_first_picks = weakest.p_first_picks.max(gain.p_first_picks);
    }
    weakest
}

/// What rose by more than chance explains, if anything did.
pub fn what_rose(gain: Gain) -> Option<&'static str> {
    match (gain.p_passes <= PASSES_ALPHA, gain.p_first_picks <= FIRST_PICKS_ALPHA) {
        (true, true) => Some("passes and right first picks"),
        (true, false) => Some("passes"),
        (false, true) => Some("right first picks"),
        (false, false) => None,
    }
}

pub fn measures(run: &Run, is_held_out: &dyn Fn(&EvalOutcome) -> bool) -> Measures {
    let figures: Vec<_> = run.evals.iter().map(EvalStats::of).collect();
    let mut held_out = stats::measured(&run.evals, &figures);
    held_out.retain(|one| is_held_out(one.eval));
    let summary = Summary::of(&held_out);
    Measures {
        passes: summary.pass_rate.map(|rate| rate.value),
        first_picks: summary.first_picks,
        calls: summary.mean_calls,
        bad_arguments: summary.mean_bad_arguments,
        tokens: summary.mean_tokens,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{FirstPick, Status, Trial};

    /// Each eval picks rightly at its rate, and then passes nine times in ten.
    fn simulated(rates: &[f64], trials: usize, random: &mut fastrand::Rng) -> Run {
        let mut run = Run::default();
        for (index, rate) in rates.iter().enumerate() {
            let trial = |_| {
                let is_right = random.f64() < *rate;
                let status = if is_right && random.f64() < 0.9 { Status::Passed } else { Status::Failed };
                Trial {
                    status,
                    first_picks: vec![FirstPick { expected: "a".into(), picked: None, is_right }],
                    ..Trial::default()
                }
            };
            let trials = (0..trials).map(trial).collect();
            run.evals.push(EvalOutcome { name: index.to_string(), trials, ..EvalOutcome::default() });
        }
        run
    }

    /// In how many of 200 runs a gain is claimed, where the wording adds `effect` to the rate of each held-out eval.
    fn claims(evals: usize, trials: usize, effect: f64) -> usize {
        let is_claimed = |seed: &u64| {
            let mut random = fastrand::Rng::with_seed(*seed);
            let rates: Vec<_> = (0..evals).map(|_| 0.2 + 0.5 * random.f64()).collect();
            let raised: Vec<_> = rates.iter().map(|rate| rate + effect).collect();
            let [first, reworded, last] = [&rates, &raised, &rates].map(|all| simulated(all, trials, &mut random));
            what_rose(gain(&[&first, &last], &reworded, &|_| true)).is_some()
        };
        (1..=200).filter(is_claimed).count()
    }

    #[test]
    fn a_useless_rewrite_is_taken_for_a_gain_in_at_most_5_percent_of_runs() {
        for (evals, trials) in [(3, 5), (10, 5), (10, 1), (50, 3)] {
            let claimed = claims(evals, trials, 0.0);
            println!("{evals} evals, {trials} trials, no effect: {claimed} of 200");
            assert!(claimed <= 10);
        }
    }

    #[test]
    fn a_real_gain_is_found() {
        for (evals, effect, at_least) in [(3, 0.5, 100), (10, 0.3, 120), (10, 0.5, 190)] {
            let claimed = claims(evals, 5, effect);
            println!("{evals} evals, 5 trials, {effect} more: {claimed} of 200");
            assert!(claimed >= at_least);
        }
    }
}
