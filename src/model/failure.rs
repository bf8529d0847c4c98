//! Why one attempt at a model call failed, read from what the provider or the AI SDK said.

use std::time::Duration;

use serde_json::{Value, json};

use super::wait;
use crate::support::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    BadKey,
    /// The model's `auth` command failed.
    NoToken,
    /// An AI SDK object lacks its key or another setting.
    NotSetUp,
    Forbidden,
    NoWorkspace,
    NoCredit,
    DailyQuota,
    NoModel,
    /// OpenRouter has no provider of the model that the account's rules allow for this request.
    NoEndpoint,
    NoPath,
    Redirected,
    TooManyTools,
    /// This request would be refused again, though another may pass.
    Rejected,
    /// A safety check has ended this conversation, so no other form of the request is tried.
    Blocked,
    /// The provider could not use the tool call that its model wrote.
    BadCall,
    StaleThinking,
    /// The model was given only a part of the request.
    PromptCut,
    RateLimited,
    /// Its message holds the way out.
    Unreachable,
    TimedOut,
    Transient,
}

#[derive(Debug)]
pub struct Failure {
    pub cause: Cause,
    pub status: Option<u16>,
    /// The provider's own words, uncut and unredacted.
    pub message: String,
    /// The field of the request that OpenAI's errors blame, such as `reasoning.effort`.
    pub param: String,
    pub retry_after: Option<Duration>,
    /// What the model wrote, where that is what the provider refused.
    pub generation: String,
}

/// OpenAI sends these as 429 (help.openai.com, article 5955604), and Anthropic as 429 or 400 (its SDK, 1.25).
const NO_CREDIT: [&str; 6] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "usage_limit_exceeded",
    "spend_limit_",
    "credit balance is too low",
    "specified api usage limits",
];
/// OpenAI's (its guide to misalignment monitoring, and `ResponseError` in its SDK 7.83), and Azure's `content_filter`.
const BLOCKED: [&str; 5] = [
    "misalignment_policy_violation",
    "bio_policy",
    "content_policy_violation",
    "image_content_policy_violation",
    "content_filter",
];
const NO_MODEL: [&str; 4] = ["model_not_found", "model_decommissioned", "deploymentnotfound", "not a valid model"];
/// Azure's 400 where a deployment (anomalyco/opencode#5012) or an `api-version` lacks the wire format.
const NO_FORMAT: [&str; 4] = [
    "not supported by responses api",
    "responses api is enabled only for",
    "the requested operation is unsupported",
    "operationnotsupported",
];

