//! The report as GitHub-flavoured Markdown, which is also the pull request comment.

use super::document::{Block, Document, Limit, Line, Section, SectionKind, Table, Tone, Weight, names_line, present};
use super::style::Style;
use super::{safe, wording};
use crate::compare::{Analysis, Conclusion};
use crate::record::Run;

/// GitHub does not wrap a code block, and a comment has room for about this much.
const LISTING_WIDTH: usize = 100;
const SHORTENED: &str = "Shortened to fit; the HTML and JSON reports have everything. ";
/// What other sections shrink to before the vital ones give way, and what those shrink to in turn.
const FEW_OTHER_ROWS: usize = 5;
const FEW_VITAL_ROWS: usize = 3;

#[derive(Clone, Copy)]
struct Limits {
    vital: Limit,
    other: Limit,
}

/// Never longer than `max_bytes`. Other sections shrink first, then the details of failures, and last their names.
pub fn markdown(run: &Run, analysis: &Analysis, max_bytes: usize) -> String {
    let mut document = wording::document(run, analysis);
    document.sections.extend(wording::eval_list(run));
    let has_regressed = analysis.comparison.as_ref().is_some_and(|one| one.verdict == Conclusion::Regressed);
    // The comparison has already named them, with their cause.
    for section in document.sections.iter_mut().filter(|section| has_regressed && section.kind == SectionKind::Failures)
    {
        section.blocks = vec![Block::Folded("The checks and the calls", std::mem::take(&mut section.blocks))];
    }
    let origin = inline(&wording::origin(run), false);

    let unlimited = Limits { vital: Limit::of(usize::MAX), other: Limit::of(usize::MAX) };
    if let Some(whole) = render(&document, unlimited, &origin, max_bytes) {
        return whole;
    }
    let footer = format!("{SHORTENED}{origin}");
    let shortened = |limits: &Limits| render(&document, *limits, &footer, max_bytes);
    let steps = ever_tighter(max_bytes);
    let first_that_fits = steps.partition_point(|limits| shortened(limits).is_none());
    if let Some(text) = steps.get(first_that_fits).and_then(shortened) {
        return text;
    }
    let heading = heading(&document);
    if heading.len() <= max_bytes { heading } else { String::new() }
}

fn ever_tighter(max_bytes: usize) -> Vec<Limits> {
    // No row is shorter than three bytes, so a higher limit would be no limit.
    let most = max_bytes / 3;
    let all = Limit::of(most);
    let few = Limit::of(FEW_VITAL_ROWS);
    let other = Limit::of(FEW_OTHER_ROWS);
    let mut steps = Vec::new();
    for rows in falling(most, FEW_OTHER_ROWS) {
        steps.push(Limits { vital: all, other: Limit::of(rows) });
    }
    for details in falling(most / 20, FEW_VITAL_ROWS) {
        steps.push(Limits { vital: Limit { details, ..all }, other });
    }
    for rows in falling(most / 5, FEW_VITAL_ROWS) {
        steps.push(Limits { vital: Limit { rows, details: FEW_VITAL_ROWS, ..all }, other });
    }
    for names in falling(most, FEW_VITAL_ROWS) {
        steps.push(Limits { vital: Limit { names, rolls: names, ..few }, other });
    }
    steps.push(Limits { vital: Limit { details: 0, ..Limit::of(1) }, other: Limit::of(0) });
    steps
}

/// Numbers that fall by a third at a time, and end with `to`.
fn falling(from: usize, to: usize) -> Vec<usize> {
    let mut numbers = Vec::new();
    let mut next = from;
    while next > to {
        numbers.push(next);
        next = next / 3 * 2;
    }
    numbers.push(to);
    numbers
}

fn heading(document: &Document) -> String {
    let sign = match document.tone {
        Tone::Good => "✅",
        Tone::Bad => "❌",
        Tone::Warn => "⚠️",
        _ => "📊",
    };
    format!("## {sign} MCP evals: {}\n\n", inline(&document.headline.as_str().into(), false))
}

/// Gives up as soon as the text is too long.
fn render(document: &Document, limits: Limits, footer: &str, max_bytes: usize) -> Option<String> {
    let mut page = Page { text: heading(document), max_bytes };
    let vital = document.sections.iter().take_while(|section| section.weight == Weight::Vital).count();
    let (first, others) = document.sections.split_at(vital);
    page.sections(first, limits)?;
    if !first.is_empty() {
        page.push("### Totals\n\n")?;
    }
    page.blocks(std::slice::from_ref(&document.totals))?;
    page.sections(others, limits)?;
    page.push(&format!("<sub>{footer}</sub>\n"))?;
    Some(page.text)
}

/// Each method gives None once the text is too long.
struct Page {
    text: String,
    max_bytes: usize,
}

impl Page {
    fn push(&mut self, text: &str) -> Option<()> {
        self.text.push_str(text);
        (self.text.len() <= self.max_bytes).then_some(())
    }

    fn sections(&mut self, sections: &[Section], limits: Limits) -> Option<()> {
        for Section { title, weight, blocks, .. } in sections {
            let blocks = if *weight == Weight::Vital { limits.vital } else { limits.other }.apply(blocks);
            if *weight == Weight::Background {
                self.fold(title, &blocks)?;
            } else {
                self.push(&format!("### {title}\n\n"))?;
                self.blocks(&blocks)?;
            }
        }
        Some(())
    }

