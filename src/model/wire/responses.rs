//! OpenAI Responses.

use serde_json::{Value, json};

use super::format::Call;
use super::parts::{self, SCHEMA_NAME, list, texts, tokens, with};
use crate::model::message::{CallResult, Message, Reply, Stop};
use crate::record::Usage;

const NATIVE: &str = "responses";

pub fn tools(tools: impl Iterator<Item = (Value, Value)>) -> Value {
    // Without `strict: false` Responses tries strict mode, which makes every optional argument required.
    let tool =
        |(tool, schema)| with(tool, [("type", "function".into()), ("parameters", schema), ("strict", false.into())]);
    json!({ "tools": tools.map(tool).collect::<Value>() })
}

pub fn write(call: &Call) -> Value {
    let mut input = Vec::new();
    for message in call.messages {
        match message {
            Message::User(text) => input.push(json!({ "role": "user", "content": text })),
            Message::Assistant(reply) => match reply.native_in(NATIVE) {
                Some(items) => input.extend_from_slice(list(items)),
                None => {
                    input.extend(reply.rebuilt_text().map(|text| json!({ "role": "assistant", "content": text })));
                    input.extend(reply.calls.iter().map(|asked| {
                        let (name, arguments) = (call.wire_name(&asked.tool), asked.sound_arguments());
                        json!({ "type": "function_call", "call_id": asked.id, "name": name, "arguments": arguments })
                    }));
                }
            },
            Message::Results(results) => input.extend(results.iter().map(|result| output(call, result))),
        }
    }
    // Responses keeps every conversation unless it is told not to.
    let mut body = with(json!({ "store": false }), [("input", input.into())]);
    if !call.system.is_empty() {
        body["instructions"] = call.system.into();
    }
    if let Some(limit) = call.settings.max_tokens {
        body["max_output_tokens"] = limit.into();
    }
    if let Some(schema) = call.schema {
        body["text"] =
            json!({ "format": { "type": "json_schema", "name": SCHEMA_NAME, "strict": true, "schema": schema } });
    }
    body
}

fn output(call: &Call, result: &CallResult) -> Value {
    let mut output = Value::from(result.marked_text());
    let mut images = call.images(result).peekable();
    if images.peek().is_some() {
        let images = images.map(|image| {
            json!({ "type": "input_image", "image_url": format!("data:{};base64,{}", image.mime_type, image.base64) })
        });
        output = [json!({ "type": "input_text", "text": output })].into_iter().chain(images).collect();
    }
    with(json!({ "type": "function_call_output", "call_id": result.id }), [("output", output)])
}

pub fn read(answer: &mut Value, call: &Call) -> Option<Reply> {
    let mut items = std::mem::take(answer.get_mut("output")?.as_array_mut()?);
    let asked = items.iter_mut().filter(|item| item["type"] == "function_call").enumerate();
    let calls = asked.map(|(index, item)| call.take_call(item, ["/call_id", "/name", "/arguments"], index)).collect();

    let has_final = items.iter().any(|item| item["phase"] == "final_answer");
    let said = |kind, field| {
        let messages =
            items.iter().filter(|item| item["type"] == "message" && !(has_final && item["phase"] == "commentary"));
        let each = messages.map(|item| texts(list(&item["content"]), kind, field).collect::<String>());
        each.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
    };
    let (text, refusal) = (said("output_text", "text"), said("refusal", "refusal"));
    let thoughts = items.iter().filter(|item| item["type"] == "reasoning");
    let thoughts = thoughts.flat_map(|item| list(&item["summary"]).iter().chain(list(&item["content"])));
    let reasoning = thoughts.filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n\n");

    // Nothing is stored, so reasoning that came without its content cannot be sent back; nor can the ids tied to it.
    let is_hollow = |item: &Value| {
        item["type"] == "reasoning" && !item["encrypted_content"].is_string() && list(&item["content"]).is_empty()
    };
    if items.iter().any(is_hollow) {
        items.retain(|item| !is_hollow(item));
        items.iter_mut().filter_map(Value::as_object_mut).for_each(|item| drop(item.shift_remove("id")));
    }
    let (usage, cached) = (&answer["usage"], &answer["usage"]["input_tokens_details"]);
    let stop = match parts::stop(&answer["incomplete_details"]["reason"]) {
        _ if !refusal.is_empty() => Stop::Refused,
        Stop::Done => parts::stop(&answer["status"]),
        cut => cut,
    };
    Some(Reply {
        stop,
        text: text + &refusal,
        reasoning,
        calls,
        usage: Usage {
            input: tokens(&usage["input_tokens"]),
            output: tokens(&usage["output_tokens"]),
            cache_read: tokens(&cached["cached_tokens"]),
            cache_write: tokens(&cached["cache_write_tokens"]),
        },
        native: with(Value::Null, [(NATIVE, items.into())]),
        ..Reply::default()
    })
}
