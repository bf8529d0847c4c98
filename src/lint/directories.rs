//! What the Claude and ChatGPT directories require of a tool. docs/check.md names the sources.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::record::{Finding, Tool};
use crate::support::schema::referenced;
use crate::support::text;

const MAX_NAMES_CHARS: usize = 200;
const CHATGPT_HINTS: [&str; 3] = ["readOnlyHint", "destructiveHint", "openWorldHint"];
const WRITING_METHODS: [&str; 4] = ["POST", "PUT", "PATCH", "DELETE"];

/// Only plain orders: a description may well say when its tool is of use.
static ORDER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?i)\b(?:you must (?:always |first )?(?:call|use)|always (?:call|use) this",
        r"|ignore (?:all |any )?(?:previous|prior|other|system) instructions)\b"
    );
    Regex::new(pattern).expect("a fixed pattern")
});

pub fn findings(tools: &[Tool]) -> Vec<Finding> {
    let mut findings = Vec::from_iter(claude_annotations(tools));
    findings.extend(chatgpt_annotations(tools));
    for tool in tools {
        findings.extend(reads_and_writes(tool));
        findings.extend(gives_orders(tool));
    }
    findings
}

fn claude_annotations(tools: &[Tool]) -> Option<Finding> {
    let has_title = |tool: &Tool| annotation(tool, "title").as_str().is_some_and(|title| !title.trim().is_empty());
    let has_hint = |tool: &Tool| tool.is_read_only() || annotation(tool, "destructiveHint").is_boolean();
    let gaps = [
        lacking(tools, "annotations.title", has_title),
        lacking(tools, "readOnlyHint: true or destructiveHint", has_hint),
    ];
    let has_title_elsewhere = tools.iter().any(|tool| !has_title(tool) && tool.extras.contains_key("title"));
    let fix = if has_title_elsewhere {
        "To be listed, set these on every tool. Repeat a tool's own title in its annotations."
    } else {
        "To be listed, set these on every tool."
    };
    missing_annotations("claude-directory-annotations", "Claude", &gaps, fix)
}

fn chatgpt_annotations(tools: &[Tool]) -> Option<Finding> {
    let gaps = CHATGPT_HINTS.map(|hint| lacking(tools, hint, |tool| annotation(tool, hint).is_boolean()));
    let fix = "To be listed, set each of these to true or false on every tool, even where MCP has a default.";
    missing_annotations("chatgpt-directory-annotations", "ChatGPT", &gaps, fix)
}

/// One finding for the whole server, since many servers are never submitted.
fn missing_annotations(id: &str, directory: &str, gaps: &[Option<String>], fix: &str) -> Option<Finding> {
    let gaps: Vec<_> = gaps.iter().flatten().map(String::as_str).collect();
    if gaps.is_empty() {
        return None;
    }
    let message = format!("The {directory} directory requires {}.", gaps.join("; "));
    Some(Finding::advice(id, "tools", message, fix))
}

fn lacking(tools: &[Tool], what: &str, has_it: impl Fn(&Tool) -> bool) -> Option<String> {
    let names: Vec<_> = tools.iter().filter(|tool| !has_it(tool)).map(|tool| tool.name.as_str()).collect();
    let place = match names.len() {
        0 => return None,
        number if number > 1 && number == tools.len() => "every tool".to_owned(),
        _ => text::excerpt(&names.join(", "), MAX_NAMES_CHARS),
    };
    Some(format!("{what} (missing in {place})"))
}

fn annotation<'a>(tool: &'a Tool, key: &str) -> &'a Value {
    &tool.annotations.as_ref().unwrap_or(&Value::Null)[key]
}

fn reads_and_writes(tool: &Tool) -> Option<Finding> {
    let schema = &tool.input_schema;
    for (name, argument) in schema["properties"].as_object()? {
        // Pydantic puts an Enum behind a reference.
        let argument = referenced(argument, schema).unwrap_or(argument);
        let choices: Vec<_> = argument["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let offers = |method: &str| choices.iter().any(|choice| choice.eq_ignore_ascii_case(method));
        if !tool.is_read_only() && offers("GET") && WRITING_METHODS.into_iter().any(offers) {
            let message = format!("With {name}, one tool both reads and writes, which the Claude directory refuses.");
            let fix = "To be listed, split it into a tool that reads and one that writes.";
            return Some(Finding::advice("claude-directory-read-write", &tool.name, message, fix));
        }
    }
    None
}

fn gives_orders(tool: &Tool) -> Option<Finding> {
    let order = ORDER.find(&tool.description)?.as_str();
    let message =
        format!("Its description gives the model an order (\"{order}\"), which the Claude directory refuses.");
    let fix = "To be listed, say what the tool does and what it needs, and not how the model must behave.";
    Some(Finding::advice("claude-directory-orders", &tool.name, message, fix))
}
