//! Masks what a suite declares to differ between runs, for snapshots, baselines and recordings alike.
//!
//! Masking a masked text changes nothing, so a stored text can be masked again with today's rules.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::pattern::fixed;
use crate::record::{NamedVolatile, ToolCall, ToolResult, VolatileKind, VolatileRule, digest};
use crate::support::redact::Redact;
use crate::support::secrets::Secrets;
use crate::support::varying::{VaryingValues, replace_words};
use crate::support::{pattern, text};

pub const MASK: &str = "{{volatile}}";
/// Stands between a masked key and its number.
const KEY_NUMBER: &str = " ##";
/// Results that take more rules than this have probably changed.
const MAX_PROPOSED_RULES: usize = 5;

/// A recording numbers its masks. A token's mark counts as one, since no rule for the token can match it any more.
static MASKS: LazyLock<Regex> = LazyLock::new(|| fixed(r"\{\{volatile[0-9]*\}\}|\[redacted:token-[0-9a-f]{8}\]"));
static UUID: LazyLock<Regex> = LazyLock::new(|| fixed("[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}"));
/// As ISO 8601, HTTP, JavaScript and git write one.
static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?";
    let zone = r"(?:Z| ?(?:UTC|GMT)(?:[+-]\d{4})?| ?[+-]\d\d:?\d\d)?";
    let date = r"\d{4}-\d\d-\d\d[T ]|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (?:\d\d? \w{3}|\w{3}  ?\d\d?) ";
    fixed(&format!(r"(?-u)(?:{date})(?:\d{{4}} {time}|{time}(?: \d{{4}})?){zone}"))
});
/// A whole word, which in JSON text may follow an escape such as `\n`. The exponent in `1.234567e10` is passed over.
static HEX_WORD: LazyLock<Regex> = LazyLock::new(|| fixed(r"(?-u)\d\.\d+e|(?:\\[nrt]|_|\b)([0-9a-f]{7,})\b"));
/// Names of fields that tend to hold an id or a time.
static VARYING_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let words =
        "p?id|at|m?s|ts|time|timestamp|date|created|updated|modified|took|elapsed|duration|uptime|cursor|sha|commit";
    fixed(&format!("(?i)(^|[_ -])({words})$"))
});
/// Where the value in a line such as `id: 7, name: mug` ends. It goes on only as a date or a number does.
static END_OF_VALUE: LazyLock<Regex> =
    LazyLock::new(|| fixed(r#"[\r\n\t;|<，。；、]|  | [-–—·] |,\s*[^\s\d]| \p{Ll}| ['"*]*\p{L}[\w-]*['"*]*(?::\s|=)"#));
/// The same for `id=7 name=mug`, and for a query in a URL. A colon goes on only as in a time.
static END_OF_ASSIGNED: LazyLock<Regex> = LazyLock::new(|| fixed(r"[^A-Za-z0-9_.:+-]|:(?:[^0-9]|$)"));

#[derive(Clone, Default)]
pub struct Volatile {
    rules: Vec<VolatileRule>,
    finders: Vec<Finder>,
}

#[derive(Clone)]
enum Finder {
    Pattern(Arc<fancy_regex::Regex>),
    Kind(VolatileKind),
    /// `key` matches up to the value.
    Field {
        name: String,
        key: Regex,
    },
}

/// A volatile value in a text.
pub struct Found<'a> {
    pub span: Range<usize>,
    /// Set where only its field's name marks it as volatile.
    pub field: Option<&'a str>,
}

impl Volatile {
    /// A pattern that does not compile masks nothing. A suite that has one is refused.
    pub fn new(rules: &[VolatileRule]) -> Self {
        Self { rules: rules.to_vec(), finders: rules.iter().filter_map(Finder::of).collect() }
    }

    /// Whether all the results of this tool are volatile.
    pub fn covers(&self, tool: &str) -> bool {
        self.rules.contains(&VolatileRule::tool(tool))
    }

    /// All the patterns and kinds, then all but the last, and so on: what they may have been before one was added.
    pub fn earlier_patterns(&self) -> impl Iterator<Item = Self> {
        let mut finders = self.finders.clone();
        finders.retain(|finder| !matches!(finder, Finder::Field { .. }));
        (0..=finders.len()).rev().map(move |count| Self { rules: Vec::new(), finders: finders[..count].to_vec() })
    }

    /// In order. Of values that overlap, the earliest counts, and then the longest.
    pub fn find(&self, text: &str) -> Vec<Found<'_>> {
        let mut all: Vec<_> = MASKS.find_iter(text).map(|mask| Found { span: mask.range(), field: None }).collect();
        for finder in &self.finders {
            let field = if let Finder::Field { name, .. } = finder { Some(name.as_str()) } else { None };
            all.extend(finder.spans(text).into_iter().map(|span| Found { span, field }));
        }
        all.retain(|found| !found.span.is_empty());
        all.sort_by_key(|found| (found.span.start, Reverse(found.span.end)));
        all.dedup_by(|later, earlier| later.span.start < earlier.span.end);
        all
    }

    pub fn mask_text(&self, text: &str) -> String {
        text::replace_spans(text, self.find(text).into_iter().map(|found| found.span).collect(), |_| MASK.into())
    }

    /// Equal for two errors of a tool that differ only in the arguments that they quote, in volatile values, and in those
    /// that `saved` replaces.
    pub fn error_id(&self, call: &ToolCall, saved: &VaryingValues) -> String {
        let fields = call.arguments.as_object().into_iter().flatten();
        let quoted: Vec<_> =
            fields.map(|(name, value)| (text::of_json(value), name)).filter(|it| !it.0.is_empty()).collect();
        let text = replace_words(&call.result.text, quoted.iter().map(|(value, name)| (value.as_ref(), name.as_str())));
        digest(&format!("{} {}", call.tool, saved.text(&self.mask_text(&text))))
    }

    /// For arguments and structured content.
    pub fn mask_json(&self, value: &Value) -> Value {
        let mut value = value.clone();
        if self.finders.is_empty() {
            return value;
        }
        text::edit_strings(&mut value, &mut |text| *text = self.mask_text(text));
        // A field, or a pattern such as `(?<="id":)\d+`, is found only in the JSON text.
        read_masked(self.mask_text(&value.to_string()))
    }

    /// Keeps only what the server sent. Text that is JSON may lose its spacing.
    pub fn mask_result(&self, tool: &str, result: &ToolResult) -> ToolResult {
        if self.covers(tool) && !result.is_error {
            return ToolResult { text: MASK.into(), ..ToolResult::default() };
        }
        // A pattern may count on the server's own spacing.
        let mut text = self.mask_text(&result.text);
        if !self.finders.is_empty() && result.json_text().is_some() {
            text = text::of_json(&self.mask_json(&read_masked(text))).into_owned();
        }
        ToolResult {
            text,
            structured: result.structured.as_ref().map(|json| self.mask_json(json)),
            images: result.images.clone(),
            other_content: self.mask_text(&result.other_content),
            is_error: result.is_error,
            ..ToolResult::default()
        }
    }

    /// The `volatile` line under which the two texts would agree, if a few kinds or fields are all that it takes.
    /// It is a guess, and fit only for a hint.
    pub fn propose(&self, before: &str, after: &str) -> Option<String> {
        // A price that differs once has changed, and masking it would hide the next change too.
        self.propose_fields(before, after, |name| VARYING_NAME.is_match(&text::split_camel_case(name)))
    }

    fn propose_fields(&self, before: &str, after: &str, may_vary: fn(&str) -> bool) -> Option<String> {
        let mut rules = self.rules.clone();
        let (mut before, mut after) = (self.mask_text(before), self.mask_text(after));
        for _ in 0..MAX_PROPOSED_RULES {
            let at = first_difference(&before, &after)?;
            let kinds = [VolatileKind::Uuid, VolatileKind::Timestamp, VolatileKind::Hash].map(VolatileRule::kind);
            let field = last_key(&after[..at]).filter(|name| may_vary(name));
            let mut candidates = kinds.into_iter().chain(field.map(VolatileRule::field));
            let (rule, masked) = candidates.find_map(|rule| {
                let trial = Self::new(std::slice::from_ref(&rule));
                let holds = |text: &str| trial.find(text).iter().any(|it| (it.span.start..=it.span.end).contains(&at));
                let masked = (trial.mask_text(&before), trial.mask_text(&after));
                (holds(&before) && holds(&after) && masked.1 != after).then_some((rule, masked))
            })?;
            rules.push(rule);
            (before, after) = masked;
            if before == after {
                return Some(line(&rules));
            }
        }
        None
    }

    /// The line for two results of `tool` that are known to vary. Where nothing less will do, it names the whole tool.
    pub fn propose_for_results(&self, tool: &str, before: &ToolResult, after: &ToolResult) -> String {
        let shown = |result: &ToolResult| self.mask_result(tool, result).text_and_structured();
        self.propose_fields(&shown(before), &shown(after), |_| true)
            .unwrap_or_else(|| line(&[&self.rules[..], &[VolatileRule::tool(tool)]].concat()))
    }
}

