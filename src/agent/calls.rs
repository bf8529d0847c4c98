//! Carries out the calls that an agent asks for. The agent knows secrets only by their marks, and the server does not.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::mcp::{self, Sent, ToolBackend};
use crate::model::{ConversationStart, RequestedCall};
use crate::record::{Catalog, Entry, Halt, Origin, OuterCall, Tool, ToolCall, ToolResult};
use crate::suite::Execute;
use crate::support::secrets::{Secrets, mark};

pub struct Caller {
    pub secrets: Secrets,
    /// Not redacted, for the secrets in it that the model may pass on.
    pub suite_system: String,
    /// A host decides that for itself.
    pub hides_app_tools: bool,
    /// Under `execute: none`, even a call that is turned down ends the conversation.
    pub runs_no_tool: bool,
}

impl Caller {
    pub fn new(secrets: Secrets, hides_app_tools: bool) -> Self {
        Self { secrets, suite_system: String::new(), hides_app_tools, runs_no_tool: false }
    }

    pub fn begin(&mut self, start: &ConversationStart) {
        self.suite_system = start.system.to_owned();
        self.runs_no_tool = start.execute == Execute::None;
    }

    /// Adds the call to `entries`, even if it halts. `offered` has the tools that the agent was last given.
    pub async fn carry_out<'e>(
        &self,
        requested: &RequestedCall,
        offered: &Catalog,
        server: &mut dyn ToolBackend,
        entries: &'e mut Vec<Entry>,
    ) -> Result<&'e ToolCall, Halt> {
        let tool = &requested.tool;
        let refused = |reason| Sent { call: self.rejected(requested, reason), halt: None };
        let Sent { call, halt } = match parse_arguments(&requested.arguments) {
            Err(error) => refused(format!("The arguments are not a JSON object: {error}.")),
            // An earlier call of the same reply may have unlocked it.
            Ok(_) if !self.may_call(offered, tool) && !self.may_call(&*server.tools().await?, tool) => {
                refused(format!("There is no tool named \"{tool}\". Use one of the tools that you were given."))
            }
            Ok(mut arguments) => {
                let given = self.given(&requested.arguments, entries);
                self.secrets.restore_arguments(&mut arguments, &given.iter().map(Cow::as_ref).collect::<Vec<_>>());
                mcp::send(server, request_for(tool, arguments, offered), entries).await
            }
        };
        entries.push(Entry::Call(call));
        match (halt, entries.last()) {
            (None, Some(Entry::Call(call))) => Ok(call),
            (halt, _) => Err(halt.unwrap_or(Halt::Skip)),
        }
    }

    pub fn rejected(&self, requested: &RequestedCall, reason: String) -> ToolCall {
        let arguments = parse_arguments(&requested.arguments).unwrap_or_else(|_| requested.arguments.as_str().into());
        let result = ToolResult { origin: self.runs_no_tool.then_some(Origin::HeldBack), ..ToolResult::error(reason) };
        ToolCall { tool: requested.tool.clone(), arguments, result, rejected: true, ..ToolCall::default() }
    }

    pub fn restore_answer(&self, answer: &str, entries: &[Entry]) -> String {
        let given = self.given(answer, entries);
        self.secrets.restore_answer(answer, &given.iter().map(Cow::as_ref).collect::<Vec<_>>())
    }

    fn may_call(&self, catalog: &Catalog, name: &str) -> bool {
        let is_kept_back = |tool: &Tool| tool.is_hidden() || (self.hides_app_tools && tool.is_only_for_app());
        catalog.tool(name).is_some_and(|tool| !is_kept_back(tool))
    }

    /// What the model has been given, as it was before redaction, for the marks in what it has `written`.
    fn given<'e>(&'e self, written: &str, entries: &'e [Entry]) -> Vec<Cow<'e, str>> {
        let has_marks = mark::spans(written).next().is_some();
        let mut texts = vec![self.suite_system.as_str().into()];
        for entry in entries {
            match entry {
                Entry::Prompt { text } => texts.push(text.into()),
                Entry::Call(ToolCall { result, .. }) => {
                    texts.push(result.text.as_str().into());
                    texts.extend(result.structured.as_ref().filter(|_| has_marks).map(|json| json.to_string().into()));
                }
                _ => {}
            }
        }
        texts
    }
}

fn parse_arguments(written: &str) -> serde_json::Result<Value> {
    match written.trim() {
        "" | "null" | "\"\"" => Ok(Map::new().into()),
        json => serde_json::from_str::<Map<String, Value>>(json).map(Value::from),
    }
}

fn request_for(tool: &str, arguments: Value, catalog: &Catalog) -> mcp::Request {
    match catalog.inner_call(tool, &arguments) {
        Some((name, inner)) => {
            mcp::Request::Tool { name, arguments: inner, via: Some(OuterCall { tool: tool.into(), arguments }) }
        }
        None => mcp::Request::Tool { name: tool.into(), arguments, via: None },
    }
}
