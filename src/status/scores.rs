//! The checks that rest on the judge: `min_score` and `success_criteria`.

use crate::record::{Check, CheckKind, SCORE_NAMES, Scores, Verdict};
use crate::suite::{Mark, Marks, MinScore};

pub fn verdict_checks(verdict: &Verdict, min_score: Option<MinScore>) -> Vec<Check> {
    let mut checks = match min_score {
        Some(MinScore::Lowest(Mark(mark))) => Vec::from_iter(lowest_score(&verdict.scores, mark)),
        Some(MinScore::ByName(marks)) => scores_by_name(&verdict.scores, marks),
        None => Vec::new(),
    };
    for each in &verdict.criteria {
        checks.push(judged(
            CheckKind::Criterion,
            "success_criteria",
            each.met,
            each.criterion.clone(),
            each.reason.clone(),
        ));
    }
    checks
}

fn lowest_score(scores: &Scores, mark: f64) -> Option<Check> {
    let lowest = scores.lowest();
    if cannot_fail(mark, lowest) {
        return None;
    }
    let named = SCORE_NAMES.into_iter().zip(scores.values());
    let telling = named.filter(|(_, score)| *score < mark || *score == lowest);
    let actual = telling.map(|(name, score)| format!("{name} {score}")).collect::<Vec<_>>().join(", ");
    Some(judged(CheckKind::MinScore, "min_score", lowest >= mark, format!("every score at least {mark}"), actual))
}

fn scores_by_name(scores: &Scores, marks: Marks) -> Vec<Check> {
    let marks = [marks.accuracy, marks.completeness, marks.relevance, marks.clarity, marks.reasoning];
    let mut checks = Vec::new();
    for ((name, score), mark) in SCORE_NAMES.into_iter().zip(scores.values()).zip(marks) {
        if let Some(Mark(mark)) = mark
            && !cannot_fail(mark, score)
        {
            let name = format!("min_score.{name}");
            checks.push(judged(
                CheckKind::MinScore,
                &name,
                score >= mark,
                format!("at least {mark}"),
                score.to_string(),
            ));
        }
    }
    checks
}

fn judged(kind: CheckKind, name: &str, passed: bool, expected: String, actual: String) -> Check {
    Check { passed, by_judge: true, ..Check::failed(kind, name, expected, actual) }
}

/// Every score of a judge meets a mark of 1, so meeting it earns no pass. It is how an eval opts out of a suite's mark.
fn cannot_fail(mark: f64, score: f64) -> bool {
    mark <= 1.0 && score >= mark
}
