//! One eval in the list: its row, and beneath it its trials.

use std::borrow::Cow;

use maud::{Markup, html};

use super::blocks::{blocks, class};
use super::links::trial_anchor;
use super::listing::{Concern, Listed};
use super::steps::ShownTrial;
use super::text::{is_blank, prose};
use super::{advice, charts, filters, judgement, timeline, two_runs};
use crate::record::{EvalKind, EvalOutcome, Mutant, Noticed, Run, Status, Trial};
use crate::report::document::{Block, Line, Tone};
use crate::report::safe::visible;
use crate::report::wording;
use crate::support::text::count;

/// The rest start hidden, so that a browser need not lay them out. The script shows this many more at a time.
pub const PAGE: usize = 100;

/// `place` is its place in the list.
pub fn entry(run: &Run, one: &Listed, index: usize) -> Markup {
    let is_hidden = index >= PAGE;
    // Evals on which models disagree stay closed, so that their rows stand together.
    let is_failure = matches!(one.concern(), Concern::Broke | Concern::Failed) && !one.is_contested;
    let is_open = index == 0 && (is_failure || run.evals.len() == 1);
    html! {
        details.eval id=(one.anchor) data-choices=(filters::choices(one)) hidden[is_hidden] open[is_open] {
            (row(one))
            div.body {
                // A browser that runs scripts skips over <noscript>; the script builds it once it is shown.
                @if is_hidden { noscript { (body(one)) } } @else { (body(one)) }
            }
        }
    }
}

fn mark(status: Status, tone: Tone) -> Markup {
    html! {
        span class={ "mark " (class(tone)) } role="img" aria-label=(status.as_str()) { (tone.mark().text()) }
    }
}

fn row(one: &Listed) -> Markup {
    let eval = one.eval;
    let has_notes = eval.trials.iter().any(|trial| !trial.notes.is_empty());
    let remarks = Line::dotted([
        wording::remarks(eval),
        Tone::Warn.say(one.excuse.unwrap_or_default()),
        Tone::Info.say_if(has_notes, "has notes"),
    ]);
    html! {
        summary {
            (mark(eval.status, wording::tone(eval)))
            span.name {
                b.text { (visible(&one.label)) } " "
                @if let Some(flip) = one.flip {
                    span.pill.(if one.got_worse() { "bad" } else { "good" }) title={ "Baseline: " (flip.before) } {
                        (flip.direction.label())
                    }
                    " "
                }
                @if one.is_contested { span.pill.warn { "models disagree" } " " }
                span.remarks { (remarks) }
                @if let Some(addition) = advice::what_to_add(eval) { span.addition { (addition) } }
            }
            span.matches {}
            span.tiles {
                @if let Some(scores) = eval.scores() { (charts::tiles(scores)) }
            }
            span.time { (wording::mean_duration(eval)) }
        }
    }
}

/// A report of 3.0.0 has no ids. These are the ones that `mcp-eval judge` will give its trials.
fn with_ids(eval: &EvalOutcome) -> Cow<'_, EvalOutcome> {
    let mut eval = Cow::Borrowed(eval);
    if eval.all_trials().any(|trial| trial.id.is_empty()) {
        eval.to_mut().give_trials_ids();
    }
    eval
}

fn body(one: &Listed) -> Markup {
    let eval = &*with_ids(one.eval);
    let compared = one.flip.and_then(|flip| eval.trials.get(flip.earlier.as_ref()?.compared_with));
    let opened = compared.or(eval.telling_trial());
    html! {
        @if !is_blank(&eval.description) { div.muted { (prose(&eval.description)) } }
        @if let Some(flip) = one.flip { (two_runs::two_runs(eval, flip)) }
        @if let [only] = eval.trials.as_slice() {
            @let anchor = trial_anchor(&one.anchor, 0);
            div id=(anchor) { (trial(eval, only, &anchor, true)) }
        } @else {
            (blocks(&[Block::Text(wording::reliability(one.stats.pass_rate, &one.stats.pass_k))]))
            @for (index, each) in eval.trials.iter().enumerate() {
                @let is_open = opened.is_some_and(|opened| std::ptr::eq(opened, each));
                (folded_trial(eval, each, &format!("Trial {}", index + 1), &trial_anchor(&one.anchor, index), is_open))
            }
        }
        (extra_trials(eval, &one.anchor))
        @for (number, mutant) in (1..).zip(&eval.mutants) {
            @if mutant.noticed != Noticed::NotApplicable {
                (planted_fault(eval, mutant, &format!("{}.fault-{number}", one.anchor)))
            }
        }
    }
}

/// `is_own` tells a trial of the eval from one with a planted fault, which takes no label.
fn trial(eval: &EvalOutcome, trial: &Trial, anchor: &str, is_own: bool) -> Markup {
    let shown = ShownTrial::new(trial, anchor);
    let can_be_judged = eval.kind != EvalKind::Call && !trial.transcripts.is_empty() && trial.repeat_of.is_none();
    html! {
        div.trial {
            div { (timeline::timeline(&shown)) }
            aside {
                (judgement::judgement(eval, &shown))
                @if is_own && can_be_judged { (judgement::label_buttons(trial)) }
            }
        }
    }
}

fn folded_trial(eval: &EvalOutcome, one: &Trial, name: &str, anchor: &str, is_open: bool) -> Markup {
    let title = Line::dotted([name.into(), Tone::Muted.say(wording::reason(one))]);
    html! {
        details.part id=(anchor) open[is_open] {
            summary { (mark(one.status, Tone::of(one.status))) " " (title) }
            (trial(eval, one, anchor, true))
        }
    }
}

fn extra_trials(eval: &EvalOutcome, eval_anchor: &str) -> Markup {
    let extra = &eval.extra_trials;
    let failed = extra.iter().filter(|trial| trial.status == Status::Failed).count();
    html! {
        @if !extra.is_empty() {
            details.part.extra open[extra.iter().any(Trial::has_hard_failure)] {
                summary {
                    b { (count(extra.len(), "extra trial")) ", " (failed) " failed" }
                    span.muted { " · run for the comparison with the baseline, and in no rate" }
                }
                @for (at, one) in extra.iter().enumerate() {
                    @let anchor = trial_anchor(eval_anchor, eval.trials.len() + at);
                    @let source = wording::repeated(one);
                    (folded_trial(eval, one, &format!("Extra trial {}{source}", at + 1), &anchor, false))
                }
            }
        }
    }
}

fn planted_fault(eval: &EvalOutcome, mutant: &Mutant, anchor: &str) -> Markup {
    let name = format!("Planted fault: {}", mutant.mutation.label());
    html! {
        details.part id=(anchor) {
            summary { (Line::dotted([name.into(), wording::noticed(mutant.noticed)])) }
            (trial(eval, &mutant.trial, anchor, false))
        }
    }
}
