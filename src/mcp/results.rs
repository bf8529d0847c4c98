//! Results as plain text and images, and the ways in which they are off-spec.
//!
//! Binary content stands as a short note, never as base64. Off-spec is what the TypeScript SDK's client throws on.

use std::sync::Arc;

use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use base64::prelude::Engine;
use serde_json::{Value, json};

use crate::record::{Image, ToolResult};

/// The formats that model providers take, and how each begins in base64.
const IMAGE_TYPES: [(&str, &str); 4] =
    [("image/png", "iVBORw"), ("image/jpeg", "/9j/"), ("image/gif", "R0lGOD"), ("image/webp", "UklGR")];
const TOOL_RESULT_FIELDS: [&str; 5] = ["content", "structuredContent", "isError", "_meta", "resultType"];
const UNPADDED_BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

pub struct ReadResult {
    pub result: ToolResult,
    /// The first way in which it is off-spec, even if clients let that through.
    pub flaw: Option<&'static str>,
}

pub fn read_tool_result(mut raw: Value) -> ReadResult {
    let mut reader = Reader::default();
    let whole = if is_one_text(&raw) { None } else { Some(Arc::new(raw.clone())) };
    let is_error = raw["isError"] == true || raw["isError"] == "true";
    reader.require(raw.get("isError").is_none_or(Value::is_boolean), "isError is not true or false");
    let structured = match take(&mut raw, "structuredContent") {
        Value::Null => None,
        value => Some(value),
    };
    match take(&mut raw, "content") {
        Value::Array(blocks) => reader.add_blocks(blocks),
        Value::Null if structured.is_some() => {}
        Value::Null => reader.add_result_without_content(raw),
        content => {
            reader.note_flaw("content is not an array");
            reader.add_block(content);
        }
    }
    if !reader.has_text
        && let Some(structured) = &structured
    {
        reader.parts.retain(|part| !part.is_empty());
        reader.parts.push(structured.to_string());
    }
    let ReadResult { result, flaw } = reader.finish();
    ReadResult { result: ToolResult { structured, is_error, raw: whole, ..result }, flaw }
}

/// The usual result, which `as_sent` can make again without a copy of it.
fn is_one_text(raw: &Value) -> bool {
    let Some([Value::Object(block)]) = raw["content"].as_array().map(Vec::as_slice) else { return false };
    let has_text = block.get("text").and_then(Value::as_str).is_some_and(|text| !text.is_empty());
    has_text && block.len() == 2 && raw["content"][0]["type"] == "text" && raw.get("_meta").is_none()
}

/// A tool's result in the protocol's form.
pub fn as_sent(result: &ToolResult) -> Value {
    if let Some(raw) = &result.raw {
        return Value::clone(raw);
    }
    let mut sent = json!({ "content": [{ "type": "text", "text": result.text }] });
    if let Some(structured) = &result.structured {
        sent["structuredContent"] = structured.clone();
    }
    if result.is_error {
        sent["isError"] = true.into();
    }
    sent
}

pub fn read_resource_result(mut raw: Value) -> ReadResult {
    let mut reader = Reader { raw: Some(Arc::new(raw.clone())), ..Reader::default() };
    for resource in reader.take_list(&mut raw, "contents") {
        reader.add_resource(resource);
    }
    reader.finish()
}

pub fn read_prompt_result(mut raw: Value) -> ReadResult {
    let mut reader = Reader { raw: Some(Arc::new(raw.clone())), ..Reader::default() };
    reader.require(raw.get("description").is_none_or(Value::is_string), "description is not a string");
    for mut message in reader.take_list(&mut raw, "messages") {
        let has_role = matches!(message["role"].as_str(), Some("user" | "assistant"));
        reader.require(has_role, "a message's role is not user or assistant");
        match take(&mut message, "content") {
            Value::Array(blocks) => {
                reader.note_flaw("a message's content is a list, not one block");
                reader.add_blocks(blocks);
            }
            block => reader.add_block(block),
        }
    }
    reader.finish()
}

