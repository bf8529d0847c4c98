//! Checks on text: an answer, or the results of calls and steps.

use std::borrow::Cow;

use serde_json::Value;

use super::Checker;
use super::tools::same_json;
use crate::record::{Fault, Result, Role, ToolResult};
use crate::suite::{TextCheck, without_escapes};
use crate::support::schema::Validator;
use crate::support::text;

/// How much of the text before a forbidden word is quoted with it.
const LEAD_BYTES: usize = 60;
/// JSON text is often passed on as a string within other JSON.
const MAX_ESCAPE_DEPTH: usize = 3;

impl Checker<'_> {
    /// For a `call` or a step, whose result must be no error unless the check expects one.
    pub fn result(&mut self, tool: Option<&str>, check: Option<&TextCheck>, result: &ToolResult) -> Result<()> {
        // The error for a tool that is gone would meet `is_error: true`, and many a `not_contains`.
        if let Some(tool) = tool
            && let Some(lacking) = self.lacking(tool)
        {
            self.add("result", Role::Demand, false, format!("a result of {tool}"), lacking);
            return Ok(());
        }
        // A tool's flawed result has a check of its own.
        if tool.is_none()
            && let Some(flaw) = &result.flaw
        {
            self.add("result", Role::Demand, false, "a proper result".into(), self.quote(flaw));
            return Ok(());
        }
        if check.is_none_or(|check| check.is_error.is_none()) {
            self.add("result", Role::Demand, !result.is_error, "no error".into(), self.describe(&[result]));
        }
        match check {
            Some(check) => self.texts("output", check, &[result], true),
            None => Ok(()),
        }
    }

    /// Some result must meet each part of the check, and none may hold what is forbidden. An error often quotes the
    /// arguments, so it meets a part only where `errors_count`.
    pub(super) fn texts(
        &mut self,
        key: &str,
        check: &TextCheck,
        all: &[&ToolResult],
        errors_count: bool,
    ) -> Result<()> {
        let actual = self.describe(all);
        let results: Vec<_> = all.iter().copied().filter(|result| errors_count || !result.is_error).collect();
        let texts: Vec<_> = results.iter().flat_map(|result| searchable(result)).collect();
        let mut outcomes = Vec::new();
        for wanted in check.contains.iter() {
            let wanted = self.needle(wanted)?;
            let found = texts.iter().any(|text| text.contains(&wanted));
            outcomes.push(("contains", found, format!("to contain \"{wanted}\""), None));
        }
        if !check.not_contains.is_empty() {
            let texts: Vec<_> = all.iter().flat_map(|result| searchable(result)).collect();
            for unwanted in check.not_contains.iter() {
                let unwanted = without_escapes(&self.needle(unwanted)?);
                let place = texts.iter().find(|text| text.contains(&unwanted)).map(|text| self.around(text, &unwanted));
                outcomes.push(("not_contains", place.is_none(), format!("not to contain \"{unwanted}\""), place));
            }
        }
        if let Some(wanted) = &check.equals {
            let wanted = self.variables.json(wanted, &Value::Null)?;
            let equals = |result: &&ToolResult| match &wanted {
                Value::String(text) => text::composed(result.text.trim()) == text::composed(text.trim()),
                json => as_json(result).any(|given| same_json(&given, json)),
            };
            outcomes.push(("equals", results.iter().any(equals), format!("to equal {wanted}"), None));
        }
        for pattern in check.matches.iter() {
            let pattern = self.variables.regex(pattern)?;
            let found = matches_any(&pattern, texts.iter().map(|text| text.trim_end()))?;
            outcomes.push(("matches", found, format!("to match /{pattern}/"), None));
        }
        if let Some(schema) = &check.schema {
            let validator = Validator::with_formats(&schema.clone().into()).map_err(Fault::suite)?;
            let values = results.iter().flat_map(|result| as_json(result));
            let violations: Option<Vec<_>> = values.map(|value| validator.violation(&value)).collect();
            let reason = violations.map(|all| format!("{}: {actual}", all.first().map_or("not JSON", String::as_str)));
            outcomes.push(("schema", reason.is_none(), "JSON that fits the schema".into(), reason));
        }
        if let Some(wanted) = check.is_error {
            let error = all.iter().find(|result| result.is_error).map(|result| self.describe(&[result]));
            outcomes.push((
                "is_error",
                error.is_some() == wanted,
                if wanted { "an error" } else { "no error" }.into(),
                error,
            ));
        }
        for (name, passed, expected, detail) in outcomes {
            let role = match (name, check.is_error) {
                ("not_contains", _) => Role::Guard,
                ("is_error", Some(true)) => Role::ExpectedError,
                ("is_error", _) if key == "tool_output" => Role::Guard,
                _ => Role::Demand,
            };
            self.add(&format!("{key}.{name}"), role, passed, expected, detail.unwrap_or_else(|| actual.clone()));
        }
        Ok(())
    }

    /// Every text holds the empty text, so a saved value that is empty would decide the check.
    fn needle(&self, template: &str) -> Result<String> {
        let filled = self.variables.text(template)?;
        if filled.is_empty() {
            let message =
                format!("{template} is empty, so a check on it tests nothing. Look at the step that saves it.");
            return Err(Fault::suite(message));
        }
        Ok(text::composed(&filled).into_owned())
    }

    fn describe(&self, results: &[&ToolResult]) -> String {
        let each = |result: &&ToolResult| {
            format!("{}{}", if result.is_error { "error: " } else { "" }, self.quote(&result.text))
        };
        match results {
            [] => "no tool was called".into(),
            _ => self.quote(&results.iter().take(10).map(each).collect::<Vec<_>>().join(" | ")),
        }
    }

    fn around(&self, text: &str, needle: &str) -> String {
        let (text, needle) = (self.secrets.redact(text), self.secrets.redact(needle));
        let start = text.floor_char_boundary(text.find(&*needle).unwrap_or(0).saturating_sub(LEAD_BYTES));
        format!("{}{}", if start > 0 { "…" } else { "" }, self.quote(&text[start..]))
    }
}

