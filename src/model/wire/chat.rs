//! Chat Completions, as OpenAI and the servers that follow it speak it.

use serde_json::{Map, Value, json};

use super::call::{Call, CallPointers, WireTool};
use super::parts::{self, SCHEMA_NAME, cache_mark, joined_text, list, object_with, text_part, tokens};
use crate::model::message::{CallResult, Message, Reply, RequestedCall, Stop};
use crate::record::Usage;

const NATIVE_KEY: &str = "chat";
const CALL_POINTERS: CallPointers =
    CallPointers { id: "/id", name: "/function/name", arguments: "/function/arguments" };

pub fn tools(tools: Vec<WireTool>, with_strict: bool) -> Value {
    let mut listed = Vec::new();
    for WireTool { mut fields, schema } in tools {
        fields["parameters"] = schema;
        // A gateway that passes the call on to Responses would otherwise make every optional argument required.
        if with_strict {
            fields["strict"] = false.into();
        }
        listed.push(json!({ "type": "function", "function": fields }));
    }
    object_with("tools", listed)
}

pub fn write(call: &Call) -> Value {
    let mut messages = Vec::new();
    if !call.system.is_empty() {
        messages.push(system_message(call));
    }
    for message in call.messages {
        match message {
            Message::User(text) => messages.push(json!({ "role": "user", "content": text })),
            Message::Assistant(reply) => messages.push(assistant_message(call, reply)),
            Message::Results(results) => messages.extend(results.iter().map(result_message)),
        }
    }
    let mut body = object_with("messages", messages);
    if let Some(limit) = call.settings.max_tokens {
        // OpenAI's reasoning models refuse the old name, and many compatible servers know no other.
        let key = match call.settings.provider.as_str() {
            "openai" | "azure" => "max_completion_tokens",
            _ => "max_tokens",
        };
        body[key] = limit.into();
    }
    match call.settings.reasoning {
        Some(level) if call.settings.provider == "openrouter" => {
            body["reasoning"]["effort"] = level.name().into();
            // Otherwise it may choose a provider that ignores the level.
            body["provider"]["require_parameters"] = true.into();
        }
        Some(level) => body["reasoning_effort"] = level.name().into(),
        None => {}
    }
    if let Some(schema) = call.schema {
        let format = json!({ "name": SCHEMA_NAME, "strict": true, "schema": schema });
        body["response_format"] = json!({ "type": "json_schema", "json_schema": format });
    }
    body
}

fn system_message(call: &Call) -> Value {
    // OpenRouter passes the mark on to Anthropic, which caches nothing unasked.
    if call.settings.provider == "openrouter" && call.settings.name.starts_with("anthropic/") {
        let mut part = text_part(call.system);
        part["cache_control"] = cache_mark();
        return json!({ "role": "system", "content": [part] });
    }
    json!({ "role": "system", "content": call.system })
}

fn assistant_message(call: &Call, reply: &Reply) -> Value {
    if let Some(native) = reply.native_in(NATIVE_KEY) {
        return native.clone();
    }
    let mut message = json!({ "role": "assistant", "content": reply.rebuilt_text() });
    if !reply.calls.is_empty() {
        message["tool_calls"] = reply.calls.iter().map(|requested| tool_call(call, requested)).collect();
    }
    message
}

fn tool_call(call: &Call, requested: &RequestedCall) -> Value {
    let function = json!({ "name": call.wire_name(&requested.tool), "arguments": call.wire_arguments(requested) });
    json!({ "id": requested.id, "type": "function", "function": function })
}

fn result_message(result: &CallResult) -> Value {
    json!({ "role": "tool", "tool_call_id": result.id, "content": result.marked_text() })
}

pub fn read(body: &mut Value, call: &Call) -> Option<Reply> {
    let may_lack_message = explains_missing_message(&body["choices"][0]["finish_reason"]);
    // Unknown fields are kept: Gemini's thought signatures and OpenRouter's reasoning details are in them.
    let mut fields = match body.pointer_mut("/choices/0/message") {
        Some(Value::Object(fields)) => std::mem::take(fields),
        _ if may_lack_message => Map::new(),
        _ => return None,
    };
    fields.retain(|key, value| key == "content" || !is_null_or_empty_list(value));
    let mut message = Value::Object(fields);
    message["role"] = "assistant".into();

    let mut calls = Vec::new();
    if let Some(Value::Array(parts)) = message.get_mut("tool_calls") {
        for part in parts {
            calls.push(call.read_and_repair(part, &CALL_POINTERS, &calls));
        }
    }
    let text = match &message["content"] {
        Value::String(text) => text.clone(),
        parts => joined_text(list(parts), "text", "text"),
    };
    let refusal = message["refusal"].as_str().unwrap_or_default();
    let reasoning = message["reasoning_content"].as_str().or(message["reasoning"].as_str());
    let stop = if refusal.is_empty() { parts::stop(&body["choices"][0]["finish_reason"]) } else { Stop::Refused };
    Some(Reply {
        text: text + refusal,
        reasoning: reasoning.unwrap_or_default().into(),
        calls,
        stop,
        usage: usage(&body["usage"]),
        native: object_with(NATIVE_KEY, message),
        ..Reply::default()
    })
}

/// Gemini sends no message where a filter or the token limit left nothing of it. Its
/// `function_call_filter: MALFORMED_FUNCTION_CALL` is no filter's doing, and another attempt may work.
fn explains_missing_message(finish_reason: &Value) -> bool {
    let is_malformed = finish_reason.as_str().is_some_and(|reason| reason.contains("MALFORMED"));
    matches!(parts::stop(finish_reason), Stop::Refused | Stop::Length) && !is_malformed
}

fn is_null_or_empty_list(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty)
}

fn usage(counts: &Value) -> Usage {
    let input = tokens(&counts["prompt_tokens"]);
    // Some servers count thinking only in the total.
    let rest_of_total = tokens(&counts["total_tokens"]).saturating_sub(input);
    let details = &counts["prompt_tokens_details"];
    Usage {
        input,
        output: tokens(&counts["completion_tokens"]).max(rest_of_total),
        cache_read: tokens(&details["cached_tokens"]),
        cache_write: tokens(&details["cache_write_tokens"]),
    }
}
