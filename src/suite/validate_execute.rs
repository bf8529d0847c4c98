//! The rules for `execute`: no check may need what a call that is held back would have led to.

use super::format::{Eval, Execute, Expectations, IsError, Stub, Suite, ToolPattern};
use super::mistake::{Mistake, ensure};

const WAY_OUT: &str = "Remove it, or give the eval `execute: all`.";

/// What can be told before the server has listed its tools.
pub fn eval(suite: &Suite, eval: &Eval) -> Result<(), Mistake> {
    let message = "a `call` always runs, since no agent chooses it. Remove `execute`.";
    ensure(eval.call.is_none() || eval.settings.execute.is_none_or(|own| own == Execute::All), "execute", message)?;
    if suite.execute_of(eval) != Execute::None {
        return Ok(());
    }
    let any = |has: fn(&Expectations) -> bool| eval.all_expectations().any(|(_, expected)| has(expected));
    for (key, is_given, needed) in [
        ("judge", eval.judge == Some(true), "an answer to judge"),
        ("min_score", eval.settings.min_score.is_some(), "a judge"),
        ("success_criteria", any(|expected| !expected.success_criteria.is_empty()), "a judge"),
        ("tool_output", any(|expected| expected.tool_output.is_some()), "a result"),
        ("limits.tool_errors", any(|expected| expected.limits.is_some_and(|it| it.tool_errors.is_some())), "a result"),
        ("verify", !eval.verify.is_empty(), "a call that runs"),
        ("elicitation", eval.settings.elicitation.is_some(), "a call that runs"),
    ] {
        ensure(!is_given, key, &format!("`{key}` needs {needed}, which `execute: none` rules out. {WAY_OUT}"))?;
    }
    let has_more_than_guards = !eval.check.is_empty()
        || eval.run.is_some()
        || any(|expected| expected.expected_tools.is_some() || expected.output.is_some());
    let has_guard = any(|expected| expected.has_checks()) || !suite.common.forbidden_tools.is_empty();
    let message = "it has only guards, and under the suite's `execute: none` they would see only the agent's first reply. Add \
                   `expected_tools`, or give the eval an `execute` of its own.";
    ensure(
        has_more_than_guards || !has_guard || !suite.common.check.is_empty() || eval.settings.execute.is_some(),
        "",
        message,
    )?;
    let dispatcher = eval.settings.server.as_ref().or(suite.defaults.server.as_ref()).and_then(|it| it.dispatcher());
    let is_held = |tool: &str| {
        eval.stubs.get(tool).or(suite.common.stubs.get(tool)).is_none_or(Stub::is_off)
            && !dispatcher.is_some_and(|dispatcher| dispatcher.is_search(tool))
    };
    // Each row is looked at once its cells are in.
    if eval.rows.is_some() { Ok(()) } else { ensure_reachable(eval, Execute::None, is_held) }
}

/// For checks at the top of a suite, which an eval under `execute: none` goes without.
pub fn common(suite: &Suite) -> Result<(), Mistake> {
    let runs_some = suite.evals.iter().any(|eval| suite.execute_of(eval) != Execute::None);
    let keys = [
        ("tool_output", suite.common.tool_output.is_some()),
        ("verify", !suite.common.verify.is_empty()),
        ("min_score", suite.defaults.min_score.is_some()),
    ];
    for (key, is_given) in keys {
        let message = format!("`{key}` applies to no eval, since each has `execute: none`. Remove it.");
        ensure(runs_some || !is_given, key, &message)?;
    }
    Ok(())
}

/// Fails where the eval asks for a call that ends its conversation, and also for something after that.
pub fn ensure_reachable(eval: &Eval, execute: Execute, is_held: impl Fn(&str) -> bool) -> Result<(), Mistake> {
    for (turn, expected) in eval.all_expectations() {
        let patterns = expected.expected_tools.as_deref().unwrap_or_default();
        let (required, optional): (Vec<_>, Vec<_>) = patterns.iter().partition(|pattern| pattern.is_required());
        let required: Vec<_> = required.into_iter().map(ToolPattern::alternatives).collect();
        let is_required = |tool: &str| required.iter().flatten().any(|each| each.name == tool);
        let mut look_ups = optional.into_iter().flat_map(ToolPattern::alternatives).map(|each| each.name);
        if let Some(tool) = look_ups
            .find(|tool| execute == Execute::None && !required.is_empty() && is_held(tool) && !is_required(tool))
        {
            let message = format!(
                "under `execute: none`, the optional call to {tool} would end the conversation before the one that is \
                 required. Stub {tool}, or give the eval `execute: read_only`."
            );
            return Err(Mistake::new("expected_tools", message));
        }
        for alternatives in &required {
            let Some(first) = alternatives.first().filter(|_| alternatives.iter().all(|each| is_held(each.name)))
            else {
                continue;
            };
            let key = if alternatives.iter().all(|each| each.is_error == Some(IsError::Is(true))) {
                Some("is_error")
            } else if turn.is_some_and(|number| number < eval.turns.len()) {
                Some("turns")
            } else {
                key_after_calls(eval)
            };
            if let Some(key) = key {
                let (line, tool) = (execute.line(), first.name);
                let message = format!(
                    "`{key}` needs what never happens: under {line}, the conversation ends at the call to {tool}. \
                     Remove it, stub {tool}, or give the eval `execute: all`."
                );
                return Err(Mistake::new(key, message));
            }
        }
    }
    Ok(())
}

/// A key of the eval's own that needs its conversation to go on to the end.
pub fn key_after_calls(eval: &Eval) -> Option<&'static str> {
    let mut at_end = eval.turns.last().and_then(|turn| turn.expectations()).into_iter().chain([&eval.expectations]);
    let keys = [
        ("output", at_end.any(|expected| expected.output.is_some())),
        ("success_criteria", eval.all_expectations().any(|(_, expected)| !expected.success_criteria.is_empty())),
        ("min_score", eval.has_own_min_score),
        ("verify", eval.verify.iter().any(|step| !step.is_common)),
        ("elicitation", eval.expects_form),
    ];
    keys.into_iter().find_map(|(key, is_given)| is_given.then_some(key))
}
