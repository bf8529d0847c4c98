//! The choice between the wire formats.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::call::{Call, Toolset, WireTool};
use super::{chat, messages, object, responses};
use crate::model::failure::{Cause, Failure};
use crate::model::message::Reply;
use crate::model::naming::{self, Names};
use crate::model::{arguments, extra_body, schema};
use crate::record::{Catalog, Tool};
use crate::suite::Api;
use crate::support::inlining::with_references_inlined;

/// For each tool. A local model's context is small.
const MAX_INLINED_BYTES: usize = 32 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Format {
    Http(Api),
    /// An AI SDK object of this specification version.
    Object(u8),
}

/// How models of one format differ in the tools that they take.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ToolStyle {
    pub renames_arguments: bool,
    pub inlines_references: bool,
    /// Chat Completions' tools say `strict: false`.
    pub with_strict: bool,
}

impl Format {
    pub(super) fn toolset(self, catalog: &Catalog, style: ToolStyle) -> Toolset {
        let names = Names::new(naming::TOOL, catalog.names());
        let mut arguments = HashMap::new();
        let mut tools = Vec::new();
        for tool in &catalog.tools {
            let mut wire = wire_tool(tool, &names);
            if style.inlines_references {
                wire.schema = with_references_inlined(&wire.schema, MAX_INLINED_BYTES);
            }
            let argument_names = arguments::names_in(&wire.schema);
            if style.renames_arguments && !argument_names.changes_nothing() {
                arguments::rename_in_schema(&mut wire.schema, &argument_names);
                arguments.insert(tool.name.clone(), argument_names);
            }
            tools.push(wire);
        }
        let fields = match self {
            Self::Http(Api::Responses) => responses::tools(tools),
            Self::Http(Api::Messages) => messages::tools(tools),
            Self::Http(Api::Chat) => chat::tools(tools, style.with_strict),
            Self::Object(version) => object::tools(tools, version),
        };
        Toolset { names, arguments, count: catalog.tools.len(), json: fields.to_string() }
    }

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
        extra_body::merge(&mut body, &call.settings.extra_body);
        let mut json = serde_json::to_string(&body).unwrap_or_default();
        // The tools are already text, so the two objects are joined as text: `{a}` and `{b}` become `{a,b}`.
        if let Some(tool_fields) = call.tools.json.strip_prefix('{') {
            json.pop();
            json.push(',');
            json.push_str(tool_fields);
        }
        json
    }

    pub fn read(self, mut body: Value, call: &Call) -> Result<Reply, Failure> {
        let reply = match self {
            Self::Http(Api::Responses) => responses::read(&mut body, call),
            Self::Http(Api::Messages) => messages::read(&mut body, call),
            Self::Http(Api::Chat) => chat::read(&mut body, call),
            Self::Object(version) => object::read(&mut body, call, version),
        };
        reply.ok_or_else(|| Failure::new(Cause::Transient, format!("the reply holds no message: {body}")))
    }
}

fn wire_tool(tool: &Tool, names: &Names) -> WireTool {
    let mut fields = json!({ "name": names.wire(&tool.name) });
    if !tool.description.is_empty() {
        fields["description"] = tool.description.as_str().into();
    }
    WireTool { fields, schema: schema::repair(&tool.input_schema).schema }
}
