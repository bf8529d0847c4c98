//! The rules for checks and stubs. One that cannot fail, or can never apply, breaks one.

use std::collections::BTreeMap;

use serde_json::Map;

use super::catch_all::matches_any_text;
use super::format::{DetailedPattern, Expectations, OtherCalls, Stub, StubAnswer, TextCheck, Times, ToolPattern};
use super::mistake::{Mistake, ensure};
use super::{keywords, validate_matchers};
use crate::support::mention;

/// `other_calls` is what applies where `expected` does not say.
pub fn expectations(expected: &Expectations, other_calls: Option<OtherCalls>, prefix: &str) -> Result<(), Mistake> {
    ensure(
        !expected.ordered || expected.expected_tools.is_some(),
        &format!("{prefix}ordered"),
        "`ordered` needs `expected_tools`.",
    )?;
    ensure(
        expected.limits.is_none_or(|limits| !limits.is_empty()),
        &format!("{prefix}limits"),
        "`limits` is empty, so it tests nothing. Fill it in.",
    )?;
    ensure(
        expected.success_criteria.iter().all(|criterion| !criterion.trim().is_empty()),
        &format!("{prefix}success_criteria"),
        "a criterion is blank, so it tests nothing. Fill it in.",
    )?;
    ensure(
        !expected.tool_output.as_ref().is_some_and(TextCheck::has_snapshot),
        &format!("{prefix}tool_output.snapshot"),
        "the agent chooses its calls, so `tool_output` has no snapshot. Put `snapshot` under the `output` of a `call` \
         eval or a step.",
    )?;
    for (key, check) in [("output", &expected.output), ("tool_output", &expected.tool_output)] {
        if let Some(check) = check {
            text_check(check, &format!("{prefix}{key}"))?;
        }
    }
    let wanted = expected.expected_tools.as_deref().unwrap_or_default();
    expected_tools(wanted, expected.other_calls.or(other_calls), &format!("{prefix}expected_tools"))?;
    for (index, pattern) in expected.forbidden_tools.iter().enumerate() {
        let path = format!("{prefix}forbidden_tools.{index}");
        ensure(!has_count(pattern), &path, "`optional` and `times` belong under `expected_tools`.")?;
        tool_pattern(pattern, false, &path)?;
    }
    Ok(())
}

fn expected_tools(patterns: &[ToolPattern], other_calls: Option<OtherCalls>, path: &str) -> Result<(), Mistake> {
    for (index, pattern) in patterns.iter().enumerate() {
        let path = format!("{path}.{index}");
        tool_pattern(pattern, false, &path)?;
        count(pattern, &path)?;
        let message = "only `forbidden_tools` takes a name with `*`. List the tools under `any_of`.";
        ensure(!pattern.alternatives().iter().any(|each| each.has_wildcard()), &path, message)?;
    }
    let can_fail = patterns.iter().any(|pattern| pattern.is_required() || pattern.count().is_capped)
        || other_calls.is_some_and(|others| others != OtherCalls::Any);
    let message =
        "every item is optional, so `expected_tools` tests nothing. Add `other_calls: none`, or require a call.";
    ensure(patterns.is_empty() || can_fail, path, message)
}

fn has_count(pattern: &ToolPattern) -> bool {
    matches!(pattern, ToolPattern::Detailed(detailed) if detailed.optional.is_some() || detailed.times.is_some())
}

fn count(pattern: &ToolPattern, path: &str) -> Result<(), Mistake> {
    let ToolPattern::Detailed(detailed) = pattern else { return Ok(()) };
    let (count, path) = (pattern.count(), format!("{path}.times"));
    let is_empty = matches!(detailed.times, Some(Times::Between { min: None, max: None }));
    ensure(!is_empty, &path, "`times` is empty. Give a number, or `min`, `max` or both.")?;
    ensure(count.max > 0, &path, "a call that must not be made belongs under `forbidden_tools`.")?;
    ensure(count.min <= count.max, &path, "`min` is above `max`, so no agent could pass. Correct one.")?;
    let message = "an optional call has no least number. Write `times: { max: N }`, or remove `optional`.";
    ensure(detailed.optional != Some(true) || count.min == 0, &path, message)
}

