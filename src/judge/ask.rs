//! Asking a model for its verdict on a case.

use async_trait::async_trait;

use super::case::Case;
use super::verdict::{read_verdict, verdict_schema};
use crate::model::{self, JsonQuestion, ModelClient, Reading, Reply, Stop};
use crate::record::{Blame, Fault, Halt, Result, Usage, Verdict};
use crate::support::secrets::Secrets;
use crate::support::text;

const RUBRIC: &str = include_str!("rubric.txt");

/// A recording holds a judge's verdict and not its replies, so it wraps this and not the judge's model.
#[async_trait]
pub trait Judge: Send {
    async fn judge(&mut self, case: &Case<'_>) -> Result<Verdict, Halt>;

    /// The tokens so far, which count even where no verdict came of them.
    fn usage(&self) -> Usage;
}

pub struct ModelJudge {
    model: Box<dyn ModelClient>,
    label: String,
    secrets: Secrets,
    usage: Usage,
}

impl ModelJudge {
    /// `label` names the model in errors.
    pub fn new(model: Box<dyn ModelClient>, label: String, secrets: Secrets) -> Self {
        Self { model, label, secrets, usage: Usage::default() }
    }
}

#[async_trait]
impl Judge for ModelJudge {
    async fn judge(&mut self, case: &Case<'_>) -> Result<Verdict, Halt> {
        let schema = verdict_schema(!case.criteria.is_empty());
        let question = JsonQuestion { system: RUBRIC, prompt: case.brief(&self.secrets), schema: &schema };
        let verdict = model::ask_for_json(&mut *self.model, question, |reply| {
            self.usage = self.usage + reply.usage;
            read(reply, case.criteria, &self.label)
        })
        .await?;
        Ok(verdict?)
    }

    fn usage(&self) -> Usage {
        self.usage
    }
}

fn read(reply: &Reply, criteria: &[String], label: &str) -> Reading<Result<Verdict>> {
    let fault = |what: String| Err(Fault::new(Blame::Judge, format!("The judge, {label}, {what}")));
    // What it wrote by then may be a draft, and asking again would end the same way.
    if let Some(problem) = unfinished(&reply.stop) {
        return Reading::Final(fault(format!("gave no verdict: {problem}")));
    }
    let problem = match read_verdict(&reply.text, criteria) {
        Ok(verdict) => return Reading::Final(Ok(verdict)),
        Err(problem) => problem,
    };
    let said = text::excerpt(&reply.text, 200);
    Reading::Unusable {
        correction: format!(
            "That reply cannot be used: {problem}. Reply again with only the JSON object that your instructions \
             describe."
        ),
        otherwise: fault(format!("twice gave no usable verdict: {problem}. Try another with --judge. It said: {said}")),
    }
}

/// Why a reply that ended so holds no verdict, and the way out.
fn unfinished(stop: &Stop) -> Option<String> {
    match stop {
        Stop::Done => None,
        Stop::Length => Some("it reached its token limit. Raise its `max_tokens`, or try another with --judge.".into()),
        Stop::Refused => Some("its reply was refused or filtered. Try another with --judge.".into()),
        Stop::Other(reason) => {
            Some(format!("it stopped early, with \"{}\". Try another with --judge.", text::excerpt(reason, 80)))
        }
    }
}
