//! A model call from start to end: its attempts, its fallbacks and the words for its failure.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::failure::{Cause, Failure};
use super::limiter::{Limiter, Permit};
use super::message::{Message, Reply, Request};
use super::models::TIMEOUT_VARIABLE;
use super::portability::{MAX_GEMINI_TOOLS, MAX_OPENAI_CHAT_TOOLS};
use super::prices::Tariff;
use super::retry::{Backoff, Health, MAX_WAIT};
use super::transport::Transport;
use super::wire::{Call, Format, Settings, Toolset};
use crate::record::{Catalog, Fault, Result, Usage, transcript};
use crate::suite::Api;
use crate::support::secrets::Secrets;
use crate::support::sync::locked;
use crate::support::text;

/// A server that names its workspace in a description has a new list for every trial.
const MAX_TOOLSETS: usize = 64;

pub struct Model {
    pub(super) label: String,
    pub(super) settings: Settings,
    pub(super) transport: Transport,
    pub(super) timeout: Duration,
    pub(super) secrets: Secrets,
    pub(super) memory: Arc<Memory>,
    pub(super) shared: Arc<Shared>,
}

/// What all models of a run share.
#[derive(Default)]
pub struct Shared {
    limiter: Limiter,
    toolsets: Mutex<HashMap<(String, Format), Arc<Toolset>>>,
}

/// What a run knows about one model.
#[derive(Default)]
pub struct Memory {
    tariff: Option<Tariff>,
    route: AtomicUsize,
    refuses_schemas: AtomicBool,
    health: Mutex<Health>,
}

impl Memory {
    pub fn new(tariff: Option<Tariff>) -> Self {
        Self { tariff, ..Self::default() }
    }
}

impl Shared {
    fn toolset(&self, catalog: Option<&Catalog>, format: Format) -> Arc<Toolset> {
        let Some(catalog) = catalog.filter(|catalog| !catalog.tools.is_empty()) else { return Arc::default() };
        let mut toolsets = locked(&self.toolsets);
        if toolsets.len() > MAX_TOOLSETS {
            toolsets.clear();
        }
        toolsets.entry((catalog.id.clone(), format)).or_insert_with(|| Arc::new(Toolset::new(catalog, format))).clone()
    }
}

impl Model {
    pub fn label(&self) -> &str {
        &self.label
    }

    /// US dollars for one call, where the price is known.
    pub fn cost(&self, usage: Usage) -> Option<f64> {
        self.memory.tariff.map(|tariff| tariff.cost(usage))
    }

    pub async fn generate(&self, request: &Request<'_>) -> Result<Reply> {
        let mut route = self.memory.route.load(Relaxed);
        let mut schema = request.reply_schema.filter(|_| !self.memory.refuses_schemas.load(Relaxed));
        let mut with_images = request.messages.iter().any(|message| match message {
            Message::Results(results) => results.iter().any(|result| !result.images.is_empty()),
            _ => false,
        });
        loop {
            let format = self.transport.format(route);
            self.check_tool_count(request, format)?;
            let tools = self.shared.toolset(request.catalog, format);
            let Request { system, messages, .. } = *request;
            let call = Call { settings: &self.settings, system, messages, tools: &tools, schema, with_images };
            match self.persist(&call, route).await {
                Ok(reply) => {
                    self.memory.route.store(route, Relaxed);
                    // Only a success without the schema shows that the schema was what the model refused.
                    self.memory.refuses_schemas.fetch_or(request.reply_schema.is_some() && schema.is_none(), Relaxed);
                    return Ok(reply.with_reasoning_apart());
                }
                Err(failure) => match failure.cause {
                    Cause::NoPath if route + 1 < self.transport.routes() => route += 1,
                    Cause::Rejected if schema.is_some() => schema = None,
                    Cause::Rejected if with_images => with_images = false,
                    _ => return Err(self.fault(&failure)),
                },
            }
        }
    }

    /// Sends one form of the request until it works or waiting is no use.
    async fn persist(&self, call: &Call<'_>, route: usize) -> Result<Reply, Failure> {
        let format = self.transport.format(route);
        let mut backoff = Backoff::default();
        loop {
            let permit = self.shared.limiter.admit().await;
            let started = Instant::now();
            let sent = tokio::time::timeout(self.timeout, self.transport.send(route, format.write(call))).await;
            let answer = sent.unwrap_or_else(|_| Err(Failure::new(Cause::TimedOut, "")));
            let failure = match answer.and_then(|answer| format.read(answer, call)) {
                Ok(reply) => {
                    permit.succeeded();
                    self.health().succeeded();
                    return Ok(Reply { duration_ms: transcript::millis(started.elapsed()), ..reply });
                }
                Err(failure) => failure,
            };
            // After a 429 the permit is held through the wait, so that no other call takes this one's place.
            let _held = (failure.cause == Cause::RateLimited).then_some(permit).inspect(Permit::slow_down);
            let Some(delay) = backoff.after(&failure, &mut self.health()) else { return Err(failure) };
            tokio::time::sleep(delay).await;
        }
    }

