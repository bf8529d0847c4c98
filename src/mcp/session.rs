//! A running server, as the rest of the program sees it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::Either;
use rmcp::model::{ErrorCode, ErrorData};
use serde_json::{Value, json};

use super::elicitation::FormAnswer;
use super::exit::ExitWatch;
use super::findings::SPECIFICATION;
use super::listing::{ToolList, list_tools};
use super::protocol::error_text;
use super::results::{self, ReadResult};
use super::rpc::{Rpc, RpcError};
use super::server_requests::{Asked, RequestLog, answer_input_requests};
use super::target::Target;
use super::transport::TransportError;
use super::{client_errors, dispatcher, handshake, tasks};
use crate::record::{Catalog, DECLINED_UNASKED, Entry, Fault, Finding, Halt, OuterCall, Result, Tool, ToolResult};
use crate::support::environment::Environment;

/// `npx` and `uvx` may have to download the server first.
const MIN_START_TIME: Duration = Duration::from_secs(60);
/// From its first tool list, a server that announces changes has this long to register the rest.
const LATE_TOOLS_WAIT: Duration = Duration::from_secs(2);
const LATE_TOOLS_POLL: Duration = Duration::from_millis(10);
const MAX_INPUT_ROUNDS: usize = 10;
/// About 25,000 tokens.
const LARGE_RESULT_BYTES: usize = 100_000;

#[derive(Debug, Clone, PartialEq)]
pub enum Request {
    /// `via` is what the server gets, where there is a dispatcher between.
    Tool {
        name: String,
        arguments: Value,
        via: Option<OuterCall>,
    },
    Resource {
        uri: String,
    },
    Prompt {
        name: String,
        arguments: Value,
    },
}

impl Request {
    /// For a suite's own call, which may name a hidden tool.
    pub fn tool(catalog: &Catalog, name: String, arguments: Value) -> Self {
        Self::Tool { via: catalog.outer_call(&name, &arguments), name, arguments }
    }

    fn method(&self) -> &'static str {
        match self {
            Self::Tool { .. } => "tools/call",
            Self::Resource { .. } => "resources/read",
            Self::Prompt { .. } => "prompts/get",
        }
    }

    fn subject(&self) -> &str {
        match self {
            Self::Tool { name, .. } | Self::Prompt { name, .. } => name,
            Self::Resource { uri } => uri,
        }
    }

    fn params(&self) -> Value {
        match self {
            Self::Tool { via: Some(OuterCall { tool: name, arguments }), .. } | Self::Tool { name, arguments, .. } => {
                json!({ "name": name, "arguments": object_or_empty(arguments) })
            }
            Self::Resource { uri } => json!({ "uri": uri }),
            Self::Prompt { name, arguments } => {
                json!({ "name": name, "arguments": with_string_values(object_or_empty(arguments)) })
            }
        }
    }

    fn read_result(&self, raw: Value) -> ReadResult {
        match self {
            Self::Tool { .. } => results::read_tool_result(raw),
            Self::Resource { .. } => results::read_resource_result(raw),
            Self::Prompt { .. } => results::read_prompt_result(raw),
        }
    }

    fn example_result(&self) -> &'static str {
        match self {
            Self::Tool { .. } => r#"{"content": [{"type": "text", "text": "..."}]}"#,
            Self::Resource { .. } => r#"{"contents": [{"uri": "...", "text": "..."}]}"#,
            Self::Prompt { .. } => r#"{"messages": [{"role": "user", "content": {"type": "text", "text": "..."}}]}"#,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Response {
    /// A JSON-RPC error is an `is_error` result. A crash is an exit, a hang or a reply that cannot be read. A
    /// request that did not reach the tool, as over HTTP with no valid token, is only a fault.
    pub result: Result<ToolResult, Halt>,
    pub server_requests: Vec<Entry>,
    /// The time before the request was sent, which is not the tool's.
    pub waited: Duration,
    /// What stands in for the tool turned the arguments down.
    pub rejected: bool,
}

impl Response {
    pub fn of(result: Result<ToolResult, Halt>) -> Self {
        Self { result, server_requests: Vec::new(), waited: Duration::ZERO, rejected: false }
    }
}

