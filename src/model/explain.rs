//! What the user is told when a model call has failed for good: the cause, and the way out.

use std::time::Duration;

use super::failure::{Cause, Failure};
use super::providers;
use super::retry::MAX_WAIT;
use super::transport::{TIMEOUT_VARIABLE, Transport};
use super::wire::Settings;
use crate::record::Fault;
use crate::support::secrets::Secrets;
use crate::support::text;

const MAX_DETAIL_CHARS: usize = 400;
/// The last is OpenRouter's answer under `require_parameters`.
const OF_REASONING: [&str; 4] = ["reasoning", "think", "effort", "the requested parameters"];

/// What a message may say about the model.
pub struct FailedModel<'a> {
    pub label: &'a str,
    pub transport: &'a Transport,
    pub timeout: Duration,
    pub settings: &'a Settings,
}

/// The fault is fatal where this failure alone shows that no later call can work.
pub fn fault(model: &FailedModel, failure: &Failure, secrets: &Secrets) -> Fault {
    let mut fault = fault_of_cause(model, failure, secrets);
    if let (Transport::Http { client, endpoint }, Some(_)) = (model.transport, failure.status) {
        fault.message += &client.proxy_note(&endpoint.routes[0].url);
    }
    fault
}

fn fault_of_cause(model: &FailedModel, failure: &Failure, secrets: &Secrets) -> Fault {
    let label = model.label;
    let address = model.address();
    let detail = detail(failure, secrets);
    let foreign_name_advice = label.strip_prefix("openai/").and_then(providers::advice_for_foreign_name);
    match failure.cause {
        Cause::BadKey if model.has_auth_command() => fatal(format!(
            "{label} refused the token from the model's `auth` command, also after running it again ({detail}). Log in \
             again, and check that the token is for this service."
        )),
        Cause::NoToken => Fault::suite(secrets.redact(&failure.message)).fatal(),
        Cause::BadKey => match model.key_source() {
            Some(source) => fatal(format!("{label} refused the key ({detail}). Check the key in {source}.")),
            None => fatal(format!("{label} wants a key, and none was sent ({detail}). Give the model an api_key.")),
        },
        Cause::NotSetUp => Fault::suite(format!("{label} is not set up: {detail}.")).fatal(),
        Cause::Forbidden => fatal(format!(
            "{label} denied access ({detail}). Check what the key may use, or choose another model with --model."
        )),
        Cause::NoWorkspace => fatal(format!(
            "{label} needs to be told the key's workspace ({detail}). Give the model `headers: {{ \
             anthropic-workspace-id: ID }}`, or use a key that belongs to one workspace."
        )),
        Cause::DailyQuota => fatal(format!(
            "{label} has used up its daily quota ({detail}). Raise the quota, try tomorrow, or choose another model \
             with --model."
        )),
        Cause::NoCredit => fatal(format!(
            "The account for {label} has no credit left ({detail}). Add credit or raise its limit, or choose another \
             provider with --model."
        )),
        Cause::NoModel if foreign_name_advice.is_some() => fatal(format!(
            "{address} does not serve {label} ({detail}), and a name alone means OpenAI. {}",
            foreign_name_advice.unwrap_or_default()
        )),
        Cause::NoModel => fatal(format!(
            "{label} is retired, misspelt or closed to this key ({detail}). Choose another model with --model, which \
             also replaces one that is written in a grade call; for the judge, with --judge."
        )),
        Cause::NoEndpoint => fatal(format!(
            "No provider may serve {label} ({detail}). Check the account's privacy settings and guardrails, or choose \
             another model with --model."
        )),
        Cause::NoPath => fatal(format!("{label} is not served at {address} ({detail}). Check the base URL and api.")),
        Cause::Redirected => fatal(format!(
            "{label} was redirected away from {address} ({detail}), and a key is never sent on. Make the new address \
             the base URL."
        )),
        Cause::TooManyTools => Fault::suite(format!(
            "The server lists too many tools for {label} ({detail}). List fewer, or choose another model with --model."
        )),
        Cause::Rejected if model.settings.temperature.is_some() && detail.contains("temperature") => {
            fatal(format!("{label} refused the request ({detail}). Remove temperature from the model's settings."))
        }
        // From GPT-5.4 on, Chat Completions takes tools only with reasoning turned off.
        Cause::Rejected if detail.contains("reasoning_effort") && detail.contains("tools") => fatal(format!(
            "{label} takes no tools through Chat Completions ({detail}). Give the model api: responses, or name it \
             with --model."
        )),
        Cause::Rejected
            if let Some(level) = model.settings.reasoning
                && failure.mentions(&OF_REASONING) =>
        {
            fatal(format!(
                "{label} refused `reasoning: {}` ({detail}). Choose another level, or remove it from the model.",
                level.name()
            ))
        }
        Cause::Rejected if let Some(key) = model.settings.extra_body.keys().find(|key| failure.names_field(key)) => {
            fatal(format!("{label} refused `{key}` in the model's `extra_body` ({detail}). Correct it, or remove it."))
        }
        Cause::Rejected | Cause::BadCall | Cause::StaleThinking => {
            Fault::provider(format!("{label} refused the request ({detail})."))
        }
        Cause::Blocked => Fault::provider(format!(
            "A safety check stopped this conversation with {label} ({detail}). Review the eval's prompt and its calls."
        )),
        Cause::PromptCut => Fault::provider(format!(
            "Ollama cut the prompt for {label} to fit its context ({detail}), so the model saw only a part of it. Start \
             Ollama with a larger OLLAMA_CONTEXT_LENGTH."
        )),
        Cause::RateLimited if failure.retry_after.is_some_and(|wait| wait > MAX_WAIT) => fatal(format!(
            "{label} asks for a wait of over {} s ({detail}). Try later, or choose another model with --model.",
            MAX_WAIT.as_secs()
        )),
        Cause::RateLimited => Fault::provider(format!("{label} stayed over its rate limit ({detail}). Try later.")),
        Cause::Unreachable => Fault::provider(format!("Cannot reach {label} at {address}: {detail}.")),
        Cause::TimedOut => Fault::provider(format!(
            "{label} did not answer within {} s. If it needs longer, set {TIMEOUT_VARIABLE} in milliseconds.",
            model.timeout.as_secs_f64()
        )),
        Cause::Transient => Fault::provider(format!(
            "{label} kept failing ({detail}). Try later, or choose another model with --model."
        )),
    }
}

