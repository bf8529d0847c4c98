//! What every wire format is given, and the choice between them.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::{chat, messages, object, responses};
use crate::model::failure::{Cause, Failure};
use crate::model::message::{CallResult, Message, Reply, RequestedCall};
use crate::model::naming::ToolNames;
use crate::model::schema;
use crate::record::{Catalog, Image};
use crate::suite::Api;

/// Anthropic's limit.
const MAX_IMAGE_BYTES: usize = 5 * 1024 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Format {
    Http(Api),
    /// An AI SDK object of this specification version.
    Object(u8),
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
    pub names: ToolNames,
    /// The JSON object that holds the request's fields for tools; empty where there are none.
    fields: String,
}

impl Toolset {
    pub fn new(catalog: &Catalog, format: Format) -> Self {
        let names = ToolNames::new(catalog.names());
        let tools = catalog.tools.iter().map(|tool| {
            let mut fields = json!({ "name": names.wire(&tool.name) });
            if !tool.description.is_empty() {
                fields["description"] = tool.description.as_str().into();
            }
            (fields, schema::repair(&tool.input_schema).schema)
        });
        let fields = match format {
            Format::Http(Api::Responses) => responses::tools(tools),
            Format::Http(Api::Messages) => messages::tools(tools),
            Format::Http(Api::Chat) => chat::tools(tools),
            Format::Object(version) => object::tools(tools, version),
        };
        Self { fields: fields.to_string(), names }
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }
}

pub struct Call<'a> {
    pub settings: &'a Settings,
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a Toolset,
    pub schema: Option<&'a Value>,
    pub with_images: bool,
}

impl Call<'_> {
    /// The result's text already notes each image, so those that are left out are not lost without trace.
    pub(super) fn images<'a>(&self, result: &'a CallResult) -> impl Iterator<Item = &'a Image> {
        let is_usable = |image: &&Image| image.is_common_format() && image.base64.len() <= MAX_IMAGE_BYTES;
        result.images.iter().filter(move |image| self.with_images && is_usable(image))
    }

    pub(super) fn wire_name<'a>(&'a self, tool: &'a str) -> Cow<'a, str> {
        self.tools.names.wire(tool)
    }

    /// Reads the tool call that `part` holds at the JSON pointers for its id, name and arguments. It also leaves
    /// `part` fit to be sent back, since providers refuse their own models' slips in an earlier message.
    pub(super) fn take_call(&self, part: &mut Value, [id, name, arguments]: [&str; 3], index: usize) -> RequestedCall {
        let text = |pointer: &str| match part.pointer(pointer) {
            Some(Value::String(text)) => text.clone(),
            None | Some(Value::Null) => String::new(),
            Some(other) => other.to_string(),
        };
        let mut call =
            RequestedCall { id: text(id), tool: self.tools.names.real(&text(name)).into(), arguments: text(arguments) };
        if call.id.is_empty() {
            call.id = format!("call_{}_{index}", self.messages.len());
        }
        for (pointer, value) in
            [(id, call.id.as_str()), (name, &self.wire_name(&call.tool)), (arguments, call.sound_arguments())]
        {
            if let Some((parent, key)) = pointer.rsplit_once('/')
                && let Some(Value::Object(fields)) = part.pointer_mut(parent)
            {
                fields.insert(key.into(), value.into());
            }
        }
        call
    }
}

impl Format {
    pub fn write(self, call: &Call) -> String {
        let mut body = match self {
            Self::Http(Api::Responses) => responses::write(call),
            Self::Http(Api::Messages) => messages::write(call),
            Self::Http(Api::Chat) => chat::write(call),
            Self::Object(version) => object::write(call, version),
        };
        if let Self::Http(_) = self {
            body["model"] = call.settings.name.as_str().into();
        }
        if let Some(temperature) = call.settings.temperature {
            body["temperature"] = temperature.into();
        }
        let mut json = serde_json::to_string(&body).unwrap_or_default();
        if let Some(tools) = call.tools.fields.strip_prefix('{') {
            json.pop();
            json.extend([",", tools]);
        }
        json
    }

    pub fn read(self, mut answer: Value, call: &Call) -> Result<Reply, Failure> {
        let reply = match self {
            Self::Http(Api::Responses) => responses::read(&mut answer, call),
            Self::Http(Api::Messages) => messages::read(&mut answer, call),
            Self::Http(Api::Chat) => chat::read(&mut answer, call),
            Self::Object(version) => object::read(&mut answer, call, version),
        };
        reply.ok_or_else(|| Failure::new(Cause::Transient, format!("the reply holds no message: {answer}")))
    }
}
