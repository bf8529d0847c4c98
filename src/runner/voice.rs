//! A trial's model calls: from its recording where there is one, else live, with their cost.

use super::engine::{Cast, Engine};
use crate::agent::Speaker;
use crate::judge::{self, Case};
use crate::model::{self, Message, Reply, Request};
use crate::record::{Blame, Fault, Halt, Usage, Verdict};
use crate::recording::{Mismatch, Tape};
use crate::suite::ModelSpec;
use crate::support::environment::Environment;
use crate::support::text;

pub struct Voice<'a> {
    pub engine: &'a Engine,
    pub environment: &'a Environment,
    pub cast: &'a Cast,
    pub tape: Option<Tape>,
    pub cost: Option<f64>,
    pub judge_usage: Usage,
}

impl Speaker for Voice<'_> {
    async fn speak(&mut self, request: &Request<'_>) -> Result<Reply, Halt> {
        match self.tape.as_mut().map(|tape| tape.reply(request)) {
            Some(Ok(recorded)) => return Ok(recorded),
            Some(Err(mismatch)) => self.allow_live(mismatch)?,
            None => {}
        }
        let agent = self.cast.agent.as_ref().ok_or_else(|| Fault::suite("This eval has no model."))?;
        let reply = self.generate(agent, request).await?;
        self.tape.iter_mut().for_each(|tape| tape.note_live(&reply));
        Ok(reply)
    }
}

impl Voice<'_> {
    /// `asked` tells one question to the judge from another, whatever values are filled into it.
    pub async fn judge(&mut self, spec: &ModelSpec, case: &Case<'_>, asked: &str) -> Result<Verdict, Halt> {
        let label = model::label(spec);
        match self.tape.as_mut().map(|tape| tape.verdict(&label, asked)) {
            Some(Ok((recorded, usage))) => {
                self.judge_usage = usage;
                return Ok(recorded);
            }
            Some(Err(mismatch)) => self.allow_live(mismatch)?,
            None => {}
        }
        let schema = judge::verdict_schema(!case.criteria.is_empty());
        let mut messages = vec![Message::User(case.brief(&self.environment.secrets))];
        loop {
            let request =
                Request { system: judge::RUBRIC, messages: &messages, catalog: None, reply_schema: Some(&schema) };
            let reply = self.generate(spec, &request).await?;
            self.judge_usage = self.judge_usage + reply.usage;
            // What it wrote by then may be a draft, and asking again would end the same way.
            if let Some(problem) = judge::unfinished(&reply.stop) {
                return Err(Fault::new(Blame::Judge, format!("The judge, {label}, gave no verdict: {problem}")).into());
            }
            match judge::read_verdict(&reply.text, case.criteria) {
                Ok(verdict) => {
                    self.tape.iter_mut().for_each(|tape| tape.note_verdict(&label, asked, &verdict, self.judge_usage));
                    return Ok(verdict);
                }
                Err(problem) if messages.len() == 1 => {
                    messages.extend([Message::Assistant(reply), Message::User(judge::correction(&problem))]);
                }
                Err(problem) => {
                    let said = text::excerpt(&reply.text, 200);
                    let message = format!(
                        "The judge, {label}, twice gave no usable verdict: {problem}. Try another with --judge. It said: {said}"
                    );
                    return Err(Fault::new(Blame::Judge, message).into());
                }
            }
        }
    }

    async fn generate(&mut self, spec: &ModelSpec, request: &Request<'_>) -> Result<Reply, Halt> {
        let (reply, cost) = self.engine.generate(spec, self.environment, request).await?;
        self.cost = self.cost.zip(cost).map(|(so_far, more)| so_far + more);
        Ok(reply)
    }

    fn allow_live(&self, Mismatch { blame, reason }: Mismatch) -> Result<(), Fault> {
        match self.engine.options.recordings.as_ref().filter(|recordings| recordings.replay_only) {
            Some(recordings) => Err(Fault::new(blame, format!("{reason}\nTo record again: {}", recordings.command))),
            None => Ok(()),
        }
    }
}
