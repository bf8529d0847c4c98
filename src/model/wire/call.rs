//! What every wire format is given.

use std::borrow::Cow;

use serde_json::Value;

use crate::model::message::{CallResult, Message, RequestedCall};
use crate::model::naming::ToolNames;
use crate::record::Image;

/// Anthropic's limit.
const MAX_IMAGE_BYTES: usize = 5 * 1024 * 1024;

pub struct Call<'a> {
    pub settings: &'a Settings,
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a Toolset,
    pub schema: Option<&'a Value>,
    pub with_images: bool,
}

pub struct Settings {
    /// An object's is whole, such as `openai.responses`.
    pub provider: String,
    pub name: String,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
}

/// A tool list, renamed, repaired and serialised once for all calls.
#[derive(Default)]
pub struct Toolset {
    pub(super) names: ToolNames,
    pub(super) count: usize,
    /// The JSON object that holds the request's fields for tools; empty where there are none.
    pub(super) json: String,
}

/// A tool, renamed and repaired.
pub(super) struct WireTool {
    /// The name and the description, which every format writes alike.
    pub fields: Value,
    pub schema: Value,
}

/// Where a format has the parts of a tool call, as JSON pointers.
pub(super) struct CallPointers {
    pub id: &'static str,
    pub name: &'static str,
    pub arguments: &'static str,
}

impl Toolset {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.json.is_empty()
    }
}

impl Call<'_> {
    /// The result's text already notes each image, so the model learns of those that are left out.
    pub(super) fn images<'a>(&self, result: &'a CallResult) -> Vec<&'a Image> {
        if !self.with_images {
            return Vec::new();
        }
        result.images.iter().filter(|image| image.is_common_format() && image.base64.len() <= MAX_IMAGE_BYTES).collect()
    }

    pub(super) fn wire_name<'a>(&'a self, tool: &'a str) -> Cow<'a, str> {
        self.tools.names.wire(tool)
    }

    /// Reads the tool call in `part`, and repairs `part` so that it can be sent back: providers refuse their own
    /// models' mistakes in an earlier message. `index` is the call's place in its reply.
    pub(super) fn read_and_repair(&self, part: &mut Value, pointers: &CallPointers, index: usize) -> RequestedCall {
        let mut requested = RequestedCall {
            id: text_at(part, pointers.id),
            tool: self.tools.names.real(&text_at(part, pointers.name)).into(),
            arguments: text_at(part, pointers.arguments),
        };
        if requested.id.is_empty() {
            requested.id = format!("call_{}_{index}", self.messages.len());
        }
        set_text_at(part, pointers.id, &requested.id);
        set_text_at(part, pointers.name, &self.wire_name(&requested.tool));
        set_text_at(part, pointers.arguments, requested.valid_arguments());
        requested
    }
}

fn text_at(part: &Value, pointer: &str) -> String {
    match part.pointer(pointer) {
        Some(Value::String(text)) => text.clone(),
        None | Some(Value::Null) => String::new(),
        Some(other) => other.to_string(),
    }
}

fn set_text_at(part: &mut Value, pointer: &str, text: &str) {
    if let Some((parent, key)) = pointer.rsplit_once('/')
        && let Some(Value::Object(fields)) = part.pointer_mut(parent)
    {
        fields.insert(key.into(), text.into());
    }
}
