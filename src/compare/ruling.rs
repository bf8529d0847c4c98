//! Whether one eval counts against the run, given its history.

use serde::{Deserialize, Serialize};

use super::fall::{self, Fall};
use super::history::named_checks;
use super::pairing::Pair;
use super::server_faults::ServerFault;
use crate::record::{EvalKind, EvalOutcome, HardFailure, Status, Tally, Trial};

/// Why an eval counts against the run, whatever its baseline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Crash,
    MissingTool,
    InvalidResult,
    NewForbiddenCall,
    NewForbiddenText,
    CallEval,
    NewError,
    WrongResult,
    MissedPassRate,
    ConfirmedFall,
    /// It did clearly worse, and was not run again until that was decided.
    UnconfirmedFall,
    /// The same, because running it again might have repeated a write.
    UnrepeatableFall,
}

impl Cause {
    /// Completes "2 evals ...".
    pub fn label(self) -> &'static str {
        match self {
            Self::Crash => "crashed or hung the server",
            Self::MissingTool => "named a tool that the server lacks",
            Self::InvalidResult => "got a result that clients refuse",
            Self::NewForbiddenCall => "made a new forbidden call",
            Self::NewForbiddenText => "got new forbidden text in a result",
            Self::CallEval => "failed a direct call",
            Self::NewError => "got a new error from a call that can work",
            Self::WrongResult => "failed a check on results or state after the calls that had passed it",
            Self::MissedPassRate => "missed the suite's pass_rate",
            Self::ConfirmedFall => "did worse by more than chance explains",
            Self::UnconfirmedFall => "did clearly worse, with too few trials to clear that",
            Self::UnrepeatableFall => "did clearly worse, and could not safely be run again",
        }
    }

    /// It rests on statistics.
    pub fn is_fall(self) -> bool {
        matches!(self, Self::ConfirmedFall | Self::UnconfirmedFall | Self::UnrepeatableFall)
    }
}

/// What the gate makes of one eval.
pub struct Ruling<'a> {
    pub pair: &'a Pair<'a>,
    pub fall: Fall,
    pub cause: Option<Cause>,
    /// It counts, and its history was not like this.
    pub is_regression: bool,
}

impl<'a> Ruling<'a> {
    /// None for an eval that is not compared.
    pub fn new(pair: &'a Pair<'a>) -> Option<Self> {
        let history = pair.comparable_history()?;
        let eval = pair.after.eval;
        let earlier = history.total();
        let fall = fall::assess(eval, history, pair.alpha);
        let cause = cause_of(pair, &earlier, fall);
        let is_worse = matches!(fall, Fall::Confirmed | Fall::Open) || pair.server_fault.is_some();
        let is_regression = cause.is_some() && (is_worse || has_new_failure(eval, &earlier));
        Some(Self { pair, fall, cause, is_regression })
    }

    /// Nothing speaks against it that further trials could not clear.
    pub fn is_up_to_trials(&self) -> bool {
        self.cause.is_none_or(Cause::is_fall)
    }
}

fn cause_of(pair: &Pair, earlier: &Tally, fall: Fall) -> Option<Cause> {
    let eval = pair.after.eval;
    if let Some(failure) = eval.all_trials().filter_map(|trial| unexcused_hard_failure(trial, earlier)).min() {
        return Some(failure);
    }
    let has_failed = eval.status == Status::Failed;
    if has_failed && has_only_direct_calls(eval) {
        return Some(Cause::CallEval);
    }
    match pair.server_fault {
        Some(ServerFault::NewError) => return Some(Cause::NewError),
        Some(ServerFault::WrongResult) => return Some(Cause::WrongResult),
        None => {}
    }
    if has_failed && (eval.has_pass_rate || eval.pass_rate < 1.0) {
        return Some(Cause::MissedPassRate);
    }
    match fall {
        Fall::None | Fall::Cleared => None,
        Fall::Confirmed => Some(Cause::ConfirmedFall),
        Fall::Open if eval.is_unrepeatable => Some(Cause::UnrepeatableFall),
        Fall::Open => Some(Cause::UnconfirmedFall),
    }
}

/// A `call` eval, or a `run` function that has evaluated only those.
fn has_only_direct_calls(eval: &EvalOutcome) -> bool {
    let is_direct = |trial: &Trial| !trial.calls.is_empty() && trial.usage.is_zero();
    eval.kind == EvalKind::Call || (eval.model.is_none() && eval.trials.iter().all(is_direct))
}

fn has_new_failure(eval: &EvalOutcome, earlier: &Tally) -> bool {
    let now = Tally::of(eval.all_trials());
    let is_first_failure = now.failed > 0 && earlier.failed == 0;
    is_first_failure || now.failed_checks.keys().any(|name| !earlier.failed_checks.contains_key(name))
}

/// A forbidden call or forbidden text may be noise where the history holds it too. No other hard failure may.
fn unexcused_hard_failure(trial: &Trial, earlier: &Tally) -> Option<Cause> {
    if trial.has_crashed() {
        return Some(Cause::Crash);
    }
    let causes = named_checks(trial).into_iter().filter_map(|(name, check)| match check.hard_failure()? {
        HardFailure::Crash => Some(Cause::Crash),
        HardFailure::MissingTool => Some(Cause::MissingTool),
        HardFailure::InvalidResult => Some(Cause::InvalidResult),
        HardFailure::ForbiddenCall | HardFailure::ForbiddenText if earlier.failed_checks.contains_key(&name) => None,
        HardFailure::ForbiddenCall => Some(Cause::NewForbiddenCall),
        HardFailure::ForbiddenText => Some(Cause::NewForbiddenText),
    });
    causes.min()
}
