//! The shared document's blocks as HTML.

use crate::report::document::{Block, Item, Line, Table, Tone, names_line, present};
use crate::report::safe::markup;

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

/// Joins the HTML of each item.
pub fn each<T>(items: impl IntoIterator<Item = T>, html: impl FnMut(T) -> String) -> String {
    items.into_iter().map(html).collect()
}

pub fn line(line: &Line) -> String {
    each(&line.0, |span| match (span.tone, markup(&span.text)) {
        (Tone::Plain, text) => text,
        (Tone::Code, text) => format!("<code>{text}</code>"),
        (Tone::Strong, text) => format!("<b>{text}</b>"),
        (tone, text) => format!(r#"<span class="{}">{text}</span>"#, class(tone)),
    })
}

pub fn blocks(all: &[Block]) -> String {
    each(present(all), |block| match block {
        Block::Text(text) => format!("<p>{}</p>", line(text)),
        Block::Names(label, names) | Block::Roll(label, names) => format!("<p>{}</p>", line(&names_line(label, names))),
        Block::Facts(facts) => {
            let fact = |(label, value): &(String, Line)| {
                format!("<div><dt>{}</dt><dd>{}</dd></div>", markup(label), line(value))
            };
            format!("<dl>{}</dl>", each(facts, fact))
        }
        Block::Table(rows) => table(rows),
        Block::Items(items) => {
            let item = |Item { title, body }: &Item| format!("<li><p>{}</p>{}</li>", line(title), blocks(body));
            format!(r#"<ul class="items">{}</ul>"#, each(items, item))
        }
        Block::Listing(inner) => format!(r#"<div class="listing">{}</div>"#, blocks(inner)),
    })
}

fn table(Table { columns, rows }: &Table) -> String {
    let cell = |tag: &str, is_numeric: bool, html: String| {
        format!("<{tag}{}>{html}</{tag}>", if is_numeric { r#" class="number""# } else { "" })
    };
    let head = each(columns, |column| cell("th", column.is_numeric, markup(&column.title)));
    let body = each(rows, |row| {
        format!(
            "<tr>{}</tr>",
            each(columns.iter().zip(row), |(column, text)| cell("td", column.is_numeric, line(text)))
        )
    });
    format!(
        r#"<div class="table" tabindex="0"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"#
    )
}