impl Failure {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self {
            cause,
            status: None,
            message: message.into(),
            param: String::new(),
            retry_after: None,
            generation: String::new(),
        }
    }

    pub fn unreachable(cause: &str) -> Self {
        let advice = "Check the base URL and the network. Behind a proxy, set HTTPS_PROXY.";
        Self::new(Cause::Unreachable, format!("{}. {advice}", cause.trim_end_matches('.')))
    }

    pub fn from_response<'a>(status: u16, header: impl Fn(&str) -> Option<&'a str>, body: &str) -> Self {
        let parsed = parse_body(body);
        let error = &parsed["error"];
        let message = error_message(&parsed).map(|message| with_upstream_error(message, error));
        let said = message.as_deref().unwrap_or_default();
        let retry_after = wait::in_headers(&header).or_else(|| wait::in_error(error, said));
        let cause = match named_cause(status, error, said) {
            Some(cause) => cause,
            // OpenRouter holds credit back for the calls that are under way (its page on errors, 2027-01).
            None if status == 402 && retry_after.is_some() => Cause::RateLimited,
            None => cause_of_response(status, body, message.as_deref(), header("x-should-retry")),
        };
        Self {
            cause,
            status: Some(status),
            message: message.unwrap_or_else(|| body.to_owned()),
            param: error["param"].as_str().unwrap_or_default().into(),
            retry_after,
            generation: error["failed_generation"].as_str().unwrap_or_default().into(),
        }
    }

    /// Gateways, and Responses with `status: failed`, put an error in a reply with status 200.
    pub fn in_successful_response(body: &Value) -> Option<Self> {
        let places = [&body["error"], &body["choices"][0]["error"]];
        let error = places.into_iter().find(|error| holds_error(error))?;
        let error_body = json!({ "error": error }).to_string();
        let failure = Self::from_response(implied_status(&error["code"]), |_| None, &error_body);
        Some(Self { status: None, ..failure })
    }

    /// Whether the provider's error has one of these words, which are in lower case.
    pub fn mentions(&self, words: &[&str]) -> bool {
        let said = format!("{} {}", self.param, self.message).to_lowercase();
        words.iter().any(|word| said.contains(word))
    }

    /// Whether the provider's error names this field at the top of the request, and does not only use the word.
    pub fn names_field(&self, key: &str) -> bool {
        let starts_with_key = |text: &str| text.split(['.', '[', ':']).next() == Some(key);
        starts_with_key(&self.param) || self.message.split(['\'', '"', '`']).any(starts_with_key)
    }

    /// What an AI SDK object threw.
    pub fn from_thrown(error: &Value) -> Self {
        let name = error["name"].as_str().unwrap_or_default();
        let message = error["message"].as_str().unwrap_or_default();
        let status = error["statusCode"].as_u64().and_then(|status| u16::try_from(status).ok());
        let cause = match status {
            Some(status @ 300..) => {
                let body = error["responseBody"].as_str().filter(|body| !body.is_empty()).unwrap_or(message);
                return Self::from_response(status, |header| error["responseHeaders"][header].as_str(), body);
            }
            // A reply that it could not read.
            Some(_) => Cause::Transient,
            None if matches!(name, "AI_LoadAPIKeyError" | "AI_LoadSettingError") => Cause::NotSetUp,
            None if message.contains("ECONNREFUSED") || message.contains("ENOTFOUND") => {
                return Self::unreachable(message);
            }
            None if error["isRetryable"] == true || message == "terminated" => Cause::Transient,
            None => Cause::Rejected,
        };
        Self::new(cause, message)
    }
}

/// Gemini wraps its error in a list.
fn parse_body(body: &str) -> Value {
    match serde_json::from_str(body).unwrap_or_default() {
        Value::Array(items) => items.into_iter().next().unwrap_or_default(),
        other => other,
    }
}

fn error_message(body: &Value) -> Option<&str> {
    [&body["error"]["message"], &body["error"], &body["message"], &body["detail"]].into_iter().find_map(Value::as_str)
}

/// OpenRouter says only "Provider returned error", and has the provider's own reply in `metadata.raw`.
fn with_upstream_error(message: &str, error: &Value) -> String {
    let metadata = &error["metadata"];
    if metadata["raw"].is_null() {
        return message.into();
    }
    let raw = text::of_json(&metadata["raw"]);
    let upstream = parse_body(&raw);
    let provider = metadata["provider_name"].as_str().unwrap_or("the provider");
    format!("{message}; {provider} said: {}", error_message(&upstream).unwrap_or(&raw))
}

/// The causes that an error names. These come first, since such an error may quote the conversation, with any word.
fn named_cause(status: u16, error: &Value, message: &str) -> Option<Cause> {
    let codes = [&error["code"], &error["metadata"]["error_type"]];
    let has_code = |known: &[&str]| codes.iter().any(|code| code.as_str().is_some_and(|code| known.contains(&code)));
    let message = message.to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| message.contains(word));
    // Groq's 400 (mastra-ai/mastra#9688), and Ollama's 500 (ollama/ollama#17638).
    if has_code(&["tool_use_failed"]) || message.starts_with("error parsing tool call") {
        return Some(Cause::BadCall);
    }
    // OpenRouter's guardrails have no code of their own.
    if has_code(&BLOCKED) || (status == 403 && mentions(&["request blocked"])) {
        return Some(Cause::Blocked);
    }
    match status {
        // platform.claude.com/docs/en/manage-claude/authentication, 2026-09.
        400 if mentions(&["anthropic-workspace-id"]) => Some(Cause::NoWorkspace),
        400 if mentions(&["invalid `signature` in `thinking` block"]) => Some(Cause::StaleThinking),
        429 if exceeds_daily_quota(error) => Some(Cause::DailyQuota),
        _ => None,
    }
}

