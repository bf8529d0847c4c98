//! Decides whether a run is worse than its baseline. docs/statistics.md gives the reasoning and the error rates.

use serde::Serialize;

use super::math;
use super::pairing::Pair;
use super::shift::{Shift, Shifts};
use crate::outcome::Status;
use crate::text::count;

/// For each of the two sign-flip tests.
const ALPHA: f64 = 0.025;
/// For the test on evals that went from always passing to never.
const BREAK_ALPHA: f64 = 0.01;
/// With fewer evals no sign-flip test can reach `ALPHA`: 2^-5 is 0.031.
const MIN_PAIRS: usize = 6;
/// In a smaller suite, one broken eval is too large a part to put down to noise.
const LARGE_SUITE: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Regressed,
    NoEvidenceOfChange,
    /// Every eval then gates as it would with no baseline.
    TooLittleData,
}

impl Conclusion {
    pub fn label(self) -> &'static str {
        match self {
            Self::Regressed => "regressed",
            Self::NoEvidenceOfChange => "no evidence of change",
            Self::TooLittleData => "too little data",
        }
    }
}

/// The verdict on the tested pairs, and its reason in a sentence or two.
pub fn conclude(pairs: &[Pair], shifts: &Shifts) -> (Conclusion, String) {
    let size = |shift: Option<Shift>| shift.map_or(0, |shift| shift.pairs);
    let (with_passes, with_scores) = (size(shifts.passes), size(shifts.scores));
    let broken = pairs.iter().filter(|pair| pair.broke()).count();
    let breaks = format!("{} went from always passing to never", count(broken, "eval"));
    let too_little = |why: String| (Conclusion::TooLittleData, format!("{why} Failures count as with no baseline."));

    let measures = [("pass rate", shifts.passes), ("lowest score", shifts.scores)];
    let moved = |what: &str, p: fn(&Shift) -> f64| {
        measures.iter().find_map(|(name, shift)| {
            let p = p(shift.as_ref()?);
            (p <= ALPHA).then(|| format!("The {name} {what} by more than chance explains ({}).", p_value(p)))
        })
    };
    if let Some(reason) = moved("fell", |shift| shift.p_worse) {
        return (Conclusion::Regressed, reason);
    }
    let any_failed = pairs.iter().any(|pair| pair.has_passes() && pair.after.eval.status == Status::Failed);
    let usable = if any_failed { with_passes } else { with_passes.max(with_scores) };
    if usable < MIN_PAIRS {
        return too_little(format!("{} could be compared, and the test needs {MIN_PAIRS}.", count(usable, "eval")));
    }
    let p = math::at_least(broken, pairs.iter().filter_map(chance_of_break));
    if p <= BREAK_ALPHA {
        return (Conclusion::Regressed, format!("{breaks}, which chance does not explain ({}).", p_value(p)));
    }
    // Noise moves evals both ways. Where none rose, nothing shows that this suite has any.
    let shows_noise = shifts.passes.is_some_and(|passes| passes.better > 0);
    if broken > 0 && (with_passes < LARGE_SUITE || !shows_noise) {
        return too_little(format!("{breaks}, and there are too few trials to tell that from chance."));
    }
    let reason = match moved("rose", |shift| shift.p_better) {
        Some(rise) => format!("Nothing fell by more than chance explains. {rise}"),
        None => "Neither passes nor scores fell by more than chance explains.".to_owned(),
    };
    (Conclusion::NoEvidenceOfChange, reason)
}

/// If the eval's trials were dealt to the two runs at random, the chance that the baseline gets all the passes and
/// nothing else. None where the totals rule that out.
fn chance_of_break(pair: &Pair) -> Option<f64> {
    let (before, after) = (pair.before.stats, pair.after.stats);
    let (dealt, passes) = (before.pass_rate?.of, before.passed + after.passed);
    math::all_pass_chances(passes, dealt + after.pass_rate?.of).nth(dealt - 1).filter(|_| passes == dealt)
}

pub fn p_value(p: f64) -> String {
    if p < 0.001 { "p < 0.001".to_owned() } else { format!("p = {p:.3}") }
}
