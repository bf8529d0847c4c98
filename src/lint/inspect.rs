//! All the rules, and the advice on how a tool describes itself.

use std::time::Duration;

use serde_json::Value;

use super::patterns::Patterns;
use super::{confusion, context, directories, findability, repetition, schemas};
use crate::agent::hosts;
use crate::model::portability_findings;
use crate::record::{Catalog, Finding, Severity, Tool};
use crate::support::text;

const SLOW_START: Duration = Duration::from_secs(3);
/// An `enum` or a `$ref` says as much about an argument as a description does.
const DESCRIBING_KEYWORDS: [&str; 4] = ["description", "enum", "const", "$ref"];

pub fn inspect(catalog: &Catalog, patterns: &Patterns) -> Vec<Finding> {
    let listed = &catalog.listed();
    let mut findings = portability_findings(listed);
    findings.extend(schemas::findings(listed, patterns));
    // No client reads the schema of a hidden tool, so none refuses it. A model still does.
    let of_hidden = schemas::findings(&catalog.only(Tool::is_hidden), patterns).into_iter();
    findings.extend(of_hidden.map(|found| Finding { severity: Severity::Advice, rejected_by: Vec::new(), ..found }));
    for tool in &catalog.tools {
        findings.extend(no_description(tool));
        findings.extend(repetition::finding(tool));
        findings.extend(no_argument_description(tool));
        findings.extend(no_annotations(tool));
    }
    findings.extend(confusion::findings(&catalog.tools));
    findings.extend(findability::findings(listed));
    findings.extend(context::findings(listed));
    findings.extend(directories::findings(&listed.tools));
    findings.extend(hosts::catalog_findings(listed));
    if catalog.tools.is_empty() {
        let fix = "Register the tools before the server connects. A server of resources or prompts alone needs none.";
        findings.push(Finding::advice("no-tools", "tools", "The server lists no tool for an agent to call.", fix));
    }
    findings
}

/// `took` runs from the start of the process to the end of its tool list.
pub fn slow_start(took: Duration) -> Option<Finding> {
    if took <= SLOW_START {
        return None;
    }
    let message =
        format!("The server took {:.1} s to list its tools. Hosts wait for that at every start.", took.as_secs_f64());
    let fix = "Connect first, and load data or heavy modules when a tool first needs them.";
    Some(Finding::advice("slow-start", "start-up", message, fix))
}

fn no_description(tool: &Tool) -> Option<Finding> {
    if !tool.description.trim().is_empty() {
        return None;
    }
    let message = "With no description, a model has only the name to choose by.";
    let fix = "Say what the tool does, when to use it and what it returns.";
    Some(Finding::advice("no-description", &tool.name, message, fix))
}

pub fn undescribed_arguments(tool: &Tool) -> Vec<&str> {
    let properties = tool.input_schema["properties"].as_object().into_iter().flatten();
    // Python tools often explain their arguments in the docstring.
    let is_mentioned = |name| text::whole_words(&tool.description, name).next().is_some();
    properties.filter(|(name, schema)| !is_described(schema) && !is_mentioned(name)).map(|(name, _)| &**name).collect()
}

/// Zod and Pydantic put an optional or nullable argument's description into an alternative. A list or an object may
/// leave the words to its parts.
fn is_described(schema: &Value) -> bool {
    let mut alternatives =
        ["anyOf", "oneOf", "allOf"].iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
    DESCRIBING_KEYWORDS.iter().any(|keyword| !schema[keyword].is_null())
        || alternatives.any(is_described)
        || schema.get("items").is_some_and(is_described)
        || schema["properties"].as_object().is_some_and(|parts| !parts.is_empty() && parts.values().all(is_described))
}

fn no_argument_description(tool: &Tool) -> Option<Finding> {
    let names = undescribed_arguments(tool);
    if names.is_empty() {
        return None;
    }
    let message = format!("Nothing describes {}.", text::excerpt(&names.join(", "), 200));
    let fix = "Give each argument a description, with its format or an example.";
    Some(Finding::advice("no-argument-description", &tool.name, message, fix))
}

fn no_annotations(tool: &Tool) -> Option<Finding> {
    let has = |hint| tool.annotations.as_ref().is_some_and(|hints| hints.get(hint).is_some());
    if has("readOnlyHint") || has("destructiveHint") {
        return None;
    }
    let message = "With neither readOnlyHint nor destructiveHint, hosts must take the tool to be destructive.";
    let fix = "Set annotations.readOnlyHint, and destructiveHint on a tool that writes.";
    Some(Finding::advice("no-annotations", &tool.name, message, fix))
}
