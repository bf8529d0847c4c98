//! How often the gate blocks a merge, measured on the exit code. docs/statistics.md quotes these figures:
//! `cargo test simulation -- --nocapture` prints them.

use super::*;
use crate::outcome::Exit;

const ROUNDS: usize = 1000;

/// The percentage of rounds that exit 1, where each function gives an eval's chance of passing from its place.
/// Scores are drawn apart from passes and never change, so their test can only add false alarms.
fn blocked(label: &str, (evals, trials): (usize, usize), before: fn(usize) -> f64, after: fn(usize) -> f64) -> f64 {
    let mut random = fastrand::Rng::with_seed(3);
    let mut draw = |chance: fn(usize) -> f64| {
        let mut trial = |eval| Trial {
            status: if random.f64() < chance(eval) { Status::Passed } else { Status::Failed },
            verdict: judged(f64::from(random.u8(3..=5))),
            ..Trial::default()
        };
        run_of((0..evals).map(|eval| (0..trials).map(|_| trial(eval)).collect()))
    };
    let failures = (0..ROUNDS).filter(|_| analyse(&draw(after), Some(&draw(before))).exit == Exit::Failed).count();
    let percentage = 100.0 * failures as f64 / ROUNDS as f64;
    println!("{evals} evals of {trials} trials, {label}: {percentage:.1}% exit 1");
    percentage
}

#[test]
fn an_unchanged_noisy_suite_is_rarely_blocked() {
    let mixed = |eval| [1.0, 1.0, 0.95, 0.8, 0.5, 0.1][eval % 6];
    assert!(blocked("unchanged at 90%", (30, 5), |_| 0.9, |_| 0.9) <= 5.0);
    assert!(blocked("unchanged at 70%", (30, 5), |_| 0.7, |_| 0.7) <= 5.0);
    assert!(blocked("unchanged, from 10% to 100%", (30, 5), mixed, mixed) <= 5.0);
    assert!(blocked("unchanged at 90%", (10, 5), |_| 0.9, |_| 0.9) <= 5.0);
}

#[test]
fn a_real_drop_is_nearly_always_blocked() {
    assert!(blocked("from 90% to 70%", (30, 5), |_| 0.9, |_| 0.7) >= 90.0);
    assert!(
        blocked(
            "one of them from 100% to 0%",
            (30, 5),
            |eval| if eval == 0 { 1.0 } else { 0.9 },
            |eval| if eval == 0 { 0.0 } else { 0.9 }
        ) >= 90.0
    );
}

#[test]
fn single_trials_make_a_weak_gate() {
    assert!(blocked("unchanged at 90%", (30, 1), |_| 0.9, |_| 0.9) <= 10.0);
    assert!(blocked("unchanged at 90%", (10, 1), |_| 0.9, |_| 0.9) >= 50.0);
    assert!(blocked("from 90% to 70%", (30, 1), |_| 0.9, |_| 0.7) <= 60.0);
}
