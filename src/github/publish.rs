//! Hands a finished run to GitHub. Whatever goes wrong here is a warning: it never changes the run's verdict.

use std::collections::HashSet;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use reqwest::StatusCode;

use super::api::Failure;
use super::event::{Event, advice};
use super::inputs::{input, wants_baseline};
use super::{comment, outputs};
use crate::compare::{Analysis, Conclusion};
use crate::record::{Command, EvalOutcome, Run, Severity, Status};
use crate::report;
use crate::support::environment::Environment;
use crate::support::files::MEGABYTE;
use crate::support::text;

/// GitHub drops a larger summary whole.
const MAX_SUMMARY_BYTES: u64 = MEGABYTE;
/// GitHub shows ten errors for a step, and cuts each at 4,096 characters.
const MAX_ANNOTATIONS: usize = 10;
const MAX_ANNOTATION_BYTES: usize = 2000;
const MAX_TAG_CHARS: usize = 100;

/// Writes the job summary and the outputs, and posts the comment. Returns workflow commands for stderr.
pub async fn publish(environment: &Environment, run: &Run, analysis: &Analysis, json_report: Option<&Path>) -> String {
    let tag = input(environment, "comment_tag");
    let notes = notes(environment, run, analysis);
    let preface = preface(tag, &notes);
    let page = |start: &str, max_bytes: usize| {
        let room = max_bytes.saturating_sub(start.len() + preface.len());
        format!("{start}{preface}{}", report::markdown(run, analysis, room))
    };

    let mut warnings = notes;
    let summary = |used| page("", MAX_SUMMARY_BYTES.saturating_sub(used) as usize);
    if let Err(warning) = append(environment, "GITHUB_STEP_SUMMARY", summary) {
        warnings.push(warning);
    }
    if let Err(warning) = append(environment, "GITHUB_OUTPUT", |_| outputs::render(run, analysis, json_report)) {
        warnings.push(warning);
    }

    let event = Event::read(environment);
    if let Some(pull) = event.pull_request
        && wants_comment(environment, run)
    {
        let marker = comment::marker(tag);
        let body = page(&format!("{marker}\n\n"), comment::MAX_BYTES);
        if let Err(failure) = comment::post(environment, pull, &marker, &body).await {
            warnings.push(not_posted(&failure, &event));
        }
    }

    annotations(environment, "error", &errors(run, analysis)) + &annotations(environment, "warning", &warnings)
}

fn wants_comment(environment: &Environment, run: &Run) -> bool {
    let is_turned_off = input(environment, "comment").is_some_and(|value| value.eq_ignore_ascii_case("false"));
    // A run is usually cancelled for a newer one, whose comment it must not replace.
    !is_turned_off && !run.interrupted
}

/// What only the workflow explains. All of it is our own text, so it is safe as Markdown.
fn notes(environment: &Environment, run: &Run, analysis: &Analysis) -> Vec<String> {
    let mut notes = Vec::new();
    let in_trials = run.evals.iter().filter_map(|eval| eval.telling_trial()?.fault.as_ref());
    if let Some(about_key) = run.stopped.iter().chain(in_trials).find_map(|fault| advice(environment, fault)) {
        notes.push(about_key);
    }
    // Not by looking for the file, which this run's report may have become by now.
    let is_uncompared = match run.command {
        Command::Check => analysis.tool_changes.is_none() && !run.servers.is_empty(),
        _ => analysis.comparison.is_none() && !run.evals.is_empty(),
    };
    if is_uncompared && wants_baseline(environment) {
        notes.push("The file that the input `baseline` names does not exist, so nothing was compared.".to_owned());
        if run.evals.iter().any(|eval| eval.has_unaccepted_failure) {
            let note = "As a baseline, this run will excuse none of its failures. To accept them, run once with the \
                        input `baseline` empty.";
            notes.push(note.to_owned());
        }
    }
    notes
}

fn preface(tag: Option<&str>, notes: &[String]) -> String {
    let mut preface = String::new();
    if let Some(tag) = tag {
        let shown = report::plain(&text::excerpt(tag, MAX_TAG_CHARS)).replace('`', "'");
        preface += &format!("`{shown}`\n\n");
    }
    for note in notes {
        preface += &format!("> {note}\n\n");
    }
    preface
}

