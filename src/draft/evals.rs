//! Which evals a draft holds, and which of them are safe to run as they stand.

use std::collections::HashSet;

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::tasks::Task;
use crate::record::{Catalog, Tool};
use crate::support::text;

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
    let reached: HashSet<_> = tasks.iter().flat_map(|task| &task.expected_tools).collect();
    let rest = catalog.tools.iter().filter(|tool| !reached.contains(&tool.name));
    let mut drafts: Vec<_> = tasks.iter().map(|task| of_task(task, catalog, allow_writes)).collect();
    drafts.extend(rest.flat_map(|tool| outline(tool, allow_writes)));

    // Commented evals count too, so that any of them can be turned on.
    let mut names = HashSet::new();
    for draft in &mut drafts {
        let wanted = text::excerpt(draft.eval["name"].as_str().unwrap_or_default(), 80);
        let wanted = if wanted.is_empty() { "task".into() } else { wanted };
        let mut candidates = std::iter::once(wanted.clone()).chain((2..).map(|number| format!("{wanted}_{number}")));
        draft.eval["name"] = candidates.find(|name| names.insert(name.clone())).into();
    }
    drafts
}

fn of_task(task: &Task, catalog: &Catalog, allow_writes: bool) -> Draft {
    let tools: IndexSet<_> = task.expected_tools.iter().map(String::as_str).collect();
    let mut eval = json!({ "name": task.name, "prompt": task.prompt.trim() });
    if !task.expected_result.trim().is_empty() {
        eval["expected_result"] = task.expected_result.trim().into();
    }
    if tools.is_empty() {
        eval["limits"] = json!({ "calls": 0 });
    } else {
        eval["expected_tools"] = json!(tools);
    }
    let is_risky = |name: &&str| !allow_writes && !catalog.tool(name).is_some_and(Tool::is_read_only);
    let notes: Vec<_> = tools.into_iter().filter(is_risky).map(may_write).collect();
    Draft { eval, is_active: notes.is_empty(), writes: !notes.is_empty(), notes }
}

fn may_write(tool: &str) -> String {
    format!("Commented out: {tool} is not marked read-only, so this could change real data.")
}

/// A direct call, which runs if no argument has to be guessed, and a prompt for the author to write.
fn outline(tool: &Tool, allow_writes: bool) -> [Draft; 2] {
    let required = tool.input_schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let (mut arguments, mut unknown) = (Map::new(), Vec::new());
    for name in required {
        let property = &tool.input_schema["properties"][name];
        let given = [&property["const"], &property["default"], &property["examples"][0], &property["enum"][0]];
        let value = given.into_iter().find(|value| !value.is_null()).cloned().unwrap_or_else(|| {
            unknown.push(name);
            blank(property)
        });
        arguments.insert(name.into(), value);
    }
    let writes = !allow_writes && !tool.is_read_only();
    let mut notes = vec![format!("{}: {}", tool.name, text::excerpt(&tool.description, 100))];
    notes.extend(writes.then(|| may_write(&tool.name)));
    notes.extend((!unknown.is_empty()).then(|| format!("Fill in {} first.", unknown.join(", "))));

    let mut call = json!({ "tool": tool.name });
    if !arguments.is_empty() {
        call["args"] = arguments.into();
    }
    let direct = json!({ "name": format!("{} works", tool.name), "call": call });
    let prompt = "Write what a user would ask for, without naming the tool.";
    let asked =
        json!({ "name": format!("agent picks {}", tool.name), "prompt": prompt, "expected_tools": [tool.name] });
    [
        Draft { eval: direct, notes, is_active: !writes && unknown.is_empty(), writes },
        Draft { eval: asked, notes: Vec::new(), is_active: false, writes: false },
    ]
}

fn blank(property: &Value) -> Value {
    match property["type"].as_str() {
        Some("number" | "integer") => json!(0),
        Some("boolean") => json!(false),
        Some("array") => json!([]),
        Some("object") => json!({}),
        _ => json!(""),
    }
}
