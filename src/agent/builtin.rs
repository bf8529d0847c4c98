//! The tool loop: a model answers a prompt, calling the server's tools until it is done.

use std::sync::Arc;

use async_trait::async_trait;

use super::calls::Caller;
use super::interface::{Agent, no_answer, out_of_steps};
use crate::mcp::ToolBackend;
use crate::model::{CallResult, ConversationStart, Message, ModelClient, Reply, Request, RequestedCall, Stop};
use crate::record::{Catalog, Entry, Fault, Halt, MAX_SHOWN_BYTES, Tool, transcript};
use crate::support::secrets::Secrets;
use crate::support::{redact, text};

const INSTRUCTIONS: &str = "You are an assistant with tools from an MCP server. Use them where they help with the \
                            user's request, then give the user your answer.";

/// Ours, then the server's, then the suite's `system`. The catalog is redacted already.
pub fn instructions(catalog: &Catalog, suite_system: &str, secrets: &Secrets) -> String {
    let mut parts = vec![INSTRUCTIONS.to_owned()];
    if !catalog.instructions.trim().is_empty() {
        parts.push(format!("The server's instructions:\n{}", catalog.instructions.trim()));
    }
    for (server, instructions) in catalog.other_instructions.iter().filter(|(_, text)| !text.trim().is_empty()) {
        parts.push(format!("The instructions of another server, {server}:\n{}", instructions.trim()));
    }
    if !suite_system.is_empty() {
        parts.push(secrets.redact(suite_system).into_owned());
    }
    parts.join("\n\n")
}

/// Without hidden tools, and those that are meant only for an app. It keeps its id, since a model never gets the whole list.
pub fn for_model(catalog: Arc<Catalog>) -> Arc<Catalog> {
    let is_offered = |tool: &Tool| !tool.is_only_for_app() && !tool.is_hidden();
    if catalog.tools.iter().all(is_offered) { catalog } else { catalog.only(is_offered).into() }
}

pub struct BuiltinAgent {
    model: Box<dyn ModelClient>,
    caller: Caller,
    max_steps: u32,
    instructions: String,
    /// The tools that the model was last offered.
    catalog: Arc<Catalog>,
    messages: Vec<Message>,
}

#[async_trait]
impl Agent for BuiltinAgent {
    fn begin(&mut self, start: &ConversationStart) -> String {
        self.model.begin(start);
        self.caller.begin(start);
        self.instructions = instructions(start.catalog, start.system, &self.caller.secrets);
        self.instructions.clone()
    }

    async fn answer(
        &mut self,
        prompt: String,
        server: &mut dyn ToolBackend,
        entries: &mut Vec<Entry>,
    ) -> Result<(), Halt> {
        self.messages.push(Message::User(self.caller.secrets.redact(&prompt).into_owned()));
        entries.push(Entry::Prompt { text: prompt });
        for _ in 0..self.max_steps {
            let reply = self.next_reply(server, entries).await?;
            let mut results = Vec::new();
            // One at a time, even when asked for together, so that their order cannot vary between runs.
            for requested in &reply.calls {
                results.push(self.carry_out(requested, server, entries).await?);
            }
            self.messages.push(Message::Assistant(reply));
            if results.is_empty() || transcript::held_back(entries).is_some() {
                return Ok(());
            }
            self.messages.push(Message::Results(results));
        }
        Err(out_of_steps(&format!("max_steps ({}) cut it short", self.max_steps), entries))
    }
}

impl BuiltinAgent {
    pub fn new(model: Box<dyn ModelClient>, secrets: Secrets, max_steps: u32) -> Self {
        Self {
            model,
            caller: Caller::new(secrets, true),
            max_steps,
            instructions: String::new(),
            catalog: Arc::default(),
            messages: Vec::new(),
        }
    }

    async fn next_reply(&mut self, server: &mut dyn ToolBackend, entries: &mut Vec<Entry>) -> Result<Reply, Halt> {
        self.catalog = for_model(server.tools().await?);
        let request = Request {
            system: &self.instructions,
            messages: &self.messages,
            catalog: Some(&self.catalog),
            reply_schema: None,
        };
        let reply = self.model.generate(&request).await?;
        let text = self.caller.restore_answer(&reply.text, entries);
        let reasoning = reply.reasoning.clone();
        entries.push(Entry::Reply { text, reasoning, usage: reply.usage, duration_ms: reply.duration_ms });
        if let Some(halt) = unfinished(&reply) {
            // Recorded all the same, since the agent meant to make them, and one may be forbidden.
            let reason = "The reply that asked for this call was not finished.";
            entries.extend(
                reply.calls.iter().map(|call| Entry::Call(self.caller.rejected(call, &self.catalog, reason.into()))),
            );
            return Err(halt);
        }
        Ok(reply)
    }

    async fn carry_out(
        &mut self,
        requested: &RequestedCall,
        server: &mut dyn ToolBackend,
        entries: &mut Vec<Entry>,
    ) -> Result<CallResult, Halt> {
        let call = self.caller.carry_out(requested, &self.catalog, server, entries).await?;
        Ok(CallResult {
            id: requested.id.clone(),
            tool: requested.tool.clone(),
            inner_tool: call.via.is_some().then(|| call.tool.clone()),
            text: redact::shown(&call.result, &self.caller.secrets, MAX_SHOWN_BYTES),
            images: call.result.images.clone(),
            is_error: call.result.is_error,
        })
    }
}

/// Why neither the reply's text nor its calls can be used.
fn unfinished(reply: &Reply) -> Option<Halt> {
    match &reply.stop {
        Stop::Done if reply.is_empty() => Some(no_answer("its reply was empty")),
        Stop::Done => None,
        Stop::Length => Some(no_answer("it reached a token limit. Raise the model's `max_tokens`, or return less")),
        Stop::Refused => Some(no_answer("its reply was refused or filtered")),
        Stop::Other(reason) if reply.stop.is_bad_call() => Some(no_answer(&format!("it wrote a {reason}"))),
        Stop::Other(reason) if reason == "error" => {
            Some(Fault::provider("The provider ended the agent's reply with an error. Try again.").into())
        }
        Stop::Other(reason) => Some(no_answer(&format!("it stopped early, with \"{}\"", text::excerpt(reason, 80)))),
    }
}
