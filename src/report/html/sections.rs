//! Where the shared document's sections stand in the page, and how much of each is unfolded.

use maud::{Markup, html};

use super::blocks::{blocks, linked_blocks, more};
use super::charts;
use super::links::{Links, slug};
use crate::compare::Analysis;
use crate::report::document::{Block, Document, Limit, Section, SectionKind, Weight, present};
use crate::report::wording;

pub const TOTALS: &str = "Totals";
/// The next step links to it.
pub const BASELINE_ANCHOR: &str = "baseline";
/// The list of evals has every eval, so no other section needs to.
pub const LIMIT: Limit = Limit::of(1000);

/// A section that opens with its conclusion. The rest is folded, so that the evals start on the first screen.
struct Summarised {
    kind: SectionKind,
    unfolded_blocks: usize,
    rest: &'static str,
}

const SUMMARISED: [Summarised; 2] = [
    Summarised { kind: SectionKind::Baseline, unfolded_blocks: 2, rest: "The evals that moved, and the figures" },
    Summarised { kind: SectionKind::Models, unfolded_blocks: 1, rest: "The figures of each model" },
];

pub struct Outline<'a> {
    pub before_evals: Vec<&'a Section>,
    pub after_evals: Vec<&'a Section>,
}

impl<'a> Outline<'a> {
    /// The list of evals opens with the failures, or with an audit's weakest evals, and says more about them.
    pub fn of(document: &'a Document) -> Self {
        let kept = document.sections.iter().filter(|section| section.kind != SectionKind::Failures);
        let (before_evals, after_evals) =
            kept.partition(|section| section.weight == Weight::Vital && section.kind != SectionKind::Audit);
        Self { before_evals, after_evals }
    }
}

pub fn anchor(title: &str) -> String {
    slug(title)
}

pub fn anchor_of(section: &Section) -> String {
    if section.kind == SectionKind::Baseline { BASELINE_ANCHOR.into() } else { anchor(section.title) }
}

pub fn short_title(title: &str) -> &str {
    title.split_once(',').map_or(title, |(start, _)| start)
}

pub fn card(section: &Section, links: &Links) -> Markup {
    let summarised = SUMMARISED.iter().find(|one| one.kind == section.kind);
    let unfolded = summarised.map_or(usize::MAX, |one| one.unfolded_blocks).min(section.blocks.len());
    let (first, rest) = section.blocks.split_at(unfolded);
    html! {
        section id=(anchor_of(section)) {
            h2 { (section.title) }
            div.card {
                (linked_blocks(&LIMIT.apply(first), links))
                @if let Some(summarised) = summarised.filter(|_| present(rest).next().is_some()) {
                    (more(summarised.rest, &linked_blocks(&LIMIT.apply(rest), links)))
                }
            }
        }
    }
}

pub fn totals(document: &Document, analysis: &Analysis) -> Markup {
    let mut totals = document.totals.clone();
    // The charts show the scores.
    if let Block::Facts(facts) = &mut totals {
        facts.retain(|(label, _)| label != wording::SCORES);
    }
    html! {
        section id=(anchor(TOTALS)) {
            h2 { (TOTALS) }
            div.card { (blocks(&[totals])) }
            (charts::scores(analysis))
        }
    }
}
