//! The conversation of one trial, with a mark on each step that broke a check or shows a claim to be false.

use std::collections::HashMap;

use indexmap::IndexSet;
use maud::{Markup, html};

use super::json::json;
use super::steps::{ShownTrial, Step};
use super::text::{enlargeable, folded, is_blank, preformatted, prose};
use crate::record::{Entry, Image, Origin, ToolCall, ToolResult};
use crate::report::document::{Line, Tone};
use crate::report::safe::visible;
use crate::report::{units, wording};

const MAX_IMAGE_BYTES: usize = 1024 * 1024;

pub fn timeline(shown: &ShownTrial) -> Markup {
    let trial = shown.trial;
    let flags = flags(shown);
    html! {
        @for (at, transcript) in trial.transcripts.load().iter().enumerate() {
            @if !transcript.system.is_empty() { (folded("Instructions", &prose(&transcript.system))) }
            ol.timeline {
                @for one in shown.steps.iter().filter(|step| step.transcript == at) {
                    (step(one, shown.anchor, flags.get(&one.index)))
                }
            }
        }
        @if let Some(value) = &trial.returned {
            ol.timeline { li.aside { h3 { "Returned" } (json(value)) } }
        } @else if trial.transcripts.is_empty() {
            p.muted { "No transcript." }
        }
    }
}

/// What is held against each step, by its place.
fn flags(shown: &ShownTrial) -> HashMap<usize, IndexSet<String>> {
    let mut flags = HashMap::<_, IndexSet<_>>::new();
    for check in &shown.trial.checks {
        for step in shown.causes(check) {
            flags.entry(step.index).or_default().insert(format!("broke {}", wording::brief(&check.name)));
        }
    }
    for claim in shown.trial.verdict.iter().flat_map(|verdict| &verdict.contradicted) {
        if let Some(step) = shown.judged_call(claim.call) {
            flags.entry(step.index).or_default().insert("contradicts the answer".to_owned());
        }
    }
    flags
}

fn step(step: &Step, trial_anchor: &str, flags: Option<&IndexSet<String>>) -> Markup {
    let class = match step.entry {
        Entry::Call(call) | Entry::Step { call, .. } if call.result.is_error => "error",
        Entry::Call(_) => "call",
        Entry::Prompt { .. } => "prompt",
        _ if step.is_answer => "answer",
        _ => "aside",
    };
    html! {
        li.(class).flagged[flags.is_some()] id=(step.anchor(trial_anchor)) {
            h3 {
                (title(step)) "  " (figures(step.entry))
                @for flag in flags.into_iter().flatten() { " " span.pill.bad { (visible(flag)) } }
            }
            (body(step))
        }
    }
}

pub fn title(step: &Step) -> Markup {
    let subject = match step.entry {
        Entry::Call(call) | Entry::Step { call, .. } => Some(&call.tool),
        Entry::ServerRequest { method, .. } => Some(method),
        Entry::Prompt { .. } | Entry::Reply { .. } => None,
    };
    html! {
        (step.name)
        @if let Some(subject) = subject { "  " code.text { (visible(&wording::brief(subject))) } }
    }
}

fn figures(entry: &Entry) -> Line {
    match entry {
        Entry::Reply { usage, duration_ms, .. } => {
            let tokens = Tone::Muted.say_if(usage.total() > 0, format!("{} tokens", units::grouped(usage.total())));
            Line::dotted([Tone::Muted.say(units::duration(*duration_ms)), tokens])
        }
        Entry::Call(call) | Entry::Step { call, .. } => call_figures(call),
        Entry::Prompt { .. } | Entry::ServerRequest { .. } => Line::default(),
    }
}

fn call_figures(call: &ToolCall) -> Line {
    let result = &call.result;
    if result.origin == Some(Origin::Stub) {
        return Line::dotted([Tone::Bad.say_if(result.is_error, "error"), Tone::Info.say("answered by a stub")]);
    }
    if call.rejected {
        return Tone::Bad.say("the agent's mistake, so not sent");
    }
    if result.is_held_back() {
        return Tone::Info.say("held back by `execute`, so the conversation ends");
    }
    Line::dotted([
        Tone::Bad.say_if(result.is_error, "error"),
        Tone::Muted.say(call.via.as_ref().map(|outer| format!("through {}", outer.tool)).unwrap_or_default()),
        Tone::Info.say_if(result.origin == Some(Origin::OtherServer), "answered by another server"),
        Tone::Muted.say(units::duration(call.duration_ms)),
        // The text gives the size of each image.
        Tone::Muted.say_if(result.images.is_empty(), units::bytes(result.text.len() as f64)),
    ])
}

fn body(step: &Step) -> Markup {
    match step.entry {
        Entry::Prompt { text } => prose(text),
        Entry::Reply { text, reasoning, .. } => html! {
            @if !reasoning.is_empty() { (folded("Reasoning", &prose(reasoning))) }
            @if step.is_answer || !is_blank(text) { (prose(text)) }
        },
        Entry::Call(call) | Entry::Step { call, .. } => html! { (json(&call.arguments)) (result(&call.result)) },
        Entry::ServerRequest { params, answer, .. } => html! { (json(params)) div.result { (json(answer)) } },
    }
}

fn result(result: &ToolResult) -> Markup {
    html! {
        div.result {
            @match result.json_text() {
                Some(value) => { (json(&value)) }
                None => { (preformatted(&result.text)) }
            }
            // The result's text already names an image that is not shown.
            @for one in result.images.iter().filter(|image| can_show(image)) { (image(one)) }
            @if let Some(value) = &result.structured { (folded("Structured content", &json(value))) }
        }
    }
}

fn image(image: &Image) -> Markup {
    enlargeable(&html! {
        img alt="An image from the tool" loading="lazy" src={ "data:" (image.mime_type) ";base64," (image.base64) };
    })
}

fn can_show(image: &Image) -> bool {
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=\r\n".contains(&byte);
    image.is_common_format() && image.bytes() <= MAX_IMAGE_BYTES && image.base64.bytes().all(is_base64)
}
