//! What changed between the tool lists that two runs saw.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::pairing::Pair;
use crate::record::{Catalog, EvalOutcome, Run, Tool};
use crate::support::text;

const EXCERPT_CHARS: usize = 240;
/// How much of the common start is kept before the first difference.
const LEAD_IN_CHARS: usize = 60;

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
        self.tool.iter().try_for_each(|tool| write!(out, "{tool}: "))?;
        out.write_str(self.kind.label())?;
        if self.path.is_empty() { Ok(()) } else { write!(out, " at {}", self.path) }
    }
}

/// A suite may have several servers, so tool lists are matched through the evals that used them.
pub fn between(before: &Run, after: &Run, pairs: &[Pair]) -> Vec<ServerChange> {
    fn server(eval: &EvalOutcome) -> Option<&str> {
        eval.trials.iter().find_map(|trial| trial.server.as_deref())
    }
    fn by_id(run: &Run) -> HashMap<&str, &Catalog> {
        run.servers.iter().map(|catalog| (catalog.id.as_str(), &**catalog)).collect()
    }
    let mut ids: IndexSet<_> =
        pairs.iter().filter_map(|pair| server(pair.before.eval).zip(server(pair.after.eval))).collect();
    if let ([old], [new]) = (before.servers.as_slice(), after.servers.as_slice()) {
        ids.insert((&old.id, &new.id));
    }
    let (old, new) = (by_id(before), by_id(after));
    let mut found = Changes::default();
    for (old, new) in ids.into_iter().filter_map(|(then, now)| old.get(then).zip(new.get(now))) {
        found.in_catalog(old, new);
    }
    found.0.into_iter().collect()
}

#[derive(Default)]
struct Changes(IndexSet<ServerChange>);

impl Changes {
    fn in_catalog(&mut self, before: &Catalog, after: &Catalog) {
        fn by_name(catalog: &Catalog) -> HashMap<&str, &Tool> {
            catalog.names().zip(&catalog.tools).collect()
        }
        self.in_text(ChangeKind::Instructions, None, &before.instructions, &after.instructions);
        let (old, new) = (by_name(before), by_name(after));
        for gone in before.tools.iter().filter(|tool| !new.contains_key(&*tool.name)) {
            self.add(ChangeKind::ToolRemoved, Some(&gone.name), "", &gone.description, "");
        }
        for tool in &after.tools {
            match old.get(&*tool.name) {
                Some(earlier) => self.in_tool(earlier, tool),
                None => self.add(ChangeKind::ToolAdded, Some(&tool.name), "", "", &tool.description),
            }
        }
        let kept = |catalog: &Catalog| {
            catalog
                .names()
                .filter(|name| old.contains_key(name) && new.contains_key(name))
                .collect::<Vec<_>>()
                .join(", ")
        };
        self.in_text(ChangeKind::ToolOrder, None, &kept(before), &kept(after));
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
        let (before, after) = contrast(before, after);
        self.0.insert(ServerChange { kind, tool: tool.map(str::to_owned), path: path.to_owned(), before, after });
    }
}

/// One short line of each text, chosen so that the first difference shows however late it comes.
pub fn contrast(before: &str, after: &str) -> (String, String) {
    let common = before.chars().zip(after.chars()).take_while(|(old, new)| old == new).count();
    let skipped = if common + LEAD_IN_CHARS > EXCERPT_CHARS { common - LEAD_IN_CHARS } else { 0 };
    let start: usize = before.chars().take(skipped).map(char::len_utf8).sum();
    let line =
        |whole: &str| format!("{}{}", if start > 0 { "…" } else { "" }, text::excerpt(&whole[start..], EXCERPT_CHARS));
    (line(before), line(after))
}
