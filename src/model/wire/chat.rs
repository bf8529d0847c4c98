//! Chat Completions, as OpenAI and the servers that follow it speak it.

use serde_json::{Value, json};

use super::format::Call;
use super::parts::{self, SCHEMA_NAME, cache_mark, list, text_part, texts, tokens, with};
use crate::model::message::{Message, Reply, RequestedCall, Stop};
use crate::record::Usage;

const NATIVE: &str = "chat";

pub fn tools(tools: impl Iterator<Item = (Value, Value)>) -> Value {
    let tool = |(tool, schema)| json!({ "type": "function", "function": with(tool, [("parameters", schema)]) });
    json!({ "tools": tools.map(tool).collect::<Value>() })
}

pub fn write(call: &Call) -> Value {
    let settings = call.settings;
    let mut messages = Vec::new();
    if !call.system.is_empty() {
        // OpenRouter passes the mark on to Anthropic, which caches nothing unasked.
        let content = match settings.provider == "openrouter" && settings.name.starts_with("anthropic/") {
            true => json!([with(text_part(call.system), [("cache_control", cache_mark())])]),
            false => call.system.into(),
        };
        messages.push(json!({ "role": "system", "content": content }));
    }
    for message in call.messages {
        match message {
            Message::User(text) => messages.push(json!({ "role": "user", "content": text })),
            Message::Assistant(reply) => {
                messages.push(reply.native_in(NATIVE).cloned().unwrap_or_else(|| rebuilt(call, reply)));
            }
            Message::Results(results) => messages.extend(
                results.iter().map(|it| json!({ "role": "tool", "tool_call_id": it.id, "content": it.marked_text() })),
            ),
        }
    }
    let mut body = with(Value::Null, [("messages", messages.into())]);
    if let Some(limit) = settings.max_tokens {
        // OpenAI's reasoning models refuse the old name, and many compatible servers know no other.
        let is_openai = matches!(settings.provider.as_str(), "openai" | "azure");
        body[if is_openai { "max_completion_tokens" } else { "max_tokens" }] = limit.into();
    }
    if let Some(schema) = call.schema {
        let format = json!({ "name": SCHEMA_NAME, "strict": true, "schema": schema });
        body["response_format"] = json!({ "type": "json_schema", "json_schema": format });
    }
    body
}

fn rebuilt(call: &Call, reply: &Reply) -> Value {
    let tool_call = |asked: &RequestedCall| {
        let function = json!({ "name": call.wire_name(&asked.tool), "arguments": asked.sound_arguments() });
        json!({ "id": asked.id, "type": "function", "function": function })
    };
    let mut message = json!({ "role": "assistant", "content": reply.rebuilt_text() });
    if !reply.calls.is_empty() {
        message["tool_calls"] = reply.calls.iter().map(tool_call).collect();
    }
    message
}

pub fn read(answer: &mut Value, call: &Call) -> Option<Reply> {
    // Unknown fields are kept: Gemini's thought signatures and OpenRouter's reasoning details travel in them.
    let mut fields = std::mem::take(answer.pointer_mut("/choices/0/message")?.as_object_mut()?);
    fields.retain(|key, value| key == "content" || !(value.is_null() || value.as_array().is_some_and(Vec::is_empty)));
    let mut message = with(fields.into(), [("role", "assistant".into())]);
    let mut calls = Vec::new();
    for part in message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten() {
        calls.push(call.take_call(part, ["/id", "/function/name", "/function/arguments"], calls.len()));
    }
    let text = match &message["content"] {
        Value::String(text) => text.clone(),
        parts => texts(list(parts), "text", "text").collect(),
    };
    let refusal = message["refusal"].as_str().unwrap_or_default();
    let reasoning = message["reasoning_content"].as_str().or(message["reasoning"].as_str()).unwrap_or_default().into();
    let (usage, cached) = (&answer["usage"], &answer["usage"]["prompt_tokens_details"]);
    let input = tokens(&usage["prompt_tokens"]);
    Some(Reply {
        stop: if refusal.is_empty() { parts::stop(&answer["choices"][0]["finish_reason"]) } else { Stop::Refused },
        text: text + refusal,
        reasoning,
        calls,
        usage: Usage {
            input,
            // Some servers count thinking only in the total.
            output: tokens(&usage["completion_tokens"]).max(tokens(&usage["total_tokens"]).saturating_sub(input)),
            cache_read: tokens(&cached["cached_tokens"]),
            cache_write: tokens(&cached["cache_write_tokens"]),
        },
        native: with(Value::Null, [(NATIVE, message)]),
        ..Reply::default()
    })
}
