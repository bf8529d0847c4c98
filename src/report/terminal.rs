//! What a run prints when it ends.

use super::document::{Block, Limit, Line, Section, Tone, Weight};
use super::style::Style;
use super::{layout, wording};
use crate::compare::Analysis;
use crate::record::{Command, EvalOutcome, Run, Severity, Status};

const MAX_SCORE_ROWS: usize = 20;
/// So that the failures stay in sight.
const MAX_SCORE_ROWS_BESIDE_FAILURES: usize = 5;

/// For stderr. What matters most comes last, where the eye lands.
pub fn summary(run: &Run, analysis: &Analysis, style: &Style) -> String {
    let document = wording::document(run, analysis);
    let mut lines = Vec::new();
    for section in document.sections.iter().rev() {
        lines.push(Line::default());
        lines.extend(layout::hanging(&Tone::Strong.say(section.title), style.width));
        lines.extend(layout::spaced(&limit(run, section).apply(&section.blocks), style.width));
    }
    lines.push(Line::default());
    lines.extend(layout::hanging(&(document.tone.mark() + " " + Tone::Strong.say(document.headline)), style.width));
    lines.extend(layout::indented(&[document.totals], style.width));
    style.print(lines)
}

fn limit(run: &Run, section: &Section) -> Limit {
    let (rows, details) = match (section.weight, run.command) {
        (Weight::Background, Command::Check) => (20, 20),
        (_, Command::Check) => (200, 200),
        (Weight::Vital, _) => (100, 20),
        (Weight::Notable, _) => (10, 10),
        (Weight::Background, _) => (15, 5),
    };
    Limit { rows, details, names: 20, rolls: 200 }
}

/// For a terminal. Empty where nothing was judged; of a large suite, the lowest scores.
pub fn score_table(run: &Run, style: &Style) -> String {
    let mut judged: Vec<_> = run.evals.iter().filter_map(|eval| Some((wording::lowest_score(eval)?, eval))).collect();
    let has_failures = run.evals.iter().any(|eval| eval.status == Status::Failed);
    let rows = if has_failures { MAX_SCORE_ROWS_BESIDE_FAILURES } else { MAX_SCORE_ROWS };
    let title = match judged.len() {
        0 => return String::new(),
        evals if evals <= rows => "Scores",
        _ => {
            judged.sort_by(|a, b| a.0.total_cmp(&b.0));
            "Scores, lowest first"
        }
    };
    let table = wording::score_rows(run, judged.into_iter().map(|(_, eval)| eval));
    let mut lines = vec![Line::default(), Tone::Strong.say(title)];
    lines.extend(layout::indented(&Limit::of(rows).apply(&[table]), style.width));
    style.print(lines)
}

/// Plain text for a test runner's failure message.
pub fn explain(eval: &EvalOutcome) -> String {
    let title = Line::from(format!("{} {}", wording::short_label(eval, false), eval.status.as_str()));
    let mut lines = layout::hanging(&Line::join([title, wording::remarks(eval)], ": "), Style::FILE.width);
    lines.extend(layout::indented(&[Block::Listing(wording::account(eval))], Style::FILE.width));
    Style::FILE.print(lines).trim_end().to_owned()
}

/// For an eval that did not fail, in a run of its own that has earned no tick.
pub fn explain_warnings(run: &Run, analysis: &Analysis) -> String {
    let findings = run.findings.iter().filter(|one| one.is_about_exit() || one.severity == Severity::Error);
    let mut lines = vec![format!("Not ok: {}", wording::headline(run, analysis).1)];
    lines.extend(findings.map(|finding| finding.message.clone()).chain(run.notes.iter().cloned()));
    lines.join("\n")
}