/// `is_exact` comes from the item around it.
fn tool_pattern(pattern: &ToolPattern, is_exact: bool, path: &str) -> Result<(), Mistake> {
    let ToolPattern::Detailed(detailed) = pattern else { return Ok(()) };
    let DetailedPattern { name, args, exact, any_of, .. } = &**detailed;
    let is_exact = exact.unwrap_or(is_exact);
    ensure(name.is_some() == any_of.is_empty(), path, "a tool pattern takes exactly one of `name` and `any_of`.")?;
    for (index, each) in any_of.iter().enumerate() {
        let path = format!("{path}.any_of.{index}");
        ensure(!has_count(each), &path, "`optional` and `times` belong beside `any_of`, not within it.")?;
        tool_pattern(each, is_exact, &path)?;
    }
    args.iter().try_for_each(|args| validate_matchers::check_fields(args, is_exact, &format!("{path}.args")))
}

pub fn text_check(check: &TextCheck, path: &str) -> Result<(), Mistake> {
    let is_filled = !check.is_empty() && check.texts().all(|text| !text.is_empty());
    ensure(is_filled, path, "a check is empty, so it tests nothing. Fill it in.")?;
    for text in check.mentions.iter().chain(check.not_mentions.iter()) {
        let message = format!("`mentions` ignores all of \"{text}\", so it tests nothing. Use `contains`.");
        ensure(!mention::is_blank(text), path, &message)?;
    }
    for pattern in check.matches.iter() {
        let path = format!("{path}.matches");
        let message = format!("`{pattern}` matches any text, so it tests nothing. Make it ask for some.");
        let regex = validate_matchers::compiled(pattern, &path)?;
        ensure(!matches_any_text(&regex), &path, &message)?;
    }
    let is_exact = check.exact == Some(true);
    let message = "`exact` is for `json`. To compare the whole text, use `equals`.";
    ensure(check.exact.is_none() || check.json.is_some(), &format!("{path}.exact"), message)?;
    if let Some(json) = &check.json {
        let path = format!("{path}.json");
        let is_empty = json.as_object().is_some_and(Map::is_empty);
        ensure(!is_empty, &path, "`json` is empty, so any object would meet it. Name a field, or use `equals: {}`.")?;
        validate_matchers::check_present(json, is_exact, &path)?;
        ensure(
            !validate_matchers::takes_any_value(json),
            &path,
            "any value fits `json`, so it tests nothing. Ask for one.",
        )?;
    }
    if let Some(schema) = &check.schema {
        let path = format!("{path}.schema");
        validate_matchers::check_schema(&schema.clone().into(), "schema", &path)?;
        ensure(keywords::tests_something(schema), &path, "`schema` is empty, so it tests nothing. Give it a `type`.")?;
    }
    Ok(())
}

pub fn stubs(stubs: &BTreeMap<String, Stub>) -> Result<(), Mistake> {
    for (tool, stub) in stubs {
        let path = format!("stubs.{tool}");
        let is_empty = matches!(stub, Stub::On(true)) || matches!(stub, Stub::List(answers) if answers.is_empty());
        ensure(!is_empty, &path, "a stub needs an answer, such as { result: text }.")?;
        let mut has_catch_all = false;
        for (index, answer) in stub.answers().iter().enumerate() {
            let path = if matches!(stub, Stub::List(_)) { format!("{path}.{index}") } else { path.clone() };
            ensure(answer.has_one_form(), &path, &format!("a stub {}.", StubAnswer::FORMS))?;
            let message = "an earlier answer has no `when`, so this one is never given. Put that one last.";
            ensure(!has_catch_all || answer.is_for_any_call(), &path, message)?;
            has_catch_all |= answer.is_for_any_call();
            if let Some(when) = &answer.when {
                validate_matchers::check_fields(when, answer.exact == Some(true), &format!("{path}.when"))?;
            }
        }
    }
    Ok(())
}
