//! Turns whatever a server sends into messages that rmcp accepts, and notes what was wrong with it.
//!
//! Results pass through as raw JSON, since rmcp's types would drop unknown fields and refuse off-spec ones.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};

use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, CustomRequest, CustomResult, ErrorCode, ErrorData, RequestId,
    ServerJsonRpcMessage, ServerRequest, ServerResult,
};
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::decode::decode;
use super::findings::{Findings, RUST_SDK, SPECIFICATION, TYPESCRIPT_SDK};
use super::handshake;
use super::lines::message_limit;
use super::setback::Setback;
use crate::record::{Fault, Finding};
use crate::support::secrets::Secrets;
use crate::support::sync::locked;
use crate::support::text;

/// Marks an error that carries a `Setback` of ours through rmcp to the request that waits.
const FAULT_CODE: ErrorCode = ErrorCode(i32::MIN);
const NOISE_CHARS: usize = 80;

pub struct Inbox {
    sender: Mutex<Option<UnboundedSender<ServerJsonRpcMessage>>>,
    receiver: tokio::sync::Mutex<UnboundedReceiver<ServerJsonRpcMessage>>,
    /// The method of each request that has no reply yet.
    pending: Mutex<HashMap<i64, String>>,
    /// `stdout` or `HTTP response`.
    place: &'static str,
    pub secrets: Secrets,
    pub findings: Findings,
    /// The raw result of the handshake.
    pub greeting: OnceLock<Value>,
    pub first_noise: OnceLock<String>,
    /// Counted here and not in a handler, so that a change is seen by the time that a later reply is.
    pub tool_changes: AtomicU64,
}

