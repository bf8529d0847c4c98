//! The page around the parts, and its security policy.

use std::io::{self, Write};

use base64::Engine;
use sha2::{Digest, Sha256};

use super::blocks::{blocks, class, each, line};
use super::{charts, evals};
use crate::compare::Analysis;
use crate::record::Run;
use crate::report::document::{Block, Limit, Section, Weight};
use crate::report::safe::markup;
use crate::report::wording;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// The list of evals has every eval, so no other section needs to.
const LIMIT: Limit = Limit::of(1000);

pub fn write(out: &mut dyn Write, run: &Run, analysis: &Analysis) -> io::Result<()> {
    let mut document = wording::document(run, analysis);
    // The list of evals opens with the failures, in full.
    document.sections.retain(|section| section.title != wording::FAILURES);
    // The charts show the scores.
    if let Block::Facts(totals) = &mut document.totals {
        totals.retain(|(label, _)| label != wording::SCORES);
    }
    let (before, after): (Vec<_>, Vec<_>) =
        document.sections.iter().partition(|section| section.weight == Weight::Vital);
    let list = (!run.evals.is_empty()).then_some("Evals");
    let titles =
        before.iter().map(|section| section.title).chain(list).chain(after.iter().map(|section| section.title));
    let links = each(titles, |title| format!(r##"<a href="#{}">{title}</a>"##, anchor(title)));
    // A browser hashes these after it has turned CRLF, which a checkout on Windows may bring, into LF.
    let [style, script] = [STYLE, SCRIPT].map(|source| source.replace("\r\n", "\n"));
    let [style_hash, script_hash] =
        [&style, &script].map(|source| base64::prelude::BASE64_STANDARD.encode(Sha256::digest(source)));
    write!(
        out,
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; img-src data:; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{headline} · {subject}</title>
<style>{style}</style>
</head>
<body>
<nav aria-label="Sections"><b>mcp-evals</b>{links}<button id="theme">Light / dark</button></nav>
<main>
<header>
<h1><span class="mark {tone}" aria-hidden="true">{mark}</span><span>{headline}</span></h1>
<p class="muted">{origin}</p>
{statuses}{totals}{scores}
</header>
"#,
        headline = markup(&document.headline),
        subject = markup(&wording::brief(&run.subject)),
        tone = class(document.tone),
        mark = document.tone.mark().text(),
        origin = line(&wording::origin(run)),
        statuses = charts::statuses(&analysis.summary),
        totals = blocks(std::slice::from_ref(&document.totals)),
        scores = charts::scores(analysis),
    )?;
    out.write_all(each(before, section).as_bytes())?;
    if let Some(title) = list {
        out.write_all(opening(title).as_bytes())?;
        evals::write(out, run, analysis)?;
        writeln!(out, "</section>")?;
    }
    writeln!(out, "{}</main>\n<script>{script}</script>\n</body>\n</html>", each(after, section))
}

fn anchor(title: &str) -> String {
    title.to_lowercase().replace(',', "").replace(' ', "-")
}

fn opening(title: &str) -> String {
    format!(r#"<section id="{}"><h2>{title}</h2>"#, anchor(title))
}

fn section(section: &Section) -> String {
    format!("{}<div class=\"card\">{}</div></section>\n", opening(section.title), blocks(&LIMIT.apply(&section.blocks)))
}
