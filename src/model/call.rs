//! A model call from start to end: its attempts, and its fallbacks to another route or a simpler request.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reqwest::header::HeaderValue;
use serde_json::Value;

use super::bad_call;
use super::explain::{self, FailedModel};
use super::failure::{Cause, Failure};
use super::limiter::Limiter;
use super::message::{Message, Reply, Request};
use super::portability::{MAX_GEMINI_TOOLS, MAX_OPENAI_CHAT_TOOLS};
use super::prices::Tariff;
use super::retry::{Backoff, Health};
use super::thinking::{self, Thinking};
use super::trace::CallTrace;
use super::transport::Transport;
use super::truncation;
use super::wire::{Call, Format, Settings, ToolStyle, ToolsetCache};
use crate::process::TokenCommand;
use crate::record::{Fault, Result, Usage, transcript};
use crate::suite::Api;
use crate::support::secrets::Secrets;
use crate::support::sync::locked;
use crate::support::trace::Trace;

const OLLAMA_PORT: u16 = 11434;

pub struct Model {
    pub(super) label: String,
    pub(super) settings: Settings,
    pub(super) transport: Transport,
    pub(super) timeout: Duration,
    pub(super) secrets: Secrets,
    pub(super) trace: Trace,
    pub(super) state: Arc<ModelState>,
    pub(super) shared: Arc<SharedState>,
}

/// What all models of a run share.
#[derive(Default)]
pub struct SharedState {
    limiter: Limiter,
    toolsets: ToolsetCache,
}

/// What a run knows about one model.
#[derive(Default)]
pub struct ModelState {
    tariff: Option<Tariff>,
    /// The route that last worked.
    route: AtomicUsize,
    refuses_schemas: AtomicBool,
    refuses_strict: AtomicBool,
    /// It has turned out to be Claude under another name.
    binds_thinking: AtomicBool,
    health: Mutex<Health>,
}

impl ModelState {
    pub fn new(tariff: Option<Tariff>) -> Self {
        Self { tariff, ..Self::default() }
    }
}

impl Model {
    /// US dollars for one call, where the price is known.
    pub fn cost(&self, usage: Usage) -> Option<f64> {
        self.state.tariff.map(|tariff| tariff.cost(usage))
    }

    pub async fn generate(&self, request: &Request<'_>) -> Result<Reply> {
        let trace = CallTrace::new(&self.trace);
        let mut route = self.state.route.load(Relaxed);
        let mut schema = if self.state.refuses_schemas.load(Relaxed) { None } else { request.reply_schema };
        let mut with_strict = !self.state.refuses_strict.load(Relaxed);
        let mut with_images = request.has_images();
        let binds_thinking = self.settings.is_claude() || self.state.binds_thinking.load(Relaxed);
        let mut thinking = if binds_thinking { Thinking::UnderSamePrefix } else { Thinking::All };
        loop {
            let format = self.transport.format(route);
            self.check_tool_count(request, format)?;
            let tools = self.shared.toolsets.get(request.catalog, format, self.tool_style(format, with_strict));
            let has_strict = with_strict && format == Format::Http(Api::Chat) && !tools.is_empty();
            let Request { system, messages, .. } = *request;
            let sent_schema = schema.map(|schema| self.reply_schema_for(format, schema));
            let schema_to_send = sent_schema.as_ref();
            let call =
                Call { settings: &self.settings, system, messages, tools: &tools, schema: schema_to_send, with_images };
            let history = thinking::history(&call, thinking);
            let call = Call { messages: &history.messages, ..call };
            let failure = match self.send_with_retries(&call, route, &trace).await {
                Ok(reply) => {
                    if self.is_ollama() && truncation::may_be_cut(request, reply.usage.input) {
                        self.ensure_prompt_is_whole(&call, route, &trace, reply.usage.input).await?;
                    }
                    self.state.route.store(route, Relaxed);
                    // Only a success without the schema shows that the schema was what the model refused.
                    if request.reply_schema.is_some() && schema.is_none() {
                        self.state.refuses_schemas.store(true, Relaxed);
                    }
                    self.state.refuses_strict.fetch_or(!with_strict, Relaxed);
                    return Ok(Reply { prefix: history.fingerprint, ..reply });
                }
                Err(failure) => failure,
            };
            match failure.cause {
                Cause::NoPath if route + 1 < self.transport.route_count() => {
                    trace.fallback(failure.cause, "at the next path");
                    route += 1;
                }
                // A gateway or a middleware may change the request where we cannot see it.
                Cause::StaleThinking if thinking != Thinking::None => {
                    trace.fallback(failure.cause, "without earlier thinking");
                    self.state.binds_thinking.store(true, Relaxed);
                    thinking = Thinking::None;
                }
                // Some compatible servers know no such field, and not all name it (OpenCoworkAI/open-cowork#232).
                Cause::Rejected if has_strict && (failure.mentions(&["strict"]) || failure.names_field("tools")) => {
                    trace.fallback(failure.cause, "without `strict`");
                    with_strict = false;
                }
                Cause::Rejected | Cause::NoEndpoint | Cause::BadCall if schema.is_some() => {
                    trace.fallback(failure.cause, "without the reply schema");
                    schema = None;
                }
                Cause::Rejected | Cause::NoEndpoint if with_images => {
                    trace.fallback(failure.cause, "without images");
                    with_images = false;
                }
                _ => return Err(self.give_up(&failure)),
            }
        }
    }

    pub fn auth_command(&self) -> Option<&TokenCommand> {
        match &self.transport {
            Transport::Http { endpoint, .. } => endpoint.auth.as_deref(),
            Transport::Object { .. } => None,
        }
    }

