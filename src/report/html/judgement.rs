//! What stands beside a trial's conversation: its checks, the judge's evidence, notes, and the reader's own label.

use std::sync::LazyLock;

use maud::{Markup, Render, html};
use regex::Regex;

use super::blocks::blocks;
use super::charts;
use super::steps::{ShownTrial, Step};
use super::text::{folded, is_blank, preformatted, prose};
use crate::agent::hosts::HostChoice;
use crate::record::{Check, EvalOutcome, JobOutcome, Opinion, Trial, Verdict};
use crate::report::document::{Block, Line, Span, Tone};
use crate::report::safe::visible;
use crate::report::{units, wording};

const MAX_LINKED_STEPS: usize = 10;

pub fn judgement(eval: &EvalOutcome, shown: &ShownTrial) -> Markup {
    let trial = shown.trial;
    let host = eval.model.as_deref().and_then(HostChoice::parse).map(|host| host.title());
    let notes: Vec<_> = wording::notes_of(trial).collect();
    let (passed, failed): (Vec<_>, Vec<_>) = trial.checks.iter().partition(|check| check.passed);
    html! {
        @if let Some(fault) = &trial.fault {
            h3 { (wording::culprit(fault)) }
            (preformatted(&fault.message))
        }
        @if !trial.checks.is_empty() {
            h3 { "Checks" }
            @for one in failed.iter().chain(&passed) { (check(one, shown)) }
        }
        (findings(shown))
        @if !notes.is_empty() {
            h3 { "Notes" @if let Some(host) = host { " on the run in " (host) } }
            div.notes { @for note in notes { (prose(note)) } }
        }
        @if let Some(given) = &trial.verdict {
            h3 { "Judge" @if given.outcome == Some(JobOutcome::Done) { "  " span.good { "the job was done" } } }
            (verdict(given, shown))
        }
        @for one in &trial.opinions { (opinion(one, shown)) }
        footer { (blocks(&[expenses(trial, host)])) }
    }
}

/// The script keeps the labels, and writes the file for `mcp-eval judge --labels`.
pub fn label_buttons(trial: &Trial) -> Markup {
    html! {
        div.label role="group" aria-label="Your label" data-trial=(visible(&trial.id)) {
            span.muted { "This trial should" }
            button.good value="pass" aria-pressed="false" { "pass" }
            button.bad value="fail" aria-pressed="false" { "fail" }
        }
    }
}

fn link(step: &Step, shown: &ShownTrial) -> Markup {
    html! { a href={ "#" (step.anchor(shown.anchor)) } { (step.name) } }
}

fn call_link(number: usize, shown: &ShownTrial) -> Markup {
    shown.judged_call(number).map_or_else(|| html! { "call " (number) }, |step| link(step, shown))
}

fn check(check: &Check, shown: &ShownTrial) -> Markup {
    let causes = shown.causes(check);
    html! {
        details.check open[!check.passed] {
            summary { (marked(check.passed, &check.name)) }
            (blocks(&[wording::comparison(check)]))
            @if !causes.is_empty() {
                p.causes {
                    "broken by "
                    @for (at, step) in causes.iter().take(MAX_LINKED_STEPS).enumerate() {
                        @if at > 0 { ", " }
                        (link(step, shown))
                    }
                    @if causes.len() > MAX_LINKED_STEPS { " and " (causes.len() - MAX_LINKED_STEPS) " more" }
                }
            }
        }
    }
}

fn findings(shown: &ShownTrial) -> Markup {
    let facts = wording::judge_findings(shown.trial);
    html! {
        @if !facts.is_empty() {
            h3 { "What the judge found" }
            dl.findings {
                @for (label, value) in &facts {
                    div { dt { (label) } dd { @for span in &value.0 { (finding_part(span, shown)) } } }
                }
            }
        }
    }
}

/// In a finding, only our own words are muted, so a call's number there is never part of a quotation.
fn finding_part(span: &Span, shown: &ShownTrial) -> Markup {
    static CALL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)^(.*)call (\d+)(.*)$").expect("a fixed pattern"));
    if span.tone != Tone::Muted {
        return html! { span.text { (span) } };
    }
    if let Some((_, [before, number, after])) = CALL.captures(&span.text).map(|found| found.extract())
        && let Ok(number) = number.parse()
    {
        return html! { span.muted { (visible(before)) (call_link(number, shown)) (visible(after)) } };
    }
    span.render()
}

fn verdict(verdict: &Verdict, shown: &ShownTrial) -> Markup {
    let needs = html! {
        @for need in &verdict.needs {
            p {
                (marked(need.met, &wording::brief(&need.need)))
                @if let Some(number) = need.call { span.muted { " · " (call_link(number, shown)) } }
            }
        }
    };
    let met = verdict.needs.iter().filter(|need| need.met).count();
    html! {
        (charts::bars(verdict.scores))
        @if !is_blank(&verdict.overall_comments) { (prose(&verdict.overall_comments)) }
        @if !is_blank(&verdict.findings) { (prose(&verdict.findings)) }
        @for one in &verdict.criteria {
            p { (marked(one.met, &one.criterion)) }
            @if !is_blank(&one.reason) { div.reason { (prose(&one.reason)) } }
        }
        @if !verdict.needs.is_empty() { (folded(&format!("Needs: {met} of {} met", verdict.needs.len()), &needs)) }
    }
}

fn opinion(opinion: &Opinion, shown: &ShownTrial) -> Markup {
    let body = html! {
        @if let Some(given) = &opinion.verdict { (verdict(given, shown)) } @else { p.muted { "No verdict." } }
        @if let Some(fault) = &opinion.fault { (preformatted(&fault.message)) }
    };
    folded(&format!("Another judge: {}", visible(&wording::brief(&opinion.judge))), &body)
}

fn expenses(trial: &Trial, host: Option<&str>) -> Block {
    let mut facts = vec![
        ("host", host.unwrap_or_default().into()),
        ("model", wording::brief(&trial.host_models.join(", ")).into()),
        ("time", units::duration(trial.duration_ms).into()),
    ];
    if (trial.usage + trial.judge_usage).total() > 0 {
        let [tokens, cost] = wording::spending(trial.usage, trial.judge_usage, trial.cost);
        facts.extend([("tokens", tokens), ("cost", cost)]);
    }
    facts.push(("id", Tone::Code.say(wording::brief(&trial.id))));
    Block::facts(facts)
}

fn marked(holds: bool, name: &str) -> Markup {
    let tone = if holds { Tone::Good } else { Tone::Bad };
    html! { (tone.mark()) " " span.text { (Line::from(name)) } }
}
