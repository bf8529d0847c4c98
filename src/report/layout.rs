//! Blocks as lines of fixed-width text that fit a window.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::document::{Block, Line, Span, Table, Tone, names_line, present};
use super::safe;

pub const INDENT: usize = 2;
const GAP: usize = 2;
/// A value that would get less room than this goes beneath its label.
const MIN_VALUE_WIDTH: usize = 20;
/// A column of words is cut down to this before a table gives up its shape.
const MIN_COLUMN_WIDTH: usize = 18;

/// Lines of visible text, none wider than `width`.
pub fn lay_out(blocks: &[Block], width: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    for block in present(blocks) {
        match block {
            Block::Text(line) => lines.extend(wrap(line, width)),
            Block::Names(label, names) | Block::Roll(label, names) => {
                lines.extend(hanging(&names_line(label, names), width))
            }
            Block::Facts(facts) => lines.extend(labelled(facts, width)),
            Block::Table(table) => lines.extend(grid(table, width).unwrap_or_else(|| stacked(table, width))),
            Block::Listing(blocks) => lines.extend(lay_out(blocks, width)),
            Block::Items(items) => {
                let mut needs_gap = false;
                for item in items {
                    let body = indented(&item.body, width);
                    lines.extend(needs_gap.then(Line::default));
                    needs_gap = body.len() > 1 && item.body.iter().any(|block| !matches!(block, Block::Facts(_)));
                    lines.extend(hanging(&item.title, width).into_iter().chain(body));
                }
            }
        }
    }
    lines
}

pub fn indented(blocks: &[Block], width: usize) -> Vec<Line> {
    lay_out(blocks, width.saturating_sub(INDENT)).into_iter().map(|line| shifted(line, INDENT)).collect()
}

/// Indented, with a blank line around each table and each list of items.
pub fn spaced(blocks: &[Block], width: usize) -> Vec<Line> {
    let blocks: Vec<_> = present(blocks).collect();
    let is_large = |block: &Block| matches!(block, Block::Table(_) | Block::Items(_));
    let mut lines = Vec::new();
    for (at, block) in blocks.iter().enumerate() {
        let is_aside = matches!(block, Block::Text(line) if line.0.iter().all(|span| span.tone == Tone::Muted));
        let follows_large = at > 0 && is_large(blocks[at - 1]) && !is_aside;
        lines.extend((follows_large || (at > 0 && is_large(block))).then(Line::default));
        lines.extend(indented(std::slice::from_ref(block), width));
    }
    lines
}

/// Wraps with every line but the first indented.
pub fn hanging(line: &Line, width: usize) -> Vec<Line> {
    let lines = wrap(line, width.saturating_sub(INDENT)).into_iter().enumerate();
    lines.map(|(at, line)| shifted(line, if at == 0 { 0 } else { INDENT })).collect()
}

/// The start of `line`, on one line of at most `width`.
pub fn clipped(line: &Line, width: usize) -> Line {
    let whole = Line(line.0.iter().map(|span| Span { text: safe::one_line(&span.text), ..*span }).collect());
    if width_of(&whole) <= width {
        return whole;
    }
    let letters = letters(&whole);
    gathered(&letters[..fitting(&letters, width.saturating_sub(1))]) + Tone::Muted.say("…")
}

pub fn width_of(line: &Line) -> usize {
    // Terminals disagree about joined emoji and scripts, so this takes the wider of the two ways to count.
    line.0.iter().map(|span| span.text.width().max(span.text.chars().map(columns).sum())).sum()
}

fn columns(letter: char) -> usize {
    // This selector turns a narrow sign into a wide emoji.
    if letter == '\u{fe0f}' { 1 } else { letter.width().unwrap_or(0) }
}

fn shifted(line: Line, by: usize) -> Line {
    if line.is_empty() { line } else { Line::from(" ".repeat(by)) + line }
}

type Letter = (char, Tone);

fn letters(line: &Line) -> Vec<Letter> {
    let mut letters = Vec::new();
    for span in &line.0 {
        letters.extend(safe::visible(&span.text).replace('\t', "  ").chars().map(|letter| (letter, span.tone)));
    }
    letters
}

fn gathered(letters: &[Letter]) -> Line {
    let end = letters.iter().rposition(|(letter, _)| *letter != ' ').map_or(0, |last| last + 1);
    let runs = letters[..end].chunk_by(|a, b| a.1 == b.1);
    Line(runs.map(|run| Span { tone: run[0].1, text: run.iter().map(|(letter, _)| letter).collect() }).collect())
}

/// How many of `letters` fit in `width`.
fn fitting(letters: &[Letter], width: usize) -> usize {
    let mut used = 0;
    let fits = |(letter, _): &&Letter| {
        used += columns(*letter);
        used <= width
    };
    letters.iter().take_while(fits).count()
}

