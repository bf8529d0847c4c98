//! What every wire format is given.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::{Map, Value, json};

use crate::model::arguments;
use crate::model::message::{CallResult, Message, RequestedCall};
use crate::model::naming::Names;
use crate::record::Image;
use crate::suite::Reasoning;

/// Anthropic's limit.
const MAX_IMAGE_BYTES: usize = 5 * 1024 * 1024;

#[derive(Clone, Copy)]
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
    pub reasoning: Option<Reasoning>,
    pub extra_body: Map<String, Value>,
}

impl Settings {
    /// On any host: OpenRouter, Bedrock and Vertex AI pass a request on to Anthropic's rules.
    pub fn is_claude(&self) -> bool {
        self.name.to_lowercase().contains("claude")
    }
}

/// A tool list, renamed, repaired and serialised once for all calls.
#[derive(Default)]
pub struct Toolset {
    pub(super) names: Names,
    /// By the real name of each tool that has renamed arguments.
    pub(super) arguments: HashMap<String, Names>,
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

    pub fn json(&self) -> &str {
        &self.json
    }

    /// A call as the model wrote it, under the server's own names.
    pub fn requested(&self, id: String, wire_name: &str, mut arguments: String) -> RequestedCall {
        let tool = self.names.real(wire_name).to_owned();
        if let Some(names) = self.arguments.get(&tool) {
            arguments = arguments::with_keys_renamed(&arguments, |key| names.real(key).to_owned());
        }
        RequestedCall { id, tool, arguments }
    }
}

impl Call<'_> {
    /// The result's text already notes each image, so the model learns of those that are left out.
    pub fn images<'a>(&self, result: &'a CallResult) -> Vec<&'a Image> {
        if !self.with_images {
            return Vec::new();
        }
        result.images.iter().filter(|image| image.is_common_format() && image.base64.len() <= MAX_IMAGE_BYTES).collect()
    }

    pub(super) fn wire_name<'a>(&'a self, tool: &'a str) -> Cow<'a, str> {
        self.tools.names.wire(tool)
    }

    /// The arguments as the model knows them, or an empty object where they are no JSON object.
    pub(super) fn wire_arguments<'a>(&self, requested: &'a RequestedCall) -> Cow<'a, str> {
        let valid = requested.valid_arguments();
        match self.tools.arguments.get(&requested.tool) {
            Some(names) => arguments::with_keys_renamed(valid, |key| names.known_wire(key).to_owned()).into(),
            None => valid.into(),
        }
    }

    pub(super) fn wire_input(&self, requested: &RequestedCall) -> Value {
        serde_json::from_str(&self.wire_arguments(requested)).unwrap_or_else(|_| json!({}))
    }

    /// Reads the tool call in `part`, and repairs `part` so that it can be sent back: providers refuse their own
    /// models' mistakes in an earlier message. `before` has the calls before it in its reply.
    pub(super) fn read_and_repair(
        &self,
        part: &mut Value,
        pointers: &CallPointers,
        before: &[RequestedCall],
    ) -> RequestedCall {
        let id = self.unique_id(text_at(part, pointers.id), before);
        let requested = self.tools.requested(id, &text_at(part, pointers.name), text_at(part, pointers.arguments));
        set_text_at(part, pointers.id, &requested.id);
        set_text_at(part, pointers.name, &self.wire_name(&requested.tool));
        set_text_at(part, pointers.arguments, &self.wire_arguments(&requested));
        requested
    }

    /// Some models give no id, or repeat one, which their provider then refuses (HKUDS/nanobot#4473).
    fn unique_id(&self, mut id: String, before: &[RequestedCall]) -> String {
        let earlier = self.messages.iter().flat_map(|message| match message {
            Message::Assistant(reply) => reply.calls.as_slice(),
            _ => &[],
        });
        let taken = earlier.chain(before);
        let mut number = before.len();
        while id.is_empty() || taken.clone().any(|other| other.id == id) {
            id = format!("call_{}_{number}", self.messages.len());
            number += 1;
        }
        id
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
