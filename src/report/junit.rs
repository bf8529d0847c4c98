//! JUnit XML: a test case for each eval, or under `check` for each finding.

use std::collections::HashMap;
use std::io::{self, Write};

use super::document::{Block, Limit, Line};
use super::style::Style;
use super::{safe, terminal, units, wording};
use crate::compare::{Analysis, Conclusion, Excuse, RateResult, ReachedRate, ReasonKind, ServerChange};
use crate::record::{Command, EvalOutcome, Exit, Finding, Run, SCORE_NAMES, Severity, Status};
use crate::support::text::excerpt;

const MAX_CAUSE_CHARS: usize = 240;
const BASELINE_LIMIT: Limit = Limit { details: 100, ..Limit::of(usize::MAX) };

#[derive(Default)]
struct Case {
    name: String,
    /// Only in a run of several suites.
    file: Option<String>,
    seconds: f64,
    problem: Option<Problem>,
    /// The problem's details, or else the case's output.
    text: String,
    properties: Vec<(&'static str, String)>,
}

struct Problem {
    kind: Kind,
    message: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Failure,
    Error,
    Skipped,
}

impl Kind {
    fn with(self, message: impl Into<String>) -> Problem {
        Problem { kind: self, message: message.into() }
    }

    fn element(self) -> &'static str {
        match self {
            Self::Failure => "failure",
            Self::Error => "error",
            Self::Skipped => "skipped",
        }
    }

    fn count(self, cases: &[Case]) -> usize {
        cases.iter().filter_map(|case| case.problem.as_ref()).filter(|problem| problem.kind == self).count()
    }
}

