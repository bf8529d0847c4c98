//! How often the gate blocks a merge, measured on the exit code after the extra trials that it asks for.
//! docs/statistics.md quotes these figures: `cargo test simulation -- --include-ignored --nocapture` prints them.

use super::server::trial;
use super::{add_extra_trials, failed, judged, run_of};
use crate::compare::ruling::Cause;
use crate::compare::{analyse, carry_history};
use crate::record::{CallFacts, Exit, Run, Status, Trial};
use crate::trial::TRIES;

const ROUNDS: usize = 1000;

/// Gives an eval's chance of passing from its place.
type Chances = fn(usize) -> f64;

#[derive(Clone, Copy)]
struct Suite {
    evals: usize,
    trials: usize,
    /// How many runs came before, each the baseline of the next.
    history: usize,
    /// The share of failed trials in which no call works: in those runs, and in the one that is compared with them.
    dead_before: f64,
    dead_after: f64,
    /// Its evals get extra trials.
    is_repeatable: bool,
}

const fn suite(evals: usize, trials: usize) -> Suite {
    Suite { evals, trials, history: 1, dead_before: 0.0, dead_after: 0.0, is_repeatable: true }
}

fn mixed(eval: usize) -> f64 {
    [1.0, 1.0, 0.95, 0.8, 0.5, 0.1][eval % 6]
}

/// Each trial also gets a lowest score of 4 or 5 at random, which can only add false alarms.
fn draw(random: &mut fastrand::Rng, chance: f64, dead: f64) -> Trial {
    let mut trial = if random.f64() < chance {
        Trial { status: Status::Passed, ..Trial::default() }
    } else {
        failed("output.contains")
    };
    if trial.status == Status::Failed && dead > 0.0 && random.f64() < dead {
        trial.calls.push(CallFacts { is_error: true, ..CallFacts::default() });
    }
    Trial { verdict: judged(f64::from(random.u8(4..=5))), ..trial }
}

fn gated_run(random: &mut fastrand::Rng, suite: Suite, chances: Chances, dead: f64, baseline: Option<&Run>) -> Run {
    let mut evals = Vec::new();
    for eval in 0..suite.evals {
        evals.push((0..suite.trials).map(|_| draw(random, chances(eval), dead)).collect());
    }
    let mut run = run_of(evals);
    if let Some(baseline) = baseline {
        if suite.is_repeatable {
            add_extra_trials(&mut run, baseline, |eval| draw(random, chances(eval), dead));
        }
        carry_history(&mut run, baseline);
    }
    run
}

/// The percentage of rounds that exit 1.
fn red(label: &str, suite: Suite, before: Chances, after: Chances) -> f64 {
    let mut random = fastrand::Rng::with_seed(3);
    let mut red_rounds = 0;
    let mut extra_trials = 0;
    for _ in 0..ROUNDS {
        let mut baseline = gated_run(&mut random, suite, before, suite.dead_before, None);
        for _ in 1..suite.history {
            baseline = gated_run(&mut random, suite, before, suite.dead_before, Some(&baseline));
        }
        let run = gated_run(&mut random, suite, after, suite.dead_after, Some(&baseline));
        let analysis = analyse(&run, Some(&baseline));
        red_rounds += usize::from(analysis.exit() == Exit::Failed);
        extra_trials += analysis.summary.extra_trials;
    }
    let Suite { evals, trials, history, .. } = suite;
    let percentage = 100.0 * red_rounds as f64 / ROUNDS as f64;
    let extra = 100.0 * extra_trials as f64 / (ROUNDS * evals * trials) as f64;
    println!("| {evals} × {trials} | {label} | {history} | {percentage:.1}% | {extra:.0}% |");
    percentage
}

#[derive(Debug, Clone, Copy)]
enum Wording {
    Fixed,
    /// No two trials pass the same arguments.
    Free,
}

