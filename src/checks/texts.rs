//! Checks on text: an answer, or the results of calls and steps.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::checker::Checker;
use super::matching::{Fit, matches_any, same_json};
use super::wanted::Wanted;
use crate::record::{CheckKind, Fault, Result, Role, ToolResult, transcript};
use crate::suite::{TextCheck, without_escapes};
use crate::support::mention::{self, Plain};
use crate::support::schema::Validator;
use crate::support::text;

/// How much of the text before a forbidden word is quoted with it.
const LEAD_BYTES: usize = 60;
/// JSON text is often passed on as a string within other JSON.
const MAX_ESCAPE_DEPTH: usize = 3;
const MAX_DESCRIBED_RESULTS: usize = 10;
/// A longer text is not searched again just for a hint.
const MAX_COMPARED_BYTES: usize = 100_000;

/// What a text check looks at.
#[derive(Clone, Copy)]
pub(super) enum Subject {
    /// An answer, or the result of a `call` or a step.
    Output,
    /// The results of an agent's calls. An error often quotes the arguments, so it meets a part only if `errors_count`.
    ToolOutput { errors_count: bool },
}

impl Subject {
    fn key(self) -> &'static str {
        match self {
            Self::Output => "output",
            Self::ToolOutput { .. } => "tool_output",
        }
    }

    fn counts(self, result: &ToolResult) -> bool {
        match self {
            Self::Output => true,
            Self::ToolOutput { errors_count } => errors_count || !result.is_error,
        }
    }
}

/// How one part of a text check came out.
struct Part {
    key: &'static str,
    role: Role,
    forbids_text: bool,
    passed: bool,
    expected: String,
    /// What to show in place of all the results.
    detail: Option<String>,
    /// For each result, whether it breaks the part. None where the part asks for something that all of them lack.
    breaks: Option<Vec<bool>>,
}

impl Part {
    fn demand(key: &'static str, passed: bool, expected: String) -> Self {
        Self { key, role: Role::Demand, forbids_text: false, passed, expected, detail: None, breaks: None }
    }
}

