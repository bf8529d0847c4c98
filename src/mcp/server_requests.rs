//! Our side of the protocol: who we say we are, and the answers to a server's own requests.

use std::sync::{Arc, Mutex, Weak};

use rmcp::model::{
    ClientConfig, ClientResult, CustomResult, ErrorCode, ErrorData, Implementation, ProtocolVersion,
    ServerNotification, ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{RoleClient, Service};
use serde_json::{Map, Value, json};

use super::elicitation::{FormAnswer, accepted_as_it_is};
use super::protocol::TASKS_EXTENSION;
use crate::record::{ELICITATION, Entry, Fault};
use crate::support::sync::locked;
use crate::support::text;

/// The code that the specification's sampling page gives for a user's refusal.
const REFUSED: ErrorCode = ErrorCode(-1);
pub const NO_SAMPLING: &str = "mcp-evals declines sampling requests";
const MAX_LOGGED: usize = 100;
const UNKNOWN_CALL: &str = "The shared server asked its user while several calls were unanswered, and its protocol does not \
                            say for which. Set `elicitation` at the top of the suite, which makes calls take turns, or use \
                            `isolation: fresh`.";

/// The requests that a server made during one call, with our answers.
#[derive(Default)]
pub struct RequestLog {
    form_answer: Option<Arc<FormAnswer>>,
    asked: Mutex<Asked>,
}

#[derive(Default)]
pub struct Asked {
    pub entries: Vec<Entry>,
    /// We declined a form because the suite gave no answer.
    pub was_declined: bool,
    /// Why a form could not be answered as the suite wants.
    pub fault: Option<Fault>,
}

impl RequestLog {
    pub fn take(&self) -> Asked {
        std::mem::take(&mut *locked(&self.asked))
    }

    pub fn was_declined(&self) -> bool {
        locked(&self.asked).was_declined
    }

    /// For a request that is known to be of this call.
    fn answer(&self, method: &str, params: &Value) -> Result<Value, ErrorData> {
        let answered = if method == ELICITATION { Ok(self.answer_form(params)) } else { fixed_answer(method) };
        self.add(method, params, &answered);
        answered
    }

    fn answer_form(&self, params: &Value) -> Value {
        match &self.form_answer {
            Some(answer) => answer.to(params).unwrap_or_else(|fault| {
                self.note_fault(fault);
                json!({ "action": "cancel" })
            }),
            None => accepted_as_it_is(params).unwrap_or_else(|| {
                locked(&self.asked).was_declined = true;
                json!({ "action": "decline" })
            }),
        }
    }

    fn note_fault(&self, fault: Fault) {
        locked(&self.asked).fault.get_or_insert(fault);
    }

    fn add(&self, method: &str, params: &Value, answered: &Result<Value, ErrorData>) {
        let answer = match answered {
            Ok(result) => result.clone(),
            Err(error) => json!({ "error": error }),
        };
        let entries = &mut locked(&self.asked).entries;
        if entries.len() < MAX_LOGGED {
            entries.push(Entry::ServerRequest { method: method.into(), params: params.clone(), answer });
        }
    }
}

pub struct Handler {
    protocol: ProtocolVersion,
    /// One for each call that the server may be working on, even if its caller has given up. Before 2026-07-28 a
    /// server's request does not say which call it belongs to.
    logs: Mutex<Vec<Weak<RequestLog>>>,
}

impl Handler {
    pub fn new(protocol: ProtocolVersion) -> Self {
        Self { protocol, logs: Mutex::default() }
    }

    /// Collects the server's requests for as long as it is held.
    pub fn start_log(&self, form_answer: Option<Arc<FormAnswer>>) -> Arc<RequestLog> {
        let log = Arc::new(RequestLog { form_answer, ..RequestLog::default() });
        locked(&self.logs).push(Arc::downgrade(&log));
        log
    }

    /// The server is done with that call.
    pub fn end_log(&self, log: &Arc<RequestLog>) {
        locked(&self.logs).retain(|other| other.as_ptr() != Arc::as_ptr(log));
    }

    fn answer(&self, method: &str, params: &Value) -> Result<Value, ErrorData> {
        let calls = locked(&self.logs).clone();
        let logs: Vec<_> = calls.iter().filter_map(Weak::upgrade).collect();
        if let ([only], 1) = (logs.as_slice(), calls.len()) {
            return only.answer(method, params);
        }
        let answered = if method == ELICITATION { Ok(answer_form_of_any(&logs, params)) } else { fixed_answer(method) };
        logs.iter().for_each(|log| log.add(method, params, &answered));
        answered
    }
}

/// For a form that may be of any of these calls, or of none.
fn answer_form_of_any(logs: &[Arc<RequestLog>], params: &Value) -> Value {
    let is_same_for_all = logs.iter().all(|log| log.form_answer.is_none());
    accepted_as_it_is(params).filter(|_| is_same_for_all).unwrap_or_else(|| {
        for log in logs {
            log.note_fault(Fault::suite(UNKNOWN_CALL));
        }
        json!({ "action": "decline" })
    })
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
        self.answer(&request.method, &params).map(|result| ClientResult::CustomResult(CustomResult(result)))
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
        let answered = log.answer(method, &request["params"]);
        responses.insert(key.clone(), answered.map_err(|_| cannot_answer(method))?);
    }
    match locked(&log.asked).fault.take() {
        Some(fault) => Err(fault),
        None => Ok(responses.into()),
    }
}

fn cannot_answer(method: &str) -> Fault {
    Fault::suite(format!(
        "The server asks for {} in the middle of a call, which mcp-evals does not offer. Let the tool work without it, \
         or give the eval `skip`.",
        text::excerpt(method, 80)
    ))
}

fn fixed_answer(method: &str) -> Result<Value, ErrorData> {
    match method {
        "roots/list" => Ok(json!({ "roots": [] })),
        "sampling/createMessage" => Err(ErrorData::new(REFUSED, NO_SAMPLING, None)),
        _ => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None)),
    }
}