/// Serves concurrent requests. Dropping it shuts the server down in the background.
pub struct Session {
    rpc: Rpc,
    listed: tokio::sync::Mutex<Listed>,
    list_timeout: Duration,
    first_listed: Instant,
    exit: ExitWatch,
    /// A call that has an answer for forms holds it alone, so that no other call's form can get that answer.
    calls: tokio::sync::RwLock<()>,
}

struct Listed {
    catalog: Arc<Catalog>,
    task_only: HashSet<String>,
    /// How many changes the server had announced when it was asked.
    changes: u64,
}

impl Session {
    /// Starts or reaches the server, and lists its tools.
    pub async fn open(target: &Target, environment: &Environment, timeout: Duration) -> Result<Self> {
        let list_timeout = timeout.max(MIN_START_TIME).max(target.start_time());
        let rpc = handshake::connect(target, environment, list_timeout).await?;
        if rpc.is_stateless() && rpc.announces_tool_changes() {
            let wanted = json!({ "notifications": { "toolsListChanged": true } });
            rpc.request_without_waiting("subscriptions/listen", wanted).await;
        }
        match read_catalog(&rpc, list_timeout).await {
            Ok(listed) => {
                rpc.transport.stdio().inspect(|stdio| stdio.note_server_is_up());
                let exit = ExitWatch::new(&rpc);
                Ok(Self {
                    rpc,
                    listed: listed.into(),
                    list_timeout,
                    first_listed: Instant::now(),
                    exit,
                    calls: Default::default(),
                })
            }
            Err(fault) => {
                rpc.transport.close().await;
                Err(fault)
            }
        }
    }

    /// Lists the tools again only after the server has said that they changed.
    pub async fn catalog(&self) -> Result<Arc<Catalog>> {
        let mut listed = self.listed.lock().await;
        if self.rpc.transport.incoming.tool_changes() != listed.changes {
            if let Some(death) = self.exit.death(&self.rpc).await {
                return Err(death);
            }
            match read_catalog(&self.rpc, self.list_timeout).await {
                Ok(fresh) => *listed = fresh,
                Err(fault) => {
                    self.exit.note_failure(&self.rpc, &fault);
                    return Err(fault);
                }
            }
        }
        Ok(listed.catalog.clone())
    }

    /// The catalog as soon as it `is_enough`, or when the server has had its time to add to it.
    pub async fn catalog_once(&self, is_enough: impl Fn(&Catalog) -> bool) -> Result<Arc<Catalog>> {
        loop {
            let catalog = self.catalog().await?;
            let may_grow = self.rpc.announces_tool_changes() && self.first_listed.elapsed() < LATE_TOOLS_WAIT;
            if !may_grow || !self.is_alive() || is_enough(&catalog) {
                return Ok(catalog);
            }
            tokio::time::sleep(LATE_TOOLS_POLL).await;
        }
    }

    /// Progress renews `timeout`. A request that may have been carried out is never sent again.
    pub async fn request(&self, request: Request, form_answer: Option<Arc<FormAnswer>>, timeout: Duration) -> Response {
        let started = Instant::now();
        let _turn = if form_answer.is_some() && !self.rpc.is_stateless() {
            Either::Left(self.calls.write().await)
        } else {
            Either::Right(self.calls.read().await)
        };
        let waited = started.elapsed();
        Response { waited, ..self.request_in_turn(request, form_answer, timeout).await }
    }

