//! A host as the agent. It reaches the server through our relay, so its calls are recorded as any agent's are.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::adapter::{RejectedCall, RelayedServer};
use super::limits::{Limits, server_name};
use super::session::{Host, HostAnswer, HostTurn, Session};
use super::{delivery, findings};
use crate::agent::calls::Caller;
use crate::agent::interface::{Agent, no_answer, out_of_steps};
use crate::mcp::ToolBackend;
use crate::mcp::relay::{HostRequest, Method, Relay};
use crate::model::{ConversationStart, RequestedCall, Stop};
use crate::record::{Catalog, Entry, Fault, Halt, Tool, ToolResult, name_beside, transcript};
use crate::support::text;

/// A host's model calls cannot be counted, and one of them may ask for several tools.
const CALLS_PER_STEP: usize = 3;
const STOP: &str =
    "Not run: this was a test of the choice of a tool, and it is over. Call no tool again, and reply OK.";

pub struct HostAgent {
    host: Host,
    has_several_turns: bool,
    /// From the first turn on.
    connection: Option<(Session, Relay)>,
    serving: Serving,
    /// Of the turn that ended last.
    pub cost: Option<f64>,
    /// Those that have answered, as the host names them.
    pub models: IndexSet<String>,
}

/// Answers the host's requests.
struct Serving {
    host: Host,
    /// For the model that it uses.
    limits: Limits,
    caller: Caller,
    max_steps: u32,
    /// By the name that the host knows each under: none for the server under test, or its key in `other_servers`.
    servers: IndexMap<String, Option<String>>,
    catalog: Arc<Catalog>,
    /// Those whose tools the host has asked for in this turn.
    listed: BTreeSet<String>,
    calls_in_turn: usize,
    /// The model's reply that the host is at, and the one in which a call was held back.
    reply: usize,
    last_reply: Option<usize>,
    /// Where the calls of the latest reply that counts begin among the entries.
    first_of_reply: usize,
    notes: IndexSet<String>,
}

impl HostAgent {
    pub fn new(host: Host, max_steps: u32, has_several_turns: bool) -> Self {
        let secrets = host.environment.secrets.clone();
        let serving = Serving {
            host: host.clone(),
            limits: Limits::of(host.choice.adapter).clone(),
            caller: Caller::new(secrets, false),
            max_steps,
            servers: IndexMap::new(),
            catalog: Arc::default(),
            listed: BTreeSet::new(),
            calls_in_turn: 0,
            reply: 0,
            last_reply: None,
            first_of_reply: 0,
            notes: IndexSet::new(),
        };
        Self { host, has_several_turns, connection: None, serving, cost: None, models: IndexSet::new() }
    }

    async fn connect(&self) -> Result<(Session, Relay), Fault> {
        let caller = &self.serving.caller;
        let system = caller.secrets.redact(&caller.suite_system);
        let session = Session::new(self.host.clone(), &system, self.has_several_turns)?;
        let cannot_listen = |error| Fault::suite(format!("The relay for a host cannot listen on loopback: {error}."));
        Ok((session, Relay::start().await.map_err(cannot_listen)?))
    }
}

#[async_trait]
impl Agent for HostAgent {
    fn begin(&mut self, start: &ConversationStart) -> String {
        let serving = &mut self.serving;
        serving.caller.begin(start);
        serving.catalog = start.catalog.clone();
        serving.add_server(&start.catalog.name, None);
        for other in start.catalog.other_instructions.keys() {
            serving.add_server(other, Some(other.clone()));
        }
        serving.notes.extend(self.host.carried.caveats.iter().cloned());
        serving.caller.secrets.redact(start.system).into_owned()
    }

