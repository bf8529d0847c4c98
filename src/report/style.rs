//! What the terminal or log can show, and the last step of all text that goes there.

use super::document::{Block, Line, Tone};
use super::{layout, safe};
use crate::support::environment::Environment;

/// A log is not wrapped, so that a message can be searched for and a command copied.
const UNWRAPPED: usize = usize::MAX / 2;
/// In less, nothing fits.
const MIN_WIDTH: usize = 20;
/// Beyond this, prose is hard to read.
const MAX_WIDTH: usize = 120;

#[derive(Debug, Clone)]
pub struct Style {
    pub(super) has_colour: bool,
    /// A line can be drawn again in place.
    pub(super) is_live: bool,
    pub(super) in_github_actions: bool,
    pub(super) width: usize,
}

impl Style {
    pub(super) const FILE: Self =
        Self { has_colour: false, is_live: false, in_github_actions: false, width: UNWRAPPED };

    pub fn new(environment: &Environment, is_terminal: bool, columns: Option<usize>) -> Self {
        let is_live = is_terminal && environment.var("TERM") != Some("dumb");
        let has_colour = match environment.var("FORCE_COLOR") {
            Some(level) => !matches!(level, "0" | "false"),
            None => is_live && environment.var("NO_COLOR").is_none(),
        };
        let window = match columns {
            Some(columns) if is_terminal => Some(columns),
            _ => environment.var("COLUMNS").and_then(|columns| columns.parse().ok()),
        };
        let width = match window {
            None | Some(0) => UNWRAPPED,
            // One column stays free: some terminals wrap a full line, and defusing a command adds a space.
            Some(columns) => (columns - 1).clamp(MIN_WIDTH, MAX_WIDTH),
        };
        Self { has_colour, is_live, in_github_actions: environment.var("GITHUB_ACTIONS").is_some(), width }
    }

    pub(super) fn render(&self, blocks: &[Block]) -> String {
        self.print(layout::lay_out(blocks, self.width))
    }

    pub(super) fn print(&self, lines: impl IntoIterator<Item = Line>) -> String {
        lines.into_iter().map(|line| self.paint(&line) + "\n").collect()
    }

    /// Takes a line from `layout`. Commands are defused only here, since wrapping decides what starts a line.
    pub(super) fn paint(&self, line: &Line) -> String {
        let breaks = safe::command_breaks(&line.text());
        let mut painted = String::new();
        let mut start = 0;
        for span in &line.0 {
            let end = start + span.text.len();
            let within = breaks.iter().filter(|&&at| start < at && at <= end);
            let text = safe::with_spaces(&span.text, within.map(|at| at - start));
            start = end;
            match colour(span.tone) {
                Some(code) if self.has_colour => painted += &format!("\x1b[{code}m{text}\x1b[0m"),
                _ => painted += &text,
            }
        }
        painted
    }
}

fn colour(tone: Tone) -> Option<&'static str> {
    match tone {
        Tone::Plain | Tone::Code => None,
        Tone::Strong => Some("1"),
        Tone::Muted => Some("2"),
        Tone::Bad => Some("31"),
        Tone::Good => Some("32"),
        Tone::Warn => Some("33"),
        Tone::Info => Some("36"),
    }
}