fn fatal(message: String) -> Fault {
    Fault::provider(message).fatal()
}

/// The status and the provider's message, redacted and cut.
pub fn detail(failure: &Failure, secrets: &Secrets) -> String {
    let message = text::excerpt(&secrets.redact(&failure.message), MAX_DETAIL_CHARS);
    match (failure.status, message.trim_end_matches('.')) {
        (Some(status), "") => format!("HTTP {status}"),
        (Some(status), message) => format!("HTTP {status}: {message}"),
        (None, message) => message.to_owned(),
    }
}

impl FailedModel<'_> {
    fn address(&self) -> String {
        match self.transport {
            Transport::Http { endpoint, .. } => endpoint.routes[0].url.origin().ascii_serialization(),
            Transport::Object { .. } => "the model object's address".into(),
        }
    }

    fn has_auth_command(&self) -> bool {
        matches!(self.transport, Transport::Http { endpoint, .. } if endpoint.auth.is_some())
    }

    fn key_source(&self) -> Option<&'static str> {
        match self.transport {
            Transport::Http { endpoint, .. } => endpoint.key_source,
            Transport::Object { .. } => {
                let preset = self.label.split('/').next().and_then(providers::preset);
                Some(preset.map_or("the model object", |preset| preset.key_variables[0]))
            }
        }
    }
}
