//! An eval that got worse: the baseline's conversation beside this run's, with the differences marked.

use maud::{Markup, html};
use similar::{Algorithm, capture_diff_slices};

use super::difference::Difference;
use super::steps::{Step, steps};
use super::text::boxed_if_long;
use super::{json, timeline};
use crate::compare::Flip;
use crate::record::{Entry, EvalOutcome, Transcript};
use crate::report::safe::visible;
use crate::support::text::cut;
use crate::support::varying::VaryingValues;

/// The trial below has the whole of a text that did not change.
const MAX_UNCHANGED_BYTES: usize = 400;

/// One text of a step.
struct Part {
    /// Also its class in the style sheet.
    kind: &'static str,
    text: String,
}

/// A step of each run, or of one alone.
struct Row {
    before: Markup,
    after: Markup,
    differs: bool,
}

/// Empty where the comparison holds no earlier trial.
pub fn two_runs(eval: &EvalOutcome, flip: &Flip) -> Markup {
    let Some(earlier) = &flip.earlier else { return Markup::default() };
    let Some(trial) = eval.trials.get(earlier.compared_with) else { return Markup::default() };
    let rows = rows(&earlier.transcripts, trial.transcripts.load(), &earlier.varying_values(trial));
    let first_difference = rows.iter().position(|row| row.differs);
    html! {
        div.runs {
            div.heads {
                h3 { "Baseline  " span.muted { (flip.before) } }
                h3 {
                    "Now  " span.muted { (flip.after) }
                    @if eval.trials.len() > 1 { span.muted { " · trial " (earlier.compared_with + 1) } }
                }
            }
            @for (at, row) in rows.iter().enumerate() {
                div class=(if row.differs { "differs" } else { "same" }) {
                    div.before { (row.before) }
                    div.after {
                        @if first_difference == Some(at) { span.pill.bad { "first difference" } }
                        (row.after)
                    }
                }
            }
        }
        @if first_difference.is_none() { p.muted { "The two runs made the same calls, and gave the same answer." } }
    }
}

/// Calls of the same tool share a row, so that one call more or less does not set all later ones apart.
fn rows(before: &[Transcript], after: &[Transcript], varying: &VaryingValues) -> Vec<Row> {
    let (old, new) = (compared_steps(before), compared_steps(after));
    let old_kinds: Vec<_> = old.iter().map(kind).collect();
    let new_kinds: Vec<_> = new.iter().map(kind).collect();
    let mut rows = Vec::new();
    for operation in capture_diff_slices(Algorithm::Myers, &old_kinds, &new_kinds) {
        let (old, new) = (&old[operation.old_range()], &new[operation.new_range()]);
        rows.extend((0..old.len().max(new.len())).map(|at| row(old.get(at), new.get(at), varying)));
    }
    rows
}

/// What a model says on the way to a call differs in every run.
fn compared_steps(transcripts: &[Transcript]) -> Vec<Step<'_>> {
    let mut all = steps(transcripts);
    all.retain(|step| step.is_answer || !matches!(step.entry, Entry::Reply { .. }));
    all
}

fn kind<'a>(step: &'a Step) -> (&'a str, &'a str) {
    match step.entry {
        Entry::Call(call) => ("call", &call.tool),
        Entry::Step { call, .. } => (&step.name, &call.tool),
        Entry::ServerRequest { method, .. } => (&step.name, method),
        Entry::Prompt { .. } | Entry::Reply { .. } => (&step.name, ""),
    }
}

/// Steps of one kind have the same number of parts.
fn parts(step: &Step) -> Vec<Part> {
    let code = |kind, value| Part { kind, text: json::as_text(value) };
    match step.entry {
        Entry::Prompt { text } | Entry::Reply { text, .. } => vec![Part { kind: "said", text: text.clone() }],
        Entry::ServerRequest { params, answer, .. } => vec![code("sent", params), code("result", answer)],
        Entry::Call(call) | Entry::Step { call, .. } => {
            let result = &call.result;
            let text = result.json_text().map_or_else(|| result.text.clone(), |value| json::as_text(&value));
            let error = if result.is_error { "error: " } else { "" };
            let structured = result.structured.as_ref().filter(|value| result.json_text().as_ref() != Some(value));
            let mut arguments = call.arguments.clone();
            arguments.sort_all_objects();
            vec![
                Part { kind: "sent", text: json::as_text(&arguments) },
                Part { kind: "result", text: format!("{error}{text}") },
                Part { kind: "result", text: structured.map(json::as_text).unwrap_or_default() },
            ]
        }
    }
}

fn row(before: Option<&Step>, after: Option<&Step>, varying: &VaryingValues) -> Row {
    let (Some(old), Some(new)) = (before, after) else { return unlike_row(before, after) };
    if kind(old) != kind(new) {
        return unlike_row(before, after);
    }
    let mut row = Row { before: heading(old), after: heading(new), differs: false };
    for (old, new) in parts(old).iter().zip(&parts(new)) {
        let (before, after) = if varying.first_difference(&old.text, &new.text).is_some() {
            row.differs = true;
            let Difference { before, after } = Difference::of(&old.text, &new.text);
            (boxed_if_long(&old.text, part(old, &before)), boxed_if_long(&new.text, part(new, &after)))
        } else {
            (unmarked(old), unmarked(new))
        };
        row.before.0 += &before.0;
        row.after.0 += &after.0;
    }
    row
}

fn unlike_row(before: Option<&Step>, after: Option<&Step>) -> Row {
    let side = |step: Option<&Step>, title: fn(Markup) -> Markup| match step {
        Some(step) => html! { h3 { (title(timeline::title(step))) } @for one in parts(step) { (unmarked(&one)) } },
        None => html! { p.muted { "No such step." } },
    };
    Row {
        before: side(before, |title| html! { del { (title) } }),
        after: side(after, |title| html! { ins { (title) } }),
        differs: true,
    }
}

fn heading(step: &Step) -> Markup {
    html! { h3 { (timeline::title(step)) } }
}

fn unmarked(one: &Part) -> Markup {
    part(one, &html! { (visible(&cut(&one.text, MAX_UNCHANGED_BYTES))) })
}

fn part(part: &Part, body: &Markup) -> Markup {
    html! {
        @if !part.text.is_empty() {
            div class=(part.kind) {
                @if part.kind == "said" { p.text { (body) } } @else { pre.text { (body) } }
            }
        }
    }
}
