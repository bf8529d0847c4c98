//! What a report says, apart from how it looks. The terminal, Markdown and HTML each render these values, and each
//! treats all text in them as untrusted.

use crate::record::Status;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Muted,
    Code,
    Good,
    Bad,
    Warn,
    Info,
}

impl Tone {
    pub fn of(status: Status) -> Self {
        match status {
            Status::Passed => Self::Good,
            Status::Failed => Self::Bad,
            Status::Scored => Self::Info,
            Status::Errored => Self::Warn,
            Status::Skipped => Self::Muted,
        }
    }

    /// The sign that carries a tone where there is no colour.
    pub fn mark(self) -> Line {
        self.say(match self {
            Self::Good => "✓",
            Self::Bad => "✗",
            Self::Warn => "!",
            Self::Info => "•",
            _ => "○",
        })
    }

    pub fn say(self, text: impl Into<String>) -> Line {
        let text = text.into();
        Line(if text.is_empty() { Vec::new() } else { vec![Span { tone: self, text }] })
    }

    /// An empty line, which every format leaves out, unless the condition holds.
    pub fn say_if(self, condition: bool, text: impl Into<String>) -> Line {
        if condition { self.say(text) } else { Line::default() }
    }
}

#[derive(Debug, Clone)]
pub struct Span {
    pub tone: Tone,
    pub text: String,
}

#[derive(Debug, Clone, Default)]
pub struct Line(pub Vec<Span>);

impl Line {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn text(&self) -> String {
        self.0.iter().map(|span| span.text.as_str()).collect()
    }

    /// Joins the parts that are not empty.
    pub fn join(parts: impl IntoIterator<Item = Line>, separator: &str) -> Self {
        let parts = parts.into_iter().filter(|part| !part.is_empty());
        parts.reduce(|line, part| line + Tone::Muted.say(separator) + part).unwrap_or_default()
    }

    pub fn dotted(parts: impl IntoIterator<Item = Line>) -> Self {
        Self::join(parts, " · ")
    }
}

impl<T: Into<String>> From<T> for Line {
    fn from(text: T) -> Self {
        Tone::Plain.say(text)
    }
}

impl<T: Into<Line>> std::ops::Add<T> for Line {
    type Output = Self;

    fn add(mut self, more: T) -> Self {
        self.0.extend(more.into().0);
        self
    }
}

#[derive(Debug, Clone)]
pub struct Column {
    pub title: String,
    pub is_numeric: bool,
}

/// The first column names each row.
#[derive(Debug, Clone)]
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Line>>,
}

pub fn words(title: impl Into<String>) -> Column {
    Column { title: title.into(), is_numeric: false }
}

pub fn figures(title: impl Into<String>) -> Column {
    Column { title: title.into(), is_numeric: true }
}

/// A title with its details beneath.
#[derive(Debug, Clone)]
pub struct Item {
    pub title: Line,
    pub body: Vec<Block>,
}

impl Item {
    /// The strong part of the title, which stands for the item where there is no room for more.
    fn name(&self) -> Option<String> {
        self.title.0.iter().find(|span| span.tone == Tone::Strong).map(|span| span.text.clone())
    }
}

#[derive(Debug, Clone)]
pub enum Block {
    Text(Line),
    /// Values beside aligned labels.
    Facts(Vec<(String, Line)>),
    /// A label and a list that may be long.
    Names(String, Vec<String>),
    /// The same, for names that matter more than any detail, so a terminal shows them all.
    Roll(String, Vec<String>),
    Table(Table),
    Items(Vec<Item>),
    /// Evidence whose spacing matters, so every format shows it in a fixed-width face.
    Listing(Vec<Block>),
    /// Figures for look-up, which a comment folds away under this title.
    Folded(&'static str, Vec<Block>),
}

impl Block {
    /// Leaves out the facts that are empty.
    pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Line)>) -> Self {
        let given = facts.into_iter().filter(|(_, value)| !value.is_empty());
        Self::Facts(given.map(|(label, value)| (label.to_owned(), value)).collect())
    }

    /// Each row has a cell for each column. Leaves out the columns in which every cell is empty.
    pub fn table(columns: impl IntoIterator<Item = Column>, rows: impl IntoIterator<Item = Vec<Line>>) -> Self {
        let mut columns: Vec<_> = columns.into_iter().collect();
        let mut rows: Vec<_> = rows.into_iter().collect();
        // The first column stays, since it names the rows.
        for at in (1..columns.len()).rev() {
            if rows.iter().all(|row| row[at].is_empty()) {
                columns.remove(at);
                for row in &mut rows {
                    row.remove(at);
                }
            }
        }
        Self::Table(Table { columns, rows })
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Text(line) => line.is_empty(),
            Self::Facts(facts) => facts.is_empty(),
            Self::Names(_, names) | Self::Roll(_, names) => names.is_empty(),
            Self::Table(table) => table.rows.is_empty(),
            Self::Items(items) => items.is_empty(),
            Self::Listing(blocks) | Self::Folded(_, blocks) => blocks.iter().all(Self::is_empty),
        }
    }
}

