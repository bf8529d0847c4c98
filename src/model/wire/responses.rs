//! OpenAI Responses.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::call::{Call, CallPointers, WireTool};
use super::parts::{self, SCHEMA_NAME, joined_text, list, object_with, tokens};
use crate::model::message::{CallResult, Message, Reply, Stop};
use crate::record::Usage;

const NATIVE_KEY: &str = "responses";
const CALL_POINTERS: CallPointers = CallPointers { id: "/call_id", name: "/name", arguments: "/arguments" };

pub fn tools(tools: Vec<WireTool>) -> Value {
    let mut listed = Vec::new();
    for WireTool { mut fields, schema } in tools {
        fields["type"] = "function".into();
        fields["parameters"] = schema;
        // Without this, Responses tries strict mode, which makes every optional argument required.
        fields["strict"] = false.into();
        listed.push(fields);
    }
    object_with("tools", listed)
}

pub fn write(call: &Call) -> Value {
    let mut input = Vec::new();
    for message in call.messages {
        match message {
            Message::User(text) => input.push(json!({ "role": "user", "content": text })),
            Message::Assistant(reply) => input.extend(assistant_items(call, reply)),
            Message::Results(results) => input.extend(results.iter().map(|result| result_item(call, result))),
        }
    }
    remove_repeated_ids(&mut input);
    // Responses keeps every conversation unless it is told not to.
    let mut body = json!({ "store": false });
    body["input"] = input.into();
    if !call.system.is_empty() {
        body["instructions"] = call.system.into();
    }
    if let Some(limit) = call.settings.max_tokens {
        body["max_output_tokens"] = limit.into();
    }
    if let Some(level) = call.settings.reasoning {
        body["reasoning"]["effort"] = level.name().into();
    }
    if let Some(schema) = call.schema {
        let format = json!({ "type": "json_schema", "name": SCHEMA_NAME, "strict": true, "schema": schema });
        body["text"] = object_with("format", format);
    }
    body
}

fn assistant_items(call: &Call, reply: &Reply) -> Vec<Value> {
    if let Some(native) = reply.native_in(NATIVE_KEY) {
        return list(native).to_vec();
    }
    let mut items = Vec::new();
    if let Some(text) = reply.rebuilt_text() {
        items.push(json!({ "role": "assistant", "content": text }));
    }
    for requested in &reply.calls {
        items.push(json!({
            "type": "function_call",
            "call_id": requested.id,
            "name": call.wire_name(&requested.tool),
            "arguments": call.wire_arguments(requested),
        }));
    }
    items
}

fn result_item(call: &Call, result: &CallResult) -> Value {
    let mut item = json!({ "type": "function_call_output", "call_id": result.id });
    let images = call.images(result);
    if images.is_empty() {
        item["output"] = result.marked_text().into();
        return item;
    }
    let mut parts = vec![json!({ "type": "input_text", "text": result.marked_text() })];
    for image in images {
        let url = format!("data:{};base64,{}", image.mime_type, image.base64);
        parts.push(json!({ "type": "input_image", "image_url": url }));
    }
    item["output"] = parts.into();
    item
}

pub fn read(body: &mut Value, call: &Call) -> Option<Reply> {
    let mut items = std::mem::take(body.get_mut("output")?.as_array_mut()?);
    let mut calls = Vec::new();
    for item in items.iter_mut().filter(|item| item["type"] == "function_call") {
        calls.push(call.read_and_repair(item, &CALL_POINTERS, &calls));
    }
    let text = message_text(&items, "output_text", "text");
    let refusal = message_text(&items, "refusal", "refusal");
    let reasoning = reasoning_text(&items);
    remove_empty_reasoning(&mut items);
    Some(Reply {
        text: text + &refusal,
        reasoning,
        calls,
        stop: if refusal.is_empty() { stop(body) } else { Stop::Refused },
        usage: usage(&body["usage"]),
        native: object_with(NATIVE_KEY, items),
        ..Reply::default()
    })
}

/// The `field` of the messages' parts of type `kind`. Commentary counts only where there is no final answer.
fn message_text(items: &[Value], kind: &str, field: &str) -> String {
    let has_final_answer = items.iter().any(|item| item["phase"] == "final_answer");
    let mut texts = Vec::new();
    for message in items.iter().filter(|item| item["type"] == "message") {
        if has_final_answer && message["phase"] == "commentary" {
            continue;
        }
        let text = joined_text(list(&message["content"]), kind, field);
        if !text.is_empty() {
            texts.push(text);
        }
    }
    texts.join("\n\n")
}

fn reasoning_text(items: &[Value]) -> String {
    let mut texts = Vec::new();
    for item in items.iter().filter(|item| item["type"] == "reasoning") {
        let parts = list(&item["summary"]).iter().chain(list(&item["content"]));
        texts.extend(parts.filter_map(|part| part["text"].as_str()));
    }
    texts.join("\n\n")
}

/// Nothing is stored, so reasoning that came without its content cannot be sent back; nor can the ids tied to it.
fn remove_empty_reasoning(items: &mut Vec<Value>) {
    if !items.iter().any(is_empty_reasoning) {
        return;
    }
    items.retain(|item| !is_empty_reasoning(item));
    for fields in items.iter_mut().filter_map(Value::as_object_mut) {
        fields.shift_remove("id");
    }
}

/// An item's own id may be repeated along with that of its call, and an item needs none.
fn remove_repeated_ids(items: &mut [Value]) {
    let mut seen = HashSet::new();
    for fields in items.iter_mut().filter_map(Value::as_object_mut) {
        if fields.get("id").is_some_and(|id| !seen.insert(id.to_string())) {
            fields.shift_remove("id");
        }
    }
}

fn is_empty_reasoning(item: &Value) -> bool {
    item["type"] == "reasoning" && !item["encrypted_content"].is_string() && list(&item["content"]).is_empty()
}

fn stop(body: &Value) -> Stop {
    match parts::stop(&body["incomplete_details"]["reason"]) {
        Stop::Done => parts::stop(&body["status"]),
        incomplete => incomplete,
    }
}

fn usage(counts: &Value) -> Usage {
    let details = &counts["input_tokens_details"];
    Usage {
        input: tokens(&counts["input_tokens"]),
        output: tokens(&counts["output_tokens"]),
        cache_read: tokens(&details["cached_tokens"]),
        cache_write: tokens(&details["cache_write_tokens"]),
    }
}