    async fn request_in_turn(
        &self,
        request: Request,
        form_answer: Option<Arc<FormAnswer>>,
        timeout: Duration,
    ) -> Response {
        if let Request::Tool { via: Some(OuterCall { tool: name, .. }), .. } | Request::Tool { name, .. } = &request
            && !self.rpc.transport.target.offers(name)
        {
            let refusal = ToolResult::error(format!("The server's configuration hides {name}, so it was not called."));
            return Response::of(Ok(refusal));
        }
        let may_change_state = self.may_change_state(&request).await;
        // The request is not sent, so the fault must not name it.
        if let Some(death) = self.exit.death(&self.rpc).await {
            self.exit.note_reported();
            return Response::of(Err(Halt::Crash(death)));
        }
        let call = format!("the call to {}", request.subject());
        let log = self.rpc.handler().start_log(form_answer);
        self.exit.note_request();
        let outcome = self.request_until_complete(&request, timeout, &log).await;
        if !matches!(outcome, Err(RpcError::TimedOut(_) | RpcError::Transport(TransportError::Broken(_)))) {
            self.rpc.handler().end_log(&log);
        }
        if matches!(outcome, Ok(_) | Err(RpcError::Refused(_))) {
            self.exit.note_reply(&self.rpc, &call, may_change_state);
            if may_change_state {
                self.note_state_change().await;
            }
        }
        let refused =
            |why: String| Fault::suite(format!("The server {} refused {call} {why}", self.rpc.transport.target));
        let mut result = match outcome {
            Ok(raw) => Ok(self.read_result(&request, raw)),
            Err(RpcError::Refused(error)) if let Some(why) = client_errors::explain(&self.rpc, &error) => {
                Err(refused(why).into())
            }
            Err(RpcError::Refused(error)) => {
                let flaw = self.what_is_missing(&request, &error, timeout).await;
                Ok(ToolResult { flaw, ..ToolResult::error(error_text(&error)) })
            }
            Err(error) => Err(self.halt_for(error, &call).await),
        };
        if let Ok(ToolResult { is_error: true, text, .. }) = &result
            && let Some(why) = client_errors::explain_result(&self.rpc, text)
        {
            result = Err(refused(why).into());
        }
        let Asked { entries, was_declined, fault } = log.take();
        let result = result.and_then(|result| match fault {
            Some(fault) => Err(fault.into()),
            None => Ok(ToolResult { was_declined, ..result }),
        });
        Response { server_requests: entries, ..Response::of(result) }
    }

    pub fn is_alive(&self) -> bool {
        let transport = &self.rpc.transport;
        transport.incoming.is_open() && !transport.process_has_ended()
    }

    pub fn has_process(&self) -> bool {
        self.rpc.transport.stdio().is_some() || self.rpc.transport.http_process().is_some()
    }

    /// Only then does `close` say how the server exits.
    pub fn is_idle(&self) -> bool {
        self.exit.is_idle()
    }

    pub fn findings(&self) -> Vec<Finding> {
        self.rpc.transport.incoming.findings.all()
    }

    /// Returns once the server's whole process group is gone. Gives its crash, if it died of itself between calls or
    /// after the last, unless a request has already returned a crash.
    pub async fn close(&self) -> Option<Fault> {
        self.exit.close(&self.rpc).await
    }

    /// What `close` would give for a server that is dead already. A living one is left alone, and gives `None` at once.
    pub async fn crash(&self) -> Option<Fault> {
        self.exit.crash(&self.rpc).await
    }

    async fn note_state_change(&self) {
        self.rpc.note_state_change().await;
        // Over HTTP, news of a change travels on another stream than the result, and may come after it.
        if self.rpc.announces_tool_changes() {
            self.rpc.transport.incoming.note_tool_change();
        }
    }

    /// Also notes the findings about the result.
    fn read_result(&self, request: &Request, raw: Value) -> ToolResult {
        let ReadResult { result, flaw } = request.read_result(raw);
        if let Some(flaw) = flaw {
            let message = format!("A result is off-spec: {flaw}.");
            let fix = format!("Return the shape that the protocol gives, such as {}.", request.example_result());
            let finding = Finding::advice("malformed-result", request.subject(), message, fix);
            self.rpc.transport.add_finding(finding.rejected_by(&[SPECIFICATION]));
        }
        if result.text.len() > LARGE_RESULT_BYTES {
            let message = format!("A result is over {} KB, too much for a model's context.", LARGE_RESULT_BYTES / 1000);
            let fix = "Page, filter or summarise the result.";
            self.rpc.transport.add_finding(Finding::advice("large-result", request.subject(), message, fix));
        }
        result
    }