    fn check_tool_count(&self, request: &Request, format: Format) -> Result<()> {
        let limit = match (self.settings.provider.as_str(), format) {
            ("openai" | "azure", Format::Http(Api::Chat)) | ("openai.chat" | "azure.chat", _) => MAX_OPENAI_CHAT_TOOLS,
            _ if self.label.starts_with("gemini/") => MAX_GEMINI_TOOLS,
            _ => return Ok(()),
        };
        match request.catalog.map_or(0, |catalog| catalog.tools.len()) {
            count if count > limit => {
                Err(self.fault(&Failure::new(Cause::TooManyTools, format!("{count} tools, and it takes {limit}"))))
            }
            _ => Ok(()),
        }
    }

    fn health(&self) -> MutexGuard<'_, Health> {
        locked(&self.memory.health)
    }

    fn fault(&self, failure: &Failure) -> Fault {
        let label = &self.label;
        let words = text::excerpt(&self.secrets.redact(&failure.said), 400);
        let said = match (failure.status, words.trim_end_matches('.')) {
            (Some(status), "") => format!("HTTP {status}"),
            (Some(status), words) => format!("HTTP {status}: {words}"),
            (None, words) => words.to_owned(),
        };
        let (address, key) = match &self.transport {
            Transport::Http { endpoint, .. } => {
                (endpoint.routes[0].1.origin().ascii_serialization(), endpoint.key_source)
            }
            Transport::Object { .. } => {
                let preset = label.split('/').next().and_then(super::providers::preset);
                ("the model object's address".into(), Some(preset.map_or("the model object", |it| it.key_variables[0])))
            }
        };
        let stop = |message: String| Fault::provider(message).fatal();
        let mut health = self.health();
        let fault = match failure.cause {
            Cause::BadKey => stop(match key {
                Some(key) => format!("{label} refused the key ({said}). Check the key in {key}."),
                None => format!("{label} wants a key, and none was sent ({said}). Give the model an api_key."),
            }),
            Cause::NotSetUp => Fault::suite(format!("{label} is not set up: {said}.")).fatal(),
            Cause::Forbidden => stop(format!(
                "{label} denied access ({said}). Check what the key may use, or choose another model with --model."
            )),
            Cause::NoCredit => stop(format!(
                "The account for {label} has no credit left ({said}). Add credit or raise its limit, or choose another \
                 provider with --model."
            )),
            Cause::NoModel => stop(format!(
                "{label} is retired, misspelt or closed to this key ({said}). Choose another model with --model, which \
                 also replaces one that is written in a grade call; for the judge, with --judge."
            )),
            Cause::NoPath => stop(format!("{label} is not served at {address} ({said}). Check the base URL and api.")),
            Cause::Redirected => stop(format!(
                "{label} was redirected away from {address} ({said}), and a key is never sent on. Make the new address \
                 the base URL."
            )),
            Cause::TooManyTools => Fault::suite(format!(
                "The server lists too many tools for {label} ({said}). List fewer, or choose another model with --model."
            )),
            Cause::Rejected if self.settings.temperature.is_some() && said.contains("temperature") => {
                stop(format!("{label} refused the request ({said}). Remove temperature from the model's settings."))
            }
            // From GPT-5.4 on, Chat Completions takes tools only with reasoning turned off.
            Cause::Rejected if said.contains("reasoning_effort") => stop(format!(
                "{label} takes no tools through Chat Completions ({said}). Give the model api: responses, or name it \
                 with --model."
            )),
            Cause::Rejected => Fault::provider(format!("{label} refused the request ({said}).")),
            Cause::RateLimited if failure.retry_after.is_some_and(|wait| wait > MAX_WAIT) => stop(format!(
                "{label} asks for a wait of over {} s ({said}). Try later, or choose another model with --model.",
                MAX_WAIT.as_secs()
            )),
            Cause::Unreachable => {
                let message = format!(
                    "Cannot reach {label} at {address} ({said}). Check the base URL and the network; behind a proxy, \
                     HTTPS_PROXY and NODE_EXTRA_CA_CERTS."
                );
                Fault { fatal: health.gave_up() || health.successes == 0, ..Fault::provider(message) }
            }
            Cause::RateLimited | Cause::TimedOut | Cause::Transient => {
                let message = match failure.cause {
                    Cause::RateLimited => format!("{label} stayed over its rate limit ({said}). Try later."),
                    Cause::TimedOut => format!(
                        "{label} did not answer within {} s. If it needs longer, set {TIMEOUT_VARIABLE} in milliseconds.",
                        self.timeout.as_secs_f64()
                    ),
                    _ => format!("{label} kept failing ({said}). Try later, or choose another model with --model."),
                };
                Fault { fatal: health.gave_up(), ..Fault::provider(message) }
            }
        };
        if fault.fatal { health.fatal.get_or_insert(fault).clone() } else { fault }
    }
}
