//! Listing a server's tools: every page, each tool once, and a flawed tool without harm to the rest.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::findings::{Findings, SPECIFICATION, TYPESCRIPT_SDK};
use super::protocol::error_text;
use super::rpc::{Rpc, RpcError};
use crate::record::{Finding, Result, Tool};

const METHOD: &str = "tools/list";
const MAX_PAGES: usize = 1000;
const MAX_TOOLS: usize = 10_000;
/// A server that declares no tools is asked all the same, but it need not answer.
const UNDECLARED_WAIT: Duration = Duration::from_secs(3);
const HINTS: [&str; 4] = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];

pub struct ToolList {
    pub tools: Vec<Tool>,
    /// The tools that can be called only as a task.
    pub task_only: HashSet<String>,
}

pub async fn list_tools(rpc: &Rpc, timeout: Duration) -> Result<ToolList> {
    let transport = &rpc.transport;
    let findings = &transport.incoming.findings;
    let is_declared = !rpc.handshake()["capabilities"]["tools"].is_null();
    let timeout = if is_declared { timeout } else { UNDECLARED_WAIT };
    let mut listing = Listing { tools: Vec::new(), names: HashSet::new(), cursors: HashSet::new(), findings };
    let mut params = json!({});
    for page in 1.. {
        if page > MAX_PAGES || listing.tools.len() > MAX_TOOLS {
            return Err(transport.fault(&format!(
                "lists more than the limit of {MAX_PAGES} pages or {MAX_TOOLS} tools. Leave nextCursor out of the last \
                 page."
            )));
        }
        let result = match rpc.request(METHOD, params, timeout).await {
            Ok(result) => result,
            Err(RpcError::Refused(error)) if page > 1 => {
                findings.add(broken_paging(&format!("The server refuses its own cursor: {}", error_text(&error))));
                break;
            }
            Err(RpcError::Refused(_) | RpcError::TimedOut(_)) if !is_declared => break,
            Err(error) => return Err(error.into_fault(transport, METHOD).await),
        };
        match listing.add_page(result) {
            Some(cursor) => params = json!({ "cursor": cursor }),
            None => break,
        }
    }
    if !is_declared && !listing.tools.is_empty() {
        let message = "The server has tools but does not declare them, so a host may never ask for them.";
        let finding =
            Finding::advice("undeclared-tools", "capabilities", message, r#"Add "tools": {} to capabilities."#);
        findings.add(finding.rejected_by(&[SPECIFICATION]));
    }
    transport.retain_callable(&mut listing.tools);
    listing.tools.retain(|tool| transport.target.offers(&tool.name));
    let task_only = listing.tools.iter().filter(|tool| tool.task_support.as_deref() == Some("required"));
    Ok(ToolList { task_only: task_only.map(|tool| tool.name.clone()).collect(), tools: listing.tools })
}

struct Listing<'a> {
    tools: Vec<Tool>,
    names: HashSet<String>,
    cursors: HashSet<String>,
    findings: &'a Findings,
}

