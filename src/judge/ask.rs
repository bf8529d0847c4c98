//! Asking a model for its verdict on a case.

use std::sync::LazyLock;

use async_trait::async_trait;

use super::brief::Question;
use super::quotation::{Missing, Sources};
use super::verdict::{read_verdict, self_contradiction, verdict_schema};
use crate::model::{self, JsonQuestion, ModelClient, Reading, Reply, Stop};
use crate::record::{Blame, Case, Fault, Halt, Result, Usage, Verdict, digest, transcript};
use crate::support::secrets::Secrets;
use crate::support::text;

const RUBRIC: &str = include_str!("rubric.txt");
/// Of the words alone, since a checkout on Windows may have other line ends.
static RUBRIC_DIGEST: LazyLock<String> = LazyLock::new(|| digest(&RUBRIC.replace('\r', "")));
const MAX_CHALLENGED: usize = 10;
const MAX_CHALLENGED_CHARS: usize = 200;

/// A recording holds a judge's verdict and not its replies, so it wraps this and not the judge's model.
#[async_trait]
pub trait Judge: Send {
    async fn judge(&mut self, question: &Question<'_>) -> Result<Verdict, Halt>;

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
    async fn judge(&mut self, question: &Question<'_>) -> Result<Verdict, Halt> {
        let schema = verdict_schema(question.case.criteria.len());
        let asked = JsonQuestion { system: RUBRIC, prompt: question.brief(&self.secrets), schema: &schema };
        // The verdict that was challenged. It stands, without its false quotations, if no better one comes.
        let mut challenged = None;
        let answered = model::ask_for_json(&mut *self.model, asked, |reply| {
            self.usage = self.usage + reply.usage;
            let mut verdict = match read(reply, question.case, &self.label) {
                Reading::Final(Ok(verdict)) => verdict,
                unusable => return challenged.take().map_or(unusable, |earlier| Reading::Final(Ok(earlier))),
            };
            let doubts = keep_verified(&mut verdict, question, &self.secrets);
            if doubts.is_empty() || challenged.is_some() {
                return Reading::Final(Ok(verdict));
            }
            challenged = Some(verdict);
            Reading::Challenged(challenge(&doubts))
        })
        .await;
        let verdict = match answered {
            Ok(verdict) => verdict?,
            Err(halt) => challenged.ok_or(halt)?,
        };
        Ok(Verdict { rubric: Some(RUBRIC_DIGEST.clone()), ..verdict })
    }

    fn usage(&self) -> Usage {
        self.usage
    }
}

fn read(reply: &Reply, case: &Case, label: &str) -> Reading<Result<Verdict>> {
    let fault = |what: String| Err(Fault::new(Blame::Judge, format!("The judge, {label}, {what}")));
    // What it wrote by then may be a draft, and asking again would end the same way.
    if let Some(problem) = unfinished(&reply.stop) {
        return Reading::Final(fault(format!("gave no verdict: {problem}")));
    }
    let problem = match read_verdict(&reply.text, &case.criteria) {
        Ok(verdict) => match self_contradiction(&verdict, !case.expected_results.is_empty()) {
            Some(contradiction) => format!("it contradicts itself, since {contradiction}"),
            None => return Reading::Final(Ok(verdict)),
        },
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

/// Takes out of the verdict what the record does not bear out, and says what each false quotation was.
fn keep_verified(verdict: &mut Verdict, question: &Question, secrets: &Secrets) -> Vec<String> {
    let calls = transcript::calls(question.entries).count();
    for need in &mut verdict.needs {
        need.call = need.call.filter(|number| (1..=calls).contains(number));
    }
    let mut doubts = Vec::new();
    if verdict.contradicted.is_empty() {
        return doubts;
    }
    let sources = Sources::of(question.entries, secrets);
    let quoted = |words: &str| text::excerpt(words, MAX_CHALLENGED_CHARS);
    for claimed in std::mem::take(&mut verdict.contradicted) {
        match sources.verify(&claimed) {
            // Words do not contradict themselves.
            Ok(verified) if verified.answer == verified.result || verdict.contradicted.contains(&verified) => {}
            Ok(verified) => verdict.contradicted.push(verified),
            Err(Missing::Answer) => doubts.push(format!("The answer does not say \"{}\".", quoted(&claimed.answer))),
            Err(Missing::Result) => doubts.push(format!("No result says \"{}\".", quoted(&claimed.result))),
        }
    }
    verdict.unverified = doubts.len();
    doubts
}

fn challenge(doubts: &[String]) -> String {
    format!(
        "Some of your quotations are not in the record.\n{}\nQuote the exact words, or leave such a claim out of \
         \"contradicted\" and score without it. Reply again with the whole JSON object.",
        doubts[..doubts.len().min(MAX_CHALLENGED)].join("\n")
    )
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
