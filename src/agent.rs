//! The tool loop: a model answers a prompt, calling the server's tools until it is done.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Map, Value};

use crate::model::{CallResult, Message, Reply, Request, RequestedCall, Stop};
use crate::record::{Blame, Catalog, Entry, Fault, Halt, MAX_SHOWN_BYTES, ToolCall, ToolResult, transcript};
use crate::support::secrets::Secrets;
use crate::support::text;

const INSTRUCTIONS: &str = "You are an assistant with tools from an MCP server. Use them where they help with the \
                            user's request, then give the user your answer.";

pub trait Speaker {
    fn speak(&mut self, request: &Request<'_>) -> impl Future<Output = Result<Reply, Halt>> + Send;
}

pub trait Tools {
    /// The tools as they are now, since a call may change them.
    fn offered(&mut self) -> impl Future<Output = Result<Arc<Catalog>, Halt>> + Send;

    /// What the server asks of the client meanwhile goes into `entries`.
    fn call(
        &mut self,
        tool: &str,
        arguments: &Value,
        entries: &mut Vec<Entry>,
    ) -> impl Future<Output = Result<ToolResult, Halt>> + Send;
}

/// `catalog` is the server's, and `added` the suite's `system`.
pub fn instructions(catalog: &Catalog, added: &str) -> String {
    let of_server = match catalog.instructions.trim() {
        "" => String::new(),
        given => format!("The server's instructions:\n{given}"),
    };
    [INSTRUCTIONS, &of_server, added].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// Calls a tool and yields the record of it. A call that halts is recorded too, since it is the one to look at.
pub async fn timed_call(
    tools: &mut impl Tools,
    tool: &str,
    arguments: Value,
    entries: &mut Vec<Entry>,
) -> (ToolCall, Option<Halt>) {
    let started = Instant::now();
    let (result, halt) = match tools.call(tool, &arguments, entries).await {
        Ok(result) => (result, None),
        Err(halt) => (ToolResult::error("The server gave no result."), Some(halt)),
    };
    (
        ToolCall {
            tool: tool.into(),
            arguments,
            result,
            duration_ms: transcript::millis(started.elapsed()),
            rejected: false,
        },
        halt,
    )
}

pub struct Agent<'a> {
    /// Redacted, as is the catalog.
    pub system: &'a str,
    /// The suite's `system`, for the secrets in it that the model may pass on.
    pub unredacted_system: &'a str,
    pub catalog: Arc<Catalog>,
    pub secrets: &'a Secrets,
    pub max_steps: u32,
    pub messages: Vec<Message>,
}

impl Agent<'_> {
    /// Runs one turn. `opening` is the first reply, where it was asked for ahead of time.
    pub async fn answer(
        &mut self,
        prompt: String,
        mut opening: Option<Result<Reply, Halt>>,
        speaker: &mut impl Speaker,
        tools: &mut impl Tools,
        entries: &mut Vec<Entry>,
    ) -> Result<(), Halt> {
        self.messages.push(Message::User(self.secrets.redact(&prompt).into_owned()));
        entries.push(Entry::Prompt { text: prompt });
        for _ in 0..self.max_steps {
            let reply = match opening.take() {
                Some(reply) => reply?,
                None => {
                    self.catalog = tools.offered().await?;
                    speaker.speak(&request(self.system, &self.messages, &self.catalog)).await?
                }
            };
            let text = self.secrets.restore_answer(&reply.text, &self.given(entries));
            let reasoning = reply.reasoning.clone();
            entries.push(Entry::Reply { text, reasoning, usage: reply.usage, duration_ms: reply.duration_ms });
            if let Some(halt) = unfinished(&reply) {
                entries.extend(reply.calls.iter().map(not_carried_out));
                return Err(halt);
            }
            let mut results = Vec::new();
            // One at a time, even when asked for together, so that their order cannot vary between runs.
            for requested in &reply.calls {
                results.push(self.carry_out(requested, tools, entries).await?);
            }
            self.messages.push(Message::Assistant(reply));
            if results.is_empty() {
                return Ok(());
            }
            self.messages.push(Message::Results(results));
        }
        Err(no_answer(&format!("max_steps ({}) cut it short. Raise that if the task needs more", self.max_steps)))
    }

    /// What the model has been given, as it was before redaction.
    fn given<'e>(&'e self, entries: &'e [Entry]) -> Vec<&'e str> {
        let texts = entries.iter().filter_map(|entry| match entry {
            Entry::Prompt { text } => Some(text.as_str()),
            Entry::Call(call) => Some(call.result.text.as_str()),
            _ => None,
        });
        std::iter::once(self.unredacted_system).chain(texts).collect()
    }

    async fn carry_out(
        &self,
        requested: &RequestedCall,
        tools: &mut impl Tools,
        entries: &mut Vec<Entry>,
    ) -> Result<CallResult, Halt> {
        let tool = &requested.tool;
        let (call, halt) = match parse_arguments(&requested.arguments) {
            Err(error) => (rejected(requested, format!("The arguments are not a JSON object: {error}.")), None),
            // An earlier call of the same reply may have unlocked it.
            Ok(_) if self.catalog.tool(tool).is_none() && tools.offered().await?.tool(tool).is_none() => {
                let reason = format!("There is no tool named \"{tool}\". Use one of the tools that you were given.");
                (rejected(requested, reason), None)
            }
            Ok(mut arguments) => {
                self.secrets.restore_arguments(&mut arguments, &self.given(entries));
                timed_call(tools, tool, arguments, entries).await
            }
        };
        let shown = CallResult {
            id: requested.id.clone(),
            tool: tool.clone(),
            text: crate::support::redact::shown(&call.result, self.secrets, MAX_SHOWN_BYTES),
            images: call.result.images.clone(),
            is_error: call.result.is_error,
        };
        entries.push(Entry::Call(call));
        halt.map_or(Ok(shown), Err)
    }
}

pub fn request<'a>(system: &'a str, messages: &'a [Message], catalog: &'a Catalog) -> Request<'a> {
    Request { system, messages, catalog: Some(catalog), reply_schema: None }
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
        Stop::Done if reply.calls.is_empty() && reply.text.trim().is_empty() => Some(no_answer("its reply was empty")),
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
