//! Which sections a report has, and in what order.

use super::eval::brief;
use super::{
    audit, baseline, changed_results, changes, findings, improve, judges, problems, suite_rates, tables, tools, totals,
};
use crate::compare::Analysis;
use crate::record::{Run, Severity};
use crate::report::document::{Document, Line, Tone};
use crate::report::units;

pub fn document(run: &Run, analysis: &Analysis) -> Document {
    let (tone, headline) = totals::headline(run, analysis);
    let sections = [
        run.improvement.as_ref().and_then(improve::section),
        judges::agreement(run, analysis),
        suite_rates::section(run, analysis),
        baseline::baseline(analysis),
        changed_results::section(analysis),
        problems::errors(run),
        problems::failures(run),
        problems::marked_down(run),
        analysis.audit.as_ref().and_then(|totals| audit::section(run, totals)),
        findings::findings(run, Severity::Error),
        analysis.tool_changes.as_ref().and_then(changes::tool_changes),
        tables::models(analysis),
        tables::files(run),
        tables::trials(run, analysis),
        problems::notes(run),
        changed_results::varying(analysis),
        changed_results::uncompared(analysis),
        tables::side_by_side(run, analysis),
        findings::findings(run, Severity::Advice),
        tools::scorecard(&analysis.scorecard, &analysis.summary),
        findings::context(run),
    ];
    Document {
        tone,
        headline,
        totals: totals::totals(run, analysis),
        sections: sections.into_iter().flatten().collect(),
    }
}

/// What was run, when and by which version.
pub fn origin(run: &Run) -> Line {
    let generator = format!("mcp-evals {}", brief(&run.generator));
    let started = brief(&units::moment(&run.started_at));
    Line::dotted([Tone::Code.say(brief(&run.subject)), started.into(), generator.into()])
}
