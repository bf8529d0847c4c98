//! Why a host gave no answer. A cause that every later eval would meet too stops the run.

use std::sync::LazyLock;

use regex::Regex;

use super::adapter::Adapter;

fn signs(alternatives: &[&str]) -> Regex {
    Regex::new(&format!("(?i){}", alternatives.join("|"))).expect("a fixed pattern")
}

/// Google has turned personal accounts away from Gemini CLI since 2026-06-18, after a login that works.
static INELIGIBLE: LazyLock<Regex> = LazyLock::new(|| signs(&["IneligibleTier", "Code Assist for individuals"]));
static USAGE_LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    signs(&[
        r"(hit|reached) your .{0,40}limit|(usage|spend|spending|daily|weekly|monthly) (limit|cap)",
        r"quota|credit balance|(out of|insufficient) (credits|balance|funds|extra usage)|\b402\b",
        r"budget.{0,20}exceeded|exceeded.{0,20}budget",
    ])
});
/// Google calls its limit for one minute a quota too.
static PASSES_SOON: LazyLock<Regex> = LazyLock::new(|| signs(&[r"(retry|try again) in [\d.]+ ?m?s", "per minute"]));
static NO_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    signs(&[
        r"not logged in|no login|authenticat|auth method|unauthorized|\b401\b|invalid.{0,7}key|key not valid",
        r"(token|login|credentials?|key)\b.{0,20}(expired|revoked)|(sign|log) ?in again|run /login",
        "could not be refreshed|refresh failed|invalid_grant",
    ])
});

pub fn is_usage_limit(said: &str) -> bool {
    USAGE_LIMIT.is_match(said) && !PASSES_SOON.is_match(said)
}

/// The cause with its way out, and the one of the host's `lines` that shows it. `has_dotenv` is whether a `.env` has set
/// any variable.
pub fn lasting<'a>(adapter: &Adapter, lines: &[&'a str], has_dotenv: bool) -> Option<(String, &'a str)> {
    let Adapter { title, login, .. } = adapter;
    let first = |fits: fn(&str) -> bool| Some(lines.iter().find(|line| fits(line))?.trim_start_matches([' ', '|']));
    Some(if let Some(said) = first(|line| INELIGIBLE.is_match(line)) {
        let way_out =
            "Set GEMINI_API_KEY and choose it with /auth in `gemini`, or use Vertex AI or a Code Assist licence";
        (format!("Google does not serve this account in {title}, so a new login will not help. {way_out}."), said)
    } else if let Some(said) = first(is_usage_limit) {
        (format!("{title} has reached a usage limit. Run again when it resets, or raise it."), said)
    } else {
        let said = first(|line| NO_LOGIN.is_match(line) && !PASSES_SOON.is_match(line))?;
        let hint = if has_dotenv { " A host gets no variable from .env." } else { "" };
        (format!("{title} is not logged in. Run `{login}`, or check the key that it is given.{hint}"), said)
    })
}
