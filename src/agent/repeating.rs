//! An agent with no model, which sends the calls of an earlier conversation again.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde_json::Value;

use super::calls::Caller;
use super::interface::Agent;
use crate::mcp::ToolBackend;
use crate::model::{ConversationStart, RequestedCall};
use crate::record::{Entry, Halt, ToolCall, ToolResult, Transcript, Usage, transcript};
use crate::support::redact::Redact;
use crate::support::secrets::Secrets;
use crate::support::varying::VaryingValues;
use crate::support::volatile::Volatile;

pub struct RepeatingAgent {
    /// Its `varying` also takes in the volatile values of its results, as they are met.
    earlier: Transcript,
    caller: Caller,
    volatile: Volatile,
    /// Under the same names.
    live_values: BTreeMap<String, String>,
}

#[async_trait]
impl Agent for RepeatingAgent {
    fn begin(&mut self, start: &ConversationStart) -> String {
        self.caller.begin(start);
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
        let earlier = std::mem::take(&mut self.earlier.entries);
        for call in transcript::calls(&earlier).filter(|call| !call.rejected) {
            let (tool, arguments) =
                call.via.as_ref().map_or((&call.tool, &call.arguments), |via| (&via.tool, &via.arguments));
            let Some(arguments) = self.live_arguments(arguments) else { break };
            let requested = RequestedCall { tool: tool.clone(), arguments, ..RequestedCall::default() };
            let offered = server.tools().await?;
            let mut result = self.caller.carry_out(&requested, &offered, server, entries).await?.result.clone();
            result.redact(&self.caller.secrets);
            // The later calls were chosen for the earlier result, and might do harm after another.
            if !self.agrees(call, result) {
                break;
            }
        }
        // A command under `verify` may read it.
        let text = self.changed_values().text(transcript::answer(&earlier));
        entries.push(Entry::Reply { text, reasoning: String::new(), usage: Usage::default(), duration_ms: 0.0 });
        Ok(())
    }
}

impl RepeatingAgent {
    pub fn new(earlier: Transcript, secrets: Secrets, volatile: Volatile) -> Self {
        Self { earlier, caller: Caller::new(secrets, false), volatile, live_values: BTreeMap::new() }
    }

    /// None where the model passed on only a piece of a value that is now another.
    fn live_arguments(&self, earlier: &Value) -> Option<String> {
        let changed = self.changed_values();
        let arguments = changed.arguments(&earlier.to_string());
        let mut pieces = arguments.split(|letter: char| "\"{}[]:, ".contains(letter)).filter(|piece| !piece.is_empty());
        let is_outdated = pieces.any(|piece| changed.is_outdated_piece(piece));
        (!is_outdated).then_some(arguments)
    }

    /// Also notes which volatile value has taken the place of which, for the calls that pass one on.
    fn agrees(&mut self, earlier: &ToolCall, live: ToolResult) -> bool {
        let [old_text, new_text] = [&earlier.result, &live].map(ToolResult::text_and_structured);
        let found = self.volatile.find(&old_text).into_iter().zip(self.volatile.find(&new_text));
        let mut pairs: Vec<_> = found.map(|(old, new)| (&old_text[old.span], &new_text[new.span])).collect();
        pairs.extend(self.volatile.covers(&earlier.tool).then_some((old_text.as_str(), new_text.as_str())));
        for (old, new) in pairs {
            let name = format!("passed_on.{}", self.earlier.varying.len());
            self.earlier.varying.insert(name.clone(), old.to_owned());
            self.live_values.insert(name, new.to_owned());
        }
        let [old, new] = [&earlier.result, &live].map(|result| self.volatile.mask_result(&earlier.tool, result));
        old.is_error == new.is_error && self.changed_values().first_difference(&old.text, &new.text).is_none()
    }

    fn changed_values(&self) -> VaryingValues {
        VaryingValues::between(&self.earlier.varying, &self.live_values)
    }
}
