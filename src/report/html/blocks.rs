//! The shared document's blocks as HTML.

use maud::{Markup, Render, html};

use crate::report::document::{Block, Column, Line, Table, Tone, names_line, present};
use crate::report::safe::visible;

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

impl Render for Line {
    fn render(&self) -> Markup {
        html! {
            @for span in &self.0 {
                @let text = visible(&span.text);
                @match span.tone {
                    Tone::Plain => { (text) }
                    Tone::Code => { code { (text) } }
                    Tone::Strong => { b { (text) } }
                    tone => { span class=(class(tone)) { (text) } }
                }
            }
        }
    }
}

pub fn blocks(all: &[Block]) -> Markup {
    html! {
        @for one in present(all) { (block(one)) }
    }
}

fn block(block: &Block) -> Markup {
    match block {
        Block::Text(line) => html! { p { (line) } },
        Block::Names(label, names) | Block::Roll(label, names) => html! { p { (names_line(label, names)) } },
        Block::Facts(facts) => html! {
            dl {
                @for (label, value) in facts {
                    div { dt { (visible(label)) } dd { (value) } }
                }
            }
        },
        Block::Table(content) => table(content),
        Block::Items(items) => html! {
            ul.items {
                @for item in items {
                    li { p { (item.title) } (blocks(&item.body)) }
                }
            }
        },
        Block::Listing(inner) => html! { div.listing { (blocks(inner)) } },
    }
}

fn table(Table { columns, rows }: &Table) -> Markup {
    let alignment = |column: &Column| column.is_numeric.then_some("number");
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
                                td class=[alignment(column)] { (cell) }
                            }
                        }
                    }
                }
            }
        }
    }
}
