//! The checks under `limits`.

use super::checker::Checker;
use super::matching::Fit;
use crate::record::{CheckKind, Entry, Result, Role, ToolCall, transcript};
use crate::suite::{Eval, Expectations, Limits};

impl Checker<'_> {
    /// The limits of an eval or a turn, against which every error counts.
    pub(super) fn own_limits(&mut self, expected: &Expectations, entries: &[Entry]) {
        let Some(limits) = expected.limits else { return };
        let errors =
            transcript::calls(entries).filter(|call| call.result.is_error && call.result.origin.is_none()).count();
        self.limits(limits, errors, entries);
    }

    /// The limits at the top of a suite, against which an error that `eval` asks for does not count.
    pub(super) fn common_limits(&mut self, common: &Expectations, eval: &Eval, entries: &[Entry]) -> Result<()> {
        let Some(limits) = common.limits else { return Ok(()) };
        let mut errors = 0;
        for (index, turn) in turns(entries).enumerate() {
            errors += self.unexpected_errors(eval, index, turn)?;
        }
        self.limits(limits, errors, entries);
        Ok(())
    }

    fn limits(&mut self, limits: Limits, errors: usize, entries: &[Entry]) {
        let measures = [
            ("calls", limits.calls.map(f64::from), transcript::calls(entries).count() as f64),
            ("tool_errors", limits.tool_errors.map(f64::from), errors as f64),
            ("tokens", limits.tokens.map(f64::from), transcript::usage(entries).total() as f64),
            ("seconds", limits.seconds, transcript::duration_ms(entries).round() / 1000.0),
        ];
        for (name, limit, actual) in measures {
            let Some(limit) = limit else { continue };
            self.add(
                CheckKind::Limit,
                &format!("limits.{name}"),
                Role::Guard,
                actual <= limit,
                format!("at most {limit}"),
                actual.to_string(),
            );
            let results = transcript::calls(entries).map(|call| &call.result);
            match name {
                "calls" => self.blame_calls(results.skip(limit as usize)),
                "tool_errors" => self.blame_calls(results.filter(|result| result.is_error && result.origin.is_none())),
                _ => {}
            }
        }
    }

    /// How many errors in the turn at `index` neither that turn nor the whole eval asks for or allows.
    fn unexpected_errors(&self, eval: &Eval, index: usize, entries: &[Entry]) -> Result<usize> {
        let of_turn = eval.turns.get(index).and_then(|turn| turn.expectations());
        let mut errors: usize = 0;
        for call in transcript::calls(entries).filter(|call| call.result.is_error && call.result.origin.is_none()) {
            let mut is_expected = self.asks_for_error(&eval.expectations, call)?;
            if let Some(expected) = of_turn {
                is_expected |= self.asks_for_error(expected, call)?;
            }
            if !is_expected {
                errors += 1;
            }
        }
        let allowed = of_turn.and_then(|expected| expected.limits?.tool_errors).unwrap_or(0);
        Ok(errors.saturating_sub(allowed as usize))
    }

    pub(super) fn asks_for_error(&self, expected: &Expectations, call: &ToolCall) -> Result<bool> {
        if call.rejected {
            return Ok(false);
        }
        if expected.wants_tool_error() || expected.wants_error_result() {
            return Ok(true);
        }
        for alternative in expected.failing_calls() {
            if self.call_pattern(alternative)?.fits(call, Fit::Strict)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The entries of each turn. A `call` eval has no prompt, and is one turn.
fn turns(entries: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    let is_prompt = |entry: &Entry| matches!(entry, Entry::Prompt { .. });
    let first = entries.iter().position(is_prompt).unwrap_or(0);
    entries[first..].chunk_by(move |_, next| !is_prompt(next))
}
