//! Our side of the protocol: who we say we are, and the fixed answers to a server's own requests.

use std::sync::{Arc, Mutex, Weak};

use rmcp::model::{
    ClientConfig, ClientResult, CustomResult, ErrorCode, ErrorData, Implementation, ProtocolVersion,
    ServerNotification, ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{RoleClient, Service};
use serde_json::{Map, Value, json};

use crate::record::Entry;
use crate::support::sync::locked;

/// The code that the specification's sampling page gives for a user's refusal.
const REFUSED: ErrorCode = ErrorCode(-1);
const MAX_RECORDED: usize = 100;

pub type Record = Mutex<Vec<Entry>>;

pub struct Client {
    protocol: ProtocolVersion,
    /// One for each call under way. Before 2026-07-28 a server's request does not say which call it belongs to.
    records: Mutex<Vec<Weak<Record>>>,
}

impl Client {
    pub fn new(protocol: ProtocolVersion) -> Self {
        Self { protocol, records: Mutex::default() }
    }

    /// Collects the server's requests for as long as it is held.
    pub fn record(&self) -> Arc<Record> {
        let record = Arc::default();
        let mut records = locked(&self.records);
        records.retain(|record| record.strong_count() > 0);
        records.push(Arc::downgrade(&record));
        record
    }
}

impl Service<RoleClient> for Client {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        // The inbox leaves only `ping` typed.
        let ServerRequest::CustomRequest(request) = request else { return Ok(ClientResult::empty(())) };
        let records: Vec<_> = locked(&self.records).iter().filter_map(Weak::upgrade).collect();
        let answered = answer(&request.method, &request.params.unwrap_or_default(), &records);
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
        let capabilities = serde_json::from_value(json!({ "elicitation": { "form": {} } })).unwrap_or_default();
        ClientConfig::new(capabilities, Implementation::new("mcp-evals", crate::VERSION))
            .with_protocol_version(self.protocol.clone())
    }
}

/// Answers a server's request, and writes both into `records`.
pub fn answer(method: &str, params: &Value, records: &[Arc<Record>]) -> Result<Value, ErrorData> {
    let answered = match method {
        "roots/list" => Ok(json!({ "roots": [] })),
        "elicitation/create" => Ok(match defaults(&params["requestedSchema"]) {
            Some(content) => json!({ "action": "accept", "content": content }),
            None => json!({ "action": "decline" }),
        }),
        "sampling/createMessage" => Err(ErrorData::new(REFUSED, "mcp-evals declines sampling requests", None)),
        _ => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None)),
    };
    let answer = answered.clone().unwrap_or_else(|error| json!({ "error": error }));
    for record in records {
        let mut entries = locked(record);
        if entries.len() < MAX_RECORDED {
            entries.push(Entry::ServerRequest {
                method: method.into(),
                params: params.clone(),
                answer: answer.clone(),
            });
        }
    }
    answered
}

/// The form as the server filled it in, if it is complete. A form with no fields is a bare "are you sure?".
fn defaults(schema: &Value) -> Option<Map<String, Value>> {
    let fields = schema["properties"].as_object().filter(|fields| !fields.is_empty())?;
    fields.iter().map(|(name, field)| Some((name.clone(), field.get("default")?.clone()))).collect()
}