impl Inbox {
    pub fn new(place: &'static str, secrets: Secrets) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self {
            sender: Mutex::new(Some(sender)),
            receiver: receiver.into(),
            pending: Mutex::default(),
            place,
            secrets,
            findings: Findings::default(),
            greeting: OnceLock::new(),
            first_noise: OnceLock::new(),
            tool_changes: AtomicU64::new(0),
        }
    }

    pub async fn next(&self) -> Option<ServerJsonRpcMessage> {
        self.receiver.lock().await.recv().await
    }

    /// Nothing more will arrive. What has arrived is still delivered.
    pub fn end(&self) {
        locked(&self.sender).take();
    }

    pub fn is_open(&self) -> bool {
        locked(&self.sender).is_some()
    }

    pub fn note_sent(&self, message: &ClientJsonRpcMessage) {
        if let ClientJsonRpcMessage::Request(request) = message
            && let RequestId::Number(id) = request.id
        {
            locked(&self.pending).insert(id, request.request.method().to_owned());
        } else if let Some(id) = cancelled_id(message) {
            locked(&self.pending).remove(&id);
        }
    }

    pub fn note_tool_change(&self) {
        self.tool_changes.fetch_add(1, Ordering::Release);
    }

    pub fn awaits(&self, id: i64) -> bool {
        locked(&self.pending).contains_key(&id)
    }

    /// Takes one line, event or body. `reply_to` is the request that it came in answer to, where HTTP tells.
    pub fn accept(&self, bytes: &[u8], reply_to: Option<i64>) {
        let decoded = decode(bytes);
        let mut noise = decoded.noise;
        let mut understood = false;
        for mut value in decoded.values {
            if self.route(&mut value, reply_to) {
                understood = true;
            } else if self.first_noise.get().is_none() {
                noise.push_str(&value.to_string());
            }
        }
        if let Some((id, reason)) = decoded.unreadable.filter(|_| !understood) {
            let fault = Fault::server(format!("The server's reply is not valid JSON: {reason}."));
            return self.fail(id, &Setback::Broken(fault));
        }
        if understood && decoded.repaired {
            let message = "A message holds invalid UTF-8, or half of a surrogate pair.";
            let fix = "Write UTF-8, and cut strings between characters; in JavaScript, call toWellFormed().";
            self.findings.add(Finding::advice("invalid-unicode", self.place, message, fix).rejected_by(&[RUST_SDK]));
        }
        if !noise.trim().is_empty() {
            self.note_noise(&noise);
        }
    }

    pub fn fail(&self, id: i64, setback: &Setback) {
        if locked(&self.pending).remove(&id).is_some() {
            let error = ErrorData::new(FAULT_CODE, "", serde_json::to_value(setback).ok());
            self.deliver(ServerJsonRpcMessage::error(error, Some(RequestId::Number(id))));
        }
    }

    /// Fails every waiting request, since the one that an unread message was for cannot be known.
    pub fn refuse_oversized(&self) {
        let waiting: Vec<_> = locked(&self.pending).keys().copied().collect();
        for id in waiting {
            self.fail(id, &Setback::Broken(oversized()));
        }
    }

    /// Whether `message` is one of the protocol's.
    fn route(&self, message: &mut Value, reply_to: Option<i64>) -> bool {
        let declared = message.get("jsonrpc").is_some();
        match message["method"].as_str().map(str::to_owned) {
            Some(method) if declared && message["id"].is_null() => self.accept_notification(&method, message),
            Some(method) if declared => self.accept_request(method, message),
            Some(_) => false,
            None => self.accept_reply(message, declared, reply_to),
        }
    }

    fn accept_notification(&self, method: &str, message: &Value) -> bool {
        if method == "notifications/tools/list_changed" {
            self.note_tool_change();
        } else if method == "notifications/progress" {
            let params = json!({ "progressToken": number(&message["params"]["progressToken"]), "progress": 0 });
            self.deliver_json(json!({ "jsonrpc": "2.0", "method": method, "params": params }));
        }
        true
    }

    fn accept_request(&self, method: String, message: &mut Value) -> bool {
        // A server that logs its input shows us our own requests.
        let is_echo = number(&message["id"]).is_some_and(|id| locked(&self.pending).get(&id) == Some(&method));
        let Some(id) = serde_json::from_value(message["id"].clone()).ok().filter(|_| !is_echo) else { return false };
        if method == "ping" {
            self.deliver_json(json!({ "jsonrpc": "2.0", "id": id, "method": method }));
        } else {
            let request = CustomRequest::new(method, Some(message["params"].take()));
            self.deliver(ServerJsonRpcMessage::request(ServerRequest::CustomRequest(request), id));
        }
        true
    }

    fn accept_reply(&self, message: &mut Value, declared: bool, reply_to: Option<i64>) -> bool {
        let is_error = !message["error"].is_null();
        if !(declared || is_error || message.get("result").is_some()) {
            return false;
        }
        let mut pending = locked(&self.pending);
        // A server that could not read a request cannot name it either. With only one waiting, it is clear which.
        let unnamed = reply_to.or(pending.keys().next().copied().filter(|_| pending.len() == 1));
        let is_about_request = reply_to.is_some() || message["error"]["code"] == ErrorCode::PARSE_ERROR.0;
        let id = number(&message["id"]).or(unnamed.filter(|_| declared && is_error && is_about_request));
        let Some((id, method)) = id.and_then(|id| pending.remove_entry(&id)) else { return declared };
        drop(pending);

        if let Some(field) = surplus_field(message, is_error) {
            let problem = format!("A reply has the field {}, so a strict client drops it.", text::excerpt(field, 80));
            let fix = "Send only jsonrpc, id and either result or error. Leave the other out, even if it is null.";
            let finding = Finding::advice("malformed-reply", &method, problem, fix);
            self.findings.add(finding.rejected_by(&[TYPESCRIPT_SDK]));
        }
        let error = message["error"].take();
        if !declared || (is_error && !(error["code"].is_i64() && error["message"].is_string())) {
            let problem = if declared { "an error with no numeric code or no message" } else { "no jsonrpc field" };
            let fix =
                r#"Send "jsonrpc": "2.0" and either a result or an error such as {"code": -32603, "message": "..."}."#;
            let finding = Finding::advice("malformed-reply", &method, format!("A reply has {problem}."), fix);
            self.findings.add(finding.rejected_by(&[SPECIFICATION]));
        }
        let id = RequestId::Number(id);
        self.deliver(match message["result"].take() {
            _ if is_error => ServerJsonRpcMessage::error(error_data(error), Some(id)),
            result => ServerJsonRpcMessage::response(self.result(&method, result), id),
        });
        true
    }

    fn result(&self, method: &str, raw: Value) -> ServerResult {
        match handshake::typed_result(method, &raw) {
            Some(typed) => {
                self.greeting.set(raw).ok();
                typed
            }
            None => ServerResult::CustomResult(CustomResult(raw)),
        }
    }

    fn note_noise(&self, noise: &str) {
        self.first_noise.get_or_init(|| {
            let sample =
                text::excerpt(&self.secrets.redact(noise), NOISE_CHARS).replace('\u{feff}', "<byte order mark>");
            let message = format!("The server wrote text that is not an MCP message: {sample}");
            let (id, fix) = match self.place {
                "stdout" => ("stdout-noise", "Log to stderr: console.error, or print(..., file=sys.stderr)."),
                _ => ("response-noise", "Send only JSON-RPC messages in a response body or a message event."),
            };
            self.findings.add(Finding::advice(id, self.place, message, fix).rejected_by(&[SPECIFICATION]));
            sample
        });
    }

    fn deliver_json(&self, message: Value) {
        if let Ok(message) = serde_json::from_value(message) {
            self.deliver(message);
        }
    }

    fn deliver(&self, message: ServerJsonRpcMessage) {
        if let Some(sender) = &*locked(&self.sender) {
            sender.send(message).ok();
        }
    }
}

pub fn oversized() -> Fault {
    Fault::server(format!("The server sent a message over {}. Return less at a time.", message_limit()))
}

/// What `Inbox::fail` put into an error.
pub fn carried_setback(error: &ErrorData) -> Option<Setback> {
    if error.code != FAULT_CODE {
        return None;
    }
    serde_json::from_value(error.data.clone()?).ok()
}

pub fn cancelled_id(message: &ClientJsonRpcMessage) -> Option<i64> {
    let ClientJsonRpcMessage::Notification(message) = message else { return None };
    let ClientNotification::CancelledNotification(cancelled) = &message.notification else { return None };
    match cancelled.params.request_id {
        Some(RequestId::Number(id)) => Some(id),
        _ => None,
    }
}

fn surplus_field(reply: &Value, is_error: bool) -> Option<&str> {
    let expected = ["jsonrpc", "id", if is_error { "error" } else { "result" }];
    reply.as_object()?.keys().map(String::as_str).find(|field| !expected.contains(field))
}

/// Some servers return our numbers as strings.
fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

fn error_data(error: Value) -> ErrorData {
    let code = error["code"].as_i64().and_then(|code| i32::try_from(code).ok()).map(ErrorCode);
    let message = error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), str::to_owned);
    let code = code.filter(|code| *code != FAULT_CODE).unwrap_or(ErrorCode::INTERNAL_ERROR);
    ErrorData::new(code, message, error.get("data").cloned())
}