/// Gemini names a wait of seconds for this too, though the quota does not come back that soon.
fn exceeds_daily_quota(error: &Value) -> bool {
    let details = error["details"].as_array().into_iter().flatten();
    let mut violations = details.filter_map(|detail| detail["violations"].as_array()).flatten();
    violations.any(|violation| violation["quotaId"].as_str().is_some_and(|id| id.contains("PerDay")))
}

fn cause_of_response(status: u16, body: &str, message: Option<&str>, should_retry: Option<&str>) -> Cause {
    let body = body.to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| body.contains(word));
    match status {
        300..400 => Cause::Redirected,
        401 => Cause::BadKey,
        400 if mentions(&["api key not valid", "api_key_invalid", "valid api key"]) => Cause::BadKey,
        402 => Cause::NoCredit,
        400..500 if mentions(&NO_CREDIT) => Cause::NoCredit,
        400..500 if mentions(&NO_MODEL) => Cause::NoModel,
        // OpenRouter's answer to a request that needs more than the model has, such as images.
        404 if mentions(&["no endpoints found that"]) && !mentions(&["tool use"]) => Cause::Rejected,
        404 if mentions(&["no endpoints available", "no endpoints found"]) => Cause::NoEndpoint,
        400 if mentions(&NO_FORMAT) => Cause::NoPath,
        404 if message.is_some_and(|message| message.to_lowercase().contains("model")) => Cause::NoModel,
        410 => Cause::NoModel,
        404 | 405 | 501 => Cause::NoPath,
        // OpenRouter answers 403 to one flagged prompt.
        403 if mentions(&["flagged", "moderation"]) => Cause::Blocked,
        403 => Cause::Forbidden,
        400 if mentions(&["available_tools_limit_exceeded", "'tools': array too long"]) => Cause::TooManyTools,
        _ if should_retry == Some("false") => Cause::Rejected,
        // Some compatible servers report a schema that they cannot enforce as their own failure.
        500 if mentions(&["json_schema", "response_format"]) => Cause::Rejected,
        429 => Cause::RateLimited,
        408 | 409 | 500.. => Cause::Transient,
        _ if should_retry == Some("true") => Cause::Transient,
        _ => Cause::Rejected,
    }
}

fn holds_error(error: &Value) -> bool {
    match error {
        Value::Object(fields) => !fields.is_empty(),
        Value::String(text) => !text.is_empty(),
        _ => false,
    }
}

/// The HTTP status that an error's `code` stands for.
fn implied_status(code: &Value) -> u16 {
    match (code.as_str(), code.as_u64()) {
        (Some("rate_limit_exceeded" | "insufficient_quota"), _) => 429,
        (Some(name), _) if name.starts_with("invalid_") || name.contains("image") => 400,
        (_, Some(status @ 400..600)) => status as u16,
        _ => 500,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_waiting_from_giving_up() {
        for (status, body, expected) in [
            (429, r#"{"error":{"code":"rate_limit_exceeded"}}"#, Cause::RateLimited),
            (429, r#"{"error":{"code":"project_spend_limit_exceeded"}}"#, Cause::NoCredit),
            (429, r#"{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}"#, Cause::NoCredit),
            (404, r#"{"error":{"type":"not_found_error","message":"model: claude-2"}}"#, Cause::NoModel),
            (404, "<html>Not Found</html>", Cause::NoPath),
            (400, r#"[{"error":{"message":"API key not valid."}}]"#, Cause::BadKey),
            (400, r#"{"error":{"message":"'json_schema' is not supported with this model."}}"#, Cause::Rejected),
            (529, "", Cause::Transient),
            (402, r#"{"error":{"message":"Insufficient credits"}}"#, Cause::NoCredit),
            (403, r#"{"error":{"message":"Request blocked: prompt injection patterns detected"}}"#, Cause::Blocked),
            (403, "<html>Request blocked.</html>", Cause::Forbidden),
            (400, r#"{"error":{"code":"tool_use_failed","failed_generation":"model_not_found"}}"#, Cause::BadCall),
        ] {
            assert_eq!(Failure::from_response(status, |_| None, body).cause, expected, "{body}");
        }
    }
}
