//! The lines that `--verbose` shows for a model call. They hold no header, and no query or userinfo of a URL.
//!
//! A long line is cut at its end, so each line has its free text last.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::failure::{Cause, Failure};
use super::message::{CallResult, Message, Reply, Stop};
use super::transport::Transport;
use super::wire::Call;
use crate::support::text;
use crate::support::trace::Trace;

const TOPIC: &str = "model";

/// All lines of one call start with its number. Its attempts never overlap, so that pairs each request with its reply.
pub struct CallTrace<'a> {
    trace: &'a Trace,
    number: u64,
}

impl<'a> CallTrace<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        Self { trace, number: NEXT_NUMBER.fetch_add(1, Relaxed) }
    }

    pub fn request(&self, label: &str, transport: &Transport, route: usize, call: &Call) {
        self.line(|| {
            let destination = destination(transport, route, call);
            let messages = text::count(call.messages.len(), "message");
            let tools = text::count(call.tools.count(), "tool");
            let last = call.messages.last().map(describe_message).unwrap_or_default();
            format!("request to {label} {destination}: {messages}, {tools}; {last}")
        });
    }

    pub fn reply(&self, status: Option<u16>, reply: &Reply) {
        self.line(|| {
            let timing = status_and_time(status, reply.duration_ms);
            let tokens = format!("{} tokens in, {} out", reply.usage.input, reply.usage.output);
            format!("reply: {timing}, {tokens}, finish {}; {}", describe_stop(&reply.stop), describe_reply(reply))
        });
    }

    pub fn failure(&self, failure: &Failure, duration_ms: f64) {
        self.line(|| {
            let timing = status_and_time(failure.status, duration_ms);
            let summary = format!("failure: {timing}, {}", describe_cause(failure.cause));
            if failure.message.is_empty() { summary } else { format!("{summary}; {}", failure.message) }
        });
    }

    /// The same request is to be sent again.
    pub fn retry(&self, cause: Cause, delay: Duration) {
        self.line(|| format!("retry in {} ms: {}", delay.as_millis(), describe_cause(cause)));
    }

    /// A changed request is to be sent at once.
    pub fn fallback(&self, cause: Cause, change: &str) {
        self.line(|| format!("retry now, {change}: {}", describe_cause(cause)));
    }

    fn line(&self, message: impl FnOnce() -> String) {
        self.trace.line(TOPIC, || format!("#{} {}", self.number, message()));
    }
}

fn destination(transport: &Transport, route: usize, call: &Call) -> String {
    match transport {
        Transport::Http { endpoint, .. } => {
            let url = &endpoint.routes[route].url;
            format!("at {}{}", url.origin().ascii_serialization(), url.path())
        }
        Transport::Object { version, .. } => {
            format!("through an AI SDK object ({}, v{version})", call.settings.provider)
        }
    }
}

fn status_and_time(status: Option<u16>, duration_ms: f64) -> String {
    match status {
        Some(status) => format!("HTTP {status}, {duration_ms:.0} ms"),
        None => format!("{duration_ms:.0} ms"),
    }
}

fn describe_message(message: &Message) -> String {
    match message {
        Message::User(text) => format!("user: {text}"),
        Message::Assistant(reply) => describe_reply(reply),
        Message::Results(results) => results.iter().map(describe_result).collect::<Vec<_>>().join("; "),
    }
}

fn describe_result(result: &CallResult) -> String {
    let kind = if result.is_error { "error" } else { "result" };
    format!("{kind} of {}: {}", result.tool, result.text)
}

fn describe_reply(reply: &Reply) -> String {
    let mut parts = Vec::new();
    for call in &reply.calls {
        parts.push(format!("call: {} {}", call.tool, call.arguments));
    }
    if !reply.text.is_empty() {
        parts.push(format!("text: {}", reply.text));
    }
    if !reply.reasoning.is_empty() {
        parts.push(format!("reasoning: {}", reply.reasoning));
    }
    if parts.is_empty() { "no text and no calls".into() } else { parts.join("; ") }
}

fn describe_stop(stop: &Stop) -> &str {
    match stop {
        Stop::Done => "done",
        Stop::Length => "length",
        Stop::Refused => "refused",
        Stop::Other(reason) => reason,
    }
}

fn describe_cause(cause: Cause) -> &'static str {
    match cause {
        Cause::BadKey => "key refused",
        Cause::NoToken => "no token",
        Cause::NotSetUp => "not set up",
        Cause::Forbidden => "access denied",
        Cause::NoWorkspace => "no workspace",
        Cause::NoCredit => "no credit",
        Cause::DailyQuota => "daily quota used up",
        Cause::NoModel => "no such model",
        Cause::NoEndpoint => "no provider for the request",
        Cause::NoPath => "no such path",
        Cause::Redirected => "redirected",
        Cause::TooManyTools => "too many tools",
        Cause::Rejected => "request refused",
        Cause::Blocked => "blocked by a safety check",
        Cause::BadCall => "malformed tool call",
        Cause::StaleThinking => "earlier thinking refused",
        Cause::PromptCut => "prompt cut",
        Cause::RateLimited => "rate limit",
        Cause::Unreachable => "unreachable",
        Cause::TimedOut => "timed out",
        Cause::Transient => "temporary error",
    }
}
