//! One trial: the conversation, and beside it the checks and the judge's findings.

use serde_json::Value;

use super::blocks::{blocks, each, line};
use super::charts;
use crate::record::{Check, Entry, Image, ToolCall, Transcript, Trial, Verdict};
use crate::report::document::{Block, Line, Tone};
use crate::report::safe::markup;
use crate::report::{units, wording};
use crate::support::text::cut;

/// Of any one text. A browser takes seconds to lay out megabytes, and the JSON report has them.
const MAX_TEXT_BYTES: usize = 64 * 1024;
const MAX_IMAGE_BYTES: usize = 1024 * 1024;
/// JSON that is longer than this is spread over lines.
const MAX_INLINE_JSON: usize = 72;

pub fn trial(trial: &Trial) -> String {
    let mut story = each(&trial.transcripts, transcript);
    if let Some(value) = &trial.returned {
        story += &format!(r#"<ol class="timeline">{}</ol>"#, step("aside", "Returned".into(), json(value)));
    }
    if story.is_empty() {
        story = r#"<p class="muted">No transcript.</p>"#.into();
    }
    format!(r#"<div class="trial"><div>{story}</div><aside>{}</aside></div>"#, judgement(trial))
}

fn text(tag: &str, text: &str) -> String {
    match text.trim() {
        "" => r#"<p class="muted">(empty)</p>"#.into(),
        _ => {
            // Only a long text scrolls, and so needs a place in the order of tabs.
            let scrolls =
                if text.len() > 1200 || text.lines().nth(16).is_some() { r#" class="long" tabindex="0""# } else { "" };
            format!("<{tag}{scrolls}>{}</{tag}>", markup(cut(text, MAX_TEXT_BYTES).trim_end()))
        }
    }
}

fn json(value: &Value) -> String {
    let compact = value.to_string();
    let spreads = (MAX_INLINE_JSON..MAX_TEXT_BYTES).contains(&compact.len());
    text("pre", &if spreads { format!("{value:#}") } else { compact })
}

fn folded(title: &str, html: String) -> String {
    format!("<details><summary>{title}</summary>{html}</details>")
}

fn step(class: &str, title: Line, body: String) -> String {
    format!(r#"<li class="{class}"><h3>{}</h3>{body}</li>"#, line(&title))
}

fn transcript(Transcript { system, entries, .. }: &Transcript) -> String {
    let mut calls = 0;
    let steps = each(entries.iter().enumerate(), |(at, entry)| match entry {
        Entry::Prompt { text: prompt } => step("prompt", "Prompt".into(), text("p", prompt)),
        Entry::Reply { text: said, reasoning, usage, duration_ms } => {
            let is_answer = wording::is_answer(entries, at);
            let figures = format!("  {} · {} tokens", units::duration(*duration_ms), units::grouped(usage.total()));
            let title = Line::from(if is_answer { "Answer" } else { "Agent" }) + Tone::Muted.say(figures);
            let thought = if reasoning.is_empty() { String::new() } else { folded("Reasoning", text("p", reasoning)) };
            let said = if is_answer || !said.trim().is_empty() { text("p", said) } else { String::new() };
            step(if is_answer { "answer" } else { "aside" }, title, thought + &said)
        }
        Entry::Call(made) => {
            calls += 1;
            call("call", format!("Call {calls}"), made)
        }
        Entry::Step { phase, call: made } => call("aside", phase.as_str().to_owned(), made),
        Entry::ServerRequest { method, params, answer } => step(
            "aside",
            Line::from("Server asked for ") + Tone::Code.say(method),
            json(params) + &result(json(answer)),
        ),
    });
    let instructions = if system.is_empty() { String::new() } else { folded("Instructions", text("p", system)) };
    format!(r#"{instructions}<ol class="timeline">{steps}</ol>"#)
}

fn result(html: String) -> String {
    format!(r#"<div class="result">{html}</div>"#)
}

fn call(class: &str, title: String, call: &ToolCall) -> String {
    let outcome = &call.result;
    let figures = format!("{} · {}", units::duration(call.duration_ms), units::bytes(outcome.text.len() as f64));
    let ending = match (call.rejected, outcome.is_error) {
        (true, _) => Tone::Bad.say("the agent's mistake, so not sent"),
        (_, true) => Line::dotted([Tone::Bad.say("error"), Tone::Muted.say(figures)]),
        _ => Tone::Muted.say(figures),
    };
    let structured = outcome.structured.as_ref().map(|value| folded("Structured content", json(value)));
    let returned = text("pre", &outcome.text) + &each(&outcome.images, image) + &structured.unwrap_or_default();
    let title = Line::from(title + "  ") + Tone::Code.say(wording::brief(&call.tool)) + "  " + ending;
    step(if outcome.is_error { "error" } else { class }, title, json(&call.arguments) + &result(returned))
}

/// The result's text already names an image that is not shown.
fn image(image @ Image { mime_type, base64 }: &Image) -> String {
    let is_base64 = || base64.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=\r\n".contains(&byte));
    if !image.is_common_format() || base64.len() / 4 * 3 > MAX_IMAGE_BYTES || !is_base64() {
        return String::new();
    }
    format!(r#"<img alt="An image from the tool" loading="lazy" src="data:{mime_type};base64,{base64}">"#)
}

fn panel(title: &str, html: String) -> String {
    if html.is_empty() { html } else { format!("<h3>{title}</h3>{html}") }
}

fn marked(holds: bool, name: &str) -> String {
    line(&(if holds { Tone::Good } else { Tone::Bad }.mark() + " " + name))
}

fn judgement(trial: &Trial) -> String {
    let fault = trial.fault.as_ref().map(|fault| panel(wording::culprit(fault), text("pre", &fault.message)));
    let check = |check: &Check| {
        let (open, name) = (if check.passed { "" } else { " open" }, marked(check.passed, &check.name));
        format!(
            r#"<details class="check"{open}><summary>{name}</summary>{}</details>"#,
            blocks(&[wording::comparison(check)])
        )
    };
    let notes = each(wording::notes_of(trial), |note| text("p", note));
    let [tokens, cost] = wording::spending(trial.usage, trial.judge_usage, trial.cost);
    let mut figures = vec![("time", units::duration(trial.duration_ms).into())];
    if (trial.usage + trial.judge_usage).total() > 0 {
        figures.extend([("tokens", tokens), ("cost", cost)]);
    }
    [
        fault.unwrap_or_default(),
        panel("Checks", each(&trial.checks, check)),
        panel("Notes", notes),
        panel("Judge", trial.verdict.as_ref().map(verdict).unwrap_or_default()),
        format!("<footer>{}</footer>", blocks(&[Block::facts(figures)])),
    ]
    .concat()
}

fn verdict(verdict: &Verdict) -> String {
    let given = |said: &str| if said.trim().is_empty() { String::new() } else { text("p", said) };
    let criteria = each(&verdict.criteria, |one| {
        format!(r#"<p>{}</p><div class="muted">{}</div>"#, marked(one.met, &one.criterion), given(&one.reason))
    });
    charts::bars(verdict.scores)
        + &given(&verdict.overall_comments)
        + &panel("Findings", given(&verdict.findings))
        + &panel("Criteria", criteria)
}
