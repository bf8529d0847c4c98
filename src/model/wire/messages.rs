//! Anthropic Messages.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::call::{Call, CallPointers, WireTool};
use super::parts::{self, cache_mark, joined_text, object_with, text_part, tokens, turn};
use crate::model::message::{CallResult, Message, Reply};
use crate::record::{Image, Usage};
use crate::suite::Reasoning;

const NATIVE_KEY: &str = "messages";
const CALL_POINTERS: CallPointers = CallPointers { id: "/id", name: "/name", arguments: "/input" };
/// The API requires a limit, and thinking counts against it. Above about 21,000 Anthropic asks for streaming.
const DEFAULT_MAX_TOKENS: u32 = 16_000;

pub fn tools(tools: Vec<WireTool>) -> Value {
    let mut listed = Vec::new();
    for WireTool { mut fields, schema } in tools {
        fields["input_schema"] = schema;
        listed.push(fields);
    }
    cache_through_last(&mut listed);
    object_with("tools", listed)
}

pub fn write(call: &Call) -> Value {
    let mut turns = Vec::new();
    for (index, message) in call.messages.iter().enumerate() {
        match message {
            Message::User(text) => turns.push(turn("user", text.as_str())),
            Message::Assistant(reply) => turns.push(turn("assistant", assistant_blocks(call, reply))),
            Message::Results(results) => {
                let mut blocks: Vec<_> = results.iter().map(|result| result_block(call, result)).collect();
                // Writing to the cache costs extra, so only a tool loop, which is likely to read it, asks for that.
                if index + 1 == call.messages.len() {
                    cache_through_last(&mut blocks);
                }
                turns.push(turn("user", blocks));
            }
        }
    }
    let mut body = json!({ "max_tokens": call.settings.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS) });
    body["messages"] = turns.into();
    if !call.system.trim().is_empty() {
        let mut blocks = vec![text_part(call.system)];
        cache_through_last(&mut blocks);
        body["system"] = blocks.into();
    }
    if let Some(schema) = call.schema {
        body["output_config"] = json!({ "format": { "type": "json_schema", "schema": schema } });
    }
    if let Some(level) = call.settings.reasoning {
        add_thinking(&mut body, level, &call.settings.name);
    }
    body
}

fn add_thinking(body: &mut Value, level: Reasoning, model: &str) {
    if level == Reasoning::None {
        body["thinking"] = json!({ "type": "disabled" });
    } else if let Some(budget) = thinking_budget(level).filter(|_| takes_only_a_budget(model)) {
        body["thinking"] = json!({ "type": "enabled", "budget_tokens": budget });
    } else {
        body["thinking"] = json!({ "type": "adaptive" });
        body["output_config"]["effort"] = level.name().into();
    }
}

/// From Anthropic's minimum to what leaves room for an answer in `DEFAULT_MAX_TOKENS`.
fn thinking_budget(level: Reasoning) -> Option<u32> {
    match level {
        Reasoning::Minimal => Some(1024),
        Reasoning::Low => Some(2048),
        Reasoning::Medium => Some(6000),
        Reasoning::High => Some(12_000),
        Reasoning::None | Reasoning::Xhigh | Reasoning::Max => None,
    }
}

/// Adaptive thinking came with Claude 4.6 (the model list of @ai-sdk/anthropic 4.0.129).
fn takes_only_a_budget(model: &str) -> bool {
    static UP_TO_4_5: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)claude-(3|[a-z]+-4([-.][0-5])?($|[@:]|-[0-9]{8}|-[a-z]))").expect("a fixed pattern")
    });
    UP_TO_4_5.is_match(model)
}

fn cache_through_last(blocks: &mut [Value]) {
    if let Some(last) = blocks.last_mut() {
        last["cache_control"] = cache_mark();
    }
}

fn assistant_blocks(call: &Call, reply: &Reply) -> Value {
    if let Some(native) = reply.native_in(NATIVE_KEY) {
        return native.clone();
    }
    let mut blocks = Vec::new();
    if let Some(text) = reply.rebuilt_text() {
        blocks.push(text_part(text));
    }
    for requested in &reply.calls {
        let name = call.wire_name(&requested.tool);
        let input = call.wire_input(requested);
        blocks.push(json!({ "type": "tool_use", "id": requested.id, "name": name, "input": input }));
    }
    blocks.into()
}

fn result_block(call: &Call, result: &CallResult) -> Value {
    let mut content = Vec::new();
    // A blank text block is refused, and so is an error with no content.
    if !result.text.trim().is_empty() {
        content.push(text_part(&result.text));
    } else if result.is_error {
        content.push(text_part("Error"));
    }
    content.extend(call.images(result).into_iter().map(image_block));

    let mut block = json!({ "type": "tool_result", "tool_use_id": result.id });
    if !content.is_empty() {
        block["content"] = content.into();
    }
    if result.is_error {
        block["is_error"] = true.into();
    }
    block
}

fn image_block(image: &Image) -> Value {
    json!({ "type": "image", "source": { "type": "base64", "media_type": image.mime_type, "data": image.base64 } })
}

pub fn read(body: &mut Value, call: &Call) -> Option<Reply> {
    let mut blocks = std::mem::take(body.get_mut("content")?.as_array_mut()?);
    // After this stop reason, Anthropic says not to run the calls.
    let may_run_calls = body["stop_reason"] != "schema_enforcement_failed";
    blocks.retain(|block| match block["type"].as_str() {
        Some("text") => block["text"].as_str().is_some_and(|text| !text.trim().is_empty()),
        Some("tool_use") => may_run_calls,
        _ => true,
    });
    let mut calls = Vec::new();
    for block in blocks.iter_mut().filter(|block| block["type"] == "tool_use") {
        let requested = call.read_and_repair(block, &CALL_POINTERS, &calls);
        block["input"] = call.wire_input(&requested);
        calls.push(requested);
    }
    Some(Reply {
        text: joined_text(&blocks, "text", "text"),
        reasoning: joined_text(&blocks, "thinking", "thinking"),
        calls,
        stop: parts::stop(&body["stop_reason"]),
        usage: usage(&body["usage"]),
        native: object_with(NATIVE_KEY, blocks),
        ..Reply::default()
    })
}

fn usage(counts: &Value) -> Usage {
    let cache_read = tokens(&counts["cache_read_input_tokens"]);
    let cache_write = tokens(&counts["cache_creation_input_tokens"]);
    let input = tokens(&counts["input_tokens"]).saturating_add(cache_read).saturating_add(cache_write);
    Usage { input, output: tokens(&counts["output_tokens"]), cache_read, cache_write }
}
