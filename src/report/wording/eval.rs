//! One eval in a line, and the evidence for one trial.

use super::verdict;
use crate::record::{
    Blame, Check, Entry, EvalId, EvalOutcome, Fault, JobOutcome, Origin, Replay, SCORE_NAMES, Scores, Status, ToolCall,
    Trial, Verdict,
};
use crate::report::document::{Block, Item, Line, Tone};
use crate::report::units;
use crate::stats::EvalStats;
use crate::support::text::{cut, excerpt};

const NAME_CHARS: usize = 200;
const EXCERPT_CHARS: usize = 240;
const COMMENTS_CHARS: usize = 600;
const MESSAGE_BYTES: usize = 4000;
const VALUE_BYTES: usize = 800;
/// A long conversation is shown by its start and its end.
const FIRST_STEPS: usize = 6;
const LAST_STEPS: usize = 10;

/// The eval's name, and its model where the name alone would repeat.
pub fn label(eval: &EvalOutcome, compares_models: bool) -> String {
    EvalId::of(eval, compares_models).to_string()
}

pub fn short_label(eval: &EvalOutcome, compares_models: bool) -> String {
    excerpt(&label(eval, compares_models), NAME_CHARS)
}

pub fn tone(eval: &EvalOutcome) -> Tone {
    if eval.is_hollow() {
        Tone::Bad
    } else if eval.status == Status::Passed && (eval.is_stale() || eval.ignores_results() || eval.has_low_scores()) {
        Tone::Warn
    } else {
        Tone::of(eval.status)
    }
}

/// The trial of which the judge thought least.
pub fn worst_judged(eval: &EvalOutcome) -> Option<(&Trial, &Verdict)> {
    let judged = eval.trials.iter().filter_map(|trial| Some((trial, trial.verdict.as_ref()?)));
    let rank = |verdict: &Verdict| (verdict.outcome.unwrap_or(JobOutcome::Done), verdict.contradicted.is_empty());
    judged.min_by(|(_, a), (_, b)| rank(a).cmp(&rank(b)).then(a.scores.lowest().total_cmp(&b.scores.lowest())))
}

pub fn lowest_score(eval: &EvalOutcome) -> Option<f64> {
    EvalStats::of(eval).lowest_score
}

/// An eval's line of progress: its name, then its details in falling order of importance.
pub fn eval_line(eval: &EvalOutcome, compares_models: bool) -> (Line, Vec<Line>) {
    let score = lowest_score(eval).map(|lowest| format!("lowest score {}", units::decimal(lowest)));
    let details = vec![remarks(eval), Tone::Muted.say(score.unwrap_or_default()), Tone::Muted.say(mean_duration(eval))];
    (tone(eval).mark() + " " + short_label(eval, compares_models), details)
}

/// Why an eval has its status, and what qualifies it.
pub fn remarks(eval: &EvalOutcome) -> Line {
    let reason = eval.telling_trial().filter(|trial| trial.status == eval.status).map(reason).unwrap_or_default();
    let replay = match eval.trials.iter().filter_map(|trial| trial.replay).max() {
        None => Line::default(),
        Some(Replay::Stale) => Tone::Warn.say("stale"),
        Some(_) if eval.trials.iter().any(|trial| trial.replay.is_none()) => Tone::Muted.say("partly replayed"),
        Some(_) => Tone::Muted.say("replayed"),
    };
    let hollow = Tone::Bad.say_if(eval.is_hollow(), "noticed no planted fault");
    let blind = Tone::Warn.say_if(eval.ignores_results(), "ignores the results");
    let judged = worst_judged(eval).map(|(_, worst)| verdict::in_brief(worst)).unwrap_or_default();
    Line::dotted([Tone::of(eval.status).say(reason), judged, tally(eval), hollow, blind, replay])
}

fn tally(eval: &EvalOutcome) -> Line {
    let passed = eval.passes();
    let failed = eval.count(Status::Failed);
    let errored = eval.count(Status::Errored);
    let counted = match (eval.trials.len(), eval.rated_trials()) {
        (..=1, _) => return Line::default(),
        (trials, 0) => format!("{trials} trials"),
        (_, decided) => format!("{passed}/{decided} trials passed"),
    };
    Line::dotted([
        Tone::Muted.say(counted),
        Tone::Warn.say_if(errored > 0, format!("{errored} errored")),
        Tone::Warn.say_if(passed > 0 && failed > 0, "flaky"),
    ])
}

/// Empty where nothing was timed.
pub fn mean_duration(eval: &EvalOutcome) -> String {
    let total: f64 = eval.trials.iter().map(|trial| trial.duration_ms).sum();
    if total > 0.0 { units::duration(total / eval.trials.len() as f64) } else { String::new() }
}

pub fn failed_checks(trial: &Trial) -> impl Iterator<Item = &Check> {
    trial.checks.iter().filter(|check| !check.passed)
}

/// The failed checks and the kind of error, in a few words.
pub fn reason(trial: &Trial) -> String {
    let mut parts: Vec<_> = failed_checks(trial).map(|check| check.name.as_str()).collect();
    parts.dedup();
    parts.extend(trial.fault.as_ref().map(culprit));
    excerpt(&parts.join(", "), EXCERPT_CHARS)
}

pub fn culprit(fault: &Fault) -> &'static str {
    match fault.blame {
        Blame::Server => "server error",
        Blame::Agent => "no answer",
        Blame::Provider => "provider error",
        Blame::Judge => "judge error",
        Blame::Suite => "suite or set-up error",
        Blame::System => "mcp-evals or machine error",
    }
}