    async fn answer(
        &mut self,
        prompt: String,
        server: &mut dyn ToolBackend,
        entries: &mut Vec<Entry>,
    ) -> Result<(), Halt> {
        let redacted = self.serving.caller.secrets.redact(&prompt).into_owned();
        let turn_start = entries.len();
        entries.push(Entry::Prompt { text: prompt });
        self.cost = None;
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        let (session, relay) = self.connection.insert(connection);
        let serving = &mut self.serving;

        let relayed = |name: &String| RelayedServer { name: name.clone(), url: relay.url_of(name) };
        let servers: Vec<_> = serving.servers.keys().map(relayed).collect();
        let mut turn = session.begin_turn(&redacted, &servers, relay.token()).await?;
        let served = serving.serve(&mut turn, relay, server, entries).await;
        self.models.extend(turn.models().cloned());
        if serving.last_reply.is_some() {
            serving.sort_last_calls(&turn, entries);
        }
        if let Err(halt) = served {
            turn.stop().await;
            // Its model would not stop, but the conversation that counts had ended.
            return if serving.is_past_end() && matches!(halt, Halt::NoAnswer(_)) { Ok(()) } else { Err(halt) };
        }
        let title = self.host.choice.title();
        serving.notes.extend(turn.own_tools().iter().map(|tool| format!("{title} used a tool of its own: {tool}.")));
        let HostAnswer { reply, cost, models } = turn.end().await?;
        self.models.extend(models);
        let results = transcript::calls(entries).map(|call| call.result.text.as_str());
        let reply = reply.with_reasoning_apart(results.chain([redacted.as_str()]));
        self.cost = cost;

        let duration_ms = (reply.duration_ms - transcript::duration_ms(&entries[turn_start..])).max(0.0);
        // A host says what it spent only at its end, so it was let run. What it said then is no answer.
        if serving.last_reply.is_some() {
            let spent = Entry::Reply { text: String::new(), reasoning: String::new(), usage: reply.usage, duration_ms };
            entries.insert(turn_start + 1, spent);
            return Ok(());
        }
        let text = serving.caller.restore_answer(&reply.text, entries);
        entries.push(Entry::Reply { text, reasoning: reply.reasoning.clone(), usage: reply.usage, duration_ms });
        if serving.listed.len() < serving.servers.len() {
            let message = format!(
                "{title} answered without asking for the server's tools, so that says nothing of the server. A policy \
                 or a proxy may keep it from MCP servers on loopback; --verbose shows what it printed."
            );
            return Err(Fault::provider(message).into());
        }
        match &reply.stop {
            Stop::Other(reason) => {
                Err(no_answer(&format!("it stopped early, with \"{}\"", text::excerpt(reason, 200))))
            }
            _ if reply.is_empty() => Err(no_answer("its reply was empty")),
            _ => Ok(()),
        }
    }

    fn notes(&self) -> Vec<String> {
        self.serving.notes.iter().cloned().collect()
    }
}

impl Serving {
    /// The ending keeps a server that is called `shell` or `write` from getting the permissions of a host's own tool.
    fn add_server(&mut self, own_name: &str, key: Option<String>) {
        let mut name = server_name(own_name);
        while !name.ends_with("-mcp") || self.servers.contains_key(&name) {
            name += "-mcp";
        }
        self.servers.insert(name, key);
    }

    /// Ends when the host has nothing more to say.
    async fn serve(
        &mut self,
        turn: &mut HostTurn<'_>,
        relay: &mut Relay,
        server: &mut dyn ToolBackend,
        entries: &mut Vec<Entry>,
    ) -> Result<(), Halt> {
        self.listed.clear();
        self.calls_in_turn = 0;
        self.first_of_reply = entries.len();
        loop {
            tokio::select! {
                biased;
                Some(request) = relay.next() => {
                    // What the host printed before it sent this says which reply it is of.
                    while turn.read_on().now_or_never().transpose()? == Some(true) {}
                    self.note_rejected_calls(turn, entries)?;
                    self.note_reply(turn.reply(), entries);
                    self.limits = Limits::of(self.host.choice.adapter).under(turn.models());
                    self.respond(request, relay, server, entries).await?;
                }
                is_open = turn.read_on() => if !is_open? { return self.note_rejected_calls(turn, entries) },
            }
            self.note_rejected_calls(turn, entries)?;
        }
    }

    fn note_rejected_calls(&mut self, turn: &mut HostTurn<'_>, entries: &mut Vec<Entry>) -> Result<(), Halt> {
        for call in turn.take_rejected_calls() {
            self.note_reply(call.reply, entries);
            self.count_call(entries)?;
            if !self.is_past_end() {
                entries.push(self.rejected(call));
                self.note_end(entries);
            }
        }
        Ok(())
    }

    fn note_reply(&mut self, reply: usize, entries: &[Entry]) {
        if std::mem::replace(&mut self.reply, reply) != reply && self.last_reply.is_none() {
            self.first_of_reply = entries.len();
        }
    }

    /// A host may send the calls of one reply side by side. In the last reply nothing was written, so the order in which
    /// they came says nothing.
    fn sort_last_calls(&self, turn: &HostTurn<'_>, entries: &mut [Entry]) {
        let place = |entry: &Entry| {
            let Entry::Call(call) = entry else { return None };
            let tool = self.catalog.tool(call.listed_tool()).map_or(call.listed_tool(), Tool::own_name);
            let arguments = call.via.as_ref().map_or(&call.arguments, |outer| &outer.arguments);
            let is_same = |(reply, name, given): &(usize, String, Value)| {
                Some(*reply) == self.last_reply && name.ends_with(tool) && given == arguments
            };
            turn.announced_calls().iter().position(is_same)
        };
        let calls = &mut entries[self.first_of_reply..];
        if calls.iter().all(|entry| place(entry).is_some()) {
            calls.sort_by_cached_key(place);
        }
    }