fn wrap(line: &Line, width: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    for mut rest in letters(line).split(|(letter, _)| *letter == '\n') {
        loop {
            let room = fitting(rest, width).max(1);
            if room >= rest.len() {
                lines.push(gathered(rest));
                break;
            }
            // A word that fills most of a line, such as JSON, is split rather than leave that line nearly empty.
            let space = rest[..=room].iter().rposition(|(letter, _)| *letter == ' ').filter(|&at| at > room / 3);
            lines.push(gathered(&rest[..space.unwrap_or(room)]));
            rest = &rest[space.map_or(room, |at| at + 1)..];
        }
    }
    lines
}

fn labelled(facts: &[(String, Line)], width: usize) -> Vec<Line> {
    let labels: Vec<_> = facts.iter().map(|(label, _)| clipped(&Tone::Muted.say(label), width)).collect();
    let margin = labels.iter().map(width_of).max().unwrap_or(0) + GAP;
    let mut lines = Vec::new();
    for (label, (_, value)) in labels.into_iter().zip(facts) {
        if width < margin + MIN_VALUE_WIDTH {
            lines.push(label);
            lines.extend(indented(&[Block::Text(value.clone())], width));
            continue;
        }
        let mut values = wrap(value, width - margin).into_iter();
        let padding = margin - width_of(&label);
        lines.push(label + shifted(values.next().unwrap_or_default(), padding));
        lines.extend(values.map(|line| shifted(line, margin)));
    }
    lines
}

/// Where room is short, titles are wrapped first, and then words are cut. None if that is not enough.
fn column_widths(Table { columns, rows }: &Table, width: usize) -> Option<Vec<usize>> {
    let measure = |line: &Line| width_of(&clipped(line, width));
    let (mut widths, mut wrapped, mut cut) = (Vec::new(), Vec::new(), Vec::new());
    for (at, column) in columns.iter().enumerate() {
        let cells = rows.iter().filter_map(|row| row.get(at)).map(measure).max().unwrap_or(0);
        let word = column.title.split(' ').map(|word| measure(&word.into())).max().unwrap_or(0);
        let least = cells.max(word.min(MIN_COLUMN_WIDTH));
        widths.push(cells.max(measure(&column.title.as_str().into())));
        wrapped.push(least);
        cut.push(if column.is_numeric { least } else { least.min(MIN_COLUMN_WIDTH) });
    }
    while widths.iter().map(|column| column + GAP).sum::<usize>() > width + GAP {
        let roomiest = |floors: &[usize]| {
            (0..widths.len()).filter(|&at| widths[at] > floors[at]).max_by_key(|&at| widths[at] - floors[at])
        };
        let at = roomiest(&wrapped).or_else(|| roomiest(&cut))?;
        widths[at] -= 1;
    }
    Some(widths)
}

fn grid(table: &Table, width: usize) -> Option<Vec<Line>> {
    let widths = column_widths(table, width)?;
    let titles = table.columns.iter().zip(&widths).map(|(column, &width)| wrap(&Tone::Muted.say(&column.title), width));
    let titles: Vec<_> = titles.collect();
    // Each title ends on the last line of the header.
    let from_bottom =
        |up: usize| titles.iter().map(|lines| lines.iter().nth_back(up).cloned().unwrap_or_default()).collect();
    let header: Vec<Vec<Line>> = (0..titles.iter().map(Vec::len).max().unwrap_or(0)).rev().map(from_bottom).collect();
    let line = |row: &Vec<Line>| {
        let (mut line, mut owed) = (Line::default(), 0);
        for ((cell, &width), column) in row.iter().zip(&widths).zip(&table.columns) {
            let cell = clipped(cell, width);
            let spare = width.saturating_sub(width_of(&cell));
            let (before, after) = if column.is_numeric { (spare, 0) } else { (0, spare) };
            (line, owed) = match cell.is_empty() {
                true => (line, owed + width + GAP),
                false => (line + shifted(cell, owed + before), after + GAP),
            };
        }
        line
    };
    Some(header.iter().chain(&table.rows).map(line).collect())
}

/// For a window that is too narrow for the columns: each row's name, with its cells in a sentence beneath.
fn stacked(table: &Table, width: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    for row in &table.rows {
        let mut cells = table.columns.iter().zip(row);
        lines.extend(cells.next().into_iter().flat_map(|(_, name)| hanging(name, width)));
        let filled = cells.filter(|(_, cell)| !cell.is_empty());
        let named = filled.map(|(column, cell)| Line::join([Tone::Muted.say(&column.title), cell.clone()], " "));
        lines.extend(indented(&[Block::Text(Line::join(named, ", "))], width));
    }
    lines
}
