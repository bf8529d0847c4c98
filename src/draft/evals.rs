//! Which evals a draft holds, and which of them are safe to run as they stand.

use std::collections::HashSet;

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::tasks::Task;
use crate::record::{Catalog, Tool};
use crate::support::text;

const MAX_NAME_CHARS: usize = 80;
const MAX_DESCRIPTION_CHARS: usize = 100;

pub struct Draft {
    /// The suite keys of one eval.
    pub eval: Value,
    /// Comment lines to stand above it.
    pub notes: Vec<String>,
    pub is_active: bool,
    /// It is commented out because it could change things.
    pub writes: bool,
}

/// The model's tasks, then an outline for each tool that they do not reach.
pub fn arrange(catalog: &Catalog, tasks: &[Task], allow_writes: bool) -> Vec<Draft> {
    let mut drafts: Vec<_> = tasks.iter().map(|task| task_draft(task, catalog, allow_writes)).collect();
    let reached: HashSet<_> = tasks.iter().flat_map(|task| &task.expected_tools).collect();
    for tool in catalog.tools.iter().filter(|tool| !reached.contains(&tool.name)) {
        drafts.push(call_draft(tool, allow_writes));
        drafts.push(prompt_draft(tool));
    }
    make_names_unique(&mut drafts);
    drafts
}

/// Commented evals count too, so that any of them can be turned on.
fn make_names_unique(drafts: &mut [Draft]) {
    let mut taken = HashSet::new();
    for draft in drafts {
        let mut wanted = text::excerpt(draft.eval["name"].as_str().unwrap_or_default(), MAX_NAME_CHARS);
        if wanted.is_empty() {
            wanted = "task".into();
        }
        let mut name = wanted.clone();
        let mut number = 1;
        while taken.contains(&name) {
            number += 1;
            name = format!("{wanted}_{number}");
        }
        draft.eval["name"] = name.as_str().into();
        taken.insert(name);
    }
}

fn task_draft(task: &Task, catalog: &Catalog, allow_writes: bool) -> Draft {
    let tools: IndexSet<_> = task.expected_tools.iter().map(String::as_str).collect();
    let mut eval = json!({ "name": task.name, "prompt": task.prompt.trim() });
    if !task.expected_result.trim().is_empty() {
        eval["expected_result"] = task.expected_result.trim().into();
    }
    // A search for a hidden tool is a call too, and `expected_tools` allows it.
    if tools.is_empty() && !catalog.tools.iter().any(Tool::is_hidden) {
        eval["limits"] = json!({ "calls": 0 });
    } else {
        eval["expected_tools"] = json!(tools);
    }
    let mut notes = Vec::new();
    for name in tools {
        if !allow_writes && !catalog.tool(name).is_some_and(Tool::is_read_only) {
            notes.push(write_warning(name));
        }
    }
    let writes = !notes.is_empty();
    Draft { eval, notes, is_active: !writes, writes }
}

fn write_warning(tool: &str) -> String {
    format!("Commented out: {tool} is not marked read-only, so this could change real data.")
}

/// A direct call, which runs if no argument has to be guessed.
fn call_draft(tool: &Tool, allow_writes: bool) -> Draft {
    let required = tool.input_schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut arguments = Map::new();
    let mut unknown = Vec::new();
    for name in required {
        let property = &tool.input_schema["properties"][name];
        if let Some(value) = suggested_value(property) {
            arguments.insert(name.into(), value.clone());
        } else {
            arguments.insert(name.into(), blank_value(property));
            unknown.push(name);
        }
    }
    let writes = !allow_writes && !tool.is_read_only();
    let mut notes = vec![format!("{}: {}", tool.name, text::excerpt(&tool.description, MAX_DESCRIPTION_CHARS))];
    if writes {
        notes.push(write_warning(&tool.name));
    }
    if !unknown.is_empty() {
        notes.push(format!("Fill in {} first.", unknown.join(", ")));
    }

    let mut call = json!({ "tool": tool.name });
    if !arguments.is_empty() {
        call["args"] = arguments.into();
    }
    let eval = json!({ "name": format!("{} works", tool.name), "call": call });
    Draft { eval, notes, is_active: !writes && unknown.is_empty(), writes }
}

/// An eval whose prompt is for the author to write.
fn prompt_draft(tool: &Tool) -> Draft {
    let eval = json!({
        "name": format!("agent picks {}", tool.name),
        "prompt": "Write what a user would ask for, without naming the tool.",
        "expected_tools": [tool.name],
    });
    Draft { eval, notes: Vec::new(), is_active: false, writes: false }
}

fn suggested_value(property: &Value) -> Option<&Value> {
    let places = [&property["const"], &property["default"], &property["examples"][0], &property["enum"][0]];
    places.into_iter().find(|value| !value.is_null())
}

fn blank_value(property: &Value) -> Value {
    match property["type"].as_str() {
        Some("number" | "integer") => json!(0),
        Some("boolean") => json!(false),
        Some("array") => json!([]),
        Some("object") => json!({}),
        _ => json!(""),
    }
}