impl Redact for VolatileRule {
    fn redact(&mut self, secrets: &Secrets) {
        if let Self::Pattern(pattern) = self {
            pattern.redact(secrets);
        }
    }
}

impl Finder {
    fn of(rule: &VolatileRule) -> Option<Self> {
        match rule {
            VolatileRule::Pattern(written) => pattern::compile(written).ok().map(Self::Pattern),
            VolatileRule::Named(NamedVolatile { kind: Some(kind), .. }) => Some(Self::Kind(*kind)),
            VolatileRule::Named(NamedVolatile { field, .. }) => {
                let name = field.clone()?;
                let key = regex::escape(&name);
                let in_a_line = format!(r"(?m:^|[,;|{{(\t])[ \t*-]*{key}\**:\**");
                let assigned = format!(r"(?m:^|[\s,;|{{(\[?&]){key}=");
                let key = Regex::new(&format!(r#"(["']{key}["'] ?:\s*)|{in_a_line}[ \t]*|({assigned})"#)).ok()?;
                Some(Self::Field { name, key })
            }
        }
    }

    fn spans(&self, text: &str) -> Vec<Range<usize>> {
        match self {
            // A pattern that gives up on a text finds no more in it.
            Self::Pattern(regex) => regex.find_iter(text).map_while(Result::ok).map(|found| found.range()).collect(),
            Self::Kind(VolatileKind::Uuid) => UUID.find_iter(text).map(|found| found.range()).collect(),
            Self::Kind(VolatileKind::Timestamp) => TIMESTAMP.find_iter(text).map(|found| found.range()).collect(),
            Self::Kind(VolatileKind::Hash) => {
                let words = HEX_WORD.captures_iter(text).filter_map(|found| found.get(1));
                // Digits alone are a number, which may well be a price.
                words.filter(|word| word.as_str().contains(char::is_alphabetic)).map(|word| word.range()).collect()
            }
            Self::Field { key, .. } => {
                let mut spans = Vec::new();
                let mut from = 0;
                while let Some(found) = key.captures_at(text, from) {
                    let start = found.get_match().end();
                    let is_assigned = found.get(2).is_some();
                    let end_of_value = if is_assigned { &END_OF_ASSIGNED } else { &END_OF_VALUE };
                    let within = value_span(&text[start..], found.get(1).is_some(), end_of_value);
                    from = start + within.end;
                    spans.push(start + within.start..from);
                }
                spans
            }
        }
    }
}

/// JSON text in which a mask may stand for a number or a map. It stays text if a pattern has masked its syntax.
fn read_masked(masked: String) -> Value {
    static KEY_OR_MASK: LazyLock<Regex> = LazyLock::new(|| {
        fixed(r#"(?s)("(?:[^"\\]|\\.)*)"(\s*:)?|((?:(?-u:[\w.+-])*\{\{volatile\}\})+(?-u:[\w.+-])*)"#)
    });
    if !masked.contains(MASK) {
        return serde_json::from_str(&masked).unwrap_or(Value::String(masked));
    }
    let json = KEY_OR_MASK.replace_all(&masked, |found: &Captures| match (found.get(2), found.get(3)) {
        // Masked keys are alike, and each must keep its entry.
        (Some(colon), _) if found[1].contains(MASK) => format!("{}{KEY_NUMBER}{}\":", &found[1], colon.start()),
        (_, Some(bare)) => format!("\"{}\"", bare.as_str()),
        _ => found[0].to_owned(),
    });
    serde_json::from_str(&json).map_or(Value::String(masked), with_masked_keys_in_order)
}

/// Entries whose keys are masked come last, in the order of their values, and are numbered from 1.
fn with_masked_keys_in_order(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(with_masked_keys_in_order).collect(),
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(key, field)| (key, with_masked_keys_in_order(field)));
            let (mut masked, plain): (Vec<_>, Vec<_>) = fields.partition(|(key, _)| key.contains(MASK));
            masked.iter_mut().for_each(|(key, _)| key.truncate(key.find(KEY_NUMBER).unwrap_or(key.len())));
            masked.sort_by_cached_key(|(key, field)| format!("{key}{field}"));
            let numbered =
                masked.into_iter().zip(1..).map(|((key, field), n)| (format!("{key}{KEY_NUMBER}{n}"), field));
            plain.into_iter().chain(numbered).collect()
        }
        other => other,
    }
}