/// A model that passes 90% of trials: it gives up, or makes a mistake that the server refuses, in 5% each. Half the
/// times that the server errs, it tries again.
fn draw_with_calls(random: &mut fastrand::Rng, error_rate: f64, wording: Wording) -> Trial {
    match random.u8(..20) {
        0 => return trial("output"),
        1 => return trial(&format!("get:x{0}:no_order_x{0}!- output", random.u8(2..))),
        _ => {}
    }
    let mut calls = String::new();
    loop {
        let argument = if let Wording::Free = wording { random.u64(..) } else { 1 };
        if random.f64() >= error_rate {
            return trial(&format!("{calls}get:{argument}:shipped"));
        }
        let sent_again = if (0..TRIES).any(|_| random.f64() >= error_rate) { '+' } else { '-' };
        calls += &format!("get:{argument}:locked!{sent_again} ");
        if random.bool() {
            return trial(&(calls + "output"));
        }
    }
}

/// The percentage of chained runs of 30 × 5 that exit 1, after a server has begun to err.
fn red_with_errors(error_rate: f64, wording: Wording, rounds: usize) -> f64 {
    const CHAINED_RUNS: usize = 10;
    let mut random = fastrand::Rng::with_seed(3);
    let five_trials =
        |random: &mut fastrand::Rng, rate| Vec::from_iter((0..5).map(|_| draw_with_calls(random, rate, wording)));
    let (mut red_runs, mut extra_trials, mut hit_evals, mut blamed_evals) = (0, 0, 0, 0);
    for _ in 0..rounds / CHAINED_RUNS {
        let mut baseline = run_of((0..30).map(|_| five_trials(&mut random, 0.0)));
        for _ in 0..CHAINED_RUNS {
            let mut run = run_of((0..30).map(|_| five_trials(&mut random, error_rate)));
            add_extra_trials(&mut run, &baseline, |_| draw_with_calls(&mut random, error_rate, wording));
            carry_history(&mut run, &baseline);
            let analysis = analyse(&run, Some(&baseline));
            let counted = analysis.comparison.iter().flat_map(|comparison| &comparison.counted);
            let blamed: Vec<_> = counted.filter(|one| one.why == Cause::NewError).map(|one| one.index).collect();
            let is_hit = |trial: &Trial| trial.status == Status::Failed && format!("{trial:?}").contains("locked");
            let hit: Vec<_> = (0..30).filter(|&index| run.evals[index].all_trials().any(is_hit)).collect();
            assert!(blamed.iter().all(|eval| hit.contains(eval)), "the server was blamed for the model's mistake");
            assert!(hit.is_empty() || analysis.exit() == Exit::Failed);
            hit_evals += hit.len();
            blamed_evals += blamed.len();
            red_runs += usize::from(analysis.exit() == Exit::Failed);
            extra_trials += analysis.summary.extra_trials;
            baseline = run;
        }
    }
    let percentage = 100.0 * red_runs as f64 / rounds as f64;
    let extra = 100.0 * extra_trials as f64 / (rounds * 150) as f64;
    let errs = 100.0 * error_rate;
    println!("| {errs:.0}% of calls | {wording:?} | {percentage:.1}% | {blamed_evals} of {hit_evals} | {extra:.0}% |");
    // A call may err in every one of its tries.
    assert!(blamed_evals * 100 >= hit_evals * 99);
    percentage
}

#[test]
fn a_new_error_in_a_failed_trial_is_always_red() {
    for wording in [Wording::Fixed, Wording::Free] {
        for error_rate in [0.1, 0.2, 0.4] {
            assert!(red_with_errors(error_rate, wording, 30) >= 96.0);
        }
    }
}

#[test]
#[ignore = "slow, and only for the figures in the docs"]
fn a_server_that_errs() {
    for wording in [Wording::Fixed, Wording::Free] {
        assert!(red_with_errors(0.0, wording, ROUNDS) <= 5.0);
        for error_rate in [0.1, 0.2, 0.4] {
            assert!(red_with_errors(error_rate, wording, ROUNDS) >= 99.0);
        }
    }
}

#[test]
#[ignore = "slow, and only for the figures in the docs"]
fn evals_that_cannot_be_repeated() {
    let once = Suite { is_repeatable: false, ..suite(10, 1) };
    assert!(red("90%, unchanged; none can be repeated", once, |_| 0.9, |_| 0.9) > 50.0);
    assert!(red("99%, unchanged; none can be repeated", once, |_| 0.99, |_| 0.99) < 15.0);
}