#[derive(Default)]
struct Reader {
    raw: Option<Arc<Value>>,
    parts: Vec<String>,
    images: Vec<Image>,
    has_text: bool,
    flaw: Option<&'static str>,
    /// It has the `toolResult` of the protocol's first draft, which clients still let through.
    is_legacy: bool,
}

impl Reader {
    fn finish(mut self) -> ReadResult {
        // One part may be many megabytes, which joining would copy.
        let text = if self.parts.len() == 1 { self.parts.remove(0) } else { self.parts.join("\n") };
        let mut result = ToolResult { text, images: self.images, raw: self.raw, ..ToolResult::default() };
        if !self.is_legacy {
            result.flaw = self.flaw.map(|flaw| format!("an off-spec result: {flaw}"));
            result.is_off_spec = self.flaw.is_some();
        }
        ReadResult { result, flaw: self.flaw }
    }

    fn take_list(&mut self, result: &mut Value, field: &str) -> Vec<Value> {
        let Value::Array(items) = take(result, field) else {
            self.note_flaw("its list of contents or messages is missing");
            return Vec::new();
        };
        items
    }

    /// The `toolResult` of the protocol's first draft, or a handler's own return value.
    fn add_result_without_content(&mut self, mut result: Value) {
        if let Value::Object(fields) = &mut result {
            fields.retain(|name, _| !TOOL_RESULT_FIELDS.contains(&name.as_str()));
            if fields.is_empty() {
                return;
            }
        }
        self.note_flaw("it has no content array");
        match take(&mut result, "toolResult") {
            Value::Null => self.add_text(result),
            legacy => {
                self.is_legacy = true;
                self.add_text(legacy);
            }
        }
    }

    fn add_blocks(&mut self, blocks: Vec<Value>) {
        for block in blocks {
            self.add_block(block);
        }
    }

    fn add_block(&mut self, mut block: Value) {
        let kind = block["type"].as_str().unwrap_or_default().to_owned();
        match kind.as_str() {
            "text" => {
                self.require(block["text"].is_string(), "a text block's text is not a string");
                self.add_text(take(&mut block, "text"));
            }
            "image" | "audio" => {
                let has_fields = block["mimeType"].is_string() && block["data"].is_string();
                self.require(has_fields, "an image or audio block lacks data or mimeType");
                self.require(decode_base64(&block["data"]).is_some(), "an image or audio block's data is not base64");
                self.add_binary(&kind, &block["mimeType"], &block["data"]);
            }
            "resource" => self.add_resource(take(&mut block, "resource")),
            "resource_link" => self.add_resource_link(&block),
            _ => {
                self.note_flaw("a content block is of no known type");
                match take(&mut block, "text") {
                    Value::Null if block.is_object() => self.parts.push(format!("[content of unknown type {kind:?}]")),
                    Value::Null => self.add_text(block),
                    text => self.add_text(text),
                }
            }
        }
    }

    fn add_resource_link(&mut self, link: &Value) {
        self.require(link["uri"].is_string() && link["name"].is_string(), "a resource link lacks uri or name");
        let fields = ["uri", "name", "mimeType", "description"];
        let facts: Vec<&str> = fields.iter().filter_map(|field| link[field].as_str()).collect();
        self.parts.push(format!("[resource link: {}]", facts.join(", ")));
    }

    fn add_resource(&mut self, mut resource: Value) {
        let text = take(&mut resource, "text");
        let blob = decode_base64(&resource["blob"]);
        self.require(resource["uri"].is_string(), "a resource has no uri");
        self.require(text.is_string() || blob.is_some(), "a resource has neither text nor a blob in base64");
        self.require(resource.get("mimeType").is_none_or(Value::is_string), "a resource's mimeType is not a string");

        if !text.is_null() {
            self.add_text(text);
        } else if let Some(decoded) = text_of_blob(&resource) {
            self.add_text(decoded.into());
        } else {
            let name = format!("resource {}", resource["uri"].as_str().unwrap_or_default());
            self.add_binary(name.trim_end(), &resource["mimeType"], &resource["blob"]);
        }
    }

