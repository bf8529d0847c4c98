//! The step's outputs, in the format of the file that GITHUB_OUTPUT names.

use std::path::Path;

use serde_json::json;

use crate::compare::Analysis;
use crate::record::{EvalId, EvalOutcome, Run, SCORE_NAMES, digest};
use crate::report;
use crate::support::text;

/// Small enough for a later step to take as a variable on any system.
const MAX_COMMENTS_BYTES: usize = 30_000;

pub(super) fn render(run: &Run, analysis: &Analysis, json_report: Option<&Path>) -> String {
    let means = analysis.summary.scores.map(|scores| scores.eval_result(""));
    let score = |name| (name, means.as_ref().map(|means| means[name].to_string()).unwrap_or_default());
    let counts = analysis.summary.counts.by_status().map(|(status, count)| (status.as_str(), count.to_string()));
    let verdict = json!(analysis.comparison.as_ref().map(|comparison| comparison.verdict));
    let others = [
        ("overall_comments", comments(run)),
        ("verdict", verdict.as_str().unwrap_or_default().to_owned()),
        ("report_path", json_report.map(|path| path.display().to_string()).unwrap_or_default()),
    ];
    SCORE_NAMES.map(score).into_iter().chain(counts).chain(others).map(|(name, value)| entry(name, &value)).collect()
}

/// One eval's comments as they are; those of several, each after its eval's name.
fn comments(run: &Run) -> String {
    let line = |eval: &EvalOutcome| {
        let comments = &eval.telling_trial()?.verdict.as_ref()?.overall_comments;
        let id = EvalId::of(eval, run.compares_models());
        Some(if run.evals.len() == 1 { comments.clone() } else { format!("{id}: {comments}") })
    };
    report::plain(&text::cut(&run.evals.iter().filter_map(line).collect::<Vec<_>>().join("\n"), MAX_COMMENTS_BYTES))
}

/// A value cannot hold its own digest, so it cannot end early and set another output.
fn entry(name: &str, value: &str) -> String {
    let delimiter = digest(value);
    format!("{name}<<{delimiter}\n{value}\n{delimiter}\n")
}
