//! What hosts would do to a server's tool list and results, as advice to its author.

use super::constraints;
use super::delivery::{exceeded_limit, is_json_but_no_object, is_structured_alone, text_beyond_structured};
use super::limits::{LIMITS, Limits, server_name};
use crate::record::{Catalog, Finding, Tool, ToolCall, ToolResult};
use crate::support::secrets::Secrets;
use crate::support::text;

const MAX_QUOTED_CHARS: usize = 160;

/// `catalog` is redacted, or will be with the findings.
pub fn catalog_findings(catalog: &Catalog) -> Vec<Finding> {
    let all: Vec<_> = LIMITS.iter().collect();
    let server = server_name(&catalog.name);
    let mut findings = Vec::from_iter(long_instructions(&all, &catalog.instructions));
    for tool in catalog.tools.iter().filter(|tool| !tool.is_only_for_app()) {
        findings.extend(long_name(&all, &server, tool));
        findings.extend(long_description(&all, tool));
        findings.extend(schema_only_rules(&all, tool));
    }
    findings
}

pub fn result_findings(tool: &Tool, result: &ToolResult, secrets: &Secrets) -> Vec<Finding> {
    of_result(&LIMITS.iter().collect::<Vec<_>>(), tool, result, secrets)
}

/// What this one host did to a tool that it called, and to its result.
pub(super) fn notes_on_call(host: &Limits, tool: Option<&Tool>, call: &ToolCall, secrets: &Secrets) -> Vec<String> {
    let Some(tool) = tool else { return Vec::new() };
    let host = [host];
    let mut findings = of_result(&host, tool, &call.result, secrets);
    findings.extend(long_description(&host, tool));
    if call.result.is_error {
        findings.extend(schema_only_rules(&host, tool));
    }
    findings.iter().map(|finding| format!("{}: {} {}", finding.place, finding.message, finding.fix)).collect()
}

/// A sentence for each host of which `what` says something. None where it says nothing.
fn sentences(hosts: &[&Limits], what: impl Fn(&Limits) -> Option<String>) -> Option<String> {
    let each: Vec<_> = hosts.iter().filter_map(|host| Some(format!("{} {}.", host.label(), what(host)?))).collect();
    if each.is_empty() { None } else { Some(each.join(" ")) }
}

fn long_instructions(hosts: &[&Limits], instructions: &str) -> Option<Finding> {
    let length = instructions.trim().chars().count();
    // Nothing that an author writes gets past a host that leaves them out, so that alone is no finding.
    hosts.iter().find(|host| host.instructions_chars.is_some_and(|most| most > 0 && length > most))?;
    let effect = sentences(hosts, |host| match host.instructions_chars.filter(|most| length > *most)? {
        0 => Some("leaves them out".into()),
        most => Some(format!("starts a model off with the first {most}")),
    })?;
    let message = format!("The instructions have {length} characters. {effect}");
    let fix = "Put what matters most in their first line, and what a tool needs in that tool's description.";
    Some(Finding::advice("host-cuts-instructions", "instructions", message, fix))
}

fn long_name(hosts: &[&Limits], server: &str, tool: &Tool) -> Option<Finding> {
    let message = sentences(hosts, |host| {
        let prefix = host.prefix.replace("SERVER", server);
        let most = host.name_chars.filter(|most| prefix.len() + tool.name.chars().count() > *most)?;
        Some(format!("puts {prefix} before the name, and cuts it to {most} characters"))
    })?;
    Some(Finding::advice("host-cuts-name", &tool.name, message, "Shorten the tool's name."))
}

fn long_description(hosts: &[&Limits], tool: &Tool) -> Option<Finding> {
    let length = tool.description.chars().count();
    let message = sentences(hosts, |host| {
        let most = host.description_chars.filter(|most| length > *most)?;
        Some(format!("may show a model only {most} of the description's {length} characters"))
    })?;
    let fix = "Shorten it, and move the details of an argument into that argument's description.";
    Some(Finding::advice("host-cuts-description", &tool.name, message, fix))
}

fn schema_only_rules(hosts: &[&Limits], tool: &Tool) -> Option<Finding> {
    let message = sentences(hosts, |host| {
        let rules = constraints::unstated(tool, &host.drops);
        let listed = text::excerpt(&rules.join(", "), 2 * MAX_QUOTED_CHARS);
        (!rules.is_empty()).then(|| format!("hides these rules, which only the schema states: {listed}"))
    })?;
    Some(Finding::advice("host-drops-constraint", &tool.name, message, "State each in the argument's description too."))
}

fn of_result(hosts: &[&Limits], tool: &Tool, result: &ToolResult, secrets: &Secrets) -> Vec<Finding> {
    let findings = [
        hidden_text(hosts, tool, result, secrets),
        no_text(hosts, tool, result),
        json_text(hosts, tool, result),
        long_result(hosts, tool, result),
    ];
    findings.into_iter().flatten().collect()
}

fn hidden_text(hosts: &[&Limits], tool: &Tool, result: &ToolResult, secrets: &Secrets) -> Option<Finding> {
    let quoted = text::excerpt(&secrets.redact(&text_beyond_structured(result)?), MAX_QUOTED_CHARS);
    let message = sentences(hosts, |host| {
        let effect = format!("shows a model only the structuredContent, which lacks words of the text \"{quoted}\"");
        match host.shows_text_only_to {
            Some(_) => Some("hides the text too, from older models and from those of other makers".into()),
            None => (!host.shows_text_beside_structured).then_some(effect),
        }
    })?;
    let fix = "Put all that a model needs into structuredContent too.";
    Some(Finding::advice("host-hides-text", &tool.name, message, fix))
}

fn no_text(hosts: &[&Limits], tool: &Tool, result: &ToolResult) -> Option<Finding> {
    if !is_structured_alone(result) {
        return None;
    }
    let effect = "shows a model nothing of a result that has structuredContent and no text";
    let message = sentences(hosts, |host| (!host.shows_structured_alone).then(|| effect.into()))?;
    Some(Finding::advice("host-needs-text", &tool.name, message, "Send the same JSON as a text block too."))
}

fn json_text(hosts: &[&Limits], tool: &Tool, result: &ToolResult) -> Option<Finding> {
    if !is_json_but_no_object(result) {
        return None;
    }
    let effect = "turns a result into an error where its text is JSON but no object, such as a number or a list";
    let message = sentences(hosts, |host| (!host.takes_any_json_text).then(|| effect.into()))?;
    Some(Finding::advice(
        "host-refuses-json-text",
        &tool.name,
        message,
        "Return a JSON object, or put words around it.",
    ))
}

fn long_result(hosts: &[&Limits], tool: &Tool, result: &ToolResult) -> Option<Finding> {
    let message =
        sentences(hosts, |host| Some(format!("cuts a result above {}", exceeded_limit(host, tool, result)?)))?;
    let message = format!("A result has {} bytes. {message}", result.text.len());
    Some(Finding::advice("host-cuts-result", &tool.name, message, "Return less: page it, or let the caller filter."))
}
