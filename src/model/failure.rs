//! Why one attempt at a model call failed, read from what the provider or the AI SDK said.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    BadKey,
    /// An AI SDK object lacks its key or another setting.
    NotSetUp,
    Forbidden,
    NoCredit,
    NoModel,
    NoPath,
    Redirected,
    TooManyTools,
    /// This request would be refused again, though another may pass.
    Rejected,
    RateLimited,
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
    pub retry_after: Option<Duration>,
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
const NO_MODEL: [&str; 4] = ["model_not_found", "model_decommissioned", "deploymentnotfound", "not a valid model"];

impl Failure {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, status: None, message: message.into(), retry_after: None }
    }

    pub fn from_response<'a>(status: u16, header: impl Fn(&str) -> Option<&'a str>, body: &str) -> Self {
        let message = error_message(body);
        Self {
            cause: cause_of_response(status, body, message.as_deref(), header("x-should-retry")),
            status: Some(status),
            message: message.unwrap_or_else(|| body.to_owned()),
            retry_after: retry_after(header),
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
            None if message.contains("ECONNREFUSED") || message.contains("ENOTFOUND") => Cause::Unreachable,
            None if error["isRetryable"] == true || message == "terminated" => Cause::Transient,
            None => Cause::Rejected,
        };
        Self::new(cause, message)
    }
}

fn error_message(body: &str) -> Option<String> {
    let parsed: Value = serde_json::from_str(body).ok()?;
    // Gemini wraps its error in a list.
    let parsed = parsed.get(0).unwrap_or(&parsed);
    let places = [&parsed["error"]["message"], &parsed["error"], &parsed["message"], &parsed["detail"]];
    places.into_iter().find_map(Value::as_str).map(str::to_owned)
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
        404 if mentions(&["no endpoints found that"]) => Cause::Rejected,
        404 if message.is_some_and(|message| message.to_lowercase().contains("model")) => Cause::NoModel,
        410 => Cause::NoModel,
        404 | 405 | 501 => Cause::NoPath,
        // OpenRouter answers 403 to one flagged prompt.
        403 if !mentions(&["flagged", "moderation"]) => Cause::Forbidden,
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
        (Some(name), _) if name.starts_with("invalid_") => 400,
        (_, Some(status @ 400..600)) => status as u16,
        _ => 500,
    }
}

fn retry_after<'a>(header: impl Fn(&str) -> Option<&'a str>) -> Option<Duration> {
    if let Some(wait) = header("retry-after-ms").and_then(|millis| parse_duration(millis, 0.001)) {
        return Some(wait);
    }
    let given = header("retry-after")?;
    if let Some(wait) = parse_duration(given, 1.0) {
        return Some(wait);
    }
    let date = httpdate::parse_http_date(given).ok()?;
    date.duration_since(SystemTime::now()).ok()
}

fn parse_duration(text: &str, seconds_per_unit: f64) -> Option<Duration> {
    let units: f64 = text.trim().parse().ok()?;
    Duration::try_from_secs_f64(units * seconds_per_unit).ok()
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
        ] {
            assert_eq!(Failure::from_response(status, |_| None, body).cause, expected, "{body}");
        }
    }

    #[test]
    fn reads_each_form_of_retry_after() {
        let read = |name: &str, value: &str| retry_after(|asked| (asked == name).then_some(value));
        assert_eq!(read("retry-after-ms", "1500"), Some(Duration::from_millis(1500)));
        assert_eq!(read("retry-after", "2"), Some(Duration::from_secs(2)));
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(600));
        assert!(read("retry-after", &date).is_some_and(|wait| (500..=600).contains(&wait.as_secs())));
        for nonsense in ["-1", "NaN", "1e400", "soon"] {
            assert_eq!(read("retry-after", nonsense), None);
        }
    }
}