#[test]
fn an_unchanged_suite_is_rarely_red() {
    assert!(red("90%, unchanged", suite(30, 5), |_| 0.9, |_| 0.9) <= 3.0);
    assert!(red("70%, unchanged", suite(30, 5), |_| 0.7, |_| 0.7) <= 5.0);
    assert!(red("90%, unchanged", suite(10, 1), |_| 0.9, |_| 0.9) <= 3.0);
}

#[test]
fn history_quiets_a_very_flaky_suite() {
    assert!(red("From 10% to 100%, unchanged", Suite { history: 4, ..suite(30, 5) }, mixed, mixed) <= 5.0);
}

#[test]
fn a_broken_eval_is_nearly_always_red() {
    let one_falls: Chances = |eval| if eval == 0 { 0.2 } else { 1.0 };
    assert!(red("One falls from 100% to 20%", suite(30, 5), |_| 1.0, one_falls) >= 97.0);
    let one_breaks: Chances = |eval| if eval == 0 { 0.0 } else { 0.9 };
    assert!(red("One falls from 90% to 0%", suite(30, 5), |_| 0.9, one_breaks) >= 98.0);
    let five_fall: Chances = |eval| if eval < 5 { 0.2 } else { 1.0 };
    assert!(red("Five fall from 100% to 20%", suite(10, 5), |_| 1.0, five_fall) >= 100.0);
    let first_fails: Chances = |eval| if eval == 0 { 0.0 } else { 1.0 };
    let second_fails: Chances = |eval| if eval == 1 { 0.0 } else { 1.0 };
    assert!(red("One falls from 100% to 0%", suite(30, 1), |_| 1.0, first_fails) >= 100.0);
    assert!(red("The same, and another is fixed", suite(30, 1), second_fails, first_fails) >= 100.0);
}

#[test]
fn a_small_fall_in_every_eval_is_nearly_always_red() {
    assert!(red("All fall from 90% to 70%", suite(30, 5), |_| 0.9, |_| 0.7) >= 97.0);
}

#[test]
#[ignore = "slow, and only for the figures in the docs"]
fn trials_in_which_no_call_works() {
    let half_dead = Suite { dead_before: 0.5, dead_after: 0.5, ..suite(30, 5) };
    assert!(red("70%, unchanged; no call works in half the failures", half_dead, |_| 0.7, |_| 0.7) <= 5.0);
    let label = "From 10% to 100%, unchanged; no call works in half the failures";
    assert!(red(label, Suite { history: 4, ..half_dead }, mixed, mixed) <= 5.0);
    let dying = Suite { dead_after: 1.0, ..suite(30, 5) };
    let before: Chances = |eval| if eval == 0 { 0.4 } else { 1.0 };
    let after: Chances = |eval| if eval == 0 { 0.0 } else { 1.0 };
    assert!(red("One falls from 40% to 0%, and no call of it works", dying, before, after) >= 100.0);
}

#[test]
#[ignore = "slow, and only for the figures in the docs"]
fn history_makes_no_case_worse_by_much() {
    let long = Suite { history: 8, ..suite(30, 5) };
    assert!(red("90%, unchanged", long, |_| 0.9, |_| 0.9) <= 3.0);
    assert!(red("70%, unchanged", Suite { history: 30, ..long }, |_| 0.7, |_| 0.7) <= 5.0);
    assert!(red("All fall from 90% to 70%", long, |_| 0.9, |_| 0.7) >= 97.0);
    assert!(red("One falls from 100% to 50%", long, |_| 1.0, |eval| if eval == 0 { 0.5 } else { 1.0 }) >= 70.0);
}

#[test]
#[ignore = "slow, and only for the figures in the docs"]
fn where_the_gate_is_weak() {
    assert!(red("From 10% to 100%, unchanged", suite(30, 5), mixed, mixed) > 5.0);
    assert!(red("From 10% to 100%, unchanged", suite(30, 1), mixed, mixed) > 20.0);
    assert!(red("70%, unchanged", suite(300, 5), |_| 0.7, |_| 0.7) > 10.0);
    assert!(red("One falls from 100% to 50%", suite(30, 5), |_| 1.0, |eval| if eval == 0 { 0.5 } else { 1.0 }) < 50.0);
    assert!(red("All fall from 90% to 70%", suite(30, 1), |_| 0.9, |_| 0.7) < 50.0);
}
