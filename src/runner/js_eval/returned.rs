//! What a `run` function's value says of its trial.

use serde_json::Value;

use crate::record::{Check, CheckKind, SCORE_NAMES, Scores, Verdict};
use crate::support::text;

const FLAGS: [&str; 4] = ["pass", "passed", "success", "ok"];
const REASONS: [&str; 3] = ["reason", "message", "error"];
const MAX_REASON_BYTES: usize = 2000;

#[derive(Default)]
pub struct Returned {
    /// None where the function did not run to its end.
    pub value: Option<Value>,
    /// The five scores and the comments.
    pub verdict: Option<Verdict>,
    /// It said that the eval passed or failed.
    pub checks: Vec<Check>,
    /// It reported an error, or means nothing.
    pub error: Option<String>,
}

impl Returned {
    /// A function `may_return_nothing` where its calls decide the eval.
    pub fn read(value: Value, may_return_nothing: bool) -> Self {
        let mut returned = Self::default();
        if !(value.is_null() && may_return_nothing) {
            returned.add(&value);
        }
        Self { value: Some(value), ..returned }
    }

    pub fn thrown(message: String) -> Self {
        Self { checks: vec![Check::failed(CheckKind::Code, "run", "no error", message)], ..Self::default() }
    }

    fn add(&mut self, value: &Value) {
        match value {
            Value::Bool(passed) => self.add_check(*passed, passed.to_string()),
            Value::Object(_) => self.add_object(value),
            Value::Array(items) if !items.is_empty() => {
                for item in items {
                    self.add(item);
                }
            }
            // `grade` gives its result as JSON text.
            Value::String(json) => match serde_json::from_str(json) {
                Ok(object @ Value::Object(_)) => self.add_object(&object),
                _ => self.refuse(value),
            },
            _ => self.refuse(value),
        }
    }

    fn add_object(&mut self, object: &Value) {
        let status = object["status"].as_str().unwrap_or_default();
        // The `ok` of an outcome that was only scored is neither a pass nor a failure.
        let names = FLAGS.iter().filter(|&&name| name != "ok" || status != "scored");
        let flags: Vec<_> = names.filter_map(|name| object[name].as_bool()).collect();
        // As from `answer.match(/12/)`, which is null where the answer is wrong.
        let null_flag = FLAGS.iter().find(|name| object.get(name) == Some(&Value::Null));
        let reason = match REASONS.iter().find_map(|name| object[name].as_str()) {
            Some(given) => given.to_owned(),
            None => object.to_string(),
        };
        let reason = text::cut(&reason, MAX_REASON_BYTES).into_owned();
        let has_error = !matches!(&object["error"], Value::Null | Value::Bool(false)) && object["error"] != "";
        let verdict = verdict_of(object).or_else(|| verdict_of_outcome(object));

        if flags.contains(&false) || status == "failed" {
            self.add_check(false, reason);
        } else if has_error || status == "errored" || status == "skipped" {
            self.error.get_or_insert(reason);
        } else if let Some(name) = null_flag {
            self.error.get_or_insert(format!("`run` returned `{name}: null`. Make it true or false."));
        } else if !flags.is_empty() || status == "passed" {
            self.add_check(true, reason);
        } else if verdict.is_none() {
            self.refuse(object);
        }
        // Of several results, the worst stands for the eval.
        if let Some(verdict) = verdict
            && self.verdict.as_ref().is_none_or(|known| verdict.scores.lowest() < known.scores.lowest())
        {
            self.verdict = Some(verdict);
        }
    }

    fn add_check(&mut self, passed: bool, actual: String) {
        self.checks.push(Check { passed, ..Check::failed(CheckKind::Code, "run", "a pass", actual) });
    }

    fn refuse(&mut self, value: &Value) {
        let shown = if value.is_null() { "nothing".into() } else { text::excerpt(&value.to_string(), 80) };
        let is_empty_object = value.as_object().is_some_and(|fields| fields.is_empty());
        let hint =
            if is_empty_object { " A Map or a promise in a list looks like {}: spread or await it." } else { "" };
        self.error.get_or_insert(format!(
            "`run` returned {shown}, which is neither a result nor a failure. Return true or false, the five scores \
             as `grade` gives them, or an outcome of `evaluate`.{hint}"
        ));
    }
}

fn verdict_of(result: &Value) -> Option<Verdict> {
    let mut scores = [0.0; 5];
    for (score, name) in scores.iter_mut().zip(SCORE_NAMES) {
        *score = result[name].as_f64()?;
    }
    let overall_comments = result.get("overall_comments").map(text::of_json).unwrap_or_default().into();
    Some(Verdict { scores: Scores::from_values(scores), overall_comments, ..Verdict::default() })
}

fn verdict_of_outcome(outcome: &Value) -> Option<Verdict> {
    outcome["trials"].as_array()?.iter().find_map(|trial| serde_json::from_value(trial["verdict"].clone()).ok())
}
