//! A host as the agent, within the run's budget.

use async_trait::async_trait;

use super::model::LiveModel;
use crate::agent::Agent;
use crate::agent::hosts::HostAgent;
use crate::mcp::ToolBackend;
use crate::model::ConversationStart;
use crate::record::{Blame, Entry, Halt};

pub struct LiveHost {
    pub agent: HostAgent,
    pub account: LiveModel,
}

#[async_trait]
impl Agent for LiveHost {
    fn begin(&mut self, start: &ConversationStart) -> String {
        self.agent.begin(start)
    }

    async fn answer(
        &mut self,
        prompt: String,
        server: &mut dyn ToolBackend,
        entries: &mut Vec<Entry>,
    ) -> Result<(), Halt> {
        self.account.admit()?;
        let ending = self.account.in_turn(self.agent.answer(prompt, server, entries)).await;
        self.account.note_host_models(&self.agent.models);
        // A host that was stopped, or that failed, has not said what it spent.
        if ending.is_err() && self.agent.cost.is_none() {
            self.account.meter.add(None);
        } else {
            self.account.pay(self.agent.cost)?;
        }
        match ending {
            Err(Halt::Fault(fault)) if fault.blame == Blame::Provider => Err(self.account.note_fault(fault)),
            other => other,
        }
    }

    fn notes(&self) -> Vec<String> {
        self.agent.notes()
    }
}
