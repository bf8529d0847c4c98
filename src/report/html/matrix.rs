//! The confusion matrix: a row for each expected tool, and a column for each picked one.
//!
//! Its size is bounded, however many tools there are. Those in the worst pairs have a row and a column, and the others
//! share one, so that the cells still add up to all picks.

use std::collections::HashMap;

use indexmap::IndexSet;
use maud::{Markup, html};

use crate::report::safe::one_line;
use crate::report::wording::{NO_TOOL, brief};
use crate::stats::Confusion;
use crate::support::text::count;

pub const NOT_RECORDED: &str = "(not recorded)";
/// So many columns fit a laptop's screen.
const MAX_TOOLS: usize = 24;
const MAX_NAME_CHARS: usize = 26;
const SHADES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Heading<'a> {
    Tool(&'a str),
    NoTool,
    /// As a column, only their right picks.
    OtherTools,
    /// This and the rest are only columns.
    WrongOtherTool,
    WrongArguments,
    NotRecorded,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Cell<'a> {
    row: Heading<'a>,
    column: Heading<'a>,
}

pub fn of(confusion: &Confusion) -> Markup {
    let shown = shown_tools(confusion);
    let others = confusion.tools.iter().filter(|row| !row.tool.is_empty()).count() - shown.len();
    let times = times_by_cell(confusion, &shown);

    let mut rows: Vec<_> = shown.iter().map(|tool| Heading::Tool(tool)).chain([Heading::NoTool]).collect();
    let mut columns = rows.clone();
    if others > 0 {
        rows.push(Heading::OtherTools);
        columns.push(Heading::OtherTools);
    }
    let mistakes = [Heading::WrongOtherTool, Heading::WrongArguments, Heading::NotRecorded];
    columns.extend(mistakes.into_iter().filter(|column| times.keys().any(|cell| cell.column == *column)));
    html! {
        h3 { "Expected (rows) and picked (columns)" }
        @if others > 0 {
            p.muted { "The " (shown.len()) " tools of the worst pairs, and " (count(others, "other tool")) " together." }
        }
        div.table.matrix tabindex="0" {
            table {
                thead { tr { td {} @for column in &columns { th scope="col" { (column.label()) } } } }
                tbody { @for row in rows { (line(row, &columns, &times)) } }
            }
        }
    }
}

/// In the order of the worst pairs, which puts the two tools of each close together.
fn shown_tools(confusion: &Confusion) -> IndexSet<&str> {
    let in_mistakes = confusion.mistakes.iter().flat_map(|one| [Some(&one.expected), one.picked.as_ref()]).flatten();
    let mut shown = IndexSet::new();
    for tool in in_mistakes.chain(confusion.tools.iter().map(|row| &row.tool)) {
        if !tool.is_empty() && shown.len() < MAX_TOOLS {
            shown.insert(tool.as_str());
        }
    }
    shown
}

fn times_by_cell<'a>(confusion: &'a Confusion, shown: &IndexSet<&str>) -> HashMap<Cell<'a>, usize> {
    let heading = |tool: &'a str| match tool {
        "" => Heading::NoTool,
        _ if shown.contains(tool) => Heading::Tool(tool),
        _ => Heading::OtherTools,
    };
    let mut times = HashMap::new();
    for tool in &confusion.tools {
        let row = heading(&tool.tool);
        *times.entry(Cell { row, column: row }).or_default() += tool.right;
    }
    for mistake in &confusion.mistakes {
        let column = match mistake.picked.as_deref() {
            None => Heading::NotRecorded,
            Some(tool) if tool == mistake.expected => Heading::WrongArguments,
            Some(tool) if heading(tool) == Heading::OtherTools => Heading::WrongOtherTool,
            Some(tool) => heading(tool),
        };
        *times.entry(Cell { row: heading(&mistake.expected), column }).or_default() += mistake.times;
    }
    times
}

fn line(row: Heading, columns: &[Heading], times: &HashMap<Cell, usize>) -> Markup {
    let times_in = |column: Heading| times.get(&Cell { row, column }).copied().unwrap_or_default();
    let total: usize = columns.iter().copied().map(times_in).sum();
    html! {
        tr {
            th scope="row" { (row.label()) }
            @for &column in columns {
                @let times = times_in(column);
                @let kind = match column {
                    _ if column == row => "right",
                    Heading::WrongArguments => "arguments",
                    _ => "wrong",
                };
                @if times == 0 {
                    td.diagonal[column == row] {}
                } @else {
                    td class={ (kind) " shade" ((SHADES * times).div_ceil(total)) }
                        title={ (row.name()) " → " (column.name()) ": " (times) " of " (total) } { (times) }
                }
            }
        }
    }
}

impl Heading<'_> {
    fn name(self) -> String {
        match self {
            Self::Tool(tool) => one_line(&brief(tool)),
            Self::NoTool => NO_TOOL.into(),
            Self::OtherTools => "(other tools)".into(),
            Self::WrongOtherTool => "(other tools, wrongly)".into(),
            Self::WrongArguments => "(wrong arguments)".into(),
            Self::NotRecorded => NOT_RECORDED.into(),
        }
    }

    fn label(self) -> Markup {
        let name = self.name();
        html! {
            @if matches!(self, Self::Tool(_)) { code title=(name) { (shortened(&name)) } } @else { span { (name) } }
        }
    }
}

/// Without its middle, since the names of one server often share their start or their end.
fn shortened(name: &str) -> String {
    let letters: Vec<_> = name.chars().collect();
    if letters.len() <= MAX_NAME_CHARS {
        return name.to_owned();
    }
    let start = MAX_NAME_CHARS / 3;
    let end = letters.len() - (MAX_NAME_CHARS - start - 1);
    letters[..start].iter().chain(&['…']).chain(&letters[end..]).collect()
}