pub(super) fn matches_any<'a>(pattern: &str, texts: impl IntoIterator<Item = &'a str>) -> Result<bool> {
    let unusable = |error: fancy_regex::Error| Fault::suite(format!("Cannot match /{pattern}/: {error}. Simplify it."));
    let regex = fancy_regex::Regex::new(&text::composed(pattern)).map_err(unusable)?;
    texts.into_iter().try_fold(false, |found, text| Ok(found || regex.is_match(text).map_err(unusable)?))
}

/// Structured content counts too: it reaches clients even where the text leaves it out. So does the text behind JSON
/// escapes, which a model reads through.
fn searchable(result: &ToolResult) -> Vec<Cow<'_, str>> {
    let mut written = vec![Cow::from(result.text.as_str())];
    if let Some(json) = &result.structured {
        written.push(json.to_string().into());
    }
    let mut texts = Vec::new();
    for text in written {
        let mut next = Some(text);
        for _ in 0..=MAX_ESCAPE_DEPTH {
            let Some(text) = next else { break };
            next = text::without_json_escapes(&text).map(Cow::from);
            texts.push(match text::composed(&text) {
                Cow::Owned(composed) => composed.into(),
                Cow::Borrowed(_) => text,
            });
        }
    }
    texts
}

/// A model often puts JSON in a code fence.
fn as_json(result: &ToolResult) -> impl Iterator<Item = Value> {
    let text = result.text.trim();
    let fenced = text.strip_prefix("```").and_then(|rest| rest.split_once('\n')?.1.strip_suffix("```"));
    result.structured.clone().into_iter().chain(serde_json::from_str(fenced.unwrap_or(text)).ok())
}
