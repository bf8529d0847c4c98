//! Finds where an eval first went another way than in the baseline.

use serde::{Deserialize, Serialize};

use super::changes::contrast;
use crate::record::{EvalOutcome, Status, ToolCall, Trial, transcript};
use crate::support::varying::VaryingValues;

const NO_CALL: &str = "no call";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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

impl std::fmt::Display for Divergence {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (call, tool) = (self.call, self.tool.as_deref().unwrap_or_default());
        match self.kind {
            DivergenceKind::Tool => write!(out, "call {call} differs"),
            DivergenceKind::Arguments => write!(out, "call {call} ({tool}) had other arguments"),
            DivergenceKind::Result => write!(out, "call {call} ({tool}) got another result"),
            DivergenceKind::Answer => out.write_str("the same calls led to another answer"),
        }
    }
}

/// Sets the trial that best shows the change beside the most similar trial of the baseline that ended otherwise, so
/// that what already varied within the baseline is not taken for the cause.
pub fn find(before: &EvalOutcome, after: &EvalOutcome, worse: bool) -> Option<Divergence> {
    let goodness = |trial: &Trial| {
        let score = trial.verdict.as_ref().map_or(0.0, |verdict| verdict.scores.lowest());
        let rank = if trial.status == Status::Failed { score - 1000.0 } else { score };
        if worse { rank } else { -rank }
    };
    let ended = |trial: &&Trial| !matches!(trial.status, Status::Errored | Status::Skipped);
    let now = after.trials.iter().filter(ended).min_by(|a, b| goodness(a).total_cmp(&goodness(b)))?;
    let others = before.trials.iter().filter(ended).filter(|then| goodness(then) > goodness(now));
    let divergences: Option<Vec<_>> = others.map(|then| between(then, now)).collect();
    divergences?.into_iter().max_by_key(|divergence| (divergence.call, divergence.kind))
}

fn between(before: &Trial, after: &Trial) -> Option<Divergence> {
    if before.transcripts.is_empty() || after.transcripts.is_empty() {
        return by_tool_names(before, after);
    }
    fn calls(trial: &Trial) -> Vec<&ToolCall> {
        trial.transcripts.iter().flat_map(|transcript| transcript.calls()).collect()
    }
    fn answer(trial: &Trial) -> &str {
        trial.transcripts.last().map_or("", |last| transcript::answer(&last.entries))
    }
    let varying = |trial: &Trial| {
        let each = trial.transcripts.iter().zip(0..).flat_map(|(transcript, at)| {
            transcript.varying.iter().map(move |(name, value)| (format!("{at}.{name}"), value.clone()))
        });
        each.collect()
    };
    let renewed = VaryingValues::between(&varying(before), &varying(after));
    let (old, new) = (calls(before), calls(after));
    let in_calls =
        (0..old.len().max(new.len())).find_map(|at| in_call(&renewed, at, old.get(at).copied(), new.get(at).copied()));
    let (said, says) = (answer(before), answer(after));
    in_calls.or_else(|| {
        renewed.first_difference(said, says)?;
        Some(divergence(DivergenceKind::Answer, new.len(), None, &renewed.text(said), says))
    })
}

fn in_call(
    renewed: &VaryingValues,
    at: usize,
    before: Option<&ToolCall>,
    after: Option<&ToolCall>,
) -> Option<Divergence> {
    let Some((old, new)) = before.zip(after).filter(|(old, new)| old.tool == new.tool) else {
        let shown =
            |call: Option<&ToolCall>| call.map_or(NO_CALL.into(), |call| format!("{} {}", call.tool, call.arguments));
        return Some(divergence(DivergenceKind::Tool, at, None, &shown(before), &shown(after)));
    };
    let parts = |call: &ToolCall| {
        let mut arguments = call.arguments.clone();
        arguments.sort_all_objects();
        let text = format!("{}{}", if call.result.is_error { "error: " } else { "" }, call.result.text);
        [arguments.to_string(), text, call.result.structured.as_ref().map(ToString::to_string).unwrap_or_default()]
    };
    let kinds = [DivergenceKind::Arguments, DivergenceKind::Result, DivergenceKind::Result];
    let mut pairs = kinds.into_iter().zip(parts(old).into_iter().zip(parts(new)));
    let (kind, (before, after)) =
        pairs.find(|(_, (before, after))| renewed.first_difference(before, after).is_some())?;
    Some(divergence(kind, at, Some(&new.tool), &renewed.text(&before), &after))
}

/// A passing trial may have no transcript, but always has the names of its calls.
fn by_tool_names(before: &Trial, after: &Trial) -> Option<Divergence> {
    (0..before.calls.len().max(after.calls.len())).find_map(|at| {
        let [old, new] = [before, after].map(|trial| trial.calls.get(at).map_or(NO_CALL, |call| &call.tool));
        (old != new).then(|| divergence(DivergenceKind::Tool, at, None, old, new))
    })
}

fn divergence(kind: DivergenceKind, at: usize, tool: Option<&str>, before: &str, after: &str) -> Divergence {
    let (before, after) = contrast(before, after);
    Divergence { kind, call: at + 1, tool: tool.map(str::to_owned), before, after }
}
