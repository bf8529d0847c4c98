//! Finds where an eval first went another way than in the baseline.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::contrast::Contrast;
use crate::record::{EvalOutcome, Status, ToolCall, Transcript, Trial, transcript};
use crate::support::varying::VaryingValues;

const NO_CALL: &str = "no call";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DivergenceKind {
    /// Another tool was called, or one side made no further call.
    Tool,
    Arguments,
    Result,
    /// All calls were the same.
    Answer,
}

/// It displays as a heading without the values: `call 2 (search) got another result`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Divergence {
    pub kind: DivergenceKind,
    /// From 1. For `Answer`, one more than the number of calls.
    pub call: usize,
    /// For `Arguments` and `Result`, the tool that both runs called.
    pub tool: Option<String>,
    /// One short line: the call (or `no call`), the arguments, the result or the answer.
    pub before: String,
    pub after: String,
}

impl Divergence {
    /// `at` is the place of the call, from 0.
    fn new(kind: DivergenceKind, at: usize, tool: Option<&str>, before: &str, after: &str) -> Self {
        let Contrast { before, after } = Contrast::of(before, after);
        Self { kind, call: at + 1, tool: tool.map(str::to_owned), before, after }
    }

    pub fn is_in_a_call(&self) -> bool {
        self.kind != DivergenceKind::Answer
    }

    /// The tool that answered the same call in another way, which points at the server.
    pub fn tool_with_other_result(&self) -> Option<&str> {
        self.tool.as_deref().filter(|_| self.kind == DivergenceKind::Result)
    }
}

impl std::fmt::Display for Divergence {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let call = self.call;
        let tool = self.tool.as_deref().unwrap_or_default();
        match self.kind {
            DivergenceKind::Tool => write!(out, "call {call} differs"),
            DivergenceKind::Arguments => write!(out, "call {call} ({tool}) had other arguments"),
            DivergenceKind::Result => write!(out, "call {call} ({tool}) got another result"),
            DivergenceKind::Answer => out.write_str("the same calls led to another answer"),
        }
    }
}

/// A trial of each run, and where they first differ.
pub struct Closest<'a> {
    pub before: &'a Trial,
    pub after: &'a Trial,
    /// None where the calls and the answer are the same, or were not kept.
    pub divergence: Option<Divergence>,
}

/// Sets the trial that best shows the change beside the most similar trial of the baseline that ended otherwise, so
/// that what already varied within the baseline is not taken for the cause.
pub fn find<'a>(before: &'a EvalOutcome, after: &'a EvalOutcome, got_worse: bool) -> Option<Closest<'a>> {
    // The lower its rank, the better a trial shows the change.
    let rank = |trial: &Trial| if got_worse { goodness(trial) } else { -goodness(trial) };
    let candidates = after.trials.iter().filter(|trial| trial.has_result());
    let shown = candidates.min_by(|one, other| rank(one).total_cmp(&rank(other)))?;
    let others = before.trials.iter().filter(|earlier| earlier.has_result() && rank(earlier) > rank(shown));
    let pairs = others.map(|earlier| Closest { before: earlier, after: shown, divergence: between(earlier, shown) });
    pairs.max_by_key(|pair| (pair.divergence.is_none(), pair.divergence.as_ref().map(|found| (found.call, found.kind))))
}

/// Any failed trial is worse than any other. Scores order the rest.
fn goodness(trial: &Trial) -> f64 {
    const FAILURE_PENALTY: f64 = 1000.0;
    let score = trial.lowest_score().unwrap_or(0.0);
    if trial.status == Status::Failed { score - FAILURE_PENALTY } else { score }
}

fn between(before: &Trial, after: &Trial) -> Option<Divergence> {
    if before.transcripts.is_empty() || after.transcripts.is_empty() {
        return by_tool_names(before, after);
    }
    let varying = varying_between(before.transcripts.load(), after.transcripts.load());
    let old_calls = calls(before);
    let new_calls = calls(after);
    for at in 0..old_calls.len().max(new_calls.len()) {
        if let Some(divergence) = in_call(&varying, at, old_calls.get(at).copied(), new_calls.get(at).copied()) {
            return Some(divergence);
        }
    }
    varying.first_difference(answer(before), answer(after))?;
    Some(Divergence::new(DivergenceKind::Answer, new_calls.len(), None, &varying.text(answer(before)), answer(after)))
}

fn calls(trial: &Trial) -> Vec<&ToolCall> {
    trial.transcripts.load().iter().flat_map(|transcript| transcript.calls()).collect()
}

fn answer(trial: &Trial) -> &str {
    trial.transcripts.load().last().map_or("", |last| transcript::answer(&last.entries))
}

pub fn varying_between(before: &[Transcript], after: &[Transcript]) -> VaryingValues {
    VaryingValues::between(&varying_values(before), &varying_values(after))
}

/// Each name starts with the place of its transcript, since two transcripts may use the same one.
fn varying_values(transcripts: &[Transcript]) -> BTreeMap<String, String> {
    let mut values = BTreeMap::new();
    for (at, transcript) in transcripts.iter().enumerate() {
        for (name, value) in &transcript.varying {
            values.insert(format!("{at}.{name}"), value.clone());
        }
    }
    values
}

fn in_call(
    varying: &VaryingValues,
    at: usize,
    before: Option<&ToolCall>,
    after: Option<&ToolCall>,
) -> Option<Divergence> {
    match (before, after) {
        (Some(old), Some(new)) if old.tool == new.tool => in_call_of_same_tool(varying, at, old, new),
        _ => Some(Divergence::new(DivergenceKind::Tool, at, None, &call_line(before), &call_line(after))),
    }
}

fn call_line(call: Option<&ToolCall>) -> String {
    match call {
        Some(call) => format!("{} {}", call.tool, call.arguments),
        None => NO_CALL.into(),
    }
}

fn in_call_of_same_tool(varying: &VaryingValues, at: usize, old: &ToolCall, new: &ToolCall) -> Option<Divergence> {
    let in_part = |kind, part: fn(&ToolCall) -> String| {
        let before = part(old);
        let after = part(new);
        varying.first_difference(&before, &after)?;
        Some(Divergence::new(kind, at, Some(&new.tool), &varying.text(&before), &after))
    };
    in_part(DivergenceKind::Arguments, sorted_arguments)
        .or_else(|| in_part(DivergenceKind::Result, result_text))
        .or_else(|| in_part(DivergenceKind::Result, structured_result))
}

fn sorted_arguments(call: &ToolCall) -> String {
    let mut arguments = call.arguments.clone();
    arguments.sort_all_objects();
    arguments.to_string()
}

fn result_text(call: &ToolCall) -> String {
    let prefix = if call.result.is_error { "error: " } else { "" };
    format!("{prefix}{}", call.result.text)
}

fn structured_result(call: &ToolCall) -> String {
    call.result.structured.as_ref().map(ToString::to_string).unwrap_or_default()
}

/// A passing trial may have no transcript, but always has the names of its calls.
fn by_tool_names(before: &Trial, after: &Trial) -> Option<Divergence> {
    for at in 0..before.calls.len().max(after.calls.len()) {
        let old = before.calls.get(at).map_or(NO_CALL, |call| &call.tool);
        let new = after.calls.get(at).map_or(NO_CALL, |call| &call.tool);
        if old != new {
            return Some(Divergence::new(DivergenceKind::Tool, at, None, old, new));
        }
    }
    None
}
