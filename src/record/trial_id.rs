//! The id of a trial, by which a label finds it.

use super::digest::digest;
use super::outcome::EvalOutcome;
use super::transcript::Entry;
use super::trial::Trial;

impl EvalOutcome {
    /// An id stands for the eval, the trial's place in it and all that was said. So a label holds for a replay of that
    /// conversation, and never for another.
    pub fn give_trials_ids(&mut self) {
        let (name, model) = (self.name.clone(), self.model.clone());
        for (index, trial) in self.every_trial_mut().enumerate() {
            if trial.id.is_empty() {
                trial.id = digest(&serde_json::json!([name, model, index, what_was_said(trial)]).to_string());
            }
        }
    }
}

fn what_was_said(trial: &Trial) -> Vec<String> {
    let mut digests = Vec::new();
    for entry in trial.transcripts.read().iter().flat_map(|transcript| &transcript.entries) {
        match entry {
            Entry::Prompt { text } | Entry::Reply { text, .. } => digests.push(digest(text)),
            Entry::Call(call) => {
                digests.extend([digest(&call.tool), digest(&call.arguments.to_string()), digest(&call.result.text)]);
            }
            Entry::Step { .. } | Entry::ServerRequest { .. } => {}
        }
    }
    digests
}