/// The blocks that have something to say.
pub fn present(blocks: &[Block]) -> impl Iterator<Item = &Block> {
    blocks.iter().filter(|block| !block.is_empty())
}

pub fn names_line(label: &str, names: &[String]) -> Line {
    let separator = if names.iter().any(|name| name.contains(',')) { "; " } else { ", " };
    Tone::Muted.say(format!("{label}: ")) + Line::join(names.iter().map(Line::from), separator)
}

/// How much of a long list to show.
#[derive(Debug, Clone, Copy)]
pub struct Limit {
    /// Rows and items.
    pub rows: usize,
    pub names: usize,
    pub rolls: usize,
    /// Items that keep their details.
    pub details: usize,
}

impl Limit {
    pub const fn of(rows: usize) -> Self {
        Self { rows, names: rows, rolls: rows, details: rows }
    }

    /// A copy of `blocks` that says what it leaves out.
    pub fn apply(self, blocks: &[Block]) -> Vec<Block> {
        let mut shown = Vec::new();
        for block in blocks {
            match block {
                Block::Text(_) | Block::Facts(_) => shown.push(block.clone()),
                Block::Listing(inner) => shown.push(Block::Listing(self.apply(inner))),
                Block::Folded(title, inner) => shown.push(Block::Folded(title, self.apply(inner))),
                Block::Names(label, names) => shown.push(first_names(label, names, self.names)),
                Block::Roll(label, names) => shown.push(first_names(label, names, self.rolls)),
                Block::Table(table) => shown.extend(self.first_rows(table)),
                Block::Items(items) => shown.extend(self.first_items(items)),
            }
        }
        shown
    }

    fn first_rows(self, table: &Table) -> Vec<Block> {
        let (kept, rest) = split(&table.rows, self.rows);
        let mut shown = vec![Block::Table(Table { columns: table.columns.clone(), rows: kept.to_vec() })];
        if !rest.is_empty() {
            shown.push(aside(and_more(rest.len())));
        }
        shown
    }

    fn first_items(self, items: &[Item]) -> Vec<Block> {
        let (kept, rest) = split(items, self.rows);
        let (detailed, brief) = split(kept, self.details);
        let with_details = detailed.iter().map(|item| Item { title: item.title.clone(), body: self.apply(&item.body) });
        let titles_only = brief.iter().map(|item| Item { title: item.title.clone(), body: Vec::new() });
        let mut shown = vec![Block::Items(with_details.chain(titles_only).collect())];
        if brief.iter().any(|item| !item.body.is_empty()) {
            shown.push(aside(format!("Only the first {} are shown in detail.", self.details)));
        }
        let names: Vec<_> = rest.iter().filter_map(Item::name).collect();
        if !names.is_empty() {
            shown.push(first_names(&format!("and {} more", rest.len()), &names, self.names));
        } else if !rest.is_empty() {
            shown.push(aside(and_more(rest.len())));
        }
        shown
    }
}

fn first_names(label: &str, names: &[String], most: usize) -> Block {
    let (kept, rest) = split(names, most);
    let mut shown = kept.to_vec();
    if !rest.is_empty() {
        shown.push(and_more(rest.len()));
    }
    Block::Names(label.into(), shown)
}

/// At most the first `most`, and the rest.
fn split<T>(all: &[T], most: usize) -> (&[T], &[T]) {
    all.split_at(most.min(all.len()))
}

fn and_more(left_out: usize) -> String {
    format!("… and {left_out} more")
}

fn aside(text: String) -> Block {
    Block::Text(Tone::Muted.say(text))
}

/// How much a section matters when room is short.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Weight {
    /// It explains the exit code.
    Vital,
    Notable,
    /// For look-up, so it may be folded away.
    Background,
}

/// What a format knows a section by, so that rewording a title changes no layout.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SectionKind {
    Baseline,
    Failures,
    Audit,
    Models,
    /// No format treats it specially.
    Other,
}

#[derive(Debug, Clone)]
pub struct Section {
    pub kind: SectionKind,
    pub title: &'static str,
    pub weight: Weight,
    pub blocks: Vec<Block>,
}

impl Section {
    pub fn new(title: &'static str, weight: Weight, blocks: Vec<Block>) -> Option<Self> {
        Self::of_kind(SectionKind::Other, title, weight, blocks)
    }

    pub fn of_kind(kind: SectionKind, title: &'static str, weight: Weight, blocks: Vec<Block>) -> Option<Self> {
        blocks.iter().any(|block| !block.is_empty()).then_some(Self { kind, title, weight, blocks })
    }
}

#[derive(Debug, Clone)]
pub struct Document {
    pub tone: Tone,
    /// The result in a few words.
    pub headline: String,
    pub totals: Block,
    /// The most important first.
    pub sections: Vec<Section>,
}