impl Checker<'_> {
    /// Some result must meet each part of the check, and none may hold what is forbidden.
    pub(super) fn texts(&mut self, subject: Subject, check: &TextCheck, all: &[&ToolResult]) -> Result<()> {
        let actual = self.describe(all);
        let counted: Vec<_> = all.iter().copied().filter(|result| subject.counts(result)).collect();
        let texts: Vec<_> = counted.iter().flat_map(|result| searchable(result)).collect();
        let mut parts = Vec::new();
        for wanted in check.contains.iter() {
            parts.push(self.contains(wanted, &texts, &actual)?);
        }
        if !check.not_contains.is_empty() {
            let all_texts: Vec<_> = all.iter().map(|result| searchable(result)).collect();
            for unwanted in check.not_contains.iter() {
                parts.push(self.not_contains(unwanted, &all_texts)?);
            }
        }
        if !check.mentions.is_empty() || !check.not_mentions.is_empty() {
            parts.extend(self.mentions(subject, check, all)?);
        }
        if let Some(wanted) = &check.equals {
            parts.push(self.equals(wanted, &counted, &actual)?);
        }
        if let Some(wanted) = &check.json {
            parts.push(self.json(wanted, check.exact == Some(true), &counted, &actual)?);
        }
        for pattern in check.matches.iter() {
            parts.push(self.matches(pattern, &texts)?);
        }
        if let Some(schema) = &check.schema {
            parts.push(fits_schema(schema, &counted, &actual)?);
        }
        if let Some(wanted) = check.is_error {
            parts.push(self.is_error(subject, wanted, all));
        }
        for part in parts {
            let name = format!("{}.{}", subject.key(), part.key);
            let kind = match subject {
                Subject::Output => CheckKind::Output,
                Subject::ToolOutput { .. } if part.forbids_text => CheckKind::ForbiddenText,
                Subject::ToolOutput { .. } => CheckKind::ToolOutput,
            };
            self.add(kind, &name, part.role, part.passed, part.expected, part.detail.unwrap_or_else(|| actual.clone()));
            let breaks = part.breaks.unwrap_or_else(|| vec![true; all.len()]);
            self.blame_calls(all.iter().zip(breaks).filter_map(|(result, breaks)| breaks.then_some(*result)));
        }
        Ok(())
    }

    /// `described` stands for the results.
    fn contains(&self, template: &str, texts: &[Cow<str>], described: &str) -> Result<Part> {
        let wanted = self.needle(template)?;
        let is_found = texts.iter().any(|text| text.contains(&wanted));
        let detail = if is_found { None } else { near_miss(texts, &wanted, described) };
        Ok(Part { detail, ..Part::demand("contains", is_found, format!("to contain \"{wanted}\"")) })
    }

    /// For `mentions` and `not_mentions`.
    fn mentions(&self, subject: Subject, check: &TextCheck, results: &[&ToolResult]) -> Result<Vec<Part>> {
        let written: Vec<Vec<_>> = results.iter().map(|result| readable(result).collect()).collect();
        let mut by_result: Vec<Vec<_>> =
            written.iter().map(|texts| texts.iter().map(|text| Plain::of(text)).collect()).collect();
        let found_in = |by_result: &[Vec<Plain>], needle: &str, has: fn(&Plain, &Plain) -> bool| {
            if mention::is_blank(needle) {
                return Err(Fault::suite(format!("`mentions` ignores all of \"{needle}\". Use `contains`.")));
            }
            let needle = Plain::of(needle);
            Ok(by_result.iter().map(|texts| texts.iter().any(|text| has(text, &needle))).collect::<Vec<_>>())
        };
        let mut parts = Vec::new();
        for template in check.mentions.iter() {
            let wanted = self.mentioned(template)?;
            let is_found = found_in(&by_result, &wanted, Plain::mentions)?
                .iter()
                .zip(results)
                .any(|(has, result)| *has && subject.counts(result));
            parts.push(Part::demand("mentions", is_found, format!("to mention \"{wanted}\"")));
        }
        // What must not be said also counts within a name.
        if !check.not_mentions.is_empty() {
            for (plain, texts) in by_result.iter_mut().zip(&written) {
                let split = texts.iter().filter_map(|text| mention::with_names_split(text));
                plain.extend(split.map(|text| Plain::of(&text)));
            }
        }
        for template in check.not_mentions.iter() {
            let unwanted = without_escapes(&self.mentioned(template)?);
            let mut breaks = found_in(&by_result, &unwanted, Plain::may_mention)?;
            for (breaks, texts) in breaks.iter_mut().zip(&written) {
                *breaks |= texts.iter().any(|text| mention::has_prefix(text, &unwanted));
            }
            let first = results.iter().zip(&breaks).find(|(_, breaks)| **breaks);
            parts.push(Part {
                key: "not_mentions",
                role: Role::Guard,
                forbids_text: true,
                passed: first.is_none(),
                expected: format!("not to mention \"{unwanted}\""),
                detail: first.map(|(result, _)| self.around(&result.text_and_structured(), &unwanted)),
                breaks: Some(breaks),
            });
        }
        Ok(parts)
    }

    /// A cell cannot be quoted, so a number in one is wanted by its value.
    fn mentioned(&self, template: &str) -> Result<String> {
        let filled = self.needle(template)?;
        let is_number = self.variables.only_value(template)?.is_some() && filled.parse::<f64>().is_ok();
        Ok(if is_number { mention::without_trailing_zeros(&filled).into_owned() } else { filled })
    }

    fn not_contains(&self, template: &str, by_result: &[Vec<Cow<str>>]) -> Result<Part> {
        let unwanted = without_escapes(&self.needle(template)?);
        let holds_it = |text: &Cow<str>| text.contains(&unwanted);
        let place = by_result.iter().flatten().find(|text| holds_it(text)).map(|text| self.around(text, &unwanted));
        let breaks = Some(by_result.iter().map(|texts| texts.iter().any(holds_it)).collect());
        let expected = format!("not to contain \"{unwanted}\"");
        Ok(Part {
            key: "not_contains",
            role: Role::Guard,
            forbids_text: true,
            passed: place.is_none(),
            expected,
            detail: place,
            breaks,
        })
    }

    fn equals(&self, template: &Value, results: &[&ToolResult], described: &str) -> Result<Part> {
        let wanted = self.variables.json(template)?;
        let mut is_found = false;
        let mut detail = None;
        for result in results {
            if let Value::String(text) = &wanted {
                is_found |= text::composed(result.text.trim()) == text::composed(text.trim());
                let is_alike = || Plain::of(&result.text) == Plain::of(text);
                detail = detail
                    .or_else(|| (!is_found && is_alike()).then(|| near_miss(&[&result.text], text, described))?);
                continue;
            }
            for given in as_json(result) {
                is_found |= same_json(&given, &self.variables.json_like(template, &given)?);
            }
        }
        Ok(Part {
            detail: detail.filter(|_| !is_found),
            ..Part::demand("equals", is_found, format!("to equal {wanted}"))
        })
    }

    fn json(&self, template: &Value, is_exact: bool, results: &[&ToolResult], described: &str) -> Result<Part> {
        let wanted = Wanted::of_result(template, is_exact, self.variables)?;
        let exactly = if is_exact { "exactly " } else { "" };
        let part = |passed| Part::demand("json", passed, format!("JSON with {exactly}{}", wanted.to_json()));
        let forms: Vec<Vec<_>> = results.iter().map(|result| as_json(result).collect()).collect();
        let (mut misses, mut is_met) = (Vec::new(), false);
        for forms in &forms {
            let by_form = forms.iter().map(|form| wanted.differences(Some(form), Fit::Result));
            let by_form = by_form.collect::<Result<Vec<_>>>()?;
            // A key that the text has is not absent just because the structured content lacks it.
            let has_unwanted_key = by_form.iter().flatten().any(|difference| difference.is_in_optional);
            is_met |= !has_unwanted_key && by_form.iter().any(Vec::is_empty);
            misses.extend(by_form.into_iter().filter(|all| all.first().is_some_and(|first| first.is_within_value())));
        }
        // Another tool's result, which never had the key, does not make up for one that has it.
        let is_leaked = wanted.only_rules_out() && misses.iter().flatten().any(|difference| difference.is_in_optional);
        if is_met && !is_leaked {
            return Ok(part(true));
        }
        let nearest = misses.iter().min_by_key(|differences| differences.len());
        let how = nearest.and_then(|differences| self.first_difference(differences));
        Ok(Part { detail: how.map(|how| format!("JSON in which {how}: {described}")), ..part(false) })
    }

    fn matches(&self, template: &str, texts: &[Cow<str>]) -> Result<Part> {
        let pattern = self.variables.regex(template)?;
        let is_found = matches_any(&pattern, texts.iter().map(|text| text.trim_end()))?;
        Ok(Part::demand("matches", is_found, format!("to match /{pattern}/")))
    }

    fn is_error(&self, subject: Subject, wanted: bool, results: &[&ToolResult]) -> Part {
        let error = results.iter().find(|result| result.is_error).map(|result| self.describe(&[result]));
        let (role, expected) = match subject {
            _ if wanted => (Role::ExpectedError, "an error"),
            Subject::Output => (Role::Demand, "no error"),
            // An agent that makes no call gets no error.
            Subject::ToolOutput { .. } => (Role::Guard, "no error"),
        };
        let breaks = Some(results.iter().map(|result| result.is_error != wanted).collect());
        let passed = error.is_some() == wanted;
        Part { key: "is_error", role, forbids_text: false, passed, expected: expected.into(), detail: error, breaks }
    }

    /// Every text holds the empty text, so a saved value that is empty would decide the check.
    fn needle(&self, template: &str) -> Result<String> {
        let filled = self.variables.text(template)?;
        if filled.is_empty() {
            let message = format!(
                "{template} is empty, so a check on it tests nothing. Look at the step that saves it, or at its row."
            );
            return Err(Fault::suite(message));
        }
        Ok(text::composed(&filled).into_owned())
    }

    pub(super) fn describe(&self, results: &[&ToolResult]) -> String {
        if results.is_empty() {
            let has_calls = transcript::calls(self.entries).any(|call| call.result.origin.is_some());
            return if has_calls { "no call reached the server under test" } else { "no tool was called" }.into();
        }
        let mut described = Vec::new();
        for result in results.iter().take(MAX_DESCRIBED_RESULTS) {
            let mark = if result.is_error { "error: " } else { "" };
            described.push(format!("{mark}{}", self.quote(&result.text)));
        }
        self.quote(&described.join(" | "))
    }

    fn around(&self, text: &str, needle: &str) -> String {
        let text = self.secrets.redact(text);
        let found = text.find(self.secrets.redact(needle).as_ref()).unwrap_or(0);
        let start = text.floor_char_boundary(found.saturating_sub(LEAD_BYTES));
        let ellipsis = if start > 0 { "…" } else { "" };
        format!("{ellipsis}{}", self.quote(&text[start..]))
    }
}

