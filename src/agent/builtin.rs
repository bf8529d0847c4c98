//! The tool loop: a model answers a prompt, calling the server's tools until it is done.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Map, Value};

use super::interface::Agent;
use crate::mcp::{self, Sent, ToolBackend};
use crate::model::{CallResult, ConversationStart, Message, ModelClient, Reply, Request, RequestedCall, Stop};
use crate::record::{Blame, Catalog, Entry, Fault, Halt, MAX_SHOWN_BYTES, ToolCall, ToolResult};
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
    if !suite_system.is_empty() {
        parts.push(secrets.redact(suite_system).into_owned());
    }
    parts.join("\n\n")
}

pub struct BuiltinAgent {
    model: Box<dyn ModelClient>,
    secrets: Secrets,
    max_steps: u32,
    instructions: String,
    /// Not redacted, for the secrets in it that the model may pass on.
    suite_system: String,
    /// The tools that the model was last offered.
    catalog: Arc<Catalog>,
    messages: Vec<Message>,
}

#[async_trait]
impl Agent for BuiltinAgent {
    fn begin(&mut self, start: &ConversationStart) -> String {
        self.model.begin(start);
        self.suite_system = start.system.to_owned();
        self.instructions = instructions(start.catalog, start.system, &self.secrets);
        self.instructions.clone()
    }

    async fn answer(
        &mut self,
        prompt: String,
        server: &mut dyn ToolBackend,
        entries: &mut Vec<Entry>,
    ) -> Result<(), Halt> {
        self.messages.push(Message::User(self.secrets.redact(&prompt).into_owned()));
        entries.push(Entry::Prompt { text: prompt });
        for _ in 0..self.max_steps {
            let reply = self.next_reply(server, entries).await?;
            let mut results = Vec::new();
            // One at a time, even when asked for together, so that their order cannot vary between runs.
            for requested in &reply.calls {
                results.push(self.carry_out(requested, server, entries).await?);
            }
            self.messages.push(Message::Assistant(reply));
            if results.is_empty() {
                return Ok(());
            }
            self.messages.push(Message::Results(results));
        }
        Err(no_answer(&format!("max_steps ({}) cut it short. Raise that if the task needs more", self.max_steps)))
    }
}

impl BuiltinAgent {
    pub fn new(model: Box<dyn ModelClient>, secrets: Secrets, max_steps: u32) -> Self {
        Self {
            model,
            secrets,
            max_steps,
            instructions: String::new(),
            suite_system: String::new(),
            catalog: Arc::default(),
            messages: Vec::new(),
        }
    }

    async fn next_reply(&mut self, server: &mut dyn ToolBackend, entries: &mut Vec<Entry>) -> Result<Reply, Halt> {
        self.catalog = server.tools().await?;
        let request = Request {
            system: &self.instructions,
            messages: &self.messages,
            catalog: Some(&self.catalog),
            reply_schema: None,
        };
        let reply = self.model.generate(&request).await?;
        let text = self.secrets.restore_answer(&reply.text, &self.given(entries));
        let reasoning = reply.reasoning.clone();
        entries.push(Entry::Reply { text, reasoning, usage: reply.usage, duration_ms: reply.duration_ms });
        if let Some(halt) = unfinished(&reply) {
            entries.extend(reply.calls.iter().map(not_carried_out));
            return Err(halt);
        }
        Ok(reply)
    }

    /// What the model has been given, as it was before redaction.
    fn given<'e>(&'e self, entries: &'e [Entry]) -> Vec<&'e str> {
        let mut texts = vec![self.suite_system.as_str()];
        for entry in entries {
            match entry {
                Entry::Prompt { text } => texts.push(text),
                Entry::Call(call) => texts.push(&call.result.text),
                _ => {}
            }
        }
        texts
    }

    async fn carry_out(
        &mut self,
        requested: &RequestedCall,
        server: &mut dyn ToolBackend,
        entries: &mut Vec<Entry>,
    ) -> Result<CallResult, Halt> {
        let tool = &requested.tool;
        let refused = |reason| Sent { call: rejected(requested, reason), halt: None };
        let Sent { call, halt } = match parse_arguments(&requested.arguments) {
            Err(error) => refused(format!("The arguments are not a JSON object: {error}.")),
            // An earlier call of the same reply may have unlocked it.
            Ok(_) if self.catalog.tool(tool).is_none() && server.tools().await?.tool(tool).is_none() => {
                refused(format!("There is no tool named \"{tool}\". Use one of the tools that you were given."))
            }
            Ok(mut arguments) => {
                self.secrets.restore_arguments(&mut arguments, &self.given(entries));
                mcp::send(server, mcp::Request::Tool { name: tool.clone(), arguments }, entries).await
            }
        };
        let shown = CallResult {
            id: requested.id.clone(),
            tool: tool.clone(),
            text: redact::shown(&call.result, &self.secrets, MAX_SHOWN_BYTES),
            images: call.result.images.clone(),
            is_error: call.result.is_error,
        };
        entries.push(Entry::Call(call));
        match halt {
            Some(halt) => Err(halt),
            None => Ok(shown),
        }
    }
}

fn parse_arguments(written: &str) -> serde_json::Result<Value> {
    match written.trim() {
        "" | "null" | "\"\"" => Ok(Map::new().into()),
        json => serde_json::from_str::<Map<String, Value>>(json).map(Value::from),
    }
}

fn rejected(requested: &RequestedCall, reason: String) -> ToolCall {
    let arguments = parse_arguments(&requested.arguments).unwrap_or_else(|_| requested.arguments.as_str().into());
    ToolCall {
        tool: requested.tool.clone(),
        arguments,
        result: ToolResult::error(reason),
        duration_ms: 0.0,
        rejected: true,
    }
}

/// Recorded all the same, since the agent meant to make the call, and it may be a forbidden one.
fn not_carried_out(requested: &RequestedCall) -> Entry {
    Entry::Call(rejected(requested, "The reply that asked for this call was not finished.".into()))
}

/// Why neither the reply's text nor its calls can be used.
fn unfinished(reply: &Reply) -> Option<Halt> {
    match &reply.stop {
        Stop::Done if reply.is_empty() => Some(no_answer("its reply was empty")),
        Stop::Done => None,
        Stop::Length => Some(no_answer("it reached a token limit. Raise the model's `max_tokens`, or return less")),
        Stop::Refused => Some(no_answer("its reply was refused or filtered")),
        Stop::Other(reason) if reason == "error" => {
            Some(Fault::provider("The provider ended the agent's reply with an error. Try again.").into())
        }
        Stop::Other(reason) => Some(no_answer(&format!("it stopped early, with \"{}\"", text::excerpt(reason, 80)))),
    }
}

fn no_answer(why: &str) -> Halt {
    Halt::NoAnswer(Fault::new(Blame::Agent, format!("The agent did not answer: {why}.")))
}
