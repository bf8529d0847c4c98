//! Anthropic Messages.

use serde_json::{Value, json};

use super::format::Call;
use super::parts::{self, cache_mark, text_part, texts, tokens, with};
use crate::model::message::{CallResult, Message, Reply, RequestedCall};
use crate::record::Usage;

const NATIVE: &str = "messages";
/// The API requires a limit, and thinking counts against it. Above about 21,000 Anthropic asks for streaming.
const DEFAULT_MAX_TOKENS: u32 = 16_000;

pub fn tools(tools: impl Iterator<Item = (Value, Value)>) -> Value {
    let mut tools: Vec<_> = tools.map(|(tool, schema)| with(tool, [("input_schema", schema)])).collect();
    if let Some(last) = tools.last_mut() {
        last["cache_control"] = cache_mark();
    }
    json!({ "tools": tools })
}

pub fn write(call: &Call) -> Value {
    let turn = |role: &str, content: Value| with(json!({ "role": role }), [("content", content)]);
    let turns = call.messages.iter().enumerate().map(|(index, message)| match message {
        Message::User(text) => turn("user", text.as_str().into()),
        Message::Assistant(reply) => {
            turn("assistant", reply.native_in(NATIVE).cloned().unwrap_or_else(|| rebuilt(call, reply)))
        }
        Message::Results(results) => {
            let mut blocks: Vec<_> = results.iter().map(|result| result_block(call, result)).collect();
            // Writing to the cache costs extra, so only a tool loop, which is likely to read it, asks for that.
            if let Some(last) = blocks.last_mut().filter(|_| index + 1 == call.messages.len()) {
                last["cache_control"] = cache_mark();
            }
            turn("user", blocks.into())
        }
    });
    let max_tokens = call.settings.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS);
    let mut body = with(json!({ "max_tokens": max_tokens }), [("messages", turns.collect())]);
    if !call.system.trim().is_empty() {
        body["system"] = json!([with(text_part(call.system), [("cache_control", cache_mark())])]);
    }
    if let Some(schema) = call.schema {
        body["output_config"] = json!({ "format": { "type": "json_schema", "schema": schema } });
    }
    body
}

fn rebuilt(call: &Call, reply: &Reply) -> Value {
    let block = |asked: &RequestedCall| json!({ "type": "tool_use", "id": asked.id, "name": call.wire_name(&asked.tool), "input": asked.input() });
    reply.rebuilt_text().map(text_part).into_iter().chain(reply.calls.iter().map(block)).collect()
}

fn result_block(call: &Call, result: &CallResult) -> Value {
    let images = call.images(result).map(|image| {
        json!({ "type": "image", "source": { "type": "base64", "media_type": image.mime_type, "data": image.base64 } })
    });
    // A blank text block is refused, and so is an error with no content.
    let text = if result.text.trim().is_empty() { result.is_error.then_some("Error") } else { Some(&*result.text) };
    let content: Vec<_> = text.map(text_part).into_iter().chain(images).collect();
    let mut block = json!({ "type": "tool_result", "tool_use_id": result.id });
    if !content.is_empty() {
        block["content"] = content.into();
    }
    if result.is_error {
        block["is_error"] = true.into();
    }
    block
}

pub fn read(answer: &mut Value, call: &Call) -> Option<Reply> {
    let mut blocks = std::mem::take(answer.get_mut("content")?.as_array_mut()?);
    // After this stop reason, Anthropic says not to run the calls.
    let calls_are_void = answer["stop_reason"] == "schema_enforcement_failed";
    blocks.retain(|block| match block["type"].as_str() {
        Some("text") => block["text"].as_str().is_some_and(|text| !text.trim().is_empty()),
        Some("tool_use") => !calls_are_void,
        _ => true,
    });
    let mut calls = Vec::new();
    for block in blocks.iter_mut().filter(|block| block["type"] == "tool_use") {
        let asked = call.take_call(block, ["/id", "/name", "/input"], calls.len());
        block["input"] = asked.input();
        calls.push(asked);
    }
    let count = |name: &str| tokens(&answer["usage"][name]);
    let (cache_read, cache_write) = (count("cache_read_input_tokens"), count("cache_creation_input_tokens"));
    let input = count("input_tokens").saturating_add(cache_read).saturating_add(cache_write);
    let (text, reasoning) =
        (texts(&blocks, "text", "text").collect(), texts(&blocks, "thinking", "thinking").collect());
    Some(Reply {
        text,
        reasoning,
        calls,
        stop: parts::stop(&answer["stop_reason"]),
        usage: Usage { input, output: count("output_tokens"), cache_read, cache_write },
        native: with(Value::Null, [(NATIVE, blocks.into())]),
        ..Reply::default()
    })
}
