//! The page around the parts, and its security policy.

use std::io::{self, Write};

use base64::Engine;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::blocks::{blocks, class};
use super::{charts, evals};
use crate::compare::Analysis;
use crate::record::Run;
use crate::report::document::{Block, Document, Limit, Section, Weight};
use crate::report::safe::visible;
use crate::report::wording;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const EVALS: &str = "Evals";
/// The list of evals has every eval, so no other section needs to.
const LIMIT: Limit = Limit::of(1000);

pub fn write(out: &mut dyn Write, run: &Run, analysis: &Analysis) -> io::Result<()> {
    out.write_all(page(run, analysis).into_string().as_bytes())
}

fn page(run: &Run, analysis: &Analysis) -> Markup {
    let document = document(run, analysis);
    let (vital, others): (Vec<_>, Vec<_>) =
        document.sections.iter().partition(|section| section.weight == Weight::Vital);
    let has_evals = !run.evals.is_empty();
    // A browser hashes these after it has turned CRLF, which a checkout on Windows may bring, into LF.
    let style = STYLE.replace("\r\n", "\n");
    let script = SCRIPT.replace("\r\n", "\n");
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(security_policy(&style, &script));
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (visible(&document.headline)) " · " (visible(&wording::brief(&run.subject))) }
                style { (PreEscaped(&style)) }
            }
            body {
                nav aria-label="Sections" {
                    b { "mcp-evals" }
                    @for section in &vital { (link(section.title)) }
                    @if has_evals { (link(EVALS)) }
                    @for section in &others { (link(section.title)) }
                    button #theme { "Light / dark" }
                }
                "\n"
                main {
                    "\n" (header(run, analysis, &document)) "\n"
                    @for section in &vital { (card(section)) "\n" }
                    @if has_evals {
                        section id=(anchor(EVALS)) {
                            h2 { (EVALS) }
                            (evals::filters(analysis))
                            div #list data-page=(evals::PAGE) {
                                @for entry in evals::entries(run, analysis) { (entry) }
                            }
                            p.paging { span #count role="status" {} " " button #more hidden { "Show more" } }
                        }
                        "\n"
                    }
                    @for section in &others { (card(section)) "\n" }
                }
                "\n"
                script { (PreEscaped(&script)) }
            }
        }
        "\n"
    }
}

/// The shared document, less what the page shows in its own way.
fn document(run: &Run, analysis: &Analysis) -> Document {
    let mut document = wording::document(run, analysis);
    // The list of evals opens with the failures, in full.
    document.sections.retain(|section| section.title != wording::FAILURES);
    // The charts show the scores.
    if let Block::Facts(totals) = &mut document.totals {
        totals.retain(|(label, _)| label != wording::SCORES);
    }
    document
}

/// Allows this style sheet, this script and inline images, and nothing else.
fn security_policy(style: &str, script: &str) -> String {
    let hash = |source: &str| base64::prelude::BASE64_STANDARD.encode(Sha256::digest(source));
    format!(
        "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; img-src data:; base-uri 'none'; \
         form-action 'none'",
        hash(style),
        hash(script)
    )
}

fn header(run: &Run, analysis: &Analysis, document: &Document) -> Markup {
    html! {
        header {
            "\n"
            h1 {
                span class={ "mark " (class(document.tone)) } aria-hidden="true" { (document.tone.mark().text()) }
                span { (visible(&document.headline)) }
            }
            "\n"
            p.muted { (wording::origin(run)) }
            "\n"
            (charts::statuses(&analysis.summary))
            (blocks(std::slice::from_ref(&document.totals)))
            (charts::scores(analysis))
            "\n"
        }
    }
}

fn anchor(title: &str) -> String {
    title.to_lowercase().replace(',', "").replace(' ', "-")
}

fn link(title: &str) -> Markup {
    html! { a href={ "#" (anchor(title)) } { (title) } }
}

fn card(section: &Section) -> Markup {
    html! {
        section id=(anchor(section.title)) {
            h2 { (section.title) }
            div.card { (blocks(&LIMIT.apply(&section.blocks))) }
        }
    }
}