pub fn message(fault: &Fault) -> Block {
    Block::Text(cut(fault.message.trim(), MESSAGE_BYTES).into())
}

pub fn comparison(check: &Check) -> Block {
    let value = |tone: Tone, text: &str| match text.trim() {
        "" => Tone::Muted.say("(empty)"),
        _ => tone.say(cut(text, VALUE_BYTES)),
    };
    let (wanted, found) = if check.passed { (Tone::Plain, Tone::Plain) } else { (Tone::Good, Tone::Bad) };
    Block::facts([("expected", value(wanted, &check.expected)), ("actual", value(found, &check.actual))])
}

/// The start of what the judge said.
pub fn comments(verdict: &Verdict) -> String {
    excerpt(&verdict.overall_comments, COMMENTS_CHARS)
}

pub fn score(value: f64) -> Line {
    let tone = match value {
        ..2.5 => Tone::Bad,
        ..3.5 => Tone::Warn,
        _ => Tone::Plain,
    };
    tone.say(units::decimal(value))
}

pub fn score_line(scores: Scores) -> Line {
    let named = SCORE_NAMES.into_iter().zip(scores.values());
    Line::join(named.map(|(name, value)| Line::from(format!("{name} ")) + score(value)), ", ")
}

/// What went wrong in a trial, then what led there.
pub fn evidence(trial: &Trial) -> Vec<Block> {
    let check = |check: &Check| Item { title: Tone::Strong.say(&check.name), body: vec![comparison(check)] };
    let fault = |fault: &Fault| Item { title: Tone::Strong.say(culprit(fault)), body: vec![message(fault)] };
    let faults = failed_checks(trial).map(check).chain(trial.fault.as_ref().map(fault));
    let mut facts = story(trial);
    if let Some(verdict) = &trial.verdict {
        facts.push(("scores".into(), score_line(verdict.scores)));
        facts.push(("judge".into(), excerpt(&verdict.overall_comments, VALUE_BYTES).into()));
    }
    facts.extend(trial.notes.iter().map(|note| ("note".into(), Tone::Warn.say(excerpt(note, VALUE_BYTES)))));
    facts.retain(|(_, value)| !value.is_empty());
    vec![Block::Facts(verdict::findings(trial)), Block::Items(faults.collect()), Block::Facts(facts)]
}

/// The prompts, calls and answers of a trial, in brief.
pub fn story(trial: &Trial) -> Vec<(String, Line)> {
    let mut steps = Vec::new();
    for transcript in trial.transcripts.read().iter() {
        let mut calls = 0;
        // The last call, and the number of the first of its repeats.
        let mut run: Option<(&ToolCall, usize)> = None;
        for (at, entry) in transcript.entries.iter().enumerate() {
            match (entry, run) {
                (Entry::Call(call), Some((last, first))) if is_repeat(call, last) => {
                    calls += 1;
                    steps.pop();
                    steps.push((format!("call {first}-{calls}"), exchange(call)));
                    continue;
                }
                (Entry::Call(call), _) => run = Some((call, calls + 1)),
                (Entry::Reply { .. }, _) => {}
                _ => run = None,
            }
            steps.push(match entry {
                Entry::Prompt { text } => ("prompt".into(), brief(text).into()),
                Entry::Reply { text, .. } if is_answer(&transcript.entries, at) => {
                    ("answer".into(), brief(text).into())
                }
                Entry::Reply { .. } => continue,
                Entry::Call(call) => {
                    calls += 1;
                    (format!("call {calls}"), exchange(call))
                }
                Entry::Step { phase, call } => (phase.as_str().into(), exchange(call)),
                Entry::ServerRequest { method, answer, .. } => {
                    let answer = Tone::Muted.say(format!("\n→ {}", brief(&answer.to_string())));
                    ("server".into(), Line::from(format!("asked for {}", brief(method))) + answer)
                }
            });
        }
    }
    let left_out = steps.len().saturating_sub(FIRST_STEPS + LAST_STEPS);
    if left_out > 1 {
        let gap = Tone::Muted.say(format!("{left_out} more steps"));
        steps.splice(FIRST_STEPS..FIRST_STEPS + left_out, [("…".into(), gap)]);
    }
    steps
}

fn is_repeat(call: &ToolCall, last: &ToolCall) -> bool {
    (&call.tool, &call.arguments, &call.result.text) == (&last.tool, &last.arguments, &last.result.text)
}

/// The reply at this place asked for no tool.
pub fn is_answer(entries: &[Entry], at: usize) -> bool {
    !matches!(entries.get(at + 1), Some(Entry::Call(_) | Entry::ServerRequest { .. }))
}

pub fn brief(text: &str) -> String {
    excerpt(text, EXCERPT_CHARS)
}

fn exchange(call: &ToolCall) -> Line {
    let result = match call.result.text.trim() {
        "" => call.result.structured.as_ref().map_or("(empty)".into(), |value| brief(&value.to_string())),
        text => brief(text),
    };
    let result = if call.result.origin == Some(Origin::Stub) {
        Tone::Muted.say(format!("→ stub: {result}"))
    } else if call.rejected {
        Tone::Bad.say(format!("→ not sent: {result}"))
    } else if call.result.is_held_back() {
        Tone::Muted.say("→ held back by `execute`, so the conversation ends")
    } else if call.result.is_error {
        Tone::Bad.say(format!("→ error: {result}"))
    } else {
        Tone::Muted.say(format!("→ {result}"))
    };
    Line::from(brief(&format!("{} {}", call.tool, call.arguments))) + "\n" + result
}
