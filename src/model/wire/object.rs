//! The options and results of `doGenerate`, for versions 1 to 4 of the AI SDK's language model specification.

use serde_json::{Value, json};

use super::format::Call;
use super::parts::{self, SCHEMA_NAME, cache_mark, list, text_part, texts, tokens, with};
use crate::model::message::{CallResult, Message, Reply, RequestedCall};
use crate::record::{Image, Usage};

fn native_key(version: u8) -> String {
    format!("ai-sdk-v{version}")
}

/// Where a tool call has its arguments.
fn arguments_key(version: u8) -> &'static str {
    if version == 1 { "args" } else { "input" }
}

pub fn tools(tools: impl Iterator<Item = (Value, Value)>, version: u8) -> Value {
    let tools = tools.map(|(tool, schema)| match version {
        1 => with(tool, [("type", "function".into()), ("parameters", schema)]),
        2 => with(tool, [("type", "function".into()), ("inputSchema", schema)]),
        _ => with(tool, [("type", "function".into()), ("inputSchema", schema), ("strict", false.into())]),
    });
    let tools: Value = tools.collect();
    if version == 1 { json!({ "mode": { "type": "regular", "tools": tools } }) } else { json!({ "tools": tools }) }
}

pub fn write(call: &Call, version: u8) -> Value {
    let turn = |role: &str, content: Value| with(json!({ "role": role }), [("content", content)]);
    let system = (!call.system.is_empty()).then(|| turn("system", call.system.into()));
    let turns = call.messages.iter().map(|message| match message {
        Message::User(text) => turn("user", json!([text_part(text)])),
        Message::Assistant(reply) => {
            let native = reply.native_in(&native_key(version)).cloned();
            turn("assistant", native.unwrap_or_else(|| rebuilt(call, reply, version)))
        }
        Message::Results(results) => turn("tool", results.iter().map(|it| result_part(call, it, version)).collect()),
    });
    let mut prompt: Vec<_> = system.into_iter().chain(turns).collect();
    if call.settings.provider.contains("anthropic") {
        let last = prompt.len().saturating_sub(1);
        for (index, message) in prompt.iter_mut().enumerate() {
            if message["role"] == "system" || (message["role"] == "tool" && index == last) {
                let key = if version == 1 { "providerMetadata" } else { "providerOptions" };
                message[key] = json!({ "anthropic": { "cacheControl": cache_mark() } });
            }
        }
    }
    let options = with(Value::Null, [("prompt", prompt.into())]);
    let shaped = |kind: &str, schema: &Value| json!({ "type": kind, "name": SCHEMA_NAME, "schema": schema });
    match (version, call.schema) {
        (1, schema) => {
            let options = with(options, [("inputFormat", "messages".into())]);
            let mode = schema.map_or_else(|| json!({ "type": "regular" }), |schema| shaped("object-json", schema));
            if call.tools.is_empty() { with(options, [("mode", mode)]) } else { options }
        }
        (_, Some(schema)) => with(options, [("responseFormat", shaped("json", schema))]),
        (_, None) => options,
    }
}

fn rebuilt(call: &Call, reply: &Reply, version: u8) -> Value {
    let part = |asked: &RequestedCall| {
        let part = json!({ "type": "tool-call", "toolCallId": asked.id, "toolName": call.wire_name(&asked.tool) });
        with(part, [(arguments_key(version), asked.input())])
    };
    reply.rebuilt_text().map(text_part).into_iter().chain(reply.calls.iter().map(part)).collect()
}

/// Other providers turn a result with an image into JSON text, base64 and all. Version 1 has a field of its own for
/// images, which those providers ignore.
fn takes_images(provider: &str, version: u8) -> bool {
    let is_known = provider.ends_with(".responses") || provider.starts_with("google") || provider == "amazon-bedrock";
    version == 1 || provider.contains("anthropic") || (version >= 3 && is_known)
}

fn result_part(call: &Call, result: &CallResult, version: u8) -> Value {
    let image_part = |Image { mime_type, base64 }: &Image| match version {
        1 => json!({ "type": "image", "data": base64, "mimeType": mime_type }),
        2 => json!({ "type": "media", "data": base64, "mediaType": mime_type }),
        3 => json!({ "type": "image-data", "data": base64, "mediaType": mime_type }),
        _ => json!({ "type": "file", "data": { "type": "data", "data": base64 }, "mediaType": mime_type }),
    };
    let text = result.marked_text();
    let mut images = call.images(result).filter(|_| takes_images(&call.settings.provider, version)).peekable();
    let content =
        images.peek().is_some().then(|| [text_part(&text)].into_iter().chain(images.map(image_part)).collect());
    let part = json!({ "type": "tool-result", "toolCallId": result.id, "toolName": call.wire_name(&result.tool) });
    let output = |kind: &str, value: Value| [("output", with(json!({ "type": kind }), [("value", value)]))];
    match (version, content) {
        (1, None) => with(part, [("result", text.into()), ("isError", result.is_error.into())]),
        (1, Some(content)) => {
            with(part, [("result", text.into()), ("isError", result.is_error.into()), ("content", content)])
        }
        (_, None) => with(part, output(if result.is_error { "error-text" } else { "text" }, text.into())),
        (_, Some(content)) => with(part, output("content", content)),
    }
}

