//! All the rules, and the advice on how a tool describes itself.

use std::time::Duration;

use super::patterns::Patterns;
use super::{confusion, context, schemas};
use crate::model::portability_findings;
use crate::record::{Catalog, Finding, Tool};
use crate::support::text;

const SLOW_START: Duration = Duration::from_secs(3);

pub fn inspect(catalog: &Catalog, patterns: &Patterns) -> Vec<Finding> {
    let mut findings = portability_findings(catalog);
    findings.extend(schemas::findings(catalog, patterns));
    for tool in &catalog.tools {
        findings
            .extend([no_description(tool), undescribed_arguments(tool), no_annotations(tool)].into_iter().flatten());
    }
    findings.extend(confusion::findings(&catalog.tools));
    findings.extend(context::findings(catalog));
    if catalog.tools.is_empty() {
        let fix = "Register the tools before the server connects. A server of resources or prompts alone needs none.";
        findings.push(Finding::advice("no-tools", "tools", "The server lists no tool for an agent to call.", fix));
    }
    findings
}

/// `took` runs from the start of the process to the end of its tool list.
pub fn slow_start(took: Duration) -> Option<Finding> {
    let message =
        format!("The server took {:.1} s to list its tools. Hosts wait for that at every start.", took.as_secs_f64());
    let fix = "Connect first, and load data or heavy modules when a tool first needs them.";
    (took > SLOW_START).then(|| Finding::advice("slow-start", "start-up", message, fix))
}

fn no_description(tool: &Tool) -> Option<Finding> {
    let message = "With no description, a model has only the name to choose by.";
    let fix = "Say what the tool does, when to use it and what it returns.";
    tool.description.trim().is_empty().then(|| Finding::advice("no-description", &tool.name, message, fix))
}

fn undescribed_arguments(tool: &Tool) -> Option<Finding> {
    let properties = tool.input_schema["properties"].as_object()?;
    // Python tools often explain their arguments in the docstring; an `enum` or a `$ref` speaks for itself.
    let mentioned: std::collections::HashSet<_> =
        tool.description.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect();
    let bare = properties.iter().filter(|(name, schema)| {
        !mentioned.contains(name.as_str())
            && ["description", "enum", "const", "$ref"].iter().all(|key| schema[key].is_null())
    });
    let names: Vec<_> = bare.map(|(name, _)| name.as_str()).collect();
    let message = format!("Nothing describes {}.", text::excerpt(&names.join(", "), 200));
    let fix = "Give each argument a description, with its format or an example.";
    (!names.is_empty()).then(|| Finding::advice("no-argument-description", &tool.name, message, fix))
}

fn no_annotations(tool: &Tool) -> Option<Finding> {
    let has = |hint| tool.annotations.as_ref().is_some_and(|hints| hints.get(hint).is_some());
    let message = "With neither readOnlyHint nor destructiveHint, hosts must take the tool to be destructive.";
    let fix = "Set annotations.readOnlyHint, and destructiveHint on a tool that writes.";
    (!has("readOnlyHint") && !has("destructiveHint"))
        .then(|| Finding::advice("no-annotations", &tool.name, message, fix))
}
