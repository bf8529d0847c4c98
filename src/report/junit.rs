//! JUnit XML: a test case for each eval, or under `check` for each finding.

use std::io::{self, Write};

use super::document::{Block, Limit, Line};
use super::style::Style;
use super::{safe, terminal, wording};
use crate::compare::{Analysis, Conclusion};
use crate::record::{Command, EvalOutcome, Exit, Finding, Run, SCORE_NAMES, Severity, Status};

#[derive(Default)]
struct Case {
    name: String,
    seconds: f64,
    /// The element, `failure`, `error` or `skipped`, and its message.
    problem: Option<(&'static str, String)>,
    /// The problem's details, or else the case's output.
    text: String,
    properties: Vec<(&'static str, String)>,
}

pub fn write(out: &mut dyn Write, run: &Run, analysis: &Analysis) -> io::Result<()> {
    let cases = cases(run, analysis);
    let count =
        |element| cases.iter().filter(|case| case.problem.as_ref().is_some_and(|(kind, _)| *kind == element)).count();
    let (tests, failures, errors, seconds) = (cases.len(), count("failure"), count("error"), run.duration_ms / 1e3);
    let totals = format!(r#"tests="{tests}" failures="{failures}" errors="{errors}" time="{seconds:.3}""#);
    // The JUnit schema's timestamp has no zone.
    let (suite, timestamp) = (attribute(&run.subject), attribute(run.started_at.trim_end_matches('Z')));
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<testsuites name="mcp-evals" {totals}>"#)?;
    writeln!(out, r#"  <testsuite name="{suite}" {totals} skipped="{}" timestamp="{timestamp}">"#, count("skipped"))?;
    cases.iter().try_for_each(|case| write_case(out, &suite, case))?;
    let summary = terminal::summary(run, analysis, &Style::FILE);
    writeln!(out, "    <system-out>{}</system-out>", escaped(summary.trim_start()))?;
    writeln!(out, "  </testsuite>\n</testsuites>")
}

/// Text for an element or a quoted attribute.
fn escaped(text: &str) -> String {
    safe::visible(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn attribute(text: &str) -> String {
    escaped(&safe::one_line(text))
}

fn write_case(out: &mut dyn Write, suite: &str, case: &Case) -> io::Result<()> {
    let (name, text) = (attribute(&case.name), escaped(case.text.trim_end()));
    writeln!(out, r#"    <testcase classname="{suite}" name="{name}" time="{:.3}">"#, case.seconds)?;
    if !case.properties.is_empty() {
        writeln!(out, "      <properties>")?;
        for (name, value) in &case.properties {
            writeln!(out, r#"        <property name="{name}" value="{}"/>"#, attribute(value))?;
        }
        writeln!(out, "      </properties>")?;
    }
    match &case.problem {
        Some((kind, message)) => writeln!(out, r#"      <{kind} message="{}">{text}</{kind}>"#, attribute(message))?,
        None if text.is_empty() => {}
        None => writeln!(out, "      <system-out>{text}</system-out>")?,
    }
    writeln!(out, "    </testcase>")
}

fn cases(run: &Run, analysis: &Analysis) -> Vec<Case> {
    let mut cases: Vec<_> = run.evals.iter().map(|eval| eval_case(run, eval)).collect();
    // CI systems that go by this file must come to the same result as the exit code.
    for excused in analysis.comparison.iter().flat_map(|comparison| &comparison.excused) {
        if let Some((kind, message)) = &mut cases[excused.place].problem {
            *kind = "skipped";
            *message = format!("{}: {message}", excused.why.label());
        }
    }
    if run.command == Command::Check {
        cases.extend(run.findings.iter().map(finding_case));
    }
    cases.extend(baseline_case(analysis));
    // Without this case, a run that ended early would look like a success, and a clean `check` like no test at all.
    let ending = run.stopped.as_ref().map(|fault| format!("{}: {}", wording::culprit(fault), fault.message));
    let ending = ending.or_else(|| run.interrupted.then(|| "interrupted".to_owned()));
    let ending = ending.or_else(|| {
        let has_error = cases.iter().any(|case| matches!(case.problem, Some(("error", _))));
        (analysis.exit == Exit::Incomplete && !has_error).then(|| wording::document(run, analysis).headline)
    });
    if ending.is_some() || cases.is_empty() {
        let text = safe::plain(ending.as_deref().unwrap_or_default());
        let problem = ending.map(|ending| ("error", ending.lines().next().unwrap_or_default().to_owned()));
        cases.push(Case { name: "(the run)".into(), problem, text, ..Case::default() });
    }
    cases
}

fn eval_case(run: &Run, eval: &EvalOutcome) -> Case {
    let remarks = wording::remarks(eval).text();
    let fault = eval.telling_trial().and_then(|trial| trial.fault.as_ref());
    let cause =
        fault.and_then(|fault| fault.message.lines().next()).map(|line| crate::support::text::excerpt(line, 240));
    let message = Line::join([remarks.as_str().into(), cause.unwrap_or_default().into()], ": ").text();
    let problem = match eval.status {
        Status::Failed => Some(("failure", message)),
        Status::Errored => Some(("error", message)),
        Status::Skipped => Some(("skipped", "the run stopped first".to_owned())),
        _ => eval.is_hollow().then_some(("failure", message)),
    };
    let text = match eval.status {
        Status::Failed | Status::Errored => terminal::explain(eval),
        _ => {
            let trial = eval.telling_trial();
            let judge = trial.and_then(|trial| trial.verdict.as_ref()).map_or("", |verdict| &verdict.overall_comments);
            let notes = trial.into_iter().flat_map(wording::notes_of).map(|note| ("note", note.into()));
            let planted = eval.mutants.iter().map(|mutant| (mutant.mutation.label(), wording::noticed(mutant.noticed)));
            let facts = Block::facts([("judge", judge.into())].into_iter().chain(notes).chain(planted));
            Style::FILE.render(&[Block::Text(remarks.into()), facts])
        }
    };
    let mut properties = vec![("status", eval.status.as_str().to_owned())];
    properties.extend(eval.model.clone().map(|model| ("model", model)));
    let scores = eval.scores().map(|scores| SCORE_NAMES.into_iter().zip(scores.values().map(super::units::decimal)));
    properties.extend(scores.into_iter().flatten());
    let seconds = eval.trials.iter().fold(0.0, |sum, trial| sum + trial.duration_ms / 1e3);
    Case { name: wording::label(eval, run.compares_models()), seconds, problem, text, properties }
}

fn finding_case(finding: &Finding) -> Case {
    let body = wording::finding_item(&[finding]).map(|item| item.body).unwrap_or_default();
    Case {
        name: format!("{}: {}", finding.id, finding.place),
        problem: (finding.severity == Severity::Error).then(|| ("failure", finding.message.clone())),
        text: Style::FILE.render(&body),
        ..Case::default()
    }
}

fn baseline_case(analysis: &Analysis) -> Option<Case> {
    let comparison = analysis.comparison.as_ref()?;
    let blocks = wording::baseline(analysis)?.blocks;
    let problem = match comparison.counted.first() {
        _ if comparison.verdict == Conclusion::Regressed => Some(comparison.reason.clone()),
        Some(counted) => Some(format!("{} {}.", counted.eval, counted.why.label())),
        None => None,
    };
    Some(Case {
        name: "(the baseline)".into(),
        problem: problem.map(|message| ("failure", message)),
        text: Style::FILE.render(&Limit { details: 100, ..Limit::of(usize::MAX) }.apply(&blocks)),
        ..Case::default()
    })
}
