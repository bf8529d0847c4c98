//! The tool errors that a run's agents got again and again, as advice.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use crate::lint;
use crate::record::{CallFacts, EvalKind, Finding, Run, Tool};
use crate::support::text::count;

/// One kind of error from one tool.
#[derive(Default)]
struct Group<'a> {
    /// The first such call of each trial.
    calls: Vec<&'a CallFacts>,
    evals: HashSet<&'a str>,
    /// The evals in which a later call of the tool worked.
    recovered: HashSet<&'a str>,
    /// Some trial had called the tool before.
    has_come_later: bool,
}

/// Those that the most evals got come first.
pub fn repeated_errors(run: &Run) -> Vec<Finding> {
    let mut callers = HashMap::<&str, HashSet<&str>>::new();
    let mut groups = IndexMap::<_, Group>::new();
    for eval in run.evals.iter().filter(|eval| eval.kind != EvalKind::Call) {
        for trial in &eval.trials {
            let calls = || trial.own_calls().enumerate();
            let last_working: HashMap<_, _> =
                calls().filter(|(_, call)| !call.is_error).map(|(at, call)| (&call.tool, at)).collect();
            let (mut called, mut seen) = (HashSet::new(), HashSet::new());
            for (at, call) in calls() {
                let is_first_call = called.insert(&call.tool);
                callers.entry(&call.tool).or_default().insert(&eval.name);
                let key = (call.tool.as_str(), &call.error_kind);
                if call.error_kind.is_none() || !seen.insert(key) {
                    continue;
                }
                let group = groups.entry(key).or_default();
                group.calls.push(call);
                group.evals.insert(&eval.name);
                group.has_come_later |= !is_first_call;
                if last_working.get(&call.tool).is_some_and(|working| *working > at) {
                    group.recovered.insert(&eval.name);
                }
            }
        }
    }
    groups.retain(|_, group| group.calls.len() > 1);
    groups.sort_by_key(|_, group| Reverse(group.evals.len()));
    let listed = run.servers.iter().flat_map(|catalog| &catalog.tools);
    let tools: HashMap<_, _> = listed.map(|tool| (tool.name.as_str(), tool)).collect();
    groups.iter().map(|((tool, _), group)| group.finding(callers[tool].len(), tools.get(tool).copied())).collect()
}

impl Group<'_> {
    /// `callers` is the number of evals whose agent called the tool.
    fn finding(&self, callers: usize, tool: Option<&Tool>) -> Finding {
        let example = self.calls[0];
        let is_undescribed = |name| tool.is_some_and(|tool| lint::undescribed_arguments(tool).contains(&name));
        let (source, fix) = match self.usual_argument() {
            Some(name) if is_undescribed(name) => (
                format!("`{name}`, which nothing describes"),
                format!("Describe `{name}`, with its format or an example."),
            ),
            Some(name) => (format!("`{name}`"), format!("Say in the description of `{name}` which values work.")),
            None => (
                format!("`{}`", example.tool),
                "Fix the tool, or say in its description how to avoid the error.".to_owned(),
            ),
        };
        let first = if self.has_come_later { "" } else { " first" };
        let recovery = match self.recovered.len() {
            0 => String::new(),
            evals => format!(" The agent recovered in {evals}."),
        };
        let message = format!(
            "{} of {}{first} got this error from {source}.{recovery} The error: {}",
            self.evals.len(),
            count(callers, "eval"),
            example.error.as_deref().unwrap_or_default()
        );
        Finding::advice("repeated-error", &example.tool, message, fix)
    }

    /// The argument that most of the calls point to.
    fn usual_argument(&self) -> Option<&str> {
        let mut counts = HashMap::<&str, usize>::new();
        for name in self.calls.iter().filter_map(|call| call.error_argument.as_deref()) {
            *counts.entry(name).or_default() += 1;
        }
        counts.into_iter().find(|(_, times)| times * 2 > self.calls.len()).map(|(name, _)| name)
    }
}