    fn fold(&mut self, title: &str, blocks: &[Block]) -> Option<()> {
        self.push(&format!("<details><summary>{title}</summary>\n\n"))?;
        self.blocks(blocks)?;
        self.push("</details>\n\n")
    }

    fn paragraph(&mut self, line: &Line) -> Option<()> {
        self.push(&(inline(line, false) + "\n\n"))
    }

    fn blocks(&mut self, blocks: &[Block]) -> Option<()> {
        for block in present(blocks) {
            self.block(block)?;
        }
        Some(())
    }

    fn block(&mut self, block: &Block) -> Option<()> {
        match block {
            Block::Text(line) => self.paragraph(line),
            Block::Names(label, names) | Block::Roll(label, names) => self.paragraph(&names_line(label, names)),
            Block::Folded(title, blocks) => self.fold(title, blocks),
            Block::Table(table) => self.table(table),
            Block::Facts(facts) => {
                for (label, value) in facts {
                    let fact = Tone::Strong.say(format!("{label}:")) + " " + value.clone();
                    self.push(&format!("- {}\n", inline(&fact, false)))?;
                }
                self.push("\n")
            }
            Block::Items(items) => {
                for item in items {
                    self.paragraph(&item.title)?;
                    self.blocks(&item.body)?;
                }
                Some(())
            }
            Block::Listing(blocks) => {
                let text = Style { width: LISTING_WIDTH, ..Style::FILE }.render(blocks);
                let fence = "`".repeat(longest_backticks(&text).max(2) + 1);
                self.push(&format!("{fence}text\n{text}{fence}\n\n"))
            }
        }
    }

    fn table(&mut self, Table { columns, rows }: &Table) -> Option<()> {
        self.row(columns.iter().map(|column| inline(&Line::from(&column.title), true)))?;
        self.row(columns.iter().map(|column| if column.is_numeric { "--:".into() } else { "---".into() }))?;
        for cells in rows {
            self.row(cells.iter().map(|cell| inline(cell, true)))?;
        }
        self.push("\n")
    }

    fn row(&mut self, cells: impl Iterator<Item = String>) -> Option<()> {
        let cells: Vec<_> = cells.collect();
        self.push(&format!("| {} |\n", cells.join(" | ")))
    }
}

/// One line in which nothing of the text has a meaning to Markdown or to GitHub.
fn inline(line: &Line, in_table: bool) -> String {
    let mut out = String::new();
    for span in &line.0 {
        let text = safe::one_line(&span.text);
        match span.tone {
            _ if text.trim().is_empty() => out.push(' '),
            Tone::Code => code(&mut out, &text, in_table),
            Tone::Strong => {
                out.push_str("**");
                prose(&mut out, text.trim(), in_table);
                out.push_str("**");
            }
            _ => prose(&mut out, &text, in_table),
        }
    }
    if in_table { out.trim().to_owned() } else { without_block_start(out.trim()) }
}

/// Escapes what would start a list, a rule or a heading.
fn without_block_start(line: &str) -> String {
    let after_digits = line.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let (digits, rest) = line.split_at(line.len() - after_digits.len());
    let opens_block = match digits {
        "" => rest.starts_with(['-', '+', '=']),
        _ => matches!(rest.split(' ').next(), Some("." | ")")),
    };
    if opens_block { format!("{digits}\\{rest}") } else { line.to_owned() }
}

fn prose(out: &mut String, text: &str, in_table: bool) {
    for (at, word) in text.split(' ').enumerate() {
        if at > 0 {
            out.push(' ');
        }
        if is_live(word) {
            code(out, word, in_table);
            continue;
        }
        for (at, letter) in word.char_indices() {
            let within_word =
                || word[..at].ends_with(char::is_alphanumeric) && word[at + 1..].starts_with(char::is_alphanumeric);
            if "\\*[]<>|~&#".contains(letter) || (letter == '_' && !within_word()) {
                out.push('\\');
            }
            out.push(letter);
        }
    }
}

/// GitHub finds mentions, references, addresses, emoji and formulas after it has undone backslash escapes. Only code
/// is left alone.
fn is_live(word: &str) -> bool {
    let lower = word.to_ascii_lowercase();
    let numbered = |mark| lower.split(mark).skip(1).any(|rest| rest.starts_with(|next: char| next.is_ascii_digit()));
    let is_price = word.strip_prefix('$').is_some_and(|amount| amount.parse::<f64>().is_ok());
    word.contains(['@', '`'])
        || (word.contains('$') && !is_price)
        || word.matches(':').count() > 1
        || ["://", "www."].iter().any(|mark| lower.contains(mark))
        || numbered("#")
        || numbered("gh-")
}

fn code(out: &mut String, text: &str, in_table: bool) {
    // Parsers disagree about a backslash before an escaped pipe, so such a pipe stands between two spans.
    if in_table && text.contains("\\|") {
        for (at, part) in text.split('|').enumerate() {
            if at > 0 {
                out.push_str("\\|");
            }
            if !part.is_empty() {
                code(out, part, in_table);
            }
        }
        return;
    }
    // Two spans that touch would be read as one.
    if out.ends_with('`') {
        out.push(' ');
    }
    let ticks = "`".repeat(longest_backticks(text) + 1);
    let padding = if text.contains('`') { " " } else { "" };
    let text = if in_table { text.replace('|', "\\|") } else { text.to_owned() };
    out.extend([&ticks, padding, &text, padding, &ticks]);
}

fn longest_backticks(text: &str) -> usize {
    text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0)
}
