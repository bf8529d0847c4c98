//! What changed between the tool lists that two runs saw.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::contrast::Contrast;
use super::pairing::Pair;
use crate::record::{Catalog, EvalOutcome, Run, Tool};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Instructions,
    ToolAdded,
    ToolRemoved,
    Description,
    InputSchema,
    OutputSchema,
    Annotations,
    ToolOrder,
}

impl ChangeKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Instructions => "server instructions changed",
            Self::ToolAdded => "tool added",
            Self::ToolRemoved => "tool removed",
            Self::Description => "description changed",
            Self::InputSchema => "inputSchema changed",
            Self::OutputSchema => "outputSchema changed",
            Self::Annotations => "annotations changed",
            Self::ToolOrder => "order of tools changed",
        }
    }
}

/// It displays as a heading without the values: `search: inputSchema changed at properties.q.type`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ServerChange {
    pub kind: ChangeKind,
    /// None for the instructions and the order.
    pub tool: Option<String>,
    /// The place within a schema or the annotations, such as `properties.q.type`; otherwise empty.
    pub path: String,
    /// One short line around the first difference; empty where there was nothing.
    pub before: String,
    pub after: String,
}

impl std::fmt::Display for ServerChange {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        if let Some(tool) = &self.tool {
            write!(out, "{tool}: ")?;
        }
        out.write_str(self.kind.label())?;
        if !self.path.is_empty() {
            write!(out, " at {}", self.path)?;
        }
        Ok(())
    }
}

/// A suite may have several servers, so tool lists are matched through the evals that used them.
pub fn between(before: &Run, after: &Run, pairs: &[Pair]) -> Vec<ServerChange> {
    let mut id_pairs = IndexSet::new();
    for pair in pairs {
        id_pairs.extend(server_id(pair.before.eval).zip(server_id(pair.after.eval)));
    }
    if let [old] = before.servers.as_slice()
        && let [new] = after.servers.as_slice()
    {
        id_pairs.insert((&old.id, &new.id));
    }
    let old_catalogs = catalogs_by_id(before);
    let new_catalogs = catalogs_by_id(after);
    let mut changes = Changes::default();
    for (old_id, new_id) in id_pairs {
        if let Some(old) = old_catalogs.get(old_id)
            && let Some(new) = new_catalogs.get(new_id)
        {
            changes.in_catalog(old, new);
        }
    }
    changes.found.into_iter().collect()
}

fn server_id(eval: &EvalOutcome) -> Option<&str> {
    eval.trials.iter().find_map(|trial| trial.server.as_deref())
}

fn catalogs_by_id(run: &Run) -> HashMap<&str, &Catalog> {
    run.servers.iter().map(|catalog| (catalog.id.as_str(), catalog.as_ref())).collect()
}

fn tools_by_name(catalog: &Catalog) -> HashMap<&str, &Tool> {
    catalog.names().zip(&catalog.tools).collect()
}

/// The order in `catalog` of the tools that `others` has too.
fn order_of_common_tools(catalog: &Catalog, others: &HashMap<&str, &Tool>) -> String {
    let names: Vec<_> = catalog.names().filter(|name| others.contains_key(name)).collect();
    names.join(", ")
}

#[derive(Default)]
struct Changes {
    found: IndexSet<ServerChange>,
}

impl Changes {
    fn in_catalog(&mut self, before: &Catalog, after: &Catalog) {
        self.in_text(ChangeKind::Instructions, None, &before.instructions, &after.instructions);
        let old = tools_by_name(before);
        let new = tools_by_name(after);
        for gone in before.tools.iter().filter(|tool| !new.contains_key(tool.name.as_str())) {
            self.add(ChangeKind::ToolRemoved, Some(&gone.name), "", &gone.description, "");
        }
        for tool in &after.tools {
            match old.get(tool.name.as_str()) {
                Some(earlier) => self.in_tool(earlier, tool),
                None => self.add(ChangeKind::ToolAdded, Some(&tool.name), "", "", &tool.description),
            }
        }
        let old_order = order_of_common_tools(before, &new);
        let new_order = order_of_common_tools(after, &old);
        self.in_text(ChangeKind::ToolOrder, None, &old_order, &new_order);
    }

    fn in_tool(&mut self, before: &Tool, after: &Tool) {
        let name = &after.name;
        self.in_text(ChangeKind::Description, Some(name), &before.description, &after.description);
        self.in_json(ChangeKind::InputSchema, name, "", Some(&before.input_schema), Some(&after.input_schema));
        self.in_json(ChangeKind::OutputSchema, name, "", before.output_schema.as_ref(), after.output_schema.as_ref());
        self.in_json(ChangeKind::Annotations, name, "", before.annotations.as_ref(), after.annotations.as_ref());
    }

    fn in_text(&mut self, kind: ChangeKind, tool: Option<&str>, before: &str, after: &str) {
        if before != after {
            self.add(kind, tool, "", before, after);
        }
    }

    fn in_json(&mut self, kind: ChangeKind, tool: &str, path: &str, before: Option<&Value>, after: Option<&Value>) {
        if let (Some(Value::Object(old)), Some(Value::Object(new))) = (before, after) {
            for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                self.in_json(kind, tool, &path, old.get(key), new.get(key));
            }
        } else if before != after {
            let shown = |value: Option<&Value>| value.map(Value::to_string).unwrap_or_default();
            self.add(kind, Some(tool), path, &shown(before), &shown(after));
        }
    }

    fn add(&mut self, kind: ChangeKind, tool: Option<&str>, path: &str, before: &str, after: &str) {
        let Contrast { before, after } = Contrast::of(before, after);
        self.found.insert(ServerChange { kind, tool: tool.map(str::to_owned), path: path.to_owned(), before, after });
    }
}
