//! The page around the parts. It is written piece by piece, so that no more than one eval's HTML is in memory.

use std::io::{self, Write};

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::blocks::class;
use super::links::Links;
use super::listing::{self, Listed};
use super::sections::{self, Outline};
use super::{advice, assets, charts, choice, evals, filters};
use crate::compare::Analysis;
use crate::record::{EvalOutcome, Run};
use crate::report::document::Document;
use crate::report::safe::visible;
use crate::report::wording;

const EVALS: &str = "Evals";
const MAX_LARGE_HEADLINE_BYTES: usize = 60;

pub fn write(out: &mut dyn Write, run: &Run, analysis: &Analysis) -> io::Result<()> {
    let document = wording::document(run, analysis);
    let outline = Outline::of(&document);
    let listed = listing::worst_first(run, analysis);
    let links = Links::new(run, listed.iter().map(|one| (one.eval, one.anchor.as_str())));
    let has_picks = !analysis.scorecard.confusion.is_empty();

    write!(out, "{}<html lang=\"en\">{}<body>", DOCTYPE.0, head(run, &document).0)?;
    put(out, &navigation(&outline, !listed.is_empty(), has_picks))?;
    writeln!(out, "<main>")?;
    put(out, &header(run, analysis, &document, &listed))?;
    for section in &outline.before_evals {
        put(out, &sections::card(section, &links))?;
    }
    if !listed.is_empty() {
        write_evals(out, run, analysis, &listed)?;
    }
    if has_picks {
        put(out, &choice::section(run, &analysis.scorecard.confusion, &links))?;
    }
    for section in &outline.after_evals {
        put(out, &sections::card(section, &links))?;
    }
    put(out, &sections::totals(&document, analysis))?;
    put(out, &labels_bar(run))?;
    writeln!(out, "</main></body></html>")
}

fn put(out: &mut dyn Write, markup: &Markup) -> io::Result<()> {
    writeln!(out, "{}", markup.0)
}

fn head(run: &Run, document: &Document) -> Markup {
    let style = assets::style();
    let script = assets::script();
    html! {
        head {
            meta charset="utf-8";
            meta http-equiv="Content-Security-Policy" content=(assets::security_policy(&style, &script));
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { (visible(&document.headline)) " · " (visible(&wording::brief(&run.subject))) }
            style { (PreEscaped(&style)) }
            // Here, so that a remembered theme holds from the first paint.
            script { (PreEscaped(&script)) }
        }
    }
}

/// `--report` knows a page of ours, which it may replace, by how this starts.
fn navigation(outline: &Outline, has_evals: bool, has_picks: bool) -> Markup {
    let link = |anchor: String, title: &str| html! { a href={ "#" (anchor) } { (sections::short_title(title)) } };
    html! {
        nav aria-label="Sections" {
            b { "mcp-evals" }
            div {
                @for section in &outline.before_evals { (link(sections::anchor_of(section), section.title)) }
                @if has_evals { (link(sections::anchor(EVALS), EVALS)) }
                @if has_picks { (link(sections::anchor(choice::TITLE), choice::TITLE)) }
                @for section in &outline.after_evals { (link(sections::anchor_of(section), section.title)) }
                (link(sections::anchor(sections::TOTALS), sections::TOTALS))
            }
            button #theme aria-label="Light / dark" title="Light / dark" {}
        }
    }
}

fn header(run: &Run, analysis: &Analysis, document: &Document, listed: &[Listed]) -> Markup {
    let tone = class(document.tone);
    html! {
        header {
            h1.wordy[document.headline.len() > MAX_LARGE_HEADLINE_BYTES] {
                span class={ "mark " (tone) } aria-hidden="true" { (document.tone.mark().text()) }
                span { (visible(&document.headline)) }
            }
            p.muted { (wording::origin(run)) }
            (charts::statuses(&run.evals))
            p #next class=(tone) { span { (advice::next_step(run, analysis, listed)) } }
        }
    }
}

fn write_evals(out: &mut dyn Write, run: &Run, analysis: &Analysis, listed: &[Listed]) -> io::Result<()> {
    write!(out, "<section id=\"{}\"><h2>{EVALS}</h2>", sections::anchor(EVALS))?;
    put(out, &filters::form(listed))?;
    write!(out, "<div class=\"sheet\">")?;
    if analysis.summary.scores.is_some() {
        put(out, &charts::tile_names())?;
    }
    writeln!(out, "<div id=\"list\" data-page=\"{}\">", evals::PAGE)?;
    for (index, one) in listed.iter().enumerate() {
        // A copy, so that the transcripts which this reads from disk do not stay in memory.
        let eval = one.eval.clone();
        put(out, &evals::entry(run, &Listed { eval: &eval, ..one.clone() }, index))?;
    }
    writeln!(out, "</div></div><button id=\"more\" hidden>Show more</button></section>")
}

/// The script shows it once a trial has a label. It starts with the labels that the run was judged against.
fn labels_bar(run: &Run) -> Markup {
    let trials = run.evals.iter().flat_map(EvalOutcome::all_trials);
    let given = trials.filter_map(|trial| Some((trial.id.clone(), serde_json::json!(trial.label?))));
    let given = serde_json::Value::Object(given.collect()).to_string();
    let report = format!("{} {}", run.started_at, wording::brief(&run.subject));
    html! {
        div #labels hidden data-report=(visible(&report)) data-given=(visible(&given)) {
            b #label-count {}
            span.muted { "Then run " code { "mcp-eval judge run.json --labels labels.json --only-missing" } }
            button #save-labels { "Save labels.json" }
        }
    }
}
