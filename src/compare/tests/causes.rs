//! Changes in the server, and the calls at which evals diverged.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{compare, run};
use crate::record::{CallFacts, Catalog, Entry, Run, Tool, ToolCall, ToolResult, Transcript, Trial};

fn tool(name: &str, description: &str, input_schema: Value) -> Tool {
    Tool { name: name.into(), description: description.into(), input_schema, ..Tool::default() }
}

fn served(words: &str, instructions: &str, tools: Vec<Tool>) -> Run {
    Run { servers: vec![Arc::new(Catalog::new(instructions.into(), tools))], ..run(words) }
}

/// Each call is a tool, an argument and a result, as in `get:1:ok`.
fn make_calls(trial: &mut Trial, calls: &str) {
    let call = |call: &str| {
        let parts: Vec<_> = call.split(':').collect();
        let arguments = json!({ "id": parts[1] });
        let result = ToolResult { text: parts[2].into(), ..Default::default() };
        ToolCall { tool: parts[0].into(), arguments, result, ..ToolCall::default() }
    };
    let calls: Vec<_> = calls.split_whitespace().map(call).collect();
    trial.calls = calls.iter().map(|call| CallFacts { tool: call.tool.clone(), ..Default::default() }).collect();
    *trial.transcripts.load_mut() =
        vec![Transcript { entries: calls.into_iter().map(Entry::Call).collect(), ..Default::default() }];
}

fn divergence(before: &Run, after: &Run) -> String {
    let divergence = compare(before, after).flips.remove(0).divergence;
    divergence.map_or_else(String::new, |found| format!("{found}: {} -> {}", found.before, found.after))
}

#[test]
fn lists_what_changed_and_ties_it_to_the_evals_that_flipped() {
    let schema = |kind| json!({ "type": "object", "properties": { "id": { "type": kind } } });
    let same = tool("same", "", json!({}));
    let mut before =
        served("p", "Old.", vec![tool("get", "Gets.", schema("string")), same.clone(), tool("gone", "G", json!({}))]);
    let after = served("f", "New.", vec![tool("get", "Fetches.", schema("number")), same, tool("new", "N", json!({}))]);
    make_calls(&mut before.evals[0].trials[0], "same:1:ok get:1:ok");
    let comparison = compare(&before, &after);
    let lines: Vec<_> =
        comparison.changes.iter().map(|one| format!("{one}: {} -> {}", one.before, one.after)).collect();
    let expected = [
        "server instructions changed: Old. -> New.",
        "gone: tool removed: G -> ",
        "get: description changed: Gets. -> Fetches.",
        "get: inputSchema changed at properties.id.type: \"string\" -> \"number\"",
        "new: tool added:  -> N",
    ];
    assert_eq!(lines, expected);
    assert_eq!(comparison.flips[0].changed_tools, ["get"]);
    assert!(compare(&before, &before).changes.is_empty());
}

#[test]
fn a_late_difference_in_a_long_text_shows() {
    let long = |end| served("p", &format!("{} {end}", "é ".repeat(5000)), Vec::new());
    let change = compare(&long("always"), &long("never")).changes.remove(0);
    assert!(change.before.starts_with('…'));
    assert!(change.before.ends_with("always"));
    assert!(change.after.ends_with("never"));
}

#[test]
fn finds_the_first_call_that_diverged() {
    for (calls, expected) in [
        ("find:1:a list:2:b", r#"call 2 differs: get {"id":"2"} -> list {"id":"2"}"#),
        ("find:1:a", r#"call 2 differs: get {"id":"2"} -> no call"#),
        ("find:1:a get:3:c", r#"call 2 (get) had other arguments: {"id":"2"} -> {"id":"3"}"#),
        ("find:1:z list:2:b", "call 1 (find) got another result: a -> z"),
        ("find:1:a get:2:b", ""),
    ] {
        let mut before = run("p");
        let mut after = run("f");
        make_calls(&mut before.evals[0].trials[0], "find:1:a get:2:b");
        make_calls(&mut after.evals[0].trials[0], calls);
        assert_eq!(divergence(&before, &after), expected);
    }
}

#[test]
fn what_varied_within_the_baseline_is_not_the_divergence() {
    let mut before = run("pp");
    let mut after = run("pf");
    make_calls(&mut before.evals[0].trials[0], "search:1:a get:2:b");
    make_calls(&mut before.evals[0].trials[1], "find:1:a get:2:b");
    make_calls(&mut after.evals[0].trials[1], "find:1:a drop:2:b");
    assert!(divergence(&before, &after).starts_with("call 2 differs"));
    for trial in &mut before.evals[0].trials {
        trial.transcripts.load_mut().clear();
    }
    assert_eq!(divergence(&before, &after), "call 2 differs: get -> drop");
}