    fn note_end(&mut self, entries: &[Entry]) {
        if transcript::held_back(entries).is_some() {
            self.last_reply.get_or_insert(self.reply);
        }
    }

    fn is_past_end(&self) -> bool {
        self.last_reply.is_some_and(|last| self.reply > last)
    }

    async fn respond(
        &mut self,
        request: HostRequest,
        relay: &mut Relay,
        server: &mut dyn ToolBackend,
        entries: &mut Vec<Entry>,
    ) -> Result<(), Halt> {
        let Some(key) = self.servers.get(&request.server).cloned() else {
            request.answer_plainly();
            return Ok(());
        };
        match request.method() {
            Method::Initialize => {
                let of_other = key.and_then(|key| self.catalog.other_instructions.get(&key));
                request.answer_with_server(&self.catalog.version, of_other.unwrap_or(&self.catalog.instructions));
            }
            Method::ListTools => {
                self.catalog = server.tools().await?;
                self.list_tools(request, key.as_deref());
            }
            Method::CallTool => self.call(request, key.as_deref(), relay, server, entries).await?,
            Method::Other => request.answer_plainly(),
        }
        Ok(())
    }

    fn list_tools(&mut self, request: HostRequest, other_server: Option<&str>) {
        self.listed.insert(request.server.clone());
        let tools =
            self.catalog.tools.iter().filter(|tool| tool.other_server.as_deref() == other_server && !tool.is_hidden());
        request.answer_with_tools(tools);
    }

    async fn call(
        &mut self,
        request: HostRequest,
        other_server: Option<&str>,
        relay: &mut Relay,
        server: &mut dyn ToolBackend,
        entries: &mut Vec<Entry>,
    ) -> Result<(), Halt> {
        self.count_call(entries)?;
        let stop = ToolResult::error(STOP);
        if self.is_past_end() {
            _ = request.answer_with_result(&stop, &self.caller.secrets);
            return Ok(());
        }
        let (name, arguments) = request.call();
        let tool = other_server.map_or_else(|| name.clone(), |other| name_beside(other, &name));
        let requested = RequestedCall { id: String::new(), tool, arguments };
        let call = self.caller.carry_out(&requested, &self.catalog, server, entries).await?;
        if call.result.is_held_back() {
            _ = request.answer_with_result(&stop, &self.caller.secrets);
            self.note_end(entries);
            return Ok(());
        }
        let tool = self.catalog.tool(call.listed_tool());
        self.notes.extend(findings::notes_on_call(&self.limits, tool, call, &self.caller.secrets));

        let offered = self.catalog.clone();
        let now = server.tools().await?;
        if now.id != self.catalog.id {
            self.catalog = now;
            // With the result in hand first, the host might ask its model before it knows the new tools.
            if let Some(listing) = relay.announce_tool_change(&request.server).await {
                self.list_tools(listing, other_server);
            }
        }
        let (limits, secrets) = (&self.limits, &self.caller.secrets);
        let was_awaited = request.answer_with_result(&call.result, secrets);
        if let Some(Entry::Call(call)) = entries.last_mut() {
            delivery::record(limits, offered.tool(call.listed_tool()), &mut call.result, was_awaited, secrets);
        }
        Ok(())
    }

    fn count_call(&mut self, entries: &[Entry]) -> Result<(), Halt> {
        let most = self.max_steps as usize * CALLS_PER_STEP;
        self.calls_in_turn += 1;
        if self.calls_in_turn > most {
            let steps = self.max_steps;
            return Err(out_of_steps(&format!("max_steps ({steps}) cut it short after {most} calls"), entries));
        }
        Ok(())
    }

    /// Under the name that a suite has for the tool.
    fn rejected(&self, RejectedCall { name, arguments, reason, .. }: RejectedCall) -> Entry {
        let without_prefix = |(server, key): (&String, &Option<String>)| {
            let own = name.strip_prefix(&self.limits.prefix.replace("SERVER", server))?;
            Some(key.as_ref().map_or_else(|| own.to_owned(), |other| name_beside(other, own)))
        };
        // One server's name may be the start of a later one's.
        let tool = self.servers.iter().rev().find_map(without_prefix).unwrap_or(name);
        Entry::Call(self.caller.rejected(&RequestedCall { id: String::new(), tool, arguments }, &self.catalog, reason))
    }
}
