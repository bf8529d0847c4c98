//! Whether the held-out evals show a gain.

use crate::compare::Gain;
use crate::record::{EvalOutcome, Measures, Run};
use crate::stats::{self, EvalStats, Summary, math};

/// For each of the three tests. A gain must pass one against two runs, so a useless rewrite does in under 5% of runs.
pub const ALPHA: f64 = 0.025;
/// In standard errors. Far less than a gain needs, since harm need not be proved: noise goes so far one time in ten.
/// One odd trial is 1, and two are 1.4.
const HARM: f64 = 1.3;

#[derive(Debug, PartialEq)]
pub enum Outcome {
    /// Such as "passes rose".
    Better(String),
    Worse(String),
    Level,
}

/// What a gain over each of `earlier` amounts to: on each measure, the weakest of them.
pub fn gain(earlier: &[&Run], reworded: &Run, is_held_out: &dyn Fn(&EvalOutcome) -> bool) -> Gain {
    let gains: Vec<_> = earlier.iter().map(|run| Gain::between(run, reworded, is_held_out)).collect();
    let highest = |measure: fn(&Gain) -> f64| gains.iter().map(measure).fold(f64::MIN, f64::max);
    Gain {
        p_passes: highest(|gain| gain.p_passes),
        p_first_picks: highest(|gain| gain.p_first_picks),
        p_errors: highest(|gain| gain.p_errors),
        rise_in_first_picks: -highest(|gain| -gain.rise_in_first_picks),
        rise_in_calls: highest(|gain| gain.rise_in_calls),
        rise_in_errors: highest(|gain| gain.rise_in_errors),
    }
}

/// More passes are worth more calls. Without them, no gain makes up for harm on another measure.
pub fn outcome(gain: Gain) -> Outcome {
    let have_passes_risen = gain.p_passes <= ALPHA;
    let better = those_that_hold([
        (have_passes_risen, "passes rose"),
        (gain.p_first_picks <= ALPHA, "right first picks rose"),
        (gain.p_errors <= ALPHA, "errors fell"),
    ]);
    let worse = those_that_hold([
        (gain.rise_in_calls > HARM, "calls rose"),
        (gain.rise_in_errors > HARM, "errors rose"),
        (gain.rise_in_first_picks < -HARM, "right first picks fell"),
    ]);
    match (better, worse) {
        (_, Some(what)) if !have_passes_risen => Outcome::Worse(what),
        (Some(what), _) => Outcome::Better(what),
        (None, _) => Outcome::Level,
    }
}

fn those_that_hold(claims: [(bool, &str); 3]) -> Option<String> {
    let held: Vec<_> = claims.into_iter().filter(|(holds, _)| *holds).map(|(_, what)| what).collect();
    (!held.is_empty()).then(|| held.join(" and "))
}

