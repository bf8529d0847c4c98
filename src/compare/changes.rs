//! What changed between the tool lists that two runs saw, and what each change means for a client.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::compatibility::{Class, Impact, Role, annotation_impact, schema_impacts};
use super::contrast::Contrast;
use super::pairing::Pair;
use crate::record::{Catalog, EvalKind, EvalOutcome, Run, Status, Tool};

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
    TaskSupport,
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
            Self::TaskSupport => "taskSupport changed",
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
    /// None in a comparison that an earlier release stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impact: Option<Impact>,
    /// It is to the wording of a tool that no eval gives an agent a task for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_uncovered: bool,
}

impl ServerChange {
    pub fn is_breaking(&self) -> bool {
        self.class() == Some(Class::Breaking)
    }

    pub fn class(&self) -> Option<Class> {
        self.impact.as_ref().map(|impact| impact.class)
    }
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
    let mut changes: Vec<_> = changes.found.into_iter().collect();
    // The rest of the suite may cover what a part does not.
    if !changes.is_empty() && !after.is_partial() {
        let covered = covered_tools(after, pairs);
        for change in changes.iter_mut().filter(|change| change.class() == Some(Class::Wording)) {
            change.is_uncovered = change.tool.as_deref().is_some_and(|tool| !covered.contains(tool));
        }
    }
    changes
}

