//! The list of evals, with its filters.

use maud::{Markup, html};

use super::blocks::{blocks, class};
use super::{charts, timeline};
use crate::compare::Analysis;
use crate::record::{EvalOutcome, Mutant, Noticed, Run, Status, Trial};
use crate::report::document::{Block, Line, Tone};
use crate::report::safe::visible;
use crate::report::wording;
use crate::stats::EvalStats;

/// The rest start hidden, so that a browser need not lay them out. The script shows this many more at a time.
pub const PAGE: usize = 100;
const OPENED_FAILURES: usize = 3;

pub fn filters(analysis: &Analysis) -> Markup {
    let summary = &analysis.summary;
    html! {
        form #filters role="search" autocomplete="off" {
            div role="radiogroup" aria-label="Status" {
                (choice("all", "", summary.total))
                @for (status, evals) in summary.counts.by_status() {
                    (choice(status.as_str(), status.as_str(), evals))
                }
                (choice("flaky", "flaky", summary.flaky))
            }
            @if !analysis.models.is_empty() {
                select name="model" aria-label="Model" {
                    option value="" { "all models" }
                    @for (at, row) in analysis.models.iter().enumerate() {
                        option value=(model_tag(at)) { (visible(&row.model)) }
                    }
                }
            }
            input type="search" name="search" aria-label="Search" placeholder="Search names, calls and results  ( / )";
        }
    }
}

/// The empty tag matches every eval, and is chosen at first.
fn choice(name: &str, tag: &str, evals: usize) -> Markup {
    html! {
        @if evals > 0 {
            label {
                input type="radio" name="status" value=(tag) checked[tag.is_empty()];
                (name) " " span.muted { (evals) }
            }
        }
    }
}

fn model_tag(place: usize) -> String {
    format!("model{place}")
}

/// Each eval, the worst first. They are rendered one at a time, so that a large page is in memory only once.
pub fn entries(run: &Run, analysis: &Analysis) -> impl Iterator<Item = Markup> {
    let mut all: Vec<_> = run.evals.iter().zip(&analysis.evals).collect();
    all.sort_by_key(|(eval, stats)| rank(eval, stats));
    all.into_iter().enumerate().map(|(at, (eval, stats))| {
        let is_hidden = at >= PAGE;
        let is_open = at < OPENED_FAILURES && (eval.status == Status::Failed || run.evals.len() == 1);
        html! {
            details.eval data-tags=(tags(analysis, eval, stats)) hidden[is_hidden] open[is_open] {
                (row(run, eval))
                div.body {
                    // A browser that runs scripts skips over <noscript>; the script builds it once it is shown.
                    @if is_hidden { noscript { (body(eval, stats)) } } @else { (body(eval, stats)) }
                }
            }
            "\n"
        }
    })
}

fn rank(eval: &EvalOutcome, stats: &EvalStats) -> u8 {
    match eval.status {
        Status::Failed => 0,
        _ if eval.is_hollow() => 1,
        Status::Errored => 2,
        _ if stats.flaky => 3,
        _ => 4,
    }
}

/// What the filters match.
fn tags(analysis: &Analysis, eval: &EvalOutcome, stats: &EvalStats) -> String {
    let mut tags = vec![eval.status.as_str().to_owned()];
    if stats.flaky {
        tags.push("flaky".to_owned());
    }
    if let Some(place) = analysis.models.iter().position(|row| eval.model.as_ref() == Some(&row.model)) {
        tags.push(model_tag(place));
    }
    tags.join(" ")
}

fn mark(status: Status, tone: Tone) -> Markup {
    html! {
        span class={ "mark " (class(tone)) } role="img" aria-label=(status.as_str()) { (tone.mark().text()) }
    }
}

fn row(run: &Run, eval: &EvalOutcome) -> Markup {
    let name = wording::short_label(eval, run.compares_models());
    html! {
        summary {
            (mark(eval.status, wording::tone(eval)))
            span.name { b { (visible(&name)) } " " span.remarks { (wording::remarks(eval)) } }
            span.tiles {
                @if let Some(scores) = eval.scores() { (charts::tiles(scores)) }
            }
            span.time { (wording::mean_duration(eval)) }
        }
    }
}

fn body(eval: &EvalOutcome, stats: &EvalStats) -> Markup {
    let is_repeated = eval.trials.len() > 1;
    let reliability = if is_repeated { wording::reliability(stats.pass_rate, &stats.pass_k) } else { Line::default() };
    let telling = eval.telling_trial();
    html! {
        (blocks(&[Block::Text(Tone::Muted.say(&eval.description)), Block::Text(reliability)]))
        @for (number, trial) in (1..).zip(&eval.trials) {
            @if is_repeated {
                @let is_telling = telling.is_some_and(|telling| std::ptr::eq(telling, trial));
                (folded_trial(&format!("Trial {number}"), trial, is_telling))
            } @else {
                (timeline::trial(trial))
            }
        }
        @for (number, trial) in (1..).zip(&eval.extra_trials) {
            (folded_trial(&format!("Extra trial {number}"), trial, false))
        }
        @for mutant in &eval.mutants {
            @if mutant.noticed != Noticed::NotApplicable { (planted_fault(mutant)) }
        }
    }
}

fn folded_trial(name: &str, trial: &Trial, is_open: bool) -> Markup {
    let title = Line::dotted([name.into(), Tone::Muted.say(wording::reason(trial))]);
    html! {
        details.part open[is_open] {
            summary { (mark(trial.status, Tone::of(trial.status))) " " (title) }
            (timeline::trial(trial))
        }
    }
}

fn planted_fault(mutant: &Mutant) -> Markup {
    let name = format!("Planted fault: {}", mutant.mutation.label());
    html! {
        details.part {
            summary { (Line::dotted([name.into(), wording::noticed(mutant.noticed)])) }
            (timeline::trial(&mutant.trial))
        }
    }
}