pub fn measures(run: &Run, is_held_out: &dyn Fn(&EvalOutcome) -> bool) -> Measures {
    let figures: Vec<_> = run.evals.iter().map(EvalStats::of).collect();
    let mut held_out = stats::measured(&run.evals, &figures);
    held_out.retain(|one| is_held_out(one.eval));
    let summary = Summary::of(&held_out);
    let mean_errors = |eval| math::mean(stats::model_trials(eval).map(|trial| stats::erring_calls(trial) as f64));
    Measures {
        passes: summary.pass_rate.map(|rate| rate.value),
        first_picks: summary.first_picks,
        calls: summary.mean_calls,
        errors: math::mean(held_out.iter().filter_map(|one| mean_errors(one.eval))),
        bad_arguments: summary.mean_bad_arguments,
        tokens: summary.mean_tokens,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{CallFacts, FirstPick, Status, Trial};

    /// The chances of what a simulated agent does in a trial. Once it has the right tool, it passes 9 times in 10.
    #[derive(Clone, Copy)]
    struct Agent {
        right_pick: f64,
        /// After a wrong pick it goes on to the right tool.
        recovers: bool,
        /// A call errs, and is sent again.
        error: f64,
        needless_call: f64,
    }

    fn trial(agent: Agent, random: &mut fastrand::Rng) -> Trial {
        let mut happens = |chance| random.f64() < chance;
        let is_right = happens(agent.right_pick);
        let working = 1 + usize::from(!is_right && agent.recovers) + usize::from(happens(agent.needless_call));
        let mut calls = vec![CallFacts::default(); working];
        if happens(agent.error) {
            calls.push(CallFacts { error: Some("No.".into()), ..CallFacts::default() });
        }
        Trial {
            status: if (is_right || agent.recovers) && happens(0.9) { Status::Passed } else { Status::Failed },
            first_picks: vec![FirstPick { expected: "a".into(), picked: None, is_right }],
            calls,
            ..Trial::default()
        }
    }

    fn simulated(agents: &[Agent], trials: usize, random: &mut fastrand::Rng) -> Run {
        let mut run = Run::default();
        for (index, agent) in agents.iter().enumerate() {
            let trials = (0..trials).map(|_| trial(*agent, random)).collect();
            run.evals.push(EvalOutcome { name: index.to_string(), trials, ..EvalOutcome::default() });
        }
        run
    }

    /// In how many of 200 runs a gain is claimed, where the wording has `effect` on each held-out eval.
    fn claims(evals: usize, trials: usize, recovers: bool, effect: impl Fn(Agent) -> Agent) -> usize {
        let is_claimed = |seed: &u64| {
            let mut random = fastrand::Rng::with_seed(*seed);
            let agent = |_| Agent { right_pick: 0.2 + 0.5 * random.f64(), recovers, error: 0.4, needless_call: 0.2 };
            let own: Vec<_> = (0..evals).map(agent).collect();
            let changed: Vec<_> = own.iter().copied().map(&effect).collect();
            let [first, reworded, last] = [&own, &changed, &own].map(|all| simulated(all, trials, &mut random));
            matches!(outcome(gain(&[&first, &last], &reworded, &|_| true)), Outcome::Better(_))
        };
        let claimed = (1..=200).filter(is_claimed).count();
        println!("{evals} evals, {trials} trials, recovers: {recovers}: {claimed} of 200");
        claimed
    }

    fn picking_better(agent: Agent, more: f64) -> Agent {
        Agent { right_pick: agent.right_pick + more, ..agent }
    }

    #[test]
    fn a_useless_rewrite_is_taken_for_a_gain_in_at_most_5_percent_of_runs() {
        for (evals, trials) in [(3, 5), (10, 5), (10, 1), (50, 3)] {
            for recovers in [false, true] {
                assert!(claims(evals, trials, recovers, |agent| agent) <= 10);
            }
        }
    }

    #[test]
    fn a_real_gain_is_found() {
        // Where the agent recovers, passes stay level, and noise in errors or calls vetoes one gain in five.
        for (evals, more, floors) in [(3, 0.5, [100, 100]), (10, 0.3, [120, 110]), (10, 0.5, [190, 150])] {
            for (recovers, at_least) in [false, true].into_iter().zip(floors) {
                assert!(claims(evals, 5, recovers, |agent| picking_better(agent, more)) >= at_least);
            }
        }
        assert!(claims(10, 5, true, |agent| Agent { error: 0.05, ..agent }) >= 140);
    }

    #[test]
    fn better_picks_are_no_gain_at_the_price_of_more_calls_or_errors() {
        let more_calls = |agent| Agent { needless_call: 1.0, ..picking_better(agent, 0.3) };
        let more_errors = |agent| Agent { error: 0.8, ..picking_better(agent, 0.3) };
        assert!(claims(10, 5, true, more_calls) <= 10);
        assert!(claims(10, 5, true, more_errors) <= 10);
    }

    #[test]
    fn only_more_passes_make_up_for_harm() {
        let level = Gain {
            p_passes: 1.0,
            p_first_picks: 1.0,
            p_errors: 1.0,
            rise_in_first_picks: 0.0,
            rise_in_calls: 0.0,
            rise_in_errors: 0.0,
        };
        let (better, worse) = (|what: &str| Outcome::Better(what.into()), |what: &str| Outcome::Worse(what.into()));
        for (gain, expected) in [
            (level, Outcome::Level),
            (Gain { p_passes: 0.01, rise_in_calls: 5.0, ..level }, better("passes rose")),
            (Gain { p_first_picks: 0.01, rise_in_calls: 1.0, ..level }, better("right first picks rose")),
            (Gain { p_first_picks: 0.01, rise_in_calls: 1.4, ..level }, worse("calls rose")),
            (Gain { p_first_picks: 0.01, rise_in_errors: 1.4, ..level }, worse("errors rose")),
            (Gain { p_errors: 0.01, ..level }, better("errors fell")),
            (Gain { p_errors: 0.01, rise_in_first_picks: -1.4, ..level }, worse("right first picks fell")),
        ] {
            assert_eq!(outcome(gain), expected);
        }
    }
}
