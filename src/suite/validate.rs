//! The rules of a suite that a schema cannot state.

use std::collections::HashMap;

use serde_json::Value;

use super::format::{Eval, Expectations, Judge, Step, Suite, TextCheck, ToolPattern, argument_regex};
use super::template::without_placeholders;
use crate::schema;

const MAX_EVALS: usize = 100_000;

/// A path such as `evals.0.output`, and what is wrong there.
pub type Mistake = (String, String);

fn ensure(holds: bool, path: &str, message: &str) -> Result<(), Mistake> {
    if holds { Ok(()) } else { Err((path.into(), message.into())) }
}

pub fn suite(suite: &Suite) -> Result<(), Mistake> {
    ensure(
        !suite.evals.is_empty(),
        "evals",
        "`evals` is empty. Uncomment an eval, or add one with a `name` and a `prompt`.",
    )?;
    ensure(suite.evals.len() <= MAX_EVALS, "evals", &format!("a suite may have {MAX_EVALS} evals. Split it."))?;
    suite.volatile.iter().try_for_each(|pattern| regex(pattern, "volatile"))?;
    let judged = !matches!(suite.judge, Some(Judge::Enabled(false)));
    let mut seen = HashMap::new();
    for (index, each) in suite.evals.iter().enumerate() {
        if let Some(first) = seen.insert(&each.name, index) {
            let message =
                format!("evals {} and {} are both named \"{}\". Rename one.", first + 1, index + 1, each.name);
            return Err((format!("evals.{index}.name"), message));
        }
        eval(each, each.judge.unwrap_or(judged))
            .map_err(|(path, message)| (format!("evals.{index}.{path}"), format!("in \"{}\", {message}", each.name)))?;
    }
    Ok(())
}

fn eval(eval: &Eval, judged: bool) -> Result<(), Mistake> {
    ensure(!eval.name.trim().is_empty(), "name", "`name` is blank. Give the eval a name.")?;
    if eval.run.is_some() {
        let declares = !eval.turns.is_empty() || eval.call.is_some() || steps(eval).any(|(_, steps)| !steps.is_empty());
        ensure(
            !declares,
            "",
            "a `run` function cannot have `turns`, `call` or steps. Use `prompt` in place of `run`.",
        )?;
    } else {
        let kinds = [eval.prompt.is_some(), !eval.turns.is_empty(), eval.call.is_some()];
        ensure(just_one(&kinds), "", "give exactly one of `prompt`, `turns` and `call` (or, in JavaScript, `run`).")?;
        ensure(eval.prompts().all(|prompt| !prompt.trim().is_empty()), "prompt", "a prompt is blank. Write one.")?;
    }
    if let Some(call) = &eval.call {
        let targets = [call.tool.is_some(), call.resource.is_some(), call.prompt.is_some()];
        ensure(just_one(&targets), "call", "`call` takes exactly one of `tool`, `resource` and `prompt`.")?;
    }
    let judged = judged && eval.call.is_none();
    ensure(
        judged || eval.settings.min_score.is_none(),
        "min_score",
        "`min_score` needs a judge, and this eval has none.",
    )?;
    for (turn, each) in eval.all_expectations() {
        let prefix = turn.map_or(String::new(), |number| format!("turns.{}.", number - 1));
        expectations(each, judged, eval.call.is_some()).map_err(|(path, message)| (prefix + &path, message))?;
    }
    for (phase, steps) in steps(eval) {
        steps.iter().enumerate().try_for_each(|(index, each)| step(each, &format!("{phase}.{index}")))?;
    }
    Ok(())
}

fn steps(eval: &Eval) -> impl Iterator<Item = (&str, &Vec<Step>)> {
    [("setup", &eval.setup), ("verify", &eval.verify), ("cleanup", &eval.cleanup)].into_iter()
}

fn just_one(given: &[bool]) -> bool {
    given.iter().filter(|is_given| **is_given).count() == 1
}

fn step(step: &Step, path: &str) -> Result<(), Mistake> {
    ensure(step.tool.is_some() != step.run.is_some(), path, "a step takes exactly one of `tool` and `run`.")?;
    ensure(step.run.is_none() || step.args.is_empty(), path, "a `run` step takes no `args`. Put them in the command.")?;
    if let Some(name) = &step.save {
        let is_word = !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter));
        let is_free = name != "workspace" && name != "trial";
        ensure(is_word && is_free, path, "`save` takes one word, other than `workspace` and `trial`.")?;
    }
    step.output.iter().try_for_each(|check| text_check(check, &format!("{path}.output")))
}

fn expectations(expected: &Expectations, judged: bool, is_call: bool) -> Result<(), Mistake> {
    let criteria = "`success_criteria` needs a judge, and this eval has none.";
    ensure(judged || expected.success_criteria.is_empty(), "success_criteria", criteria)?;
    ensure(!expected.ordered || expected.expected_tools.is_some(), "ordered", "`ordered` needs `expected_tools`.")?;
    let on_answer = !is_call && expected.output.as_ref().is_some_and(|check| check.is_error.is_some());
    ensure(!on_answer, "output.is_error", "an agent's answer is never an error. Put `is_error` under `tool_output`.")?;
    for (key, check) in [("output", &expected.output), ("tool_output", &expected.tool_output)] {
        check.iter().try_for_each(|check| text_check(check, key))?;
    }
    let wanted = expected.expected_tools.as_deref().unwrap_or_default();
    for (key, patterns) in [("expected_tools", wanted), ("forbidden_tools", &expected.forbidden_tools)] {
        patterns.iter().enumerate().try_for_each(|(index, each)| tool_pattern(each, &format!("{key}.{index}")))?;
    }
    Ok(())
}

fn tool_pattern(pattern: &ToolPattern, path: &str) -> Result<(), Mistake> {
    let ToolPattern::Detailed { name, args, any_of } = pattern else { return Ok(()) };
    ensure(name.is_some() == any_of.is_empty(), path, "a tool pattern takes exactly one of `name` and `any_of`.")?;
    any_of.iter().try_for_each(|each| tool_pattern(each, path))?;
    args.iter().flat_map(|args| args.values()).try_for_each(|value| argument(value, path))
}

fn argument(value: &Value, path: &str) -> Result<(), Mistake> {
    match (argument_regex(value), value) {
        (Some(pattern), _) => regex(pattern, path),
        (_, Value::Array(items)) => items.iter().try_for_each(|item| argument(item, path)),
        (_, Value::Object(fields)) => fields.values().try_for_each(|field| argument(field, path)),
        _ => Ok(()),
    }
}

fn text_check(check: &TextCheck, path: &str) -> Result<(), Mistake> {
    let texts = || check.contains.iter().chain(&*check.not_contains).chain(&*check.matches);
    let is_set =
        texts().next().is_some() || check.equals.is_some() || check.schema.is_some() || check.is_error.is_some();
    ensure(is_set && texts().all(|text| !text.is_empty()), path, "a check is empty, so it tests nothing. Fill it in.")?;
    check.matches.iter().try_for_each(|pattern| regex(pattern, &format!("{path}.matches")))?;
    match check.schema.clone().map(|fields| schema::Validator::new(&fields.into())) {
        Some(Err(reason)) => Err((format!("{path}.schema"), format!("`schema` is not a valid JSON Schema: {reason}."))),
        _ => Ok(()),
    }
}

fn regex(pattern: &str, path: &str) -> Result<(), Mistake> {
    fancy_regex::Regex::new(&without_placeholders(pattern)).map(drop).map_err(|error| {
        (
            path.into(),
            format!("`{pattern}` is not a valid regular expression ({error}). Escape special characters with `\\`."),
        )
    })
}