/// Adds to the file that a variable names, if it is set. `text` is given the bytes already there.
fn append(environment: &Environment, variable: &str, text: impl FnOnce(u64) -> String) -> Result<(), String> {
    let Some(path) = environment.var(variable).map(|path| environment.path(path)) else { return Ok(()) };
    let text = text(fs::metadata(&path).map_or(0, |file| file.len()));
    let file = OpenOptions::new().create(true).append(true).open(&path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|error| format!("Cannot write {variable}: {error}."))
}

fn not_posted(failure: &Failure, event: &Event) -> String {
    let way_out = match failure.status {
        Some(StatusCode::FORBIDDEN) if event.is_restricted => {
            " A pull request from a fork or from Dependabot has a read-only token."
        }
        Some(StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) => " The job needs the permission `pull-requests: write`.",
        Some(StatusCode::UNAUTHORIZED) => " Check the input `github_token`.",
        _ => "",
    };
    format!("The comment was not posted: {}.{way_out} The results are in the job summary.", failure.message)
}

/// What made the run fail, for the top of the job's page.
fn errors(run: &Run, analysis: &Analysis) -> Vec<String> {
    let mut errors = Vec::new();
    if let Some(fault) = &run.stopped {
        errors.push(fault.message.clone());
    }
    if analysis.summary.stale > 0 && !run.allows_stale {
        let evals = text::count(analysis.summary.stale, "eval");
        errors.push(format!(
            "The tools have changed since the recording of {evals}. Record again with --cache, or add --allow-stale."
        ));
    }
    if let Some(comparison) = &analysis.comparison
        && comparison.verdict == Conclusion::Regressed
    {
        errors.push(format!("Regressed. {}", comparison.reason));
    }
    let missed: Vec<_> = analysis.suite_rates.missed().map(report::rate_line).collect();
    if !missed.is_empty() {
        errors.push(missed.join("\n"));
    }
    if run.command == Command::Check {
        errors.extend(check_errors(run, analysis).take(MAX_ANNOTATIONS - errors.len()));
    }
    for eval in failures(run, analysis).into_iter().take(MAX_ANNOTATIONS - errors.len()) {
        errors.push(match &eval.model {
            Some(model) if run.compares_models() => format!("{model}: {}", report::explain(eval)),
            _ => report::explain(eval),
        });
    }
    errors
}

fn check_errors(run: &Run, analysis: &Analysis) -> impl Iterator<Item = String> {
    let changes = analysis.tool_changes.iter().flat_map(|all| &all.changes).filter(|change| change.is_breaking());
    let changes = changes.filter_map(|change| Some(format!("Breaking: {change}. {}", change.impact.as_ref()?.reason)));
    let findings = run.findings.iter().filter(|finding| finding.severity == Severity::Error);
    changes.chain(findings.map(|finding| format!("{} at {}: {}", finding.id, finding.place, finding.message)))
}

/// The evals that no baseline excuses, no rate allows and no end of the run explains.
fn failures<'a>(run: &'a Run, analysis: &Analysis) -> Vec<&'a EvalOutcome> {
    let excused: HashSet<_> =
        analysis.comparison.iter().flat_map(|comparison| &comparison.excused).map(|one| one.index).collect();
    let mut failures = Vec::new();
    for (index, eval) in run.evals.iter().enumerate() {
        match eval.status {
            Status::Failed if !excused.contains(&index) && !analysis.suite_rates.allowed.contains(&index) => {
                failures.push(eval)
            }
            Status::Errored if run.stopped.is_none() => failures.push(eval),
            _ => {}
        }
    }
    failures
}

fn annotations(environment: &Environment, level: &str, messages: &[String]) -> String {
    let mut commands = String::new();
    for message in messages {
        let redacted = environment.secrets.redact(message);
        let shown = report::plain(&text::cut(&redacted, MAX_ANNOTATION_BYTES));
        commands += &format!("::{level}::{}\n", shown.replace('%', "%25").replace('\n', "%0A"));
    }
    commands
}
