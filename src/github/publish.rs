//! Hands a finished run to GitHub. Whatever goes wrong here is a warning: it never changes the run's verdict.

use std::collections::HashSet;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use reqwest::StatusCode;

use super::api::Failure;
use super::event::{Event, advice};
use super::inputs::input;
use super::{comment, outputs};
use crate::compare::{Analysis, Conclusion};
use crate::record::{EvalOutcome, Run, Status};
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
    warnings.extend(append(environment, "GITHUB_STEP_SUMMARY", summary).err());
    warnings.extend(append(environment, "GITHUB_OUTPUT", |_| outputs::render(run, analysis, json_report)).err());

    let event = Event::read(environment);
    // A run is usually cancelled for a newer one, whose comment it must not replace.
    let wanted = !run.interrupted && !input(environment, "comment").is_some_and(|it| it.eq_ignore_ascii_case("false"));
    if let Some(pull) = event.pull_request.filter(|_| wanted) {
        let marker = comment::marker(tag);
        let body = page(&format!("{marker}\n\n"), comment::MAX_BYTES);
        let failure = comment::post(environment, pull, &marker, &body).await.err();
        warnings.extend(failure.map(|failure| not_posted(&failure, &event)));
    }

    let warnings = warnings.into_iter().map(|message| ("warning", message));
    let all = errors(run, analysis).into_iter().map(|message| ("error", message)).chain(warnings);
    all.map(|(level, message)| annotation(level, &environment.secrets.redact(&message))).collect()
}

/// What only the workflow explains. All of it is our own text, so it is safe as Markdown.
fn notes(environment: &Environment, run: &Run, analysis: &Analysis) -> Vec<String> {
    let in_trials = run.evals.iter().filter_map(|eval| eval.telling_trial()?.fault.as_ref());
    let about_key = run.stopped.iter().chain(in_trials).find_map(|fault| advice(environment, fault));
    // Not by looking for the file, which this run's report may have become by now.
    let is_uncompared = input(environment, "baseline").is_some() && analysis.comparison.is_none();
    let about_baseline = (is_uncompared && !run.evals.is_empty())
        .then(|| "The file that the input `baseline` names does not exist, so nothing was compared.".to_owned());
    about_key.into_iter().chain(about_baseline).collect()
}

fn preface(tag: Option<&str>, notes: &[String]) -> String {
    let heading =
        tag.map(|tag| format!("`{}`\n\n", report::plain(&text::excerpt(tag, MAX_TAG_CHARS)).replace('`', "'")));
    heading.into_iter().chain(notes.iter().map(|note| format!("> {note}\n\n"))).collect()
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
    let comparison = analysis.comparison.as_ref();
    let excused: HashSet<_> =
        comparison.into_iter().flat_map(|comparison| &comparison.excused).map(|one| one.place).collect();
    let regressed = comparison.filter(|comparison| comparison.verdict == Conclusion::Regressed);
    let mut failures = Vec::new();
    for (place, eval) in run.evals.iter().enumerate() {
        let counts = match eval.status {
            Status::Failed => !excused.contains(&place),
            Status::Errored => run.stopped.is_none(),
            _ => false,
        };
        if counts {
            failures.push(eval);
        }
    }
    let explain = |eval: &EvalOutcome| match eval.model.as_ref().filter(|_| run.compares_models()) {
        Some(model) => format!("{model}: {}", report::explain(eval)),
        None => report::explain(eval),
    };
    let stale = (analysis.summary.stale > 0 && !run.allows_stale).then(|| {
        let evals = text::count(analysis.summary.stale, "eval");
        format!(
            "The tools have changed since the recording of {evals}. Record again with --cache, or add --allow-stale."
        )
    });
    (run.stopped.iter().map(|fault| fault.message.clone()))
        .chain(stale)
        .chain(regressed.map(|comparison| format!("Regressed. {}", comparison.reason)))
        .chain(failures.into_iter().map(explain))
        .take(MAX_ANNOTATIONS)
        .collect()
}

fn annotation(level: &str, message: &str) -> String {
    let message = report::plain(&text::cut(message, MAX_ANNOTATION_BYTES));
    format!("::{level}::{}\n", message.replace('%', "%25").replace('\n', "%0A"))
}
