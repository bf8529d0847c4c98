//! The entries of a trial's transcripts, named and numbered as the page shows them.

use crate::record::{Check, CheckKind, Entry, ToolCall, Transcript, Trial};
use crate::report::wording;

pub struct Step<'a> {
    pub entry: &'a Entry,
    /// Among the entries of all the transcripts, from 0.
    pub index: usize,
    /// The place of its transcript.
    pub transcript: usize,
    /// Such as `call 2` or `answer`.
    pub name: String,
    pub is_answer: bool,
}

impl Step<'_> {
    /// A call by the agent or of a `call` eval, which a step of the suite is not.
    pub fn call(&self) -> Option<&ToolCall> {
        match self.entry {
            Entry::Call(call) => Some(call),
            _ => None,
        }
    }

    pub fn anchor(&self, trial_anchor: &str) -> String {
        format!("{trial_anchor}.step-{}", self.index + 1)
    }
}

pub fn steps(transcripts: &[Transcript]) -> Vec<Step<'_>> {
    let mut all = Vec::new();
    for (transcript, Transcript { entries, .. }) in transcripts.iter().enumerate() {
        let mut calls = 0;
        for (at, entry) in entries.iter().enumerate() {
            let is_answer = matches!(entry, Entry::Reply { .. }) && wording::is_answer(entries, at);
            let name = match entry {
                Entry::Prompt { .. } => "prompt".to_owned(),
                Entry::Reply { .. } if is_answer => "answer".to_owned(),
                Entry::Reply { .. } => "agent".to_owned(),
                Entry::Call(_) => {
                    calls += 1;
                    format!("call {calls}")
                }
                Entry::Step { phase, .. } => phase.as_str().to_owned(),
                Entry::ServerRequest { .. } => "server asked for".to_owned(),
            };
            all.push(Step { entry, index: all.len(), transcript, name, is_answer });
        }
    }
    all
}

/// A trial with its steps, which its timeline and its checks both point to.
pub struct ShownTrial<'a> {
    pub trial: &'a Trial,
    pub anchor: &'a str,
    pub steps: Vec<Step<'a>>,
}

impl<'a> ShownTrial<'a> {
    pub fn new(trial: &'a Trial, anchor: &'a str) -> Self {
        Self { trial, anchor, steps: steps(trial.transcripts.load()) }
    }

    fn calls(&self) -> impl Iterator<Item = &Step<'a>> {
        self.steps.iter().filter(|step| step.call().is_some())
    }

    /// The call that the judge means by this number. Of several conversations, it is not known which it judged.
    pub fn judged_call(&self, number: usize) -> Option<&Step<'a>> {
        self.calls().nth(number.checked_sub(1)?).filter(|_| self.trial.transcripts.load().len() == 1)
    }

    /// The steps that broke a check. For the checks that every eval has, the facts of the calls tell.
    pub fn causes(&self, check: &Check) -> Vec<&Step<'a>> {
        if check.passed || !check.broken_by.is_empty() {
            return check.broken_by.iter().filter_map(|&index| self.steps.get(index)).collect();
        }
        let causes = self.calls().zip(&self.trial.calls).filter(|(_, facts)| {
            let is_invalid = check.kind == CheckKind::ValidResult && facts.bad_result.is_some();
            is_invalid || (check.kind == CheckKind::WorkingCall && facts.is_error && facts.origin.is_none())
        });
        causes.map(|(step, _)| step).collect()
    }
}
