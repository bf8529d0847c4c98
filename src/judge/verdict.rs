//! The shape of a verdict, and reading one from whatever a model wrote around it.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::model::closed_object;
use crate::record::{Contradiction, Criterion, JobOutcome, Need, POOR_SCORE, SCORE_NAMES, Scores, Verdict};
use crate::support::{json_search, text};

/// Of needs, and of false claims. With no bound, a small model repeats items until its tokens run out.
const MAX_ITEMS: usize = 5;
/// The least `completeness` of a job that was done.
const DONE_SCORE: f64 = 4.0;

/// The evidence comes first so that the model reasons before it scores. Anthropic's structured output takes neither
/// `minimum` nor a `minItems` above 1, so scores are an `enum`, and the criteria an object with a key for each.
pub fn verdict_schema(criteria: usize) -> Value {
    let string = || json!({ "type": "string" });
    let one_of = |words: &[&str]| json!({ "type": "string", "enum": words });
    let list_of = |item: Value| json!({ "type": "array", "items": closed_object(item), "maxItems": MAX_ITEMS });
    let call_or_null = json!({ "anyOf": [{ "type": "integer" }, { "type": "null" }] });

    let mut fields = json!({
        "needs": list_of(json!({ "need": string(), "met": { "type": "boolean" }, "call": call_or_null })),
        "outcome": one_of(&["done", "partly", "not_done"]),
        "cause": one_of(&["none", "server", "agent", "task"]),
        "contradicted": list_of(json!({ "answer": string(), "call": { "type": "integer" }, "result": string() })),
    });
    if criteria > 0 {
        let answer = closed_object(json!({ "reason": string(), "met": { "type": "boolean" } }));
        let answers: Map<_, _> = (1..=criteria).map(|number| (criterion_key(number), answer.clone())).collect();
        fields["criteria"] = closed_object(answers);
    }
    for name in SCORE_NAMES {
        fields[name] = json!({ "type": "integer", "enum": [1, 2, 3, 4, 5] });
    }
    fields["overall_comments"] = string();
    closed_object(fields)
}

fn criterion_key(number: usize) -> String {
    format!("criterion_{number}")
}

/// The last object with scores is the verdict: an earlier one may be a draft, or quoted from the record.
/// Its quotations are not yet verified. The error says what is wrong with the reply.
pub fn read_verdict(reply: &str, criteria: &[String]) -> Result<Verdict, String> {
    let Some((_, object)) = json_search::objects(reply, with_scores).pop() else {
        return Err("it holds no JSON object with the scores".into());
    };
    let scores = read_scores(&object)?;
    let comments = object.get("overall_comments").unwrap_or(&object["scores"]["overall_comments"]);
    let overall_comments = comments.as_str().ok_or("`overall_comments` is missing")?.to_owned();
    let Some(criteria) = read_criteria(&object["criteria"], criteria) else {
        return Err(format!("`criteria` must hold {}, each with `met`", text::count(criteria.len(), "answer")));
    };
    Ok(Verdict {
        scores,
        overall_comments,
        criteria,
        needs: items(&object["needs"]).filter_map(read_need).collect(),
        outcome: read_word(&object["outcome"]),
        cause: read_word(&object["cause"]),
        contradicted: items(&object["contradicted"]).map(read_contradiction).collect(),
        ..Verdict::default()
    })
}

/// How the verdict is at odds with itself under the rubric. An expected result may be that no need is met.
pub fn self_contradiction(verdict: &Verdict, has_expected_result: bool) -> Option<&'static str> {
    let completeness = verdict.scores.completeness;
    let has_no_met_need = !verdict.needs.is_empty() && verdict.needs.iter().all(|need| !need.met);
    match verdict.outcome? {
        JobOutcome::Done if completeness <= POOR_SCORE => Some("`outcome` is done, and `completeness` says not done"),
        JobOutcome::Done if has_no_met_need && !has_expected_result => {
            Some("`outcome` is done, and no need is met (a request that was rightly declined counts as met)")
        }
        JobOutcome::NotDone if completeness >= DONE_SCORE => {
            Some("`outcome` is not done, and `completeness` says done")
        }
        _ => None,
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Without structured output a model may write `Not done` for `not_done`.
fn read_word<T: DeserializeOwned>(word: &Value) -> Option<T> {
    serde_json::from_value(word.as_str()?.trim().to_lowercase().replace([' ', '-'], "_").into()).ok()
}

fn read_call_number(number: &Value) -> Option<usize> {
    text::of_json(number).trim().parse().ok()
}

fn read_need(need: &Value) -> Option<Need> {
    Some(Need {
        need: need["need"].as_str()?.into(),
        met: need["met"].as_bool()?,
        call: read_call_number(&need["call"]),
    })
}

fn read_contradiction(claim: &Value) -> Contradiction {
    let words = |key: &str| claim.get(key).map(text::of_json).unwrap_or_default().into_owned();
    Contradiction {
        answer: words("answer"),
        call: read_call_number(&claim["call"]).unwrap_or(0),
        result: words("result"),
    }
}

/// A model that is not held to the schema may put the scores into an object of their own.
fn with_scores(mut object: Value) -> Option<Value> {
    for name in SCORE_NAMES {
        if object.get(name).is_none()
            && let Some(score) = object["scores"].get(name).cloned()
        {
            object[name] = score;
        }
    }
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
    // A model that is not held to the schema often gives a list.
    let answers: Vec<_> = match answers {
        Value::Array(list) => list.iter().collect(),
        keyed => (1..=criteria.len()).map(|number| &keyed[criterion_key(number)]).collect(),
    };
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
