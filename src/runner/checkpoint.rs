//! A conversation is put in the journal before its server is cleaned up, its judge is asked or its `run` function goes
//! on. A resumed run takes it from there, so that what it wrote on the server is not written again.

use std::fmt::Display;
use std::sync::{Arc, Mutex};

use super::context::RunContext;
use super::journal::{Conversation, Journal, Stage};
use super::listings::Listings;
use crate::record::Catalog;
use crate::support::redact::Redact;
use crate::support::secrets::Secrets;
use crate::support::sync::locked;

/// A part of the journal: that of a job, a trial or one conversation.
#[derive(Clone)]
pub struct Checkpoint {
    journal: Arc<Mutex<Journal>>,
    key: String,
}

impl Checkpoint {
    pub fn root(journal: Arc<Mutex<Journal>>) -> Self {
        Self { journal, key: String::new() }
    }

    pub fn within(&self, part: impl Display) -> Self {
        Self { journal: self.journal.clone(), key: format!("{}{part}/", self.key) }
    }

    pub fn listings(&self) -> Arc<Listings> {
        locked(&self.journal).listings()
    }

    /// With every tool that its agent was offered.
    pub fn take_earlier(&self) -> Option<(Conversation, Arc<Catalog>)> {
        locked(&self.journal).take_conversation(&self.key)
    }

    pub fn keep(&self, mut conversation: Conversation, context: &RunContext, secrets: &Secrets) {
        conversation.trial.redact(secrets);
        if let Stage::Conversed(variables) = &mut conversation.stage {
            variables.redact(secrets);
        }
        let mut journal = locked(&self.journal);
        journal.add_observations(&context.pool.observations, secrets);
        journal.add_conversation(self.key.clone(), conversation);
    }
}