impl Listing<'_> {
    /// Gives the cursor of the next page, if there is one worth asking for.
    fn add_page(&mut self, mut page: Value) -> Option<Value> {
        let Some(Value::Array(entries)) = page.get_mut("tools").map(Value::take) else {
            self.malformed(METHOD, "tools", "an array");
            return None;
        };
        if page.get("_meta").is_some_and(|meta| !meta.is_object()) {
            self.malformed(METHOD, "_meta", "an object, or be left out");
        }
        let tools: Vec<_> = entries.into_iter().filter_map(|entry| self.read_tool(entry)).collect();
        let cursor = page.get_mut("nextCursor").map(Value::take);
        if cursor.as_ref().is_some_and(|cursor| !cursor.is_string()) {
            self.malformed(METHOD, "nextCursor", "a string, or be left out");
        }
        let cursor = cursor.filter(|cursor| !cursor.is_null());
        let is_repeat = !tools.is_empty() && tools.iter().all(|tool| self.names.contains(&tool.name));
        if is_repeat && cursor.is_some() {
            self.findings.add(broken_paging("A page repeats earlier tools and points to yet another page."));
            return None;
        }
        for tool in tools {
            self.add_tool(tool);
        }
        let cursor = cursor?;
        if !self.cursors.insert(cursor.to_string()) {
            self.findings.add(broken_paging("The cursor does not advance, so the list never ends."));
            return None;
        }
        Some(cursor)
    }

    fn add_tool(&mut self, tool: Tool) {
        if self.names.insert(tool.name.clone()) {
            self.tools.push(tool);
            return;
        }
        let message = "More than one tool has this name. Only the first is used here.";
        let finding = Finding::advice("duplicate-tool", tool.name, message, "Give each tool its own name.");
        // Their 400s are quoted in onyx-dot-app/onyx#9229 and rikkahub/rikkahub#1311 (2026).
        self.findings.add(finding.rejected_by(&["Anthropic", "Gemini"]));
    }

    fn read_tool(&self, mut entry: Value) -> Option<Tool> {
        let Some(name) = entry["name"].as_str().map(str::to_owned) else {
            self.malformed(METHOD, "tools[].name", "a string");
            return None;
        };
        let extras = entry.as_object()?.iter().filter(|(key, _)| ["title", "icons", "_meta"].contains(&key.as_str()));
        let extras = extras.map(|(key, value)| (key.clone(), value.clone())).collect();
        let mut optional = |field: &str, kind: &str, is_valid: fn(&Value) -> bool| {
            let value = entry.get_mut(field)?.take();
            if !is_valid(&value) {
                self.malformed(&name, field, &format!("{kind}, or be left out"));
                return None;
            }
            Some(value)
        };
        optional("title", "a string", Value::is_string);
        let description = optional("description", "a string", Value::is_string);
        let output_schema = optional("outputSchema", "an object", Value::is_object);
        let annotations = optional("annotations", "an object", Value::is_object);
        optional("_meta", "an object", Value::is_object);
        let execution =
            optional("execution", "an object whose taskSupport is required, optional or forbidden", is_execution);
        optional("icons", r#"a list of icons such as {"src": "https://...", "sizes": ["48x48"]}"#, is_icon_list);
        if let Some(annotations) = &annotations {
            self.check_annotations(&name, annotations);
        }
        // What is wrong with it is found by the repairs that providers need.
        let input_schema = entry["inputSchema"].take();
        let description = description.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned();
        let task_support =
            Some(execution.unwrap_or_default()["taskSupport"].as_str().unwrap_or("forbidden").to_owned());
        Some(Tool {
            name,
            description,
            input_schema,
            output_schema,
            annotations,
            task_support,
            other_server: None,
            dispatch: None,
            extras,
        })
    }

    fn check_annotations(&self, tool: &str, annotations: &Value) {
        if annotations.get("title").is_some_and(|title| !title.is_string()) {
            self.malformed(tool, "annotations.title", "a string, or be left out");
        }
        for hint in HINTS {
            if annotations.get(hint).is_some_and(|value| !value.is_boolean()) {
                self.malformed(tool, &format!("annotations.{hint}"), "true or false");
            }
        }
    }

    fn malformed(&self, owner: &str, field: &str, kind: &str) {
        let message = format!("{field} is missing or of the wrong type, so a strict client refuses the whole list.");
        let finding =
            Finding::advice("malformed-list", format!("{owner}: {field}"), message, format!("It must be {kind}."));
        self.findings.add(finding.rejected_by(&[TYPESCRIPT_SDK]));
    }
}

fn is_execution(execution: &Value) -> bool {
    let is_known = |support: &Value| matches!(support.as_str(), Some("required" | "optional" | "forbidden"));
    execution.is_object() && execution.get("taskSupport").is_none_or(is_known)
}

fn is_icon_list(icons: &Value) -> bool {
    icons.as_array().is_some_and(|icons| icons.iter().all(is_icon))
}

fn is_icon(icon: &Value) -> bool {
    icon["src"].is_string()
        && icon.get("mimeType").is_none_or(Value::is_string)
        && icon.get("sizes").is_none_or(is_string_list)
        && icon.get("theme").is_none_or(|theme| theme == "light" || theme == "dark")
}

fn is_string_list(value: &Value) -> bool {
    value.as_array().is_some_and(|items| items.iter().all(Value::is_string))
}

fn broken_paging(message: &str) -> Finding {
    let fix = "Return the page that the cursor names, and leave nextCursor out of the last page.";
    Finding::advice("broken-paging", METHOD, message, fix).rejected_by(&["clients that follow nextCursor"])
}
