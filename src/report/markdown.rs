//! The report as GitHub-flavoured Markdown, which is also the pull request comment.

use super::document::{Block, Document, Limit, Line, Section, Table, Tone, Weight, names_line, present};
use super::style::Style;
use super::{safe, wording};
use crate::compare::Analysis;
use crate::record::Run;

/// GitHub does not wrap a code block, and a comment has room for about this much.
const LISTING_WIDTH: usize = 100;

/// Never longer than `max_bytes`. Other sections shrink first, then the details of failures, and last their names.
pub fn markdown(run: &Run, analysis: &Analysis, max_bytes: usize) -> String {
    let mut document = wording::document(run, analysis);
    document.sections.extend(wording::eval_list(run));
    let footer = inline(&wording::origin(run), false);
    let attempt = |&(vital, other): &(Limit, Limit), notice: &str| {
        let text = format!("{}<sub>{notice}{footer}</sub>\n", render(&document, vital, other, max_bytes)?);
        (text.len() <= max_bytes).then_some(text)
    };
    let shortened = || {
        let (limits, notice) = (limits(max_bytes), "Shortened to fit; the HTML and JSON reports have everything. ");
        attempt(limits.get(limits.partition_point(|limit| attempt(limit, notice).is_none()))?, notice)
    };
    let bare = || Some(heading(&document)).filter(|heading| heading.len() <= max_bytes);
    attempt(&(Limit::of(usize::MAX), Limit::of(usize::MAX)), "").or_else(shortened).or_else(bare).unwrap_or_default()
}

/// Ever tighter limits for the vital sections and for the others.
fn limits(max_bytes: usize) -> Vec<(Limit, Limit)> {
    let falling = |from: usize, to: usize| {
        std::iter::successors(Some(from.max(to)), move |&last| (last > to).then(|| (last / 3 * 2).max(to)))
    };
    // No row is shorter than this, so a higher limit would be no limit.
    let most = max_bytes / 3;
    let others = falling(most, 5).map(move |rows| (Limit::of(most), Limit::of(rows)));
    let details = falling(most / 20, 3).map(move |details| (Limit { details, ..Limit::of(most) }, Limit::of(5)));
    let titles = falling(most / 5, 3).map(move |rows| (Limit { rows, details: 3, ..Limit::of(most) }, Limit::of(5)));
    let names = falling(most, 3).map(|names| (Limit { names, rolls: names, ..Limit::of(3) }, Limit::of(5)));
    let last = (Limit { details: 0, ..Limit::of(1) }, Limit::of(0));
    others.chain(details).chain(titles).chain(names).chain([last]).collect()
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
fn render(document: &Document, vital: Limit, other: Limit, max_bytes: usize) -> Option<String> {
    let mut page = Page { text: heading(document), max_bytes };
    page.blocks(std::slice::from_ref(&document.totals))?;
    for Section { title, weight, blocks } in &document.sections {
        let blocks = if *weight == Weight::Vital { vital } else { other }.apply(blocks);
        let (opening, closing) = match weight {
            Weight::Background => (format!("<details><summary>{title}</summary>\n\n"), "</details>\n\n"),
            _ => (format!("### {title}\n\n"), ""),
        };
        page.push(&opening)?;
        page.blocks(&blocks)?;
        page.push(closing)?;
    }
    Some(page.text)
}

struct Page {
    text: String,
    max_bytes: usize,
}

impl Page {
    fn push(&mut self, text: &str) -> Option<()> {
        self.text.push_str(text);
        (self.text.len() <= self.max_bytes).then_some(())
    }

    fn paragraph(&mut self, line: &Line) -> Option<()> {
        self.push(&(inline(line, false) + "\n\n"))
    }

    fn blocks(&mut self, blocks: &[Block]) -> Option<()> {
        present(blocks).try_for_each(|block| match block {
            Block::Text(line) => self.paragraph(line),
            Block::Names(label, names) | Block::Roll(label, names) => self.paragraph(&names_line(label, names)),
            Block::Table(table) => self.table(table),
            Block::Facts(facts) => {
                for (label, value) in facts {
                    let fact = Tone::Strong.say(format!("{label}:")) + " " + value.clone();
                    self.push(&format!("- {}\n", inline(&fact, false)))?;
                }
                self.push("\n")
            }
            Block::Items(items) => items.iter().try_for_each(|item| {
                self.paragraph(&item.title)?;
                self.blocks(&item.body)
            }),
            Block::Listing(blocks) => {
                let text = Style { width: LISTING_WIDTH, ..Style::FILE }.render(blocks);
                let fence = "`".repeat(longest_backticks(&text).max(2) + 1);
                self.push(&format!("{fence}text\n{text}{fence}\n\n"))
            }
        })
    }

    fn table(&mut self, Table { columns, rows }: &Table) -> Option<()> {
        let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        self.push(&row(columns.iter().map(|column| inline(&column.title.as_str().into(), true)).collect()))?;
        self.push(&row(columns.iter().map(|column| if column.is_numeric { "--:" } else { "---" }.into()).collect()))?;
        rows.iter().try_for_each(|cells| self.push(&row(cells.iter().map(|cell| inline(cell, true)).collect())))?;
        self.push("\n")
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
    let out = out.trim();
    // What would start a list, a rule or a heading.
    let after_digits = out.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let (digits, rest) = out.split_at(out.len() - after_digits.len());
    let opens_block = match digits {
        "" => rest.starts_with(['-', '+', '=']),
        _ => matches!(rest.split(' ').next(), Some("." | ")")),
    };
    if opens_block && !in_table { format!("{digits}\\{rest}") } else { out.to_owned() }
}

fn prose(out: &mut String, text: &str, in_table: bool) {
    for (at, word) in text.split(' ').enumerate() {
        out.extend((at > 0).then_some(' '));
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
            out.push_str(if at > 0 { "\\|" } else { "" });
            if !part.is_empty() {
                code(out, part, in_table);
            }
        }
        return;
    }
    // Two spans that touch would be read as one.
    out.extend(out.ends_with('`').then_some(' '));
    let ticks = "`".repeat(longest_backticks(text) + 1);
    let padding = if text.contains('`') { " " } else { "" };
    let text = if in_table { text.replace('|', "\\|") } else { text.to_owned() };
    out.extend([&ticks, padding, &text, padding, &ticks]);
}

fn longest_backticks(text: &str) -> usize {
    text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0)
}
