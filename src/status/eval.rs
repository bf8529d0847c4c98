//! An eval's status, from those of its trials.

use crate::record::{Status, Trial};

/// A share such as 0.7 is not exact in binary.
const EPSILON: f64 = 1e-9;

pub fn reaches(passed: usize, all: usize, rate: f64) -> bool {
    passed == all || passed as f64 / all as f64 + EPSILON >= rate
}

/// Errors never count against `pass_rate`: an eval fails only once its failures alone rule that out. And `pass_rate`
/// allows for a model's chance, so it forgives no hard failure, and only passes make up for a failure.
pub fn of_eval(trials: &[Trial], pass_rate: f64) -> Status {
    let count = |status| trials.iter().filter(|trial| trial.status == status).count();
    let failed = count(Status::Failed);
    let missed = if failed > 0 { failed + count(Status::Scored) } else { 0 };
    if trials.iter().any(Trial::has_hard_failure) || !reaches(trials.len() - missed, trials.len(), pass_rate) {
        Status::Failed
    } else if count(Status::Errored) > 0 {
        Status::Errored
    } else if count(Status::Skipped) > 0 || trials.is_empty() {
        Status::Skipped
    } else if count(Status::Scored) > 0 {
        Status::Scored
    } else {
        Status::Passed
    }
}