/// Says how a text that looks right is written differently.
fn near_miss(texts: &[impl AsRef<str>], wanted: &str, described: &str) -> Option<String> {
    let short = texts.iter().map(AsRef::as_ref).filter(|text| text.len() <= MAX_COMPARED_BYTES);
    let ways = short.map(|text| mention::differences(text, wanted)).find(|ways| !ways.is_empty())?;
    Some(format!("a text that differs only in {}, which `mentions` ignores: {described}", ways.join(" and ")))
}

/// JSON is laid out, or `[100,200]` would read as one number.
fn readable(result: &ToolResult) -> impl Iterator<Item = String> {
    let laid_out = |text: Cow<str>| match serde_json::from_str::<Value>(&text) {
        Ok(json @ (Value::Object(_) | Value::Array(_))) => format!("{json:#}"),
        _ => text.into_owned(),
    };
    let texts = searchable(result).into_iter().map(laid_out);
    texts.map(|text| text::without_json_escapes(&text).filter(|_| text.starts_with(['{', '['])).unwrap_or(text))
}

/// `described` stands for the results, after the reason why none fits.
fn fits_schema(schema: &Map<String, Value>, results: &[&ToolResult], described: &str) -> Result<Part> {
    let validator = Validator::with_formats(&schema.clone().into()).map_err(Fault::suite)?;
    let part = |passed| Part::demand("schema", passed, "JSON that fits the schema".into());
    let mut first_violation = None;
    for value in results.iter().flat_map(|result| as_json(result)) {
        let Some(violation) = validator.violation(&value) else { return Ok(part(true)) };
        first_violation.get_or_insert(violation);
    }
    let reason = first_violation.as_deref().unwrap_or("not JSON");
    Ok(Part { detail: Some(format!("{reason}: {described}")), ..part(false) })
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

/// A model often puts JSON in a code fence. Python's SDKs wrap a list as `result`, and give no text for an empty one.
fn as_json(result: &ToolResult) -> impl Iterator<Item = Value> {
    let text = result.text.trim();
    let fenced = text.strip_prefix("```").and_then(|rest| rest.split_once('\n')?.1.strip_suffix("```"));
    let wrapper = result.structured.as_ref().and_then(Value::as_object).filter(|fields| fields.len() == 1);
    let wrapped = wrapper.and_then(|fields| fields.get("result")).filter(|inner| inner.is_array()).cloned();
    result.structured.clone().into_iter().chain(serde_json::from_str(fenced.unwrap_or(text)).ok()).chain(wrapped)
}
