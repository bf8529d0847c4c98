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
    execute: Execute,
}

impl Caller {
    pub fn new(secrets: Secrets, hides_app_tools: bool) -> Self {
        Self { secrets, suite_system: String::new(), hides_app_tools, execute: Execute::All }
    }

    pub fn begin(&mut self, start: &ConversationStart) {
        self.suite_system = start.system.to_owned();
        self.execute = start.execute;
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
        let refused = |reason| Sent { call: self.rejected(requested, offered, reason), halt: None };
        let Sent { call, halt } = match parse_arguments(&requested.arguments) {
            Err(error) => refused(format!("The arguments are not a JSON object: {error}.")),
            // An earlier call of the same reply may have unlocked it.
            Ok(_) if !self.may_call(offered, tool) && !self.may_call(&*server.tools().await?, tool) => {
                refused(format!("There is no tool named \"{tool}\". Use one of the tools that you were given."))
            }
            Ok(mut arguments) => {
                let given = self.given(&requested.arguments, entries);
                self.secrets.restore_arguments(&mut arguments, &given.iter().map(Cow::as_ref).collect::<Vec<_>>());
                let (name, arguments, via) = unwrapped(tool, arguments, offered);
                mcp::send(server, mcp::Request::Tool { name, arguments, via }, entries).await
            }
        };
        entries.push(Entry::Call(call));
        match (halt, entries.last()) {
            (None, Some(Entry::Call(call))) => Ok(call),
            (halt, _) => Err(halt.unwrap_or(Halt::Skip)),
        }
    }

    /// A call that may not run ends the conversation even so. Under `execute: none`, so does a name that was made up.
    pub fn rejected(&self, requested: &RequestedCall, catalog: &Catalog, reason: String) -> ToolCall {
        let written = parse_arguments(&requested.arguments).unwrap_or_else(|_| requested.arguments.as_str().into());
        let (tool, arguments, via) = unwrapped(&requested.tool, written, catalog);
        let is_reached = |known: &&Tool| !known.is_dispatcher() && (via.is_some() || !known.is_hidden());
        let known = catalog.tool(&tool).filter(is_reached);
        let is_held = (known.is_some() || self.execute == Execute::None) && !self.execute.lets_run(known);
        let result = ToolResult { origin: is_held.then_some(Origin::HeldBack), ..ToolResult::error(reason) };
        ToolCall { tool, arguments, result, rejected: true, via, ..ToolCall::default() }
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

/// The tool and the arguments that a call counts as, and the dispatcher's call if it is one.
fn unwrapped(tool: &str, arguments: Value, catalog: &Catalog) -> (String, Value, Option<OuterCall>) {
    match catalog.inner_call(tool, &arguments) {
        Some((name, inner)) => (name, inner, Some(OuterCall { tool: tool.into(), arguments })),
        None => (tool.into(), arguments, None),
    }
}
