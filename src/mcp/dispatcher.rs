//! The tools behind a dispatcher: finding them, and checking the settings against what the server lists.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::protocol::error_text;
use super::results;
use super::rpc::{Rpc, RpcError};
use crate::record::{Dispatch, Fault, Finding, OTHER_ARGUMENTS, Result, Tool, ToolResult};
use crate::suite::{Dispatcher, HiddenTools};
use crate::support::files::{self, MEGABYTE};
use crate::support::{json_search, text};

const MAX_FILE_BYTES: u64 = 64 * MEGABYTE;
const MAX_HINTS: usize = 3;
const MAX_TOOLS: usize = 10_000;
const SCHEMA_KEYS: [&str; 4] = ["inputSchema", "input_schema", "parameters", "schema"];
const NEXT_PAGE_KEYS: [&str; 4] = ["nextCursor", "next_cursor", "hasMore", "has_more"];
const SHAPE: &str = r#"JSON such as [{ "name": "…", "description": "…", "inputSchema": {…} }]"#;

/// Marks the dispatcher and the searches among `tools`, and adds the hidden tools.
pub async fn add_hidden_tools(rpc: &Rpc, tools: &mut Vec<Tool>, timeout: Duration) -> Result<()> {
    let dispatcher = rpc.transport.target.dispatcher.as_ref();
    let undeclared =
        tools.iter().filter(|tool| dispatcher.is_none_or(|declared| !declared.tools().contains(&tool.name)));
    undeclared
        .filter_map(|tool| hint(tool, dispatcher))
        .take(MAX_HINTS)
        .for_each(|finding| rpc.transport.add_finding(finding));
    let Some(dispatcher) = dispatcher else { return Ok(()) };
    for name in dispatcher.tools() {
        mark_dispatcher(listed(tools, name, "tool")?, dispatcher)?;
    }
    if let HiddenTools::Call { tool, .. } = &dispatcher.catalog {
        listed(tools, tool, "catalog")?;
    }
    let mut hidden = read_catalog(rpc, &dispatcher.catalog, timeout).await?;
    // A search may rank them in another order each time.
    hidden.sort_by(|one, other| one.name.cmp(&other.name));
    for pair in hidden.windows(2).filter(|pair| pair[0].name == pair[1].name && pair[0] != pair[1]) {
        let message = "More than one hidden tool has this name. Only the first is used here.";
        rpc.transport.add_finding(Finding::advice(
            "duplicate-tool",
            &pair[0].name,
            message,
            "Give each tool its own name.",
        ));
    }
    let mut names: HashSet<_> = tools.iter().map(|tool| tool.name.clone()).collect();
    // A catalog need not tell of the inner tool that gives it.
    hidden.extend(
        dispatcher.catalog_tool().map(|name| hidden_tool(json!({ "name": name, "description": "Lists the tools." }))),
    );
    tools.extend(hidden.into_iter().filter(|tool| names.insert(tool.name.clone())));
    for search in dispatcher.search.iter().map(String::as_str).chain(dispatcher.catalog_tool()) {
        let tool = listed(tools, search, "search")?;
        if tool.dispatch.is_none() {
            tool.dispatch = Some(Dispatch::Search);
        } else if tool.is_hidden() {
            tool.dispatch = Some(Dispatch::HiddenSearch);
        }
    }
    Ok(())
}

fn mark_dispatcher(tool: &mut Tool, dispatcher: &Dispatcher) -> Result<()> {
    let Dispatcher { name, args, .. } = dispatcher;
    if name == args {
        return Err(Fault::suite(format!(
            "`dispatcher.name` and `dispatcher.args` are both {name}. Correct one of them."
        )));
    }
    let known: Vec<_> =
        tool.input_schema["properties"].as_object().into_iter().flat_map(|all| all.keys()).cloned().collect();
    for (key, argument) in [("name", name), ("args", args)] {
        let is_wildcard = key == "args" && argument == OTHER_ARGUMENTS;
        if !known.contains(argument) && !is_wildcard {
            return Err(Fault::suite(format!(
                "`dispatcher.{key}` is {argument}, and {} has no such argument. Use one of: {}.",
                tool.name,
                text::excerpt(&known.join(", "), 300)
            )));
        }
    }
    if matches!(tool.input_schema["properties"][name]["type"].as_str(), Some(kind) if kind != "string") {
        return Err(Fault::suite(format!(
            "`dispatcher.name` is {name}, which is no text in the schema of {}. Give the argument that names the inner tool.",
            tool.name
        )));
    }
    tool.dispatch = Some(Dispatch::Dispatcher {
        name: name.clone(),
        args: args.clone(),
        searches: dispatcher.is_search(&tool.name),
    });
    Ok(())
}

fn listed<'a>(tools: &'a mut [Tool], name: &str, key: &str) -> Result<&'a mut Tool> {
    let names = text::excerpt(&Vec::from_iter(tools.iter().map(|tool| tool.name.as_str())).join(", "), 300);
    let missing =
        || Fault::suite(format!("`dispatcher.{key}` names {name}, which the server does not list. It lists: {names}."));
    tools.iter_mut().find(|tool| tool.name == name).ok_or_else(missing)
}

