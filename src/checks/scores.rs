//! The checks that rest on the judge: `min_score` and `success_criteria`.

use crate::outcome::{Check, SCORE_NAMES, Verdict};
use crate::suite::{Mark, MinScore};

pub fn verdict_checks(verdict: &Verdict, min_score: Option<MinScore>) -> Vec<Check> {
    let check = |name: String, passed, expected, actual| Check { name, passed, expected, actual, by_judge: true };
    let mut checks = Vec::new();
    let scores = SCORE_NAMES.into_iter().zip(verdict.scores.values());
    match min_score {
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
