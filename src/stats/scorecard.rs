//! How each tool fared across a run.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::errors::repeated_errors;
use super::math;
use super::picks::{Confusion, first_picks};
use crate::record::{CallFacts, Finding, Origin, Run, Tool, Trial, number};

/// Calls by agents and by `call` evals. A suite's own steps, its stubs and an audit's planted faults are left out.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Scorecard {
    /// Each tool that was called, or passed over for another; the most called first.
    pub tools: Vec<ToolRow>,
    /// Listed tools that no eval called, in the server's order. Empty where the run has no evals.
    pub unreached: Vec<String>,
    /// Only part of the suite ran, so the rest may reach those tools.
    pub partial: bool,
    /// The trials in which the agent called a tool of one of `other_servers`.
    #[serde(skip_serializing_if = "number::is_zero")]
    pub trials_with_other_servers: usize,
    /// One for each error that a tool gave in several trials.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repeated_errors: Vec<Finding>,
    /// Which tool was picked first for which.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub confusion: Vec<Confusion>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct ToolRow {
    pub tool: String,
    /// False for a name that the agent invented, and for `resources/read` and `prompts/get`.
    pub listed: bool,
    /// Its key under `other_servers`, if it is of one of those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_server: Option<String>,
    pub calls: usize,
    /// Those of them that `execute` did not let run. They have no time and no size.
    #[serde(skip_serializing_if = "number::is_zero")]
    pub held_back: usize,
    pub errors: usize,
    /// From 0 to 1; 0 with no calls.
    pub error_rate: f64,
    /// Calls whose arguments break the tool's `inputSchema`.
    pub bad_arguments: usize,
    /// How the first of them does.
    pub bad_arguments_example: Option<String>,
    /// Results that break the tool's `outputSchema`.
    pub bad_results: usize,
    /// How the first of them does.
    pub bad_result_example: Option<String>,
    pub median_ms: f64,
    pub p95_ms: f64,
    pub mean_bytes: usize,
    pub max_bytes: usize,
    /// How often it should have been the agent's first call.
    pub expected_first: usize,
    /// How often it then was, with the right arguments.
    pub picked_first: usize,
    /// What the agent called when this tool was expected; the most frequent first.
    pub picked_instead: Vec<Picked>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Picked {
    pub tool: String,
    pub times: usize,
}

#[derive(Default)]
struct ToolUse<'a> {
    calls: Vec<&'a CallFacts>,
    picked: IndexMap<&'a str, usize>,
    /// For each time that it should have been picked first, whether it was.
    first_picks: Vec<bool>,
}

impl Scorecard {
    pub fn of(run: &Run) -> Self {
        if run.evals.is_empty() {
            return Self::default();
        }
        let uses = uses_by_tool(run);
        let listed: IndexSet<_> = run.servers.iter().flat_map(|catalog| catalog.names()).collect();
        let mut tools: Vec<_> = uses.iter().map(|(tool, used)| row(tool, listed.contains(tool), used)).collect();
        for row in tools.iter_mut().filter(|row| !row.listed) {
            let offered = run.offered.iter().find_map(|catalog| catalog.tool(&row.tool));
            row.other_server = offered.and_then(|tool| tool.other_server.clone());
        }
        tools.sort_by_key(|row| Reverse(row.calls));
        let mut unreached = Vec::new();
        let is_dispatcher =
            |name: &str| run.servers.iter().any(|catalog| catalog.tool(name).is_some_and(Tool::is_dispatcher));
        for tool in listed {
            if !is_dispatcher(tool) && uses.get(tool).is_none_or(|used| used.calls.is_empty()) {
                unreached.push(tool.to_owned());
            }
        }
        let is_cut_short = run.evals.iter().any(|eval| !eval.status.is_result());
        let chose_another = |trial: &&Trial| trial.calls.iter().any(|call| call.origin == Some(Origin::OtherServer));
        let trials_with_other_servers = run.evals.iter().flat_map(|eval| &eval.trials).filter(chose_another).count();
        Self {
            tools,
            unreached,
            partial: run.is_partial() || is_cut_short,
            trials_with_other_servers,
            repeated_errors: repeated_errors(run),
            confusion: Confusion::of(run),
        }
    }

    /// How often the agent rightly called no tool, and how often it should have.
    pub fn no_tool_picks(&self) -> (usize, usize) {
        let rows = || self.confusion.iter().filter_map(Confusion::no_tool);
        (rows().map(|row| row.right).sum(), rows().map(|row| row.expected).sum())
    }
}

fn uses_by_tool(run: &Run) -> IndexMap<&str, ToolUse<'_>> {
    let mut uses = IndexMap::<&str, ToolUse>::new();
    for trial in run.evals.iter().flat_map(|eval| &eval.trials) {
        for call in trial.calls.iter().filter(|call| call.origin != Some(Origin::Stub)) {
            uses.entry(&call.tool).or_default().calls.push(call);
        }
        for mix_up in &trial.mix_ups {
            let expected = uses.entry(&mix_up.expected).or_default();
            *expected.picked.entry(&mix_up.picked).or_default() += 1;
        }
    }
    for pick in run.evals.iter().flat_map(first_picks).filter(|pick| !pick.expected.is_empty()) {
        uses.entry(&pick.expected).or_default().first_picks.push(pick.is_right);
    }
    uses
}

fn row(tool: &str, listed: bool, ToolUse { calls, picked, first_picks }: &ToolUse) -> ToolRow {
    let run_calls = || calls.iter().filter(|call| call.origin != Some(Origin::HeldBack));
    let mut durations: Vec<_> = run_calls().map(|call| call.duration_ms).collect();
    durations.sort_by(f64::total_cmp);
    let mut picked_instead: Vec<_> = picked.iter().map(|(&tool, &times)| Picked { tool: tool.into(), times }).collect();
    picked_instead.sort_by_key(|picked| Reverse(picked.times));
    let errors = calls.iter().filter(|call| call.is_error).count();
    let bad_arguments = || calls.iter().filter_map(|call| call.bad_arguments.as_ref());
    let bad_results = || calls.iter().filter_map(|call| call.bad_result.as_ref());
    let sizes = || run_calls().map(|call| call.result_bytes);
    ToolRow {
        tool: tool.to_owned(),
        listed,
        other_server: None,
        calls: calls.len(),
        held_back: calls.len() - durations.len(),
        errors,
        error_rate: errors as f64 / calls.len().max(1) as f64,
        bad_arguments: bad_arguments().count(),
        bad_arguments_example: bad_arguments().next().cloned(),
        bad_results: bad_results().count(),
        bad_result_example: bad_results().next().cloned(),
        median_ms: math::percentile(&durations, 0.5),
        p95_ms: math::percentile(&durations, 0.95),
        mean_bytes: math::mean(sizes().map(|bytes| bytes as f64)).unwrap_or_default().round() as usize,
        max_bytes: sizes().max().unwrap_or_default(),
        expected_first: first_picks.len(),
        picked_first: first_picks.iter().filter(|is_right| **is_right).count(),
        picked_instead,
    }
}
