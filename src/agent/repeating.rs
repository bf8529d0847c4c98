//! An agent with no model, which sends the calls of an earlier conversation again.

use std::collections::BTreeMap;

use async_trait::async_trait;

use super::calls::Caller;
use super::interface::Agent;
use crate::mcp::ToolBackend;
use crate::model::{ConversationStart, RequestedCall};
use crate::record::{Entry, Halt, Repeat, ToolCall, ToolResult};
use crate::support::redact::Redact;
use crate::support::secrets::Secrets;
use crate::support::varying::VaryingValues;
use crate::support::volatile::Volatile;

pub struct RepeatingAgent {
    repeat: Repeat,
    caller: Caller,
    volatile: Volatile,
    /// Under the same names as `Repeat::varying`.
    live_values: BTreeMap<String, String>,
}

#[async_trait]
impl Agent for RepeatingAgent {
    fn begin(&mut self, start: &ConversationStart) -> String {
        self.caller.suite_system = start.system.to_owned();
        self.live_values = start.variables.leaves();
        String::new()
    }

    async fn answer(
        &mut self,
        prompt: String,
        server: &mut dyn ToolBackend,
        entries: &mut Vec<Entry>,
    ) -> Result<(), Halt> {
        entries.push(Entry::Prompt { text: prompt });
        for earlier in std::mem::take(&mut self.repeat.calls) {
            let result = self.send(&earlier, server, entries).await?;
            // The later calls were chosen for the earlier result, and might do harm after another.
            if !self.agrees(&earlier, result) {
                break;
            }
        }
        Ok(())
    }
}

impl RepeatingAgent {
    pub fn new(repeat: Repeat, secrets: Secrets, volatile: Volatile) -> Self {
        let caller = Caller { secrets, suite_system: String::new(), hides_app_tools: false };
        Self { repeat, caller, volatile, live_values: BTreeMap::new() }
    }

    /// Gives the last result, redacted as the earlier one is.
    async fn send(
        &self,
        earlier: &ToolCall,
        server: &mut dyn ToolBackend,
        entries: &mut Vec<Entry>,
    ) -> Result<ToolResult, Halt> {
        let arguments = self.changed_values().arguments(&earlier.arguments.to_string());
        let requested = RequestedCall { tool: earlier.tool.clone(), arguments, ..RequestedCall::default() };
        let offered = server.tools().await?;
        let mut result = ToolResult::default();
        for _ in 0..self.repeat.tries {
            result = self.caller.carry_out(&requested, &offered, server, entries).await?.result.clone();
            if !result.is_error || result.origin.is_some() {
                break;
            }
        }
        result.redact(&self.caller.secrets);
        Ok(result)
    }

    /// Also notes which volatile value has taken the place of which, for the calls that pass one on.
    fn agrees(&mut self, earlier: &ToolCall, live: ToolResult) -> bool {
        let [old_text, new_text] = [&earlier.result, &live].map(ToolResult::text_and_structured);
        for (old, new) in self.volatile.find(&old_text).into_iter().zip(self.volatile.find(&new_text)) {
            let name = format!("passed_on.{}", self.repeat.varying.len());
            self.repeat.varying.insert(name.clone(), old_text[old.span].to_owned());
            self.live_values.insert(name, new_text[new.span].to_owned());
        }
        let [old, new] = [&earlier.result, &live].map(|result| self.volatile.mask_result(&earlier.tool, result));
        old.is_error == new.is_error && self.changed_values().first_difference(&old.text, &new.text).is_none()
    }

    fn changed_values(&self) -> VaryingValues {
        VaryingValues::between(&self.repeat.varying, &self.live_values)
    }
}
