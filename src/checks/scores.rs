//! The checks that rest on the judge: `min_score` and `success_criteria`.

use crate::record::{Check, SCORE_NAMES, Verdict};
use crate::suite::{Mark, MinScore};

pub fn verdict_checks(verdict: &Verdict, min_score: Option<MinScore>) -> Vec<Check> {
    let check = |name: String, passed, expected: String, actual: String| Check {
        passed,
        by_judge: true,
        ..Check::failed(&name, expected, actual)
    };
    let mut checks = Vec::new();
    let scores = SCORE_NAMES.into_iter().zip(verdict.scores.values());
    match min_score {
        Some(MinScore::Lowest(Mark(mark))) if cannot_fail(mark, verdict.scores.lowest()) => {}
        Some(MinScore::Lowest(Mark(mark))) => {
            let lowest = verdict.scores.lowest();
            let telling = scores.filter(|(_, score)| *score < mark || *score == lowest);
            let actual = telling.map(|(name, score)| format!("{name} {score}")).collect::<Vec<_>>().join(", ");
            checks.push(check("min_score".into(), lowest >= mark, format!("every score at least {mark}"), actual));
        }
        Some(MinScore::ByName(marks)) => {
            let marks = [marks.accuracy, marks.completeness, marks.relevance, marks.clarity, marks.reasoning];
            checks.extend(scores.zip(marks).filter_map(|((name, score), mark)| {
                let Mark(mark) = mark?;
                if cannot_fail(mark, score) {
                    return None;
                }
                Some(check(format!("min_score.{name}"), score >= mark, format!("at least {mark}"), score.to_string()))
            }));
        }
        None => {}
    }
    let criteria = verdict.criteria.iter();
    checks.extend(
        criteria.map(|each| check("success_criteria".into(), each.met, each.criterion.clone(), each.reason.clone())),
    );
    checks
}

/// Every score of a judge meets a mark of 1, so meeting it earns no pass. It is how an eval opts out of a suite's mark.
fn cannot_fail(mark: f64, score: f64) -> bool {
    mark <= 1.0 && score >= mark
}
