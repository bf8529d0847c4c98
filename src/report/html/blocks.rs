//! The shared document's blocks as HTML, with a link on each name of an eval.

use maud::{Markup, Render, html};

use super::difference::Difference;
use super::links::Links;
use crate::report::document::{Block, Column, Item, Line, Span, Table, Tone, names_line, present};
use crate::report::safe::visible;

/// A list that is more than twice as long shows this many, and folds the rest.
const UNFOLDED_ITEMS: usize = 3;
const UNFOLDED_NAMES: usize = 8;

pub fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain | Tone::Code | Tone::Strong => "plain",
        Tone::Muted => "muted",
        Tone::Good => "good",
        Tone::Bad => "bad",
        Tone::Warn => "warn",
        Tone::Info => "info",
    }
}

impl Render for Span {
    fn render(&self) -> Markup {
        let text = visible(&self.text);
        html! {
            @match self.tone {
                Tone::Plain => { (text) }
                Tone::Code => { code { (text) } }
                Tone::Strong => { b { (text) } }
                tone => { span class=(class(tone)) { (text) } }
            }
        }
    }
}

impl Render for Line {
    fn render(&self) -> Markup {
        html! { @for span in &self.0 { (span) } }
    }
}

/// A fold that is open on paper.
pub fn more(title: &str, body: &Markup) -> Markup {
    html! { details.more { summary { (title) } (body) } }
}

pub fn blocks(all: &[Block]) -> Markup {
    linked_blocks(all, &Links::default())
}

pub fn linked_blocks(all: &[Block], links: &Links) -> Markup {
    html! {
        @for one in present(all) { (block(one, links)) }
    }
}

fn block(block: &Block, links: &Links) -> Markup {
    match block {
        Block::Text(line) => html! { p { (linked_line(line, links)) } },
        Block::Names(label, all) | Block::Roll(label, all) => names(label, all, links),
        Block::Facts(all) => facts(all, links),
        Block::Table(content) => table(content, links),
        Block::Items(all) => {
            let (first, rest) = split_long(all, UNFOLDED_ITEMS);
            html! {
                (items(first, links))
                @if !rest.is_empty() { (more(&format!("{} more", rest.len()), &items(rest, links))) }
            }
        }
        Block::Folded(_, inner) => linked_blocks(inner, links),
        Block::Listing(inner) => html! { div.listing { (linked_blocks(inner, links)) } },
    }
}

pub fn split_long<T>(all: &[T], unfolded: usize) -> (&[T], &[T]) {
    all.split_at(if all.len() > 2 * unfolded { unfolded } else { all.len() })
}

fn linked_line(line: &Line, links: &Links) -> Markup {
    html! { @for span in &line.0 { (linked_span(span, links)) } }
}

/// The wording gives a name a span of its own, at most with " in " before it. A tool's name is code.
fn linked_span(span: &Span, links: &Links) -> Markup {
    let address = match span.tone {
        Tone::Code => links.to_trial(&span.text),
        Tone::Plain | Tone::Strong => links.to_eval(&span.text),
        _ => None,
    };
    if let Some(address) = address {
        return html! { a href=(address) { (span) } };
    }
    if let Some(name) = span.text.strip_prefix(" in ")
        && let Some(address) = links.to_eval(name)
    {
        return html! { " in " a href=(address) { (visible(name)) } };
    }
    span.render()
}

fn names(label: &str, all: &[String], links: &Links) -> Markup {
    // An eval may be named after a tool, so a list of tools gets no links.
    let may_list_tools = label == "at" || label.contains("tool") || label.starts_with("not reached");
    let lists_tools = may_list_tools && all.iter().any(|name| links.is_tool(name));
    let paragraph = |line: Line| html! { p { @if lists_tools { (line) } @else { (linked_line(&line, links)) } } };
    let (first, rest) = split_long(all, UNFOLDED_NAMES);
    html! {
        (paragraph(names_line(label, first)))
        @if !rest.is_empty() { (more(&format!("{} more", rest.len()), &paragraph(names_line("and", rest)))) }
    }
}

fn facts(all: &[(String, Line)], links: &Links) -> Markup {
    let fact = |label: &str, value: Markup| html! { div { dt { (visible(label)) } dd { (value) } } };
    if let [(first, before), (second, after)] = all
        && first == "before"
    {
        let difference = Difference::of(&before.text(), &after.text());
        return html! { dl { (fact(first, difference.before)) (fact(second, difference.after)) } };
    }
    html! { dl { @for (label, value) in all { (fact(label, linked_line(value, links))) } } }
}

fn items(all: &[Item], links: &Links) -> Markup {
    html! {
        ul.items {
            @for item in all {
                li { p { (linked_line(&item.title, links)) } (linked_blocks(&item.body, links)) }
            }
        }
    }
}

/// Never folded and never scrolled within, so that no row is missed.
fn table(Table { columns, rows }: &Table, links: &Links) -> Markup {
    let alignment = |column: &Column| column.is_numeric.then_some("number");
    // A figure, or the name of one under an empty title, may read like an eval's name.
    let may_name_evals = |column: &Column| !column.is_numeric && !column.title.is_empty();
    html! {
        div.table tabindex="0" {
            table {
                thead {
                    tr {
                        @for column in columns {
                            th class=[alignment(column)] { (visible(&column.title)) }
                        }
                    }
                }
                tbody {
                    @for row in rows {
                        tr {
                            @for (column, cell) in columns.iter().zip(row) {
                                td class=[alignment(column)] {
                                    @if may_name_evals(column) { (linked_line(cell, links)) } @else { (cell) }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