/// The tools that an agent was expected to call, or called other than by mistake. A direct call reads no wording.
fn covered_tools<'a>(run: &'a Run, pairs: &[Pair<'a>]) -> HashSet<&'a str> {
    let mut covered = HashSet::new();
    let evals = run.evals.iter().chain(pairs.iter().map(|pair| pair.before.eval));
    let had_passed = pairs.iter().filter(|pair| pair.before.eval.status.is_passed_or_scored());
    let had_passed: HashSet<_> = had_passed.map(|pair| &pair.after.eval.name).collect();
    for eval in evals.filter(|eval| eval.kind != EvalKind::Call) {
        for trial in &eval.trials {
            covered.extend(trial.first_picks.iter().map(|pick| pick.expected.as_str()));
            covered.extend(trial.mix_ups.iter().map(|mix_up| mix_up.expected.as_str()));
            // The baseline then shows better which tools the eval is about.
            if trial.status == Status::Failed && had_passed.contains(&eval.name) {
                continue;
            }
            let mistaken: HashSet<_> = trial.mix_ups.iter().map(|mix_up| mix_up.picked.as_str()).collect();
            covered.extend(trial.calls.iter().map(|call| call.tool.as_str()).filter(|tool| !mistaken.contains(tool)));
        }
    }
    covered
}

pub fn in_catalog(before: &Catalog, after: &Catalog) -> Vec<ServerChange> {
    let mut changes = Changes::default();
    changes.in_catalog(before, after);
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

/// What a tool keeps when it is renamed: its description, or else its arguments.
fn likenesses(tool: &Tool) -> impl Iterator<Item = String> {
    let description = Some(tool.description.clone()).filter(|text| !text.is_empty());
    let arguments = tool.input_schema["properties"].as_object().filter(|arguments| !arguments.is_empty());
    description.into_iter().chain(arguments.map(|_| tool.input_schema["properties"].to_string()))
}

/// `added` has the names of the new tools by their likenesses.
fn removal(gone: &Tool, added: &HashMap<String, Vec<&str>>) -> Impact {
    for likeness in likenesses(gone) {
        if let Some([name]) = added.get(&likeness).map(Vec::as_slice) {
            return Impact::breaking(format!("It seems to be renamed to {name}. Calls by the old name fail."));
        }
    }
    Impact::breaking("Calls of it fail.")
}

/// A place at which two JSON values differ, and which is not an object in both.
struct Difference<'a> {
    path: Vec<&'a str>,
    before: Option<&'a Value>,
    after: Option<&'a Value>,
}

fn differences<'a>(path: Vec<&'a str>, before: Option<&'a Value>, after: Option<&'a Value>) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    if let (Some(Value::Object(old)), Some(Value::Object(new))) = (before, after) {
        for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
            found.extend(differences([path.as_slice(), &[key.as_str()]].concat(), old.get(key), new.get(key)));
        }
    } else if before != after {
        found.push(Difference { path, before, after });
    }
    found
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
        let mut added = HashMap::<_, Vec<_>>::new();
        for tool in after.tools.iter().filter(|tool| !old.contains_key(tool.name.as_str())) {
            for likeness in likenesses(tool) {
                added.entry(likeness).or_default().push(tool.name.as_str());
            }
        }
        for gone in before.tools.iter().filter(|tool| !new.contains_key(tool.name.as_str())) {
            let contrast = Contrast::of(&gone.description, "");
            self.add(ChangeKind::ToolRemoved, Some(&gone.name), &[], contrast, removal(gone, &added));
        }
        for tool in &after.tools {
            match old.get(tool.name.as_str()) {
                Some(earlier) if tool.is_hidden() && !earlier.is_hidden() => {
                    let impact = Impact::breaking("It is now behind the dispatcher, so direct calls of it fail.");
                    self.add(
                        ChangeKind::ToolRemoved,
                        Some(&tool.name),
                        &[],
                        Contrast::of(&earlier.description, ""),
                        impact,
                    );
                }
                Some(earlier) => self.in_tool(earlier, tool),
                None => {
                    let impact = Impact::harmless("No client relies on it yet, but a model may pick it.");
                    self.add(ChangeKind::ToolAdded, Some(&tool.name), &[], Contrast::of("", &tool.description), impact);
                }
            }
        }
        let old_order = order_of_common_tools(before, &new);
        let new_order = order_of_common_tools(after, &old);
        if old_order != new_order {
            let impact = Impact::harmless("Clients call tools by name.");
            self.add(ChangeKind::ToolOrder, None, &[], Contrast::of(&old_order, &new_order), impact);
        }
    }

    fn in_tool(&mut self, before: &Tool, after: &Tool) {
        let name = &after.name;
        self.in_text(ChangeKind::Description, Some(name), &before.description, &after.description);
        self.in_schema(Role::Input, name, Some(&before.input_schema), Some(&after.input_schema));
        self.in_schema(Role::Output, name, before.output_schema.as_ref(), after.output_schema.as_ref());
        self.in_annotations(name, before.annotations.as_ref(), after.annotations.as_ref());
        if let (Some(old), Some(new)) = (&before.task_support, &after.task_support)
            && old != new
        {
            let impact = match new.as_str() {
                "required" => Impact::breaking("It now runs only as a task, so a plain call fails."),
                "forbidden" => Impact::breaking("It no longer runs as a task."),
                _ => Impact::harmless("It takes both a plain call and a task."),
            };
            self.add(ChangeKind::TaskSupport, Some(name), &[], Contrast::of(old, new), impact);
        }
    }

    fn in_text(&mut self, kind: ChangeKind, tool: Option<&str>, before: &str, after: &str) {
        if before != after {
            self.add(kind, tool, &[], Contrast::of(before, after), Impact::of_wording());
        }
    }

    fn in_schema(&mut self, role: Role, tool: &str, before: Option<&Value>, after: Option<&Value>) {
        let kind = match role {
            Role::Input => ChangeKind::InputSchema,
            Role::Output => ChangeKind::OutputSchema,
        };
        let all = differences(Vec::new(), before, after);
        let paths: Vec<_> = all.iter().map(|difference| difference.path.as_slice()).collect();
        for (difference, impact) in all.iter().zip(schema_impacts(before, after, role, &paths)) {
            self.add_difference(kind, tool, difference, impact);
        }
    }

    fn in_annotations(&mut self, tool: &str, before: Option<&Value>, after: Option<&Value>) {
        for difference in differences(Vec::new(), before, after) {
            let impact = annotation_impact(before, after, difference.path.first().copied());
            self.add_difference(ChangeKind::Annotations, tool, &difference, impact);
        }
    }

    fn add_difference(&mut self, kind: ChangeKind, tool: &str, difference: &Difference, impact: Impact) {
        let shown = |value: Option<&Value>| value.map(Value::to_string).unwrap_or_default();
        let contrast = Contrast::of(&shown(difference.before), &shown(difference.after));
        self.add(kind, Some(tool), &difference.path, contrast, impact);
    }

    fn add(&mut self, kind: ChangeKind, tool: Option<&str>, path: &[&str], contrast: Contrast, impact: Impact) {
        let Contrast { before, after } = contrast;
        let tool = tool.map(str::to_owned);
        self.found.insert(ServerChange {
            kind,
            tool,
            path: path.join("."),
            before,
            after,
            impact: Some(impact),
            is_uncovered: false,
        });
    }
}