pub fn write(out: &mut dyn Write, run: &Run, analysis: &Analysis) -> io::Result<()> {
    let cases = cases(run, analysis);
    let totals_of = |cases: &[Case], seconds: f64| {
        let (tests, failures, errors) = (cases.len(), Kind::Failure.count(cases), Kind::Error.count(cases));
        format!(r#"tests="{tests}" failures="{failures}" errors="{errors}" time="{seconds:.3}""#)
    };
    // The JUnit schema's timestamp has no zone.
    let timestamp = attribute(run.started_at.trim_end_matches('Z'));
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<testsuites name="mcp-evals" {}>"#, totals_of(&cases, run.duration_ms / 1e3))?;
    let mut groups: Vec<_> = cases.chunk_by(|one, next| one.file == next.file).collect();
    if groups.is_empty() {
        groups.push(&[]);
    }
    for (number, group) in (1..).zip(&groups) {
        let suite = attribute(group.first().and_then(|case| case.file.as_ref()).unwrap_or(&run.subject));
        let seconds =
            if groups.len() == 1 { run.duration_ms / 1e3 } else { group.iter().map(|case| case.seconds).sum() };
        let (totals, skipped) = (totals_of(group, seconds), Kind::Skipped.count(group));
        writeln!(out, r#"  <testsuite name="{suite}" {totals} skipped="{skipped}" timestamp="{timestamp}">"#)?;
        for case in *group {
            write_case(out, &suite, case)?;
        }
        if number == groups.len() {
            let summary = terminal::summary(run, analysis, &Style::FILE);
            writeln!(out, "    <system-out>{}</system-out>", escaped(summary.trim_start()))?;
        }
        writeln!(out, "  </testsuite>")?;
    }
    writeln!(out, "</testsuites>")
}

/// Text for an element or a quoted attribute.
fn escaped(text: &str) -> String {
    safe::visible(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn attribute(text: &str) -> String {
    escaped(&safe::one_line(text))
}

fn write_case(out: &mut dyn Write, suite: &str, case: &Case) -> io::Result<()> {
    let name = attribute(&case.name);
    let text = escaped(case.text.trim_end());
    writeln!(out, r#"    <testcase classname="{suite}" name="{name}" time="{:.3}">"#, case.seconds)?;
    if !case.properties.is_empty() {
        writeln!(out, "      <properties>")?;
        for (name, value) in &case.properties {
            writeln!(out, r#"        <property name="{name}" value="{}"/>"#, attribute(value))?;
        }
        writeln!(out, "      </properties>")?;
    }
    match &case.problem {
        Some(Problem { kind, message }) => {
            let element = kind.element();
            writeln!(out, r#"      <{element} message="{}">{text}</{element}>"#, attribute(message))?;
        }
        None if text.is_empty() => {}
        None => writeln!(out, "      <system-out>{text}</system-out>")?,
    }
    writeln!(out, "    </testcase>")
}

fn cases(run: &Run, analysis: &Analysis) -> Vec<Case> {
    let mut cases: Vec<_> =
        run.evals.iter().map(|eval| Case { file: eval.file.clone(), ..eval_case(run, eval) }).collect();
    for eval in &run.set_aside {
        cases.push(Case {
            name: eval.name.clone(),
            problem: Some(Kind::Skipped.with(&eval.reason)),
            ..Case::default()
        });
    }
    // CI systems that go by this file must come to the same result as the exit code.
    let excused = analysis.comparison.iter().flat_map(|comparison| &comparison.excused);
    let mut tolerated: HashMap<_, _> = excused.map(|one| (one.index, one.why.label())).collect();
    tolerated.extend(analysis.suite_rates.allowed.iter().map(|&index| (index, "within suite_pass_rate")));
    if !analysis.reasons.has(ReasonKind::FailedEvals) {
        for (index, _) in run.evals.iter().enumerate().filter(|(_, eval)| eval.status == Status::Failed) {
            tolerated.entry(index).or_insert(Excuse::StillFailing.label());
        }
    }
    for (index, excuse) in tolerated {
        if let Some(problem) = &mut cases[index].problem {
            *problem = Kind::Skipped.with(format!("{excuse}: {}", problem.message));
        }
    }
    if run.command == Command::Check {
        cases.extend(run.findings.iter().map(finding_case));
    }
    cases.extend(analysis.tool_changes.iter().flat_map(|all| &all.changes).map(change_case));
    cases.extend(analysis.suite_rates.rates.iter().map(rate_case));
    cases.extend(baseline_case(analysis));
    // Without this case, a run that ended early would look like a success, and a clean `check` like no test at all.
    let problem = run_problem(run, analysis, &cases);
    if problem.is_some() || cases.is_empty() {
        let text = safe::plain(problem.as_ref().map_or("", |problem| &problem.message));
        let problem = problem.map(|problem| problem.kind.with(first_line(&problem.message)));
        cases.push(Case { name: "(the run)".into(), problem, text, ..Case::default() });
    }
    cases
}

/// Why the run is red, where `cases` do not show it.
fn run_problem(run: &Run, analysis: &Analysis, cases: &[Case]) -> Option<Problem> {
    let kind = match analysis.exit() {
        Exit::Success => return None,
        Exit::Failed => Kind::Failure,
        _ => Kind::Error,
    };
    match &run.stopped {
        Some(fault) => Some(kind.with(format!("{}: {}", wording::culprit(fault), fault.message))),
        None if run.interrupted => Some(kind.with("interrupted")),
        None => (kind.count(cases) == 0).then(|| kind.with(wording::document(run, analysis).headline)),
    }
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

fn eval_case(run: &Run, eval: &EvalOutcome) -> Case {
    Case {
        file: None,
        name: wording::label(eval, run.compares_models()),
        // `sum` would give -0 for an eval with no trial.
        seconds: eval.trials.iter().fold(0.0, |sum, trial| sum + trial.duration_ms / 1e3),
        problem: eval_problem(eval),
        text: eval_text(eval),
        properties: eval_properties(eval),
    }
}

fn eval_problem(eval: &EvalOutcome) -> Option<Problem> {
    let kind = match eval.status {
        Status::Failed => Kind::Failure,
        Status::Errored => Kind::Error,
        Status::Skipped => return Some(Kind::Skipped.with("the run stopped first")),
        _ if eval.is_hollow() => Kind::Failure,
        _ => return None,
    };
    let fault = eval.telling_trial().and_then(|trial| trial.fault.as_ref());
    let cause = fault.map(|fault| excerpt(first_line(&fault.message), MAX_CAUSE_CHARS)).unwrap_or_default();
    Some(kind.with(Line::join([wording::remarks(eval), cause.into()], ": ").text()))
}

fn eval_text(eval: &EvalOutcome) -> String {
    if matches!(eval.status, Status::Failed | Status::Errored) {
        return terminal::explain(eval);
    }
    let mut facts = Vec::new();
    if let Some(trial) = eval.telling_trial() {
        if let Some(verdict) = &trial.verdict {
            facts.push(("judge", Line::from(&verdict.overall_comments)));
        }
        facts.extend(wording::notes_of(trial).map(|note| ("note", note.into())));
    }
    facts.extend(eval.mutants.iter().map(|mutant| (mutant.mutation.label(), wording::noticed(mutant.noticed))));
    Style::FILE.render(&[Block::Text(wording::remarks(eval)), Block::facts(facts)])
}

fn eval_properties(eval: &EvalOutcome) -> Vec<(&'static str, String)> {
    let mut properties = vec![("status", eval.status.as_str().to_owned())];
    if let Some(model) = &eval.model {
        properties.push(("model", model.clone()));
    }
    if let Some(scores) = eval.scores() {
        properties.extend(SCORE_NAMES.into_iter().zip(scores.values().map(units::decimal)));
    }
    properties
}

fn finding_case(finding: &Finding) -> Case {
    let body = wording::finding_item(&[finding]).map(|item| item.body).unwrap_or_default();
    Case {
        name: format!("{}: {}", finding.id, finding.place),
        problem: (finding.severity == Severity::Error).then(|| Kind::Failure.with(&finding.message)),
        text: Style::FILE.render(&body),
        ..Case::default()
    }
}

fn change_case(change: &ServerChange) -> Case {
    let breaking = change.impact.as_ref().filter(|_| change.is_breaking());
    Case {
        name: change.to_string(),
        problem: breaking.map(|impact| Kind::Failure.with(&impact.reason)),
        text: Style::FILE.render(&wording::change_item(change).body),
        ..Case::default()
    }
}

fn rate_case(rate: &ReachedRate) -> Case {
    let text = wording::rate_line(rate);
    let problem = match rate.result {
        RateResult::Missed => Some(Kind::Failure.with(&text)),
        RateResult::Undecided => Some(Kind::Skipped.with(&text)),
        RateResult::Met => None,
    };
    Case { name: wording::rate_name(rate), problem, text: safe::plain(&text), ..Case::default() }
}

fn baseline_case(analysis: &Analysis) -> Option<Case> {
    let comparison = analysis.comparison.as_ref()?;
    let blocks = wording::baseline(analysis)?.blocks;
    let message = match comparison.counted.first() {
        Some(counted) if comparison.verdict != Conclusion::Regressed => {
            format!("{} {}.", counted.eval, counted.why.label())
        }
        _ => comparison.reason.clone(),
    };
    Some(Case {
        name: "(the baseline)".into(),
        problem: analysis.reasons.has(ReasonKind::WorseThanBaseline).then(|| Kind::Failure.with(message)),
        text: Style::FILE.render(&BASELINE_LIMIT.apply(&blocks)),
        ..Case::default()
    })
}
