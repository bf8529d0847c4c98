//! Results as plain text and images. Binary content stands as a short note, never as base64.

use serde_json::Value;

use crate::record::{Image, ToolResult};

/// The formats that model providers take, and how each begins in base64.
const IMAGE_TYPES: [(&str, &str); 4] =
    [("image/png", "iVBORw"), ("image/jpeg", "/9j/"), ("image/gif", "R0lGOD"), ("image/webp", "UklGR")];

#[derive(Default)]
pub struct Rendering {
    parts: Vec<String>,
    images: Vec<Image>,
    has_text: bool,
    /// The first way in which the result is off-spec.
    pub flaw: Option<&'static str>,
    /// It has the `toolResult` of the protocol's first draft, which clients still let through.
    pub is_legacy: bool,
}

impl Rendering {
    pub fn tool_result(&mut self, mut result: Value) -> ToolResult {
        let is_error = result["isError"] == true || result["isError"] == "true";
        if result.get("isError").is_some_and(|flag| !flag.is_boolean()) {
            self.flawed("isError is not true or false");
        }
        let structured = Some(take(&mut result, "structuredContent")).filter(|value| !value.is_null());
        match take(&mut result, "content") {
            Value::Array(blocks) => blocks.into_iter().for_each(|block| self.block(block)),
            Value::Null if structured.is_some() => {}
            Value::Null => self.bare(result),
            content => {
                self.flawed("content is not an array");
                self.block(content);
            }
        }
        if let Some(structured) = structured.as_ref().filter(|_| !self.has_text) {
            self.parts.retain(|part| !part.is_empty());
            self.parts.push(structured.to_string());
        }
        ToolResult { structured, is_error, ..self.finish() }
    }

    pub fn resource_result(&mut self, mut result: Value) -> ToolResult {
        self.list(&mut result, "contents").into_iter().for_each(|resource| self.resource(resource));
        self.finish()
    }

    pub fn prompt_result(&mut self, mut result: Value) -> ToolResult {
        for mut message in self.list(&mut result, "messages") {
            match take(&mut message, "content") {
                Value::Array(blocks) => blocks.into_iter().for_each(|block| self.block(block)),
                block => self.block(block),
            }
        }
        self.finish()
    }

    fn finish(&mut self) -> ToolResult {
        let mut parts = std::mem::take(&mut self.parts);
        let text = if parts.len() == 1 { parts.remove(0) } else { parts.join("\n") };
        ToolResult { text, images: std::mem::take(&mut self.images), ..ToolResult::default() }
    }

    fn list(&mut self, result: &mut Value, field: &str) -> Vec<Value> {
        let Value::Array(items) = take(result, field) else {
            self.flawed("its list of contents or messages is missing");
            return Vec::new();
        };
        items
    }

    /// A result with no content: the `toolResult` of the protocol's first draft, or a handler's own return value.
    fn bare(&mut self, mut result: Value) {
        if let Value::Object(fields) = &mut result {
            fields.retain(|name, _| {
                !["content", "structuredContent", "isError", "_meta", "resultType"].contains(&&**name)
            });
            if fields.is_empty() {
                return;
            }
        }
        self.flawed("it has no content array");
        match take(&mut result, "toolResult") {
            Value::Null => self.text(result),
            legacy => {
                self.is_legacy = true;
                self.text(legacy);
            }
        }
    }

    fn block(&mut self, mut block: Value) {
        let kind = block["type"].as_str().unwrap_or_default().to_owned();
        match kind.as_str() {
            "text" => {
                if !block["text"].is_string() {
                    self.flawed("a text block's text is not a string");
                }
                self.text(take(&mut block, "text"));
            }
            "image" | "audio" => {
                if !block["mimeType"].is_string() || !block["data"].is_string() {
                    self.flawed("an image or audio block lacks data or mimeType");
                }
                self.binary(&kind, &block["mimeType"], &block["data"]);
            }
            "resource" => self.resource(take(&mut block, "resource")),
            "resource_link" => {
                let facts = ["uri", "name", "mimeType", "description"].map(|field| block[field].as_str());
                self.parts
                    .push(format!("[resource link: {}]", facts.into_iter().flatten().collect::<Vec<_>>().join(", ")));
            }
            _ => {
                self.flawed("a content block is of no known type");
                match take(&mut block, "text") {
                    Value::Null if block.is_object() => self.parts.push(format!("[content of unknown type {kind:?}]")),
                    Value::Null => self.text(block),
                    text => self.text(text),
                }
            }
        }
    }

    fn resource(&mut self, mut resource: Value) {
        match take(&mut resource, "text") {
            Value::Null => {
                let name = format!("resource {}", resource["uri"].as_str().unwrap_or_default());
                self.binary(name.trim_end(), &resource["mimeType"], &resource["blob"]);
            }
            text => self.text(text),
        }
    }

    fn text(&mut self, value: Value) {
        let text = match value {
            Value::Null => return,
            Value::String(text) => text,
            other => other.to_string(),
        };
        self.has_text |= !text.is_empty();
        self.parts.push(text);
    }

    fn binary(&mut self, name: &str, mime_type: &Value, data: &Value) {
        let data = data.as_str().unwrap_or_default();
        let base64 = data.strip_prefix("data:").and_then(|url| url.split_once(',')).map_or(data, |(_, base64)| base64);
        let declared = mime_type.as_str().unwrap_or("unknown type");
        // Anthropic refuses an image whose bytes and declared type disagree, so the bytes decide.
        let is_picture = name == "image" || declared.starts_with("image/");
        let format = IMAGE_TYPES.iter().find(|(_, start)| is_picture && base64.starts_with(start));
        let format = format.or(IMAGE_TYPES.iter().find(|(known, _)| *known == declared && !base64.is_empty()));
        let mime_type = format.map_or(declared, |(known, _)| known);
        self.parts.push(format!("[{name}: {mime_type}, {} KB]", (base64.len() * 3 / 4).div_ceil(1024)));
        if format.is_some() {
            self.images.push(Image { mime_type: mime_type.into(), base64: base64.split_ascii_whitespace().collect() });
        }
    }

    fn flawed(&mut self, flaw: &'static str) {
        self.flaw.get_or_insert(flaw);
    }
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
        fn a_result_of_any_shape_is_rendered_and_holds_no_empty_image(result in any_result()) {
            for render in [Rendering::tool_result, Rendering::resource_result, Rendering::prompt_result] {
                let rendered = render(&mut Rendering::default(), result.clone());
                prop_assert!(rendered.images.iter().all(|image| !image.base64.is_empty()));
            }
        }
    }
}