    fn tool_style(&self, format: Format, with_strict: bool) -> ToolStyle {
        let settings = &self.settings;
        ToolStyle {
            // Other models get the real names, which say more than their replacements.
            renames_arguments: format == Format::Http(Api::Messages)
                || settings.provider.contains("anthropic")
                || settings.is_claude(),
            // Ollama reads an argument's schema into a type that has no `$ref` (`ToolProperty` in its `api/types.go`).
            inlines_references: self.is_ollama(),
            with_strict,
        }
    }

    /// Anthropic's structured output refuses `maxItems`, and an AI SDK object may stand for Anthropic.
    fn reply_schema_for(&self, format: Format, schema: &Value) -> Value {
        let mut schema = schema.clone();
        let may_be_anthropic =
            !matches!(format, Format::Http(Api::Chat | Api::Responses)) || self.label.contains("claude");
        if may_be_anthropic {
            for field in schema["properties"].as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
                field.as_object_mut().map(|keywords| keywords.shift_remove("maxItems"));
            }
        }
        schema
    }

    /// Sends one form of the request until it works or waiting is no use.
    async fn send_with_retries(&self, call: &Call<'_>, route: usize, trace: &CallTrace<'_>) -> Result<Reply, Failure> {
        let mut backoff = Backoff::default();
        let mut may_renew_token = true;
        loop {
            let permit = self.shared.limiter.acquire().await;
            let token = self.transport.token(None).await?;
            let failure = match self.send_once(call, route, token.as_ref(), trace).await {
                Ok(reply) => {
                    permit.record_success();
                    locked(&self.state.health).record_success();
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            if failure.cause == Cause::BadKey && token.is_some() && std::mem::take(&mut may_renew_token) {
                trace.fallback(failure.cause, "with a new token");
                self.transport.token(token.as_ref()).await?;
                continue;
            }
            if failure.cause == Cause::RateLimited {
                // The permit is held through the wait, so that no other call takes this one's place.
                permit.record_rate_limit();
            } else {
                drop(permit);
            }
            let Some(delay) = backoff.next_delay(&failure, &mut locked(&self.state.health)) else {
                return Err(failure);
            };
            trace.retry(failure.cause, delay);
            tokio::time::sleep(delay).await;
        }
    }

    async fn send_once(
        &self,
        call: &Call<'_>,
        route: usize,
        token: Option<&HeaderValue>,
        trace: &CallTrace<'_>,
    ) -> Result<Reply, Failure> {
        trace.request(&self.label, &self.transport, route, call);
        let started = Instant::now();
        let outcome = self.exchange(call, route, token).await;
        let duration_ms = transcript::millis(started.elapsed());
        match outcome {
            Ok((status, reply)) => {
                let given = call.messages.iter().flat_map(Message::texts).chain([call.system]);
                let reply = Reply { duration_ms, ..reply.with_reasoning_apart(given) };
                trace.reply(status, &reply);
                Ok(reply)
            }
            Err(failure) => {
                trace.failure(&failure, duration_ms);
                Err(failure)
            }
        }
    }

    /// Gives the reply with its HTTP status, if it has one.
    async fn exchange(
        &self,
        call: &Call<'_>,
        route: usize,
        token: Option<&HeaderValue>,
    ) -> Result<(Option<u16>, Reply), Failure> {
        let format = self.transport.format(route);
        let response = match self.transport.send(route, token, format.write(call), self.timeout).await {
            Err(failure) if failure.cause == Cause::BadCall && !call.tools.is_empty() => {
                let reason = explain::detail(&failure, &self.secrets);
                return Ok((failure.status, bad_call::reply(call, &reason, &failure.generation)));
            }
            other => other?,
        };
        let reply = format.read(response.body, call)?;
        Ok((response.status, reply))
    }

    fn is_ollama(&self) -> bool {
        self.settings.provider.starts_with("ollama") || self.transport.port() == Some(OLLAMA_PORT)
    }

    /// `tokens` is the input that the model reported for `call`.
    async fn ensure_prompt_is_whole(
        &self,
        call: &Call<'_>,
        route: usize,
        trace: &CallTrace<'_>,
        tokens: u64,
    ) -> Result<()> {
        let longer = Call { messages: &truncation::with_longer_start(call.messages), ..*call };
        let reply = self.send_with_retries(&longer, route, trace).await.map_err(|failure| self.give_up(&failure))?;
        if reply.usage.input > tokens {
            return Ok(());
        }
        Err(self.give_up(&Failure::new(Cause::PromptCut, format!("it read only {tokens} tokens"))))
    }

    fn check_tool_count(&self, request: &Request, format: Format) -> Result<()> {
        let limit = match (self.settings.provider.as_str(), format) {
            ("openai" | "azure", Format::Http(Api::Chat)) | ("openai.chat" | "azure.chat", _) => MAX_OPENAI_CHAT_TOOLS,
            _ if self.label.starts_with("gemini/") => MAX_GEMINI_TOOLS,
            _ => return Ok(()),
        };
        let count = request.catalog.map_or(0, |catalog| catalog.tools.len());
        if count > limit {
            let failure = Failure::new(Cause::TooManyTools, format!("{count} tools, and it takes {limit}"));
            return Err(self.give_up(&failure));
        }
        Ok(())
    }

    /// Records that a call has failed for good, and gives its fault.
    fn give_up(&self, failure: &Failure) -> Fault {
        let model = FailedModel {
            label: &self.label,
            transport: &self.transport,
            timeout: self.timeout,
            settings: &self.settings,
        };
        let fault = explain::fault(&model, failure, &self.secrets);
        locked(&self.state.health).record_fault(fault, failure.cause)
    }
}
