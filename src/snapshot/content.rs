//! Brings a result into the form that a snapshot keeps: no secret, no value of this one trial, no order of keys.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Number, Value};

use super::file::Contents;
use crate::mcp::text_of_blob;
use crate::record::{Image, ToolResult, digest};
use crate::suite::{Eval, Variables};
use crate::support::environment::Environment;
use crate::support::redact::Redact;
use crate::support::secrets::{Secrets, mark};
use crate::support::varying::{DISTINCTIVE_LENGTH, replace_words};

/// A shorter value may occur by chance, so it stays in the result and is noted beside it. So does any number.
const REPLACED_LENGTH: usize = 2 * DISTINCTIVE_LENGTH;

/// The values that belong to one trial, by path.
pub struct TrialValues {
    /// Each with its placeholder.
    replaced: Vec<(String, String)>,
    pub kept: BTreeMap<String, String>,
    /// For every path, the text that stands for it where its value is replaced.
    pub placeholders: BTreeMap<String, String>,
}

impl TrialValues {
    /// Of a saved result, only what the eval refers to. The rest, such as an order's total, must stay under test.
    pub fn of(eval: &Eval, variables: &Variables, environment: &Environment) -> Self {
        let mut values = variables.leaves();
        let is_built_in = |path: &str| path == "workspace" || path == "trial";
        if !values.keys().all(|path| is_built_in(path)) {
            let used = paths_in(eval);
            let is_used = |path: &str| used.iter().any(|start| format!("{path}.").starts_with(start));
            values.retain(|path, _| is_built_in(path) || is_used(path));
        }
        if environment.cwd.parent().is_some() {
            values.insert("cwd".into(), environment.cwd.to_string_lossy().into_owned());
        }
        values.retain(|_, value| !value.is_empty() && environment.secrets.redact(value) == *value);

        let placeholders: BTreeMap<_, _> =
            values.keys().map(|path| (path.clone(), format!("{{{{{path}}}}}"))).collect();
        let long = values.extract_if(.., |_, value| value.len() >= REPLACED_LENGTH && value.parse::<Number>().is_err());
        let replaced = long.map(|(path, value)| (value, placeholders[&path].clone())).collect();
        Self { replaced, kept: values, placeholders }
    }

    fn hide(&self, text: &str) -> String {
        let pairs = self.replaced.iter().map(|(value, placeholder)| (value.as_str(), placeholder.as_str()));
        // A secret's variable may have another name on another machine.
        replace_words(&mark::without_names(text), pairs)
    }

    fn hide_in_json(&self, value: Value) -> Value {
        match value {
            Value::Array(items) => items.into_iter().map(|item| self.hide_in_json(item)).collect(),
            Value::Object(fields) => {
                let fields = fields.into_iter().map(|(key, field)| (self.hide(&key), self.hide_in_json(field)));
                let mut fields: Vec<_> = fields.collect();
                fields.sort_by(|(one, _), (other, _)| one.cmp(other));
                fields.into_iter().collect()
            }
            Value::String(text) => self.hide(&text).into(),
            other => other,
        }
    }

    /// For a live result, and for a stored one, which may hold what was not known as a secret then.
    pub fn hidden_in(&self, mut result: ToolResult, secrets: &Secrets) -> ToolResult {
        result.redact(secrets);
        result.text = match result.json_text() {
            Some(json) => format!("{:#}", self.hide_in_json(json)),
            None => self.hide(&result.text.replace("\r\n", "\n")),
        };
        result.structured = result.structured.map(|json| self.hide_in_json(json));
        result
    }
}

/// The path of each placeholder in the eval, with a dot after it.
fn paths_in(eval: &Eval) -> Vec<String> {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\{\{\s*([^{}\s"]+)\s*\}\}"#).expect("a fixed pattern"));
    let json = serde_json::json!(eval).to_string();
    PLACEHOLDER.captures_iter(&json).map(|found| found[1].replace('[', ".").replace(']', "") + ".").collect()
}

/// Of a live result. Its `images` are the digests of all its binary content.
pub fn contents_of(result: &ToolResult) -> Contents {
    let mut contents = Contents { result: ToolResult { images: Vec::new(), ..result.clone() }, ..Contents::default() };
    if let Some(raw) = &result.raw {
        add_blocks(raw, &mut contents);
        // The text was then made of the structured content, which not every client does.
        if has_no_blocks(raw) {
            contents.result.text.clear();
        }
    }
    contents
}

/// For `ToolResult::other_content`, so that a baseline sees as much of a live result as a snapshot does.
pub fn other_content(result: &ToolResult) -> String {
    let Some(raw) = &result.raw else { return String::new() };
    let mut contents = Contents::default();
    add_blocks(raw, &mut contents);
    let mut lines: Vec<_> = contents.resources.lines().map(|resource| format!("resource: {resource}")).collect();
    let binaries = contents.result.images.iter().filter(|binary| !binary.is_common_format());
    lines.extend(binaries.map(|binary| format!("binary: {} {}", binary.mime_type, binary.base64)));
    lines.extend(has_no_blocks(raw).then(|| "content: []".to_owned()));
    lines.join("\n")
}

fn has_no_blocks(raw: &Value) -> bool {
    raw["content"].as_array().is_some_and(Vec::is_empty)
}

/// Images, audio and resources, wherever a reply holds them.
fn add_blocks(raw: &Value, contents: &mut Contents) {
    let mime_type = raw["mimeType"].as_str().unwrap_or_default();
    // A blob of text is in the result's text, where it can be masked.
    if let Some(data) = raw["data"].as_str().or(raw["blob"].as_str().filter(|_| text_of_blob(raw).is_none())) {
        contents.result.images.push(Image { mime_type: mime_type.into(), base64: digest(data) });
    }
    if let Some(uri) = raw["uri"].as_str() {
        contents.resources += format!("{uri} {mime_type}").trim_end();
        contents.resources.push('\n');
    }
    for key in ["content", "contents", "messages", "resource"] {
        match raw.get(key) {
            Some(Value::Array(blocks)) => blocks.iter().for_each(|block| add_blocks(block, contents)),
            Some(block) => add_blocks(block, contents),
            None => {}
        }
    }
}
