//! Waiting for a call that the server carries out as a task.
//!
//! In protocol 2025-11-25 the client asks for a task, and fetches its result with `tasks/result`. From 2026-07-28 tasks
//! are an extension: the server decides, and `tasks/get` carries the result and any requests for input.

use std::collections::HashSet;
use std::time::Duration;

use rmcp::model::{ErrorCode, ErrorData};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep_until};

use super::protocol::{error_data, error_text};
use super::rpc::{MAX_TIMEOUT_FACTOR, Rpc, RpcError};
use super::server_requests::{RequestLog, answer_input_requests};

const DEFAULT_POLL: Duration = Duration::from_millis(250);
const MIN_POLL: Duration = Duration::from_millis(10);
const CANCEL_WAIT: Duration = Duration::from_secs(1);

/// Whether a client may ask this server for a task.
pub fn can_be_requested(rpc: &Rpc) -> bool {
    rpc.handshake()["capabilities"]["tasks"]["requests"]["tools"]["call"].is_object()
}

/// The task that the server answered a call with, if it did.
pub fn created_by(result: &Value, was_requested: bool) -> Option<&Value> {
    let task = match result.get("task") {
        Some(task) if was_requested => task,
        _ if result["resultType"] == "task" => result,
        _ => return None,
    };
    task["taskId"].is_string().then_some(task)
}

/// The result of the call. A new status renews `timeout`, as progress does. A task that is given up is cancelled.
pub async fn result_of(rpc: &Rpc, created: &Value, timeout: Duration, log: &RequestLog) -> Result<Value, RpcError> {
    let mut task = Task { rpc, id: created["taskId"].clone(), timeout, log, answered: HashSet::new(), is_over: false };
    let outcome = task.follow(created.clone()).await;
    if outcome.is_err() && !task.is_over {
        rpc.request("tasks/cancel", task.params(), CANCEL_WAIT).await.ok();
    }
    outcome
}

struct Task<'a> {
    rpc: &'a Rpc,
    id: Value,
    timeout: Duration,
    log: &'a RequestLog,
    /// A request for input may still be listed after it was answered.
    answered: HashSet<String>,
    is_over: bool,
}

impl Task<'_> {
    async fn follow(&mut self, mut state: Value) -> Result<Value, RpcError> {
        let longest = self.timeout.saturating_mul(MAX_TIMEOUT_FACTOR);
        let started = Instant::now();
        let mut last_change = started;
        loop {
            let earlier = std::mem::replace(&mut state, self.ask("tasks/get", self.params()).await?);
            if let Some(result) = self.act_on(&mut state).await? {
                return Ok(result);
            }
            if ["status", "statusMessage"].iter().any(|field| earlier[field] != state[field]) {
                last_change = Instant::now();
            }
            let (deadline, limit) = (last_change + self.timeout, self.timeout).min((started + longest, longest));
            let now = Instant::now();
            if now >= deadline {
                return Err(RpcError::TimedOut(limit));
            }
            sleep_until(now + poll_interval(&state).min(deadline - now)).await;
        }
    }

    /// Gives the result, once there is one.
    async fn act_on(&mut self, state: &mut Value) -> Result<Option<Value>, RpcError> {
        let status = state["status"].as_str().unwrap_or_default().to_owned();
        self.is_over = matches!(status.as_str(), "completed" | "failed" | "cancelled");
        match status.as_str() {
            "working" => Ok(None),
            "cancelled" => {
                let reason = state["statusMessage"].as_str().unwrap_or_default();
                let message = format!("The server cancelled the task. {reason}").trim_end().to_owned();
                Err(RpcError::Refused(ErrorData::new(ErrorCode::INTERNAL_ERROR, message, None)))
            }
            // The server sends its requests for input while `tasks/result` waits.
            "completed" | "failed" | "input_required" if !self.rpc.is_stateless() => {
                self.rpc.request("tasks/result", self.params(), self.timeout).await.map(Some)
            }
            "completed" => Ok(Some(state["result"].take())),
            "failed" => Err(RpcError::Refused(error_data(&state["error"]))),
            "input_required" => self.give_input(state).await.map(|()| None),
            _ => Err(self.invalid("answered tasks/get with no status that the protocol defines.")),
        }
    }

    async fn give_input(&mut self, state: &Value) -> Result<(), RpcError> {
        let mut requests = state["inputRequests"].as_object().cloned().unwrap_or_else(Map::new);
        requests.retain(|key, _| self.answered.insert(key.clone()));
        if !requests.is_empty() {
            let mut params = self.params();
            params["inputResponses"] = answer_input_requests(&requests, self.log).map_err(RpcError::blocked)?;
            self.ask("tasks/update", params).await?;
        }
        Ok(())
    }

    /// A refusal here is not the tool's own error, so it must not pass for one that an eval expects.
    async fn ask(&self, method: &str, params: Value) -> Result<Value, RpcError> {
        match self.rpc.request(method, params, self.timeout).await {
            Err(RpcError::Refused(error)) => {
                Err(self.invalid(&format!("refused {method} for a task of its own: {}", error_text(&error))))
            }
            outcome => outcome,
        }
    }

    fn params(&self) -> Value {
        json!({ "taskId": self.id })
    }

    fn invalid(&self, what: &str) -> RpcError {
        RpcError::Invalid(self.rpc.transport.fault(what))
    }
}

fn poll_interval(state: &Value) -> Duration {
    let suggested = state["pollInterval"].as_u64().or(state["pollIntervalMs"].as_u64());
    suggested.map_or(DEFAULT_POLL, Duration::from_millis).max(MIN_POLL)
}