    async fn halt_for(&self, error: RpcError, call: &str) -> Halt {
        let is_crash = error.is_crash();
        let fault = error.into_fault(&self.rpc.transport, call).await;
        if !is_crash && !self.rpc.transport.process_has_ended() {
            return Halt::Fault(fault);
        }
        self.exit.note_failure(&self.rpc, &fault);
        self.exit.note_reported();
        Halt::Crash(fault)
    }

    /// The error for a prompt that is gone must not pass for one that an eval expects. Tools are checked by their list.
    async fn what_is_missing(&self, request: &Request, error: &ErrorData, timeout: Duration) -> Option<String> {
        match request {
            Request::Tool { .. } => None,
            _ if error.code == ErrorCode::METHOD_NOT_FOUND => {
                Some(format!("the server does not offer {}", request.method()))
            }
            Request::Prompt { name, .. } if self.lacks_prompt(name, timeout).await => {
                Some(format!("the server has no prompt named {name}"))
            }
            _ => None,
        }
    }

    /// False unless the first page of prompts shows it.
    async fn lacks_prompt(&self, name: &str, timeout: Duration) -> bool {
        let Ok(page) = self.rpc.request("prompts/list", json!({}), timeout).await else { return false };
        let Some(prompts) = page["prompts"].as_array() else { return false };
        let is_last_page = !page["nextCursor"].is_string();
        is_last_page && prompts.iter().all(|prompt| prompt["name"] != name)
    }

    /// False on stdio, where no session expires and the server exits once it has saved.
    async fn may_change_state(&self, request: &Request) -> bool {
        match request {
            Request::Tool { name, .. } if self.rpc.transport.stdio().is_none() => {
                !self.listed.lock().await.catalog.tool(name).is_some_and(Tool::is_read_only)
            }
            _ => false,
        }
    }

    async fn needs_task(&self, request: &Request) -> bool {
        let Request::Tool { name, via, .. } = request else { return false };
        let name = via.as_ref().map_or(name, |outer| &outer.tool);
        tasks::can_be_requested(&self.rpc) && self.listed.lock().await.task_only.contains(name)
    }

    /// From 2026-07-28, a server that needs input ends the request and asks to have it again with the answers.
    async fn request_until_complete(
        &self,
        request: &Request,
        timeout: Duration,
        log: &RequestLog,
    ) -> Result<Value, RpcError> {
        let mut params = request.params();
        let asks_for_task = self.needs_task(request).await;
        if asks_for_task {
            params["task"] = json!({});
        }
        for _ in 0..MAX_INPUT_ROUNDS {
            let result = self.rpc.request(request.method(), params, timeout).await?;
            if let Some(task) = tasks::created_by(&result, asks_for_task) {
                return tasks::result_of(&self.rpc, task, timeout, log).await;
            }
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            params = request.params();
            if let Some(requests) = result["inputRequests"].as_object() {
                params["inputResponses"] = answer_input_requests(requests, log).map_err(RpcError::blocked)?;
            }
            if let Some(state) = result.get("requestState") {
                params["requestState"] = state.clone();
            }
        }
        let mut what = format!("still asked for input after the limit of {MAX_INPUT_ROUNDS} rounds.");
        if log.was_declined() {
            what += &format!(" The rounds had {DECLINED_UNASKED}.");
        }
        Err(RpcError::Invalid(self.rpc.transport.fault(&what)))
    }
}

async fn read_catalog(rpc: &Rpc, timeout: Duration) -> Result<Listed> {
    let changes = rpc.transport.incoming.tool_changes();
    let ToolList { mut tools, task_only } = list_tools(rpc, timeout).await?;
    dispatcher::add_hidden_tools(rpc, &mut tools, timeout).await?;
    Ok(Listed { catalog: Arc::new(handshake::catalog(rpc, tools)), task_only, changes })
}

fn object_or_empty(arguments: &Value) -> Value {
    if arguments.is_null() { json!({}) } else { arguments.clone() }
}

/// A prompt's arguments are all strings in the protocol, while YAML reads `3` as a number.
fn with_string_values(mut arguments: Value) -> Value {
    if let Value::Object(fields) = &mut arguments {
        for value in fields.values_mut().filter(|value| !value.is_string()) {
            *value = value.to_string().into();
        }
    }
    arguments
}
