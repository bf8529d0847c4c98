//! Which tool the agent picked first for which: the worst pairs, the matrix, and each tool's precision and recall.

use std::collections::HashMap;

use maud::{Markup, html};

use super::blocks::{linked_blocks, more, split_long};
use super::links::Links;
use super::matrix::{self, NOT_RECORDED};
use super::sections::{LIMIT, anchor};
use crate::record::Run;
use crate::report::document::{Block, Line, Table, Tone, figures, words};
use crate::report::safe::visible;
use crate::report::units::percent;
use crate::report::wording::{self, NO_TOOL, brief};
use crate::stats::{Confusion, Mistake, ToolPicks};
use crate::support::text::count;

pub const TITLE: &str = "Tool choice";
const UNFOLDED_MISTAKES: usize = 5;
const UNFOLDED_TOOLS: usize = 10;

pub fn section(run: &Run, by_model: &[Confusion], links: &Links) -> Markup {
    html! {
        section id=(anchor(TITLE)) {
            h2 { (TITLE) }
            @for confusion in by_model { (card(run, confusion, links)) }
        }
    }
}

fn card(run: &Run, confusion: &Confusion, links: &Links) -> Markup {
    let Confusion { model, picks, right, mistakes, .. } = confusion;
    let figures = html! {
        (matrix::of(confusion))
        h3 { "Each tool" }
        p.muted {
            "Recall is how often a tool was picked when it was expected; precision, how often it was expected when it \
             was picked. Neither looks at arguments."
            @if mistakes.iter().any(|mistake| mistake.picked.is_none()) {
                " This report does not name the wrong picks, so it has no precision."
            }
        }
        (folded_table(tool_table(confusion), UNFOLDED_TOOLS, links))
    };
    html! {
        div.card.choice {
            p {
                @if let Some(model) = model { b { (visible(&brief(model))) } ": " }
                (right) " of " (count(*picks, "first pick")) " right (" (percent(*right as f64 / *picks as f64)) ")"
            }
            @if mistakes.is_empty() {
                (more("The figures of each tool", &figures))
            } @else {
                h3 { "The worst pairs" }
                (folded_table(mistake_table(run, confusion), UNFOLDED_MISTAKES, links))
                (figures)
            }
        }
    }
}

fn folded_table(table: Block, unfolded: usize, links: &Links) -> Markup {
    let Block::Table(Table { columns, rows }) = table else { return Markup::default() };
    let part = |rows: &[Vec<Line>]| {
        linked_blocks(&LIMIT.apply(&[Block::Table(Table { columns: columns.clone(), rows: rows.to_vec() })]), links)
    };
    let (first, rest) = split_long(&rows, unfolded);
    html! {
        (part(first))
        @if !rest.is_empty() { (more(&format!("{} more", rest.len()), &part(rest))) }
    }
}

fn name(tool: &str) -> Line {
    if tool.is_empty() { Tone::Muted.say(NO_TOOL) } else { Tone::Code.say(brief(tool)) }
}

fn mistake_table(run: &Run, confusion: &Confusion) -> Block {
    let expected: HashMap<_, _> = confusion.tools.iter().map(|row| (&row.tool, row.expected)).collect();
    let row = |mistake: &Mistake| {
        let picked = match &mistake.picked {
            None => Tone::Muted.say(NOT_RECORDED),
            Some(tool) if *tool == mistake.expected => Tone::Warn.say("right tool, wrong arguments"),
            Some(tool) => name(tool),
        };
        vec![
            name(&mistake.expected),
            picked,
            format!("{} of {}", mistake.times, expected[&mistake.expected]).into(),
            wording::short_label(&run.evals[mistake.example], run.compares_models()).into(),
        ]
    };
    let columns = [words("expected"), words("picked"), figures("times"), words("such as in")];
    Block::table(columns, confusion.mistakes.iter().map(row))
}

fn tool_table(confusion: &Confusion) -> Block {
    let share = |share: Option<f64>| {
        share.map(|share| (if share < 1.0 { Tone::Warn } else { Tone::Plain }).say(percent(share))).unwrap_or_default()
    };
    let row = |tool: &ToolPicks| {
        vec![
            name(&tool.tool),
            share(tool.recall),
            share(tool.precision),
            wording::picked_first(tool.right, tool.expected),
            Tone::Warn.say_if(tool.wrong_arguments > 0, tool.wrong_arguments.to_string()),
            tool.picked.map(|times| times.to_string()).unwrap_or_default().into(),
        ]
    };
    let numbers = ["recall", "precision", "right", "wrong arguments", "times picked"].map(figures);
    Block::table([words("tool")].into_iter().chain(numbers), confusion.tools.iter().map(row))
}
