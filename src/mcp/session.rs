//! A running server, as the rest of the program sees it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rmcp::model::{ErrorCode, ErrorData};
use rmcp::service::PeerRequestOptions;
use serde_json::{Map, Value, json};

use super::answers::{Record, answer};
use super::connection::{Connection, Failure, error_text};
use super::exit::ExitWatch;
use super::findings::SPECIFICATION;
use super::handshake;
use super::listing::list_tools;
use super::render::Rendering;
use super::stdio::Stdio;
use super::target::Target;
use crate::record::{Catalog, Entry, Fault, Finding, Halt, Result, Tool, ToolResult};
use crate::support::environment::Environment;
use crate::support::sync::locked;

/// `npx` and `uvx` may have to download the server first.
const MIN_START_TIME: Duration = Duration::from_secs(60);
const MAX_INPUT_ROUNDS: usize = 10;
/// About 25,000 tokens.
const LARGE_RESULT_BYTES: usize = 100_000;

#[derive(Debug, Clone, PartialEq)]
pub enum Request {
    Tool { name: String, arguments: Value },
    Resource { uri: String },
    Prompt { name: String, arguments: Value },
}

#[derive(Debug, Clone)]
pub struct Response {
    /// A JSON-RPC error is an `is_error` result. A crash is an exit, a hang or a reply that cannot be read. A
    /// request that did not reach the tool, as over HTTP with no valid token, is only a fault.
    pub result: Result<ToolResult, Halt>,
    pub server_requests: Vec<Entry>,
}

/// Serves concurrent requests. Dropping it shuts the server down in the background.
pub struct Session {
    connection: Connection,
    listed: tokio::sync::Mutex<Listed>,
    list_timeout: Duration,
    exit: ExitWatch,
}

struct Listed {
    catalog: Arc<Catalog>,
    /// How many changes the server had announced when it was asked.
    changes: u64,
}

impl Session {
    /// Starts or reaches the server, and lists its tools.
    pub async fn open(target: &Target, environment: &Environment, timeout: Duration) -> Result<Self> {
        let list_timeout = timeout.max(MIN_START_TIME);
        let connection = handshake::connect(target, environment, list_timeout).await?;
        if connection.is_stateless() && connection.greeting()["capabilities"]["tools"]["listChanged"] == true {
            let wanted = json!({ "notifications": { "toolsListChanged": true } });
            connection.send("subscriptions/listen", wanted, PeerRequestOptions::no_options()).await.ok();
        }
        match read_catalog(&connection, list_timeout).await {
            Ok(listed) => {
                let exit = ExitWatch::new(environment, list_timeout);
                Ok(Self { connection, listed: listed.into(), list_timeout, exit })
            }
            Err(fault) => {
                connection.link.close().await;
                Err(fault)
            }
        }
    }

    /// Lists the tools again only after the server has said that they changed.
    pub async fn catalog(&self) -> Result<Arc<Catalog>> {
        let mut listed = self.listed.lock().await;
        if self.connection.link.inbox.tool_changes.load(Ordering::Acquire) != listed.changes {
            if let Some(death) = self.exit.death(&self.connection).await {
                return Err(death);
            }
            match read_catalog(&self.connection, self.list_timeout).await {
                Ok(fresh) => *listed = fresh,
                Err(fault) => {
                    self.exit.note_failure(&self.connection, &fault);
                    return Err(fault);
                }
            }
        }
        Ok(listed.catalog.clone())
    }

    /// Progress renews `timeout`. A request that may have been carried out is never sent again.
    pub async fn request(&self, request: Request, timeout: Duration) -> Response {
        let may_change = self.may_change_state(&request).await;
        type Render = fn(&mut Rendering, Value) -> ToolResult;
        let named = |name: &str, arguments| json!({ "name": name, "arguments": object_or_empty(arguments) });
        let (method, params, render, subject): (_, _, Render, _) = match request {
            Request::Tool { name, arguments } => ("tools/call", named(&name, arguments), Rendering::tool_result, name),
            Request::Resource { uri } => ("resources/read", json!({ "uri": uri }), Rendering::resource_result, uri),
            Request::Prompt { name, arguments } => {
                ("prompts/get", named(&name, as_strings(arguments)), Rendering::prompt_result, name)
            }
        };
        // The request is not sent, so the fault must not name it.
        if let Some(death) = self.exit.death(&self.connection).await {
            self.exit.note_reported();
            return Response { result: Err(Halt::Crash(death)), server_requests: Vec::new() };
        }
        let call = format!("the call to {subject}");
        let record = self.connection.service.service().record();
        self.exit.note_request();
        let outcome = self.ask_until_complete(method, params, timeout, &record).await;
        if matches!(outcome, Ok(_) | Err(Failure::Refused(_))) {
            self.exit.note_reply(&call);
            if may_change {
                self.connection.renewal.note_change().await;
                // Over HTTP, news of a change travels on another stream than the result, and may come after it.
                if self.connection.greeting()["capabilities"]["tools"]["listChanged"] == true {
                    self.connection.link.inbox.tool_changes.fetch_add(1, Ordering::Release);
                }
            }
        }
        let result = match outcome {
            Ok(raw) => {
                let mut rendering = Rendering::default();
                let mut result = render(&mut rendering, raw);
                if !rendering.is_legacy {
                    result.flaw = rendering.flaw.map(|flaw| format!("an off-spec result: {flaw}"));
                }
                self.note_flaws(&subject, &result, rendering.flaw);
                Ok(result)
            }
            Err(Failure::Refused(error)) => {
                let flaw = self.what_is_missing(method, &subject, &error, timeout).await;
                Ok(ToolResult { flaw, ..ToolResult::error(error_text(&error)) })
            }
            Err(failure) if !failure.is_crash() => {
                Err(Halt::Fault(failure.into_fault(&self.connection.link, &call).await))
            }
            Err(failure) => {
                let fault = failure.into_fault(&self.connection.link, &call).await;
                self.exit.note_failure(&self.connection, &fault);
                self.exit.note_reported();
                Err(Halt::Crash(fault))
            }
        };
        let server_requests = std::mem::take(&mut *locked(&record));
        Response { result, server_requests }
    }

