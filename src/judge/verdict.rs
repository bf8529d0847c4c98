//! The shape of a verdict, and reading one from whatever a model wrote around it.

use serde_json::{Map, Value, json};

use crate::model::closed_object;
use crate::record::{Criterion, SCORE_NAMES, Scores, Verdict};
use crate::support::{json_search, text};

/// Findings come first so that the model reasons before it scores. Scores are an `enum` because Anthropic's
/// structured output takes no `minimum`.
pub fn verdict_schema(has_criteria: bool) -> Value {
    let mut fields = Map::new();
    fields.insert("findings".into(), json!({ "type": "string" }));
    if has_criteria {
        let answer = closed_object(json!({ "reason": { "type": "string" }, "met": { "type": "boolean" } }));
        fields.insert("criteria".into(), json!({ "type": "array", "items": answer }));
    }
    for name in SCORE_NAMES {
        fields.insert(name.into(), json!({ "type": "integer", "enum": [1, 2, 3, 4, 5] }));
    }
    fields.insert("overall_comments".into(), json!({ "type": "string" }));
    closed_object(fields)
}

/// The last object with scores is the verdict: an earlier one may be a draft, or quoted from the record.
/// The error says what is wrong with the reply.
pub fn read_verdict(reply: &str, criteria: &[String]) -> Result<Verdict, String> {
    let Some((_, object)) = json_search::objects(reply, with_scores).pop() else {
        return Err("it holds no JSON object with the scores".into());
    };
    let scores = read_scores(&object)?;
    let overall_comments = object["overall_comments"].as_str().ok_or("`overall_comments` is missing")?.to_owned();
    let findings = match &object["findings"] {
        Value::Null => String::new(),
        findings => text::of_json(findings).into(),
    };
    let Some(criteria) = read_criteria(&object["criteria"], criteria) else {
        return Err(format!("`criteria` must hold {}, each with `met`", text::count(criteria.len(), "answer")));
    };
    Ok(Verdict { scores, overall_comments, findings, criteria })
}

fn with_scores(object: Value) -> Option<Value> {
    if SCORE_NAMES.iter().any(|name| object.get(name).is_some()) { Some(object) } else { None }
}

fn read_scores(object: &Value) -> Result<Scores, String> {
    let mut scores = [0.0; 5];
    for (score, name) in scores.iter_mut().zip(SCORE_NAMES) {
        *score = match text::of_json(&object[name]).trim().parse() {
            Ok(number) if (1.0..=5.0).contains(&number) => number,
            _ => return Err(format!("`{name}` is not a number from 1 to 5")),
        };
    }
    Ok(Scores::from_values(scores))
}

fn read_criteria(answers: &Value, criteria: &[String]) -> Option<Vec<Criterion>> {
    if criteria.is_empty() {
        return Some(Vec::new());
    }
    let answers = answers.as_array()?;
    if answers.len() != criteria.len() {
        return None;
    }
    let mut answered = Vec::new();
    for (criterion, answer) in criteria.iter().zip(answers) {
        let reason = answer["reason"].as_str().unwrap_or_default().to_owned();
        answered.push(Criterion { criterion: criterion.clone(), met: answer["met"].as_bool()?, reason });
    }
    Some(answered)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_verdict_is_found_amid_any_text(
            before in "[a {}`\"\n]{0,20}",
            after in "[a {}`\"\n]{0,20}",
            comment in "[a{}`\"]{0,9}",
            score in 0u8..8,
        ) {
            let json = Scores::from_values([f64::from(score); 5]).eval_result(&comment);
            let read = read_verdict(&format!("{before}{json}{after}"), &[]);
            prop_assert_eq!(read.is_ok(), (1..=5).contains(&score));
            if let Ok(verdict) = read {
                prop_assert_eq!(verdict.scores.lowest(), f64::from(score));
                prop_assert_eq!(verdict.overall_comments, comment);
            }
        }
    }
}