async fn read_catalog(rpc: &Rpc, source: &HiddenTools, timeout: Duration) -> Result<Vec<Tool>> {
    let (source, result) = match source {
        HiddenTools::File(path) => (path, read_file(path)?),
        HiddenTools::Call { tool, args } => {
            let result = match rpc.request("tools/call", json!({ "name": tool, "arguments": args }), timeout).await {
                Ok(raw) => results::read_tool_result(raw).result,
                Err(RpcError::Refused(error)) => ToolResult::error(error_text(&error)),
                Err(error) => return Err(error.into_fault(&rpc.transport, &format!("the call to {tool}")).await),
            };
            (tool, result)
        }
    };
    let forms = result.structured.iter().map(Value::to_string).chain([result.text.clone()]);
    let entries = forms.map(|text| entries_in(&text)).find(|entries| !entries.is_empty()).unwrap_or_default();
    if entries.len() > MAX_TOOLS {
        return Err(Fault::suite(format!("`dispatcher.catalog` has more than the limit of {MAX_TOOLS} tools.")));
    }
    if result.is_error || entries.is_empty() {
        let what = if result.is_error { "an error" } else { "no tool" };
        let said = text::excerpt(&rpc.transport.incoming.secrets.redact(&result.text), 300);
        return Err(Fault::suite(format!(
            "`dispatcher.catalog` got {what} from {source}: {said}\nName a call that gives every hidden tool, or a file of \
             them, as {SHAPE}."
        )));
    }
    if let Some(gap) = gap_in(&entries, &result) {
        return Err(Fault::suite(format!(
            "`dispatcher.catalog` got {gap} from {source}, so wrong calls and breaking changes would pass unseen. Name a \
             call that gives every hidden tool with its JSON Schema, or a file of them, as {SHAPE}."
        )));
    }
    Ok(entries.into_iter().map(|(_, entry)| hidden_tool(entry)).collect())
}

/// A search among text that is no JSON would pass over the tool with the slip in it.
fn read_file(path: &str) -> Result<ToolResult> {
    let text = files::read_text(Path::new(path), MAX_FILE_BYTES)?;
    if let Some(error) = serde_json::Deserializer::from_str(&text).into_iter::<Value>().find_map(|read| read.err()) {
        return Err(Fault::suite(format!(
            "`dispatcher.catalog` names {path}, which is not JSON: {error}. Correct it."
        )));
    }
    Ok(ToolResult { text, ..ToolResult::default() })
}

/// A tool with no arguments may leave its schema out, but not all of them may.
fn gap_in(entries: &[(Range<usize>, Value)], result: &ToolResult) -> Option<String> {
    let has_next_page = |page: &Value| NEXT_PAGE_KEYS.iter().any(|key| !is_blank(&page[key]));
    if result.structured.iter().chain(&result.json_text()).any(has_next_page) {
        return Some("only one page of tools".into());
    }
    let is_unreadable =
        |entry: &Value| schema_key(entry).is_none() && SCHEMA_KEYS.iter().any(|key| !is_blank(&entry[key]));
    if let Some((_, entry)) = entries.iter().find(|(_, entry)| is_unreadable(entry)) {
        return Some(format!(
            "arguments that are no JSON Schema, as for {},",
            text::excerpt(&text::of_json(&entry["name"]), 80)
        ));
    }
    entries.iter().all(|(_, entry)| schema_key(entry).is_none()).then(|| "tools with no schemas".into())
}

fn is_blank(value: &Value) -> bool {
    [Value::Null, json!(false), json!(""), json!([]), json!({})].contains(value)
}

/// Each JSON object that describes a tool, however deep it stands, and its place in the text.
pub fn entries_in(text: &str) -> Vec<(Range<usize>, Value)> {
    json_search::objects(text, |object| {
        let has_details = object["description"].is_string() || schema_key(&object).is_some();
        (object["name"].is_string() && has_details && !object["tools"].is_array()).then_some(object)
    })
}

pub fn schema_key(entry: &Value) -> Option<&'static str> {
    SCHEMA_KEYS.into_iter().find(|key| entry[key]["type"] == "object" || entry[key]["properties"].is_object())
}

fn hidden_tool(mut entry: Value) -> Tool {
    let input_schema = schema_key(&entry).map_or_else(|| json!({ "type": "object" }), |key| entry[key].take());
    Tool {
        name: text::of_json(&entry["name"]).into_owned(),
        description: entry["description"].as_str().unwrap_or_default().into(),
        input_schema,
        output_schema: Some(entry["outputSchema"].take()).filter(Value::is_object),
        annotations: Some(entry["annotations"].take()).filter(Value::is_object),
        dispatch: Some(Dispatch::Hidden),
        ..Tool::default()
    }
}

fn hint(tool: &Tool, declared: Option<&Dispatcher>) -> Option<Finding> {
    if declared.is_some_and(|declared| tool.has_argument(&declared.name) && tool.has_argument(&declared.args)) {
        let message =
            "This takes the same arguments as the `dispatcher`. Checks and guards do not see a call through it.";
        let fix = format!("Make `dispatcher.tool` a list that has {} too.", tool.name);
        return Some(Finding::advice("looks-like-dispatcher", &tool.name, message, fix));
    }
    let argument = |names: &[&'static str]| names.iter().copied().find(|name| tool.has_argument(name));
    let name = argument(&["tool", "tool_name", "toolName"])
        .or_else(|| argument(&["name", "action", "operation"]).filter(|_| is_named_like_dispatcher(&tool.name)))?;
    let args = argument(&["arguments", "args", "params", "parameters", "input"])?;
    let message = "This looks like a dispatcher. Unless the suite says so, checks, guards and figures see only this tool, \
                   and not the ones behind it.";
    let fix = format!(
        "Add to the suite's `server`: dispatcher: {{ tool: {}, name: {name}, args: {args}, catalog: {{ tool: YOUR_SEARCH }} }}",
        tool.name
    );
    Some(Finding::advice("looks-like-dispatcher", &tool.name, message, fix))
}

fn is_named_like_dispatcher(name: &str) -> bool {
    ["tool", "dispatch", "action", "operation"].iter().any(|word| name.to_lowercase().contains(word))
}