    pub fn is_alive(&self) -> bool {
        let link = &self.connection.link;
        link.inbox.is_open() && !link.stdio().is_some_and(Stdio::has_ended)
    }

    pub fn findings(&self) -> Vec<Finding> {
        self.connection.link.inbox.findings.all()
    }

    /// Returns once the server's whole process group is gone. Gives its crash, if it died of itself between calls or
    /// after the last, unless a request has already returned a crash.
    pub async fn close(&self) -> Option<Fault> {
        self.exit.close(&self.connection).await
    }

    /// What `close` would give for a server that is dead already. A living one is left alone, and gives `None` at once.
    pub async fn crash(&self) -> Option<Fault> {
        self.exit.crash(&self.connection).await
    }

    /// The error for a prompt that is gone must not pass for one that an eval expects. Tools are checked by their list.
    async fn what_is_missing(
        &self,
        method: &str,
        subject: &str,
        error: &ErrorData,
        timeout: Duration,
    ) -> Option<String> {
        if method == "tools/call" {
            return None;
        }
        if error.code == ErrorCode::METHOD_NOT_FOUND {
            return Some(format!("the server does not offer {method}"));
        }
        if method != "prompts/get" {
            return None;
        }
        let page = self.connection.ask("prompts/list", json!({}), timeout).await.ok()?;
        let is_listed = page["prompts"].as_array()?.iter().any(|prompt| prompt["name"] == subject);
        if is_listed || page["nextCursor"].is_string() {
            return None;
        }
        Some(format!("the server has no prompt named {subject}"))
    }

    /// Only an HTTP session can expire, so no other is worth the look.
    async fn may_change_state(&self, request: &Request) -> bool {
        match request {
            Request::Tool { name, .. } if self.connection.link.stdio().is_none() => {
                !self.listed.lock().await.catalog.tool(name).is_some_and(Tool::is_read_only)
            }
            _ => false,
        }
    }

    /// From 2026-07-28, a server that needs input ends the request and asks to have it again with the answers.
    async fn ask_until_complete(
        &self,
        method: &str,
        first: Value,
        timeout: Duration,
        record: &Arc<Record>,
    ) -> Result<Value, Failure> {
        let mut params = first.clone();
        for _ in 0..MAX_INPUT_ROUNDS {
            let result = self.connection.ask(method, params, timeout).await?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            params = first.clone();
            if let Some(requests) = result["inputRequests"].as_object() {
                params["inputResponses"] = answer_all(requests, record).map_err(Failure::Refused)?;
            }
            if let Some(state) = result.get("requestState") {
                params["requestState"] = state.clone();
            }
        }
        let what = format!("still asked for input after the limit of {MAX_INPUT_ROUNDS} rounds.");
        Err(Failure::broken(self.connection.link.fault(&what)))
    }

    fn note_flaws(&self, subject: &str, result: &ToolResult, flaw: Option<&str>) {
        let findings = &self.connection.link.inbox.findings;
        if let Some(flaw) = flaw {
            let fix =
                r#"Return the shape that the protocol gives, such as {"content": [{"type": "text", "text": "..."}]}."#;
            let finding = Finding::advice("malformed-result", subject, format!("A result is off-spec: {flaw}."), fix);
            findings.add(finding.rejected_by(&[SPECIFICATION]));
        }
        if result.text.len() > LARGE_RESULT_BYTES {
            let message = format!("A result is over {} KB, too much for a model's context.", LARGE_RESULT_BYTES / 1000);
            findings.add(Finding::advice("large-result", subject, message, "Page, filter or summarise the result."));
        }
    }
}

async fn read_catalog(connection: &Connection, timeout: Duration) -> Result<Listed> {
    let changes = connection.link.inbox.tool_changes.load(Ordering::Acquire);
    let tools = list_tools(connection, timeout).await?;
    let Catalog { name, version, protocol, instructions, .. } = handshake::identity(connection);
    Ok(Listed { catalog: Arc::new(Catalog { name, version, protocol, ..Catalog::new(instructions, tools) }), changes })
}

/// A refusal cannot be sent as an input response, so it ends the call.
fn answer_all(requests: &Map<String, Value>, record: &Arc<Record>) -> Result<Value, ErrorData> {
    let answered = requests.iter().map(|(key, request)| {
        let method = request["method"].as_str().unwrap_or_default();
        Ok((key.clone(), answer(method, &request["params"], std::slice::from_ref(record))?))
    });
    answered.collect()
}

fn object_or_empty(arguments: Value) -> Value {
    if arguments.is_null() { json!({}) } else { arguments }
}

/// A prompt's arguments are all strings in the protocol, while YAML reads `3` as a number.
fn as_strings(mut arguments: Value) -> Value {
    for value in arguments.as_object_mut().into_iter().flat_map(Map::values_mut).filter(|value| !value.is_string()) {
        *value = value.to_string().into();
    }
    arguments
}
