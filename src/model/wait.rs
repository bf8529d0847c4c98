//! How long a provider asks a caller to wait.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;

use crate::support::http;

pub fn in_headers<'a>(header: impl Fn(&str) -> Option<&'a str>) -> Option<Duration> {
    let exact = header("retry-after-ms").and_then(|millis| parse_duration(millis, 0.001));
    exact.or_else(|| http::parse_retry_after(header("retry-after")?))
}

/// Gemini sends no header. Its error has a `google.rpc.RetryInfo`, which is rounded down, and the exact wait in its
/// message, which is all that a gateway may pass on.
pub fn in_error(error: &Value, message: &str) -> Option<Duration> {
    static STATED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"retry in ([0-9.]+)s\b").expect("a fixed pattern"));
    let details = error["details"].as_array().into_iter().flatten();
    let rounded = details.filter_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s'));
    let exact = STATED.captures(message).and_then(|stated| stated.get(1)).map(|seconds| seconds.as_str());
    rounded.chain(exact).filter_map(|seconds| parse_duration(seconds, 1.0)).filter(|wait| !wait.is_zero()).max()
}

fn parse_duration(text: &str, seconds_per_unit: f64) -> Option<Duration> {
    let units: f64 = text.trim().parse().ok()?;
    Duration::try_from_secs_f64(units * seconds_per_unit).ok()
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use serde_json::json;

    use super::*;

    #[test]
    fn reads_each_form_of_retry_after() {
        let read = |name: &str, value: &str| in_headers(|asked| (asked == name).then_some(value));
        assert_eq!(read("retry-after-ms", "1500"), Some(Duration::from_millis(1500)));
        assert_eq!(read("retry-after", "2"), Some(Duration::from_secs(2)));
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(600));
        assert!(read("retry-after", &date).is_some_and(|wait| (500..=600).contains(&wait.as_secs())));
        for nonsense in ["-1", "NaN", "1e400", "soon"] {
            assert_eq!(read("retry-after", nonsense), None);
        }
    }

    #[test]
    fn takes_the_longer_of_the_waits_in_an_error() {
        let error = |delay: &str| json!({ "details": [{}, { "retryDelay": delay }] });
        assert_eq!(in_error(&error("17s"), ""), Some(Duration::from_secs(17)));
        assert_eq!(in_error(&error("17s"), "Please retry in 17.5s."), Some(Duration::from_millis(17_500)));
        assert_eq!(in_error(&error("0s"), ""), None);
    }
}