/// Of the value that `rest` starts with. A string's quotes are left out, since a model repeats only what they hold.
fn value_span(rest: &str, has_quoted_key: bool, end_of_value: &Regex) -> Range<usize> {
    // A value that has gone missing is a change.
    let first_word = rest.split(|letter: char| !letter.is_ascii_alphanumeric()).next();
    if matches!(first_word, Some("null" | "undefined" | "None" | "NaN")) {
        return 0..0;
    }
    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
    let may_be_json = has_quoted_key || rest.starts_with('"');
    if may_be_json && matches!(values.next(), Some(Ok(_))) {
        let end = values.byte_offset();
        return if rest.starts_with('"') { 1..end - 1 } else { 0..end };
    }
    if let Some(length) = rest.strip_prefix('\'').and_then(|inner| inner.find(['\'', '\n'])) {
        return 1..length + 1;
    }
    // What is not JSON after a quoted key is a mask, or is cut off.
    if has_quoted_key {
        return 0..0;
    }
    let value = &rest[..end_of_value.find(rest).map_or(rest.len(), |end| end.start())];
    0..unopened_bracket(value).unwrap_or(value.len())
}

fn unopened_bracket(text: &str) -> Option<usize> {
    let mut depth = 0;
    text.find(|letter| {
        depth += i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter));
        depth < 0
    })
}

fn first_difference(before: &str, after: &str) -> Option<usize> {
    let shared = before.bytes().zip(after.bytes()).take_while(|(old, new)| old == new).count();
    (before != after).then(|| after.floor_char_boundary(shared))
}

/// The name of the last field that starts on the last line of `text`.
fn last_key(text: &str) -> Option<&str> {
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| fixed(r#"["']([\w -]+)["'] ?:|(?:^|[,;|{(])[ \t*-]*(\p{L}[\w -]*)\**:[\s*]|(\w+)="#));
    let found = KEY.captures_iter(text.rsplit('\n').next()?).last()?;
    Some(found.get(1).or(found.get(2)).or(found.get(3))?.as_str())
}

fn line(rules: &[VolatileRule]) -> String {
    let items: Vec<_> = rules.iter().map(ToString::to_string).collect();
    format!("volatile: [{}]", items.join(", "))
}

#[cfg(test)]
mod tests;