pub fn read(result: &mut Value, call: &Call, version: u8) -> Option<Reply> {
    let mut content = match version {
        1 => result.is_object().then(|| content_of_v1(result))?,
        _ => std::mem::take(result.get_mut("content")?.as_array_mut()?),
    };
    content.retain(|part| match part["type"].as_str() {
        // Anthropic refuses an empty text, but Gemini may hang a signature on one.
        Some("text") => part["text"] != "" || part["providerMetadata"].is_object(),
        Some("tool-call") => part["providerExecuted"] != true,
        kind => matches!(kind, Some("reasoning" | "redacted-reasoning" | "custom")),
    });
    let (mut calls, key) = (Vec::new(), arguments_key(version));
    for part in &mut content {
        if part["type"] == "tool-call" {
            let asked = call.take_call(part, ["/toolCallId", "/toolName", &format!("/{key}")], calls.len());
            part[key] = asked.input();
            calls.push(asked);
        }
        // Signatures come as metadata and go back as options.
        if let Some(metadata) = part.as_object_mut().and_then(|fields| fields.shift_remove("providerMetadata")) {
            part["providerOptions"] = metadata;
        }
    }
    let structured = result["structuredOutputText"].as_str().filter(|_| call.schema.is_some());
    let text = structured.map_or_else(|| texts(&content, "text", "text").collect(), Into::into);
    let reasoning = texts(&content, "reasoning", "text").collect();
    Some(Reply {
        text,
        reasoning,
        calls,
        stop: parts::stop(result["finishReason"].get("unified").unwrap_or(&result["finishReason"])),
        usage: usage(result, version),
        native: with(Value::Null, [(&native_key(version), content.into())]),
        ..Reply::default()
    })
}

/// The parts of a version 1 result, as a prompt holds them.
fn content_of_v1(result: &Value) -> Vec<Value> {
    let retyped = |part: &Value, kind: &str| part.is_object().then(|| with(part.clone(), [("type", kind.into())]));
    let thought = result["reasoning"].as_str().map(|text| json!({ "type": "reasoning", "text": text }));
    let thoughts = list(&result["reasoning"])
        .iter()
        .filter_map(|part| retyped(part, if part["type"] == "redacted" { "redacted-reasoning" } else { "reasoning" }));
    let calls = list(&result["toolCalls"]).iter().filter_map(|part| retyped(part, "tool-call"));
    thought.into_iter().chain(thoughts).chain(result["text"].as_str().map(text_part)).chain(calls).collect()
}

fn usage(result: &Value, version: u8) -> Usage {
    let (counts, metadata) = (&result["usage"], &result["providerMetadata"]);
    let anthropic = &metadata["anthropic"];
    let cache_write = tokens(&anthropic["cacheCreationInputTokens"]);
    let (input, output, cache_read) = match version {
        1 => {
            let cached =
                tokens(&anthropic["cacheReadInputTokens"]).max(tokens(&metadata["openai"]["cachedPromptTokens"]));
            (tokens(&counts["promptTokens"]), tokens(&counts["completionTokens"]), cached)
        }
        2 => {
            let input = tokens(&counts["inputTokens"]);
            let output = tokens(&counts["outputTokens"]).max(tokens(&counts["totalTokens"]).saturating_sub(input));
            (input, output, tokens(&counts["cachedInputTokens"]))
        }
        _ => {
            let input = |name: &str| tokens(&counts["inputTokens"][name]);
            let output = tokens(&counts["outputTokens"]["total"]);
            return Usage {
                input: input("total"),
                output,
                cache_read: input("cacheRead"),
                cache_write: input("cacheWrite"),
            };
        }
    };
    // Before version 3, Anthropic's provider left cached tokens out of the input.
    let uncounted = if anthropic.is_object() { cache_read.saturating_add(cache_write) } else { 0 };
    Usage { input: input.saturating_add(uncounted), output, cache_read, cache_write }
}