    fn add_text(&mut self, value: Value) {
        let text = match value {
            Value::Null => return,
            Value::String(text) => text,
            other => other.to_string(),
        };
        self.has_text |= !text.is_empty();
        self.parts.push(text);
    }

    fn add_binary(&mut self, name: &str, mime_type: &Value, data: &Value) {
        let base64 = without_data_url_prefix(data.as_str().unwrap_or_default());
        let declared = mime_type.as_str().unwrap_or("unknown type");
        let is_image = name == "image" || declared.starts_with("image/");
        let image_type = if is_image { supported_image_type(declared, base64) } else { None };
        let kilobytes = (base64.len() * 3 / 4).div_ceil(1024);
        self.parts.push(format!("[{name}: {}, {kilobytes} KB]", image_type.unwrap_or(declared)));
        if let Some(mime_type) = image_type {
            self.images.push(Image { mime_type: mime_type.into(), base64: base64.split_ascii_whitespace().collect() });
        }
    }

    fn require(&mut self, is_met: bool, flaw: &'static str) {
        if !is_met {
            self.note_flaw(flaw);
        }
    }

    fn note_flaw(&mut self, flaw: &'static str) {
        self.flaw.get_or_insert(flaw);
    }
}

/// Anthropic refuses an image whose bytes and declared type disagree, so the bytes decide.
fn supported_image_type(declared: &str, base64: &str) -> Option<&'static str> {
    if base64.is_empty() {
        return None;
    }
    let by_bytes = IMAGE_TYPES.iter().find(|(_, start)| base64.starts_with(start));
    let by_declaration = IMAGE_TYPES.iter().find(|(mime_type, _)| *mime_type == declared);
    by_bytes.or(by_declaration).map(|(mime_type, _)| *mime_type)
}

fn without_data_url_prefix(data: &str) -> &str {
    match data.split_once(',') {
        Some((prefix, base64)) if prefix.starts_with("data:") => base64,
        _ => data,
    }
}

pub fn text_of_blob(resource: &Value) -> Option<String> {
    resource["mimeType"].as_str().filter(|mime_type| is_text_type(mime_type))?;
    String::from_utf8(decode_base64(&resource["blob"])?).ok()
}

fn is_text_type(mime_type: &str) -> bool {
    let without_parameters = mime_type.split(';').next().unwrap_or_default();
    let essence = without_parameters.trim().to_ascii_lowercase();
    let format = essence.rsplit(['/', '+', '-']).next().unwrap_or_default();
    essence.starts_with("text/") || ["json", "ndjson", "yaml", "xml", "toml", "javascript", "sql"].contains(&format)
}

/// As JavaScript's `atob` does, which the SDK tests with: white space is skipped, and padding is whole or absent.
fn decode_base64(value: &Value) -> Option<Vec<u8>> {
    let compact: String = value.as_str()?.split_ascii_whitespace().collect();
    let mut digits = compact.as_str();
    if digits.len().is_multiple_of(4) {
        digits = digits.strip_suffix("==").or(digits.strip_suffix('=')).unwrap_or(digits);
    }
    UNPADDED_BASE64.decode(digits).ok()
}

/// Unlike indexing, this takes any value.
fn take(value: &mut Value, field: &str) -> Value {
    value.get_mut(field).map(Value::take).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn any_result() -> impl Strategy<Value = Value> {
        let words = "content|contents|messages|type|text|image|resource|resource_link|data|blob|isError|toolResult";
        let leaf = prop_oneof![Just(Value::Null), any::<i8>().prop_map(Value::from), words.prop_map(Value::from)];
        leaf.prop_recursive(4, 40, 4, move |inner| {
            let object = prop::collection::vec((words, inner.clone()), 0..5).prop_map(Value::from_iter);
            prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Value::from), object]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_result_of_any_shape_is_read_and_holds_no_empty_image(result in any_result()) {
            for read in [read_tool_result, read_resource_result, read_prompt_result] {
                let images = read(result.clone()).result.images;
                prop_assert!(images.iter().all(|image| !image.base64.is_empty()));
            }
        }
    }
}
