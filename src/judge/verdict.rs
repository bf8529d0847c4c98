//! The shape of a verdict, and reading one from whatever a model wrote around it.

use serde_json::{Map, Value, json};

use crate::model::{Stop, closed_object};
use crate::record::{Criterion, SCORE_NAMES, Scores, Verdict};
use crate::support::text;

/// Bounds the search in a reply that is mostly braces.
const MAX_CANDIDATES: usize = 200;

/// Findings come first so that the model reasons before it scores. Scores are an `enum` because Anthropic's
/// structured output takes no `minimum`.
pub fn verdict_schema(has_criteria: bool) -> Value {
    let of_type = |key: &str, name: &str| (key.to_owned(), json!({ "type": name }));
    let answer = closed_object(Map::from_iter([of_type("reason", "string"), of_type("met", "boolean")]));
    let criteria = has_criteria.then(|| ("criteria".into(), json!({ "type": "array", "items": answer })));
    let scores = SCORE_NAMES.map(|name| (name.to_owned(), json!({ "type": "integer", "enum": [1, 2, 3, 4, 5] })));
    let fields = [of_type("findings", "string")].into_iter().chain(criteria).chain(scores);
    closed_object(Map::from_iter(fields.chain([of_type("overall_comments", "string")])))
}

/// The last object with scores is the verdict: an earlier one may be a draft, or quoted from the record.
/// The error says what is wrong with the reply.
pub fn read_verdict(reply: &str, criteria: &[String]) -> Result<Verdict, String> {
    let (mut rest, mut last) = (reply, None);
    for _ in 0..MAX_CANDIDATES {
        let Some(start) = rest.find('{') else { break };
        let mut objects = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        match objects.next() {
            Some(Ok(object)) if SCORE_NAMES.iter().any(|name| object.get(name).is_some()) => {
                rest = &rest[start + objects.byte_offset()..];
                last = Some(object);
            }
            _ => rest = &rest[start + 1..],
        }
    }
    verdict(&last.ok_or("it holds no JSON object with the scores")?, criteria)
}

/// Why a reply that ended so holds no verdict, and the way out.
pub fn unfinished(stop: &Stop) -> Option<String> {
    match stop {
        Stop::Done => None,
        Stop::Length => Some("it reached its token limit. Raise its `max_tokens`, or try another with --judge.".into()),
        Stop::Refused => Some("its reply was refused or filtered. Try another with --judge.".into()),
        Stop::Other(reason) => {
            Some(format!("it stopped early, with \"{}\". Try another with --judge.", text::excerpt(reason, 80)))
        }
    }
}

pub fn correction(problem: &str) -> String {
    format!(
        "That reply cannot be used: {problem}. Reply again with only the JSON object that your instructions describe."
    )
}

fn verdict(object: &Value, criteria: &[String]) -> Result<Verdict, String> {
    let mut scores = [0.0; 5];
    for (score, name) in scores.iter_mut().zip(SCORE_NAMES) {
        let given = text::of_json(&object[name]).trim().parse().ok();
        *score = given
            .filter(|number| (1.0..=5.0).contains(number))
            .ok_or(format!("`{name}` is not a number from 1 to 5"))?;
    }
    let overall_comments = object["overall_comments"].as_str().ok_or("`overall_comments` is missing")?.to_owned();
    let findings = match &object["findings"] {
        Value::Null => String::new(),
        findings => text::of_json(findings).into(),
    };
    let answers = object["criteria"].as_array().map_or(&[][..], Vec::as_slice);
    let answered = |(criterion, answer): (&String, &Value)| {
        let reason = answer["reason"].as_str().unwrap_or_default().to_owned();
        Some(Criterion { criterion: criterion.clone(), met: answer["met"].as_bool()?, reason })
    };
    let all: Option<Vec<_>> = criteria.iter().zip(answers).map(answered).collect();
    let criteria = all
        .filter(|_| criteria.is_empty() || answers.len() == criteria.len())
        .ok_or(format!("`criteria` must hold {}, each with `met`", text::count(criteria.len(), "answer")))?;
    Ok(Verdict { scores: Scores::from_values(scores), overall_comments, findings, criteria })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_verdict_is_found_amid_any_text(before in "[a {}`\"\n]{0,20}", after in "[a {}`\"\n]{0,20}", comment in "[a{}`\"]{0,9}", score in 0u8..8) {
            let json = Scores::from_values([f64::from(score); 5]).eval_result(&comment);
            let read = read_verdict(&format!("{before}{json}{after}"), &[]);
            let expected = (1..=5).contains(&score).then_some((f64::from(score), comment));
            prop_assert_eq!(read.ok().map(|verdict| (verdict.scores.lowest(), verdict.overall_comments)), expected);
        }
    }
}
