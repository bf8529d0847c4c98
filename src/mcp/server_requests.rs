//! Our side of the protocol: who we say we are, and the fixed answers to a server's own requests.

use std::sync::{Arc, Mutex, Weak};

use rmcp::model::{
    ClientConfig, ClientResult, CustomResult, ErrorCode, ErrorData, Implementation, ProtocolVersion,
    ServerNotification, ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{RoleClient, Service};
use serde_json::{Map, Value, json};

use super::protocol::TASKS_EXTENSION;
use crate::record::{Entry, Fault};
use crate::support::sync::locked;
use crate::support::text;

/// The code that the specification's sampling page gives for a user's refusal.
const REFUSED: ErrorCode = ErrorCode(-1);
pub const NO_SAMPLING: &str = "mcp-evals declines sampling requests";
const MAX_LOGGED: usize = 100;

/// The requests that a server made during one call, with our answers.
#[derive(Default)]
pub struct RequestLog(Mutex<Vec<Entry>>);

impl RequestLog {
    pub fn take(&self) -> Vec<Entry> {
        std::mem::take(&mut *locked(&self.0))
    }

    fn add(&self, method: &str, params: &Value, answered: &Result<Value, ErrorData>) {
        let answer = match answered {
            Ok(result) => result.clone(),
            Err(error) => json!({ "error": error }),
        };
        let mut entries = locked(&self.0);
        if entries.len() < MAX_LOGGED {
            entries.push(Entry::ServerRequest { method: method.into(), params: params.clone(), answer });
        }
    }
}

pub struct Handler {
    protocol: ProtocolVersion,
    /// One for each call under way. Before 2026-07-28 a server's request does not say which call it belongs to.
    logs: Mutex<Vec<Weak<RequestLog>>>,
}

impl Handler {
    pub fn new(protocol: ProtocolVersion) -> Self {
        Self { protocol, logs: Mutex::default() }
    }

    /// Collects the server's requests for as long as it is held.
    pub fn start_log(&self) -> Arc<RequestLog> {
        let log = Arc::default();
        let mut logs = locked(&self.logs);
        logs.retain(|log| log.strong_count() > 0);
        logs.push(Arc::downgrade(&log));
        log
    }
}

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        // The transport leaves only `ping` typed.
        let ServerRequest::CustomRequest(request) = request else { return Ok(ClientResult::empty(())) };
        let params = request.params.unwrap_or_default();
        let answered = answer(&request.method, &params);
        for log in locked(&self.logs).iter().filter_map(Weak::upgrade) {
            log.add(&request.method, &params, &answered);
        }
        answered.map(|result| ClientResult::CustomResult(CustomResult(result)))
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        // Sampling and roots are not declared: we have neither to give, and a server may have a way to do without.
        let capabilities = if self.protocol.has_initialize() {
            // An empty object means forms. The Java SDK before 0.17.1 refuses any field here (java-sdk#724).
            json!({ "elicitation": {} })
        } else {
            json!({ "elicitation": { "form": {} }, "extensions": { TASKS_EXTENSION: {} } })
        };
        let capabilities = serde_json::from_value(capabilities).unwrap_or_default();
        ClientConfig::new(capabilities, Implementation::new("mcp-evals", crate::VERSION))
            .with_protocol_version(self.protocol.clone())
    }
}

/// The `inputResponses` for a result's `inputRequests`. A refusal cannot be sent as one, so it ends the call.
pub fn answer_input_requests(requests: &Map<String, Value>, log: &RequestLog) -> Result<Value, Fault> {
    let mut responses = Map::new();
    for (key, request) in requests {
        let method = request["method"].as_str().unwrap_or_default();
        let answered = answer(method, &request["params"]);
        log.add(method, &request["params"], &answered);
        responses.insert(key.clone(), answered.map_err(|_| cannot_answer(method))?);
    }
    Ok(responses.into())
}

fn cannot_answer(method: &str) -> Fault {
    Fault::suite(format!(
        "The server asks for {} in the middle of a call, which mcp-evals does not offer. Let the tool work without it, \
         or give the eval `skip`.",
        text::excerpt(method, 80)
    ))
}

fn answer(method: &str, params: &Value) -> Result<Value, ErrorData> {
    match method {
        "roots/list" => Ok(json!({ "roots": [] })),
        "elicitation/create" => Ok(match defaults(&params["requestedSchema"]) {
            Some(content) => json!({ "action": "accept", "content": content }),
            None => json!({ "action": "decline" }),
        }),
        "sampling/createMessage" => Err(ErrorData::new(REFUSED, NO_SAMPLING, None)),
        _ => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None)),
    }
}

/// The form as the server filled it in, if it is complete. A form with no fields is a bare "are you sure?".
fn defaults(schema: &Value) -> Option<Map<String, Value>> {
    let fields = schema["properties"].as_object()?;
    if fields.is_empty() {
        return None;
    }
    let mut content = Map::new();
    for (name, field) in fields {
        content.insert(name.clone(), field.get("default")?.clone());
    }
    Some(content)
}
