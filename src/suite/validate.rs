//! The rules of a suite that a schema cannot state. A check that cannot fail breaks one.

use std::collections::BTreeSet;

use super::format::{Common, Eval, Execute, OtherCalls, Settings, Step, Stub, Suite, TextCheck};
use super::mistake::{Mistake, ensure};
use super::template::{ROW, is_name};
use super::validate_checks::{self, expectations, text_check};
use super::validate_matchers::compiled;
use super::{references, validate_execute};
use crate::record::{NamedVolatile, VolatileRule};
use crate::support::text;

pub fn suite(suite: &Suite) -> Result<(), Mistake> {
    ensure(
        !suite.evals.is_empty(),
        "evals",
        "`evals` is empty. Uncomment an eval, or add one with a `name` and a `prompt`.",
    )?;
    suite.volatile.iter().try_for_each(volatile)?;
    settings(&suite.defaults)?;
    common(&suite.common)?;
    validate_execute::common(suite)?;
    steps(&suite.before_all, "before_all")?;
    steps(&suite.after_all, "after_all")?;
    let at_top = [("before_all", &suite.before_all), ("setup", &suite.common.setup), ("verify", &suite.common.verify)];
    at_top.into_iter().try_for_each(|(phase, steps)| snapshots_in_steps(suite, steps, phase))?;
    references::check_hooks(suite)?;
    for (index, each) in suite.evals.iter().enumerate() {
        let at = format!("evals.{index}");
        let named = |mistake: Mistake| Mistake::new(mistake.path, format!("in \"{}\", {}", each.name, mistake.message));
        eval(suite, each)
            .and_then(|()| snapshots(suite, each))
            .map_err(|mistake| named(Mistake::new(format!("{at}.{}", mistake.path), mistake.message)))?;
        references::check(suite, each, &at).map_err(named)?;
    }
    Ok(())
}

/// For a suite whose rows have become evals, since a row may give tags.
pub fn suite_pass_rate(suite: &Suite) -> Result<(), Mistake> {
    const KEY: &str = "suite_pass_rate";
    let Some(rates) = suite.suite_pass_rate.as_ref().map(|given| given.rates()) else { return Ok(()) };
    ensure(!rates.is_empty(), KEY, "`suite_pass_rate` is empty. Give a share such as 0.9, or one for each tag.")?;
    let of_evals = suite.evals.iter().flat_map(|eval| eval.tags.iter());
    let known: BTreeSet<_> = suite.tags.iter().chain(of_evals).map(String::as_str).collect();
    for (tag, rate) in rates {
        let path = tag.map_or(KEY.to_owned(), |tag| format!("{KEY}.{tag}"));
        let message = "a `suite_pass_rate` of 0 passes whatever happens. Raise it, or give the evals `skip`.";
        ensure(rate > 0.0, &path, message)?;
        if let Some(tag) = tag.filter(|tag| !known.contains(tag.as_str())) {
            let way_out = text::nearest(tag, known.iter().copied())
                .map_or("Add it to an eval's `tags`, or remove it.".to_owned(), |meant| {
                    format!("Did you mean `{meant}`?")
                });
            return Err(Mistake::new(path, format!("in `{KEY}`, no eval of this file has the tag `{tag}`. {way_out}")));
        }
    }
    Ok(())
}

fn volatile(rule: &VolatileRule) -> Result<(), Mistake> {
    match rule {
        VolatileRule::Pattern(pattern) => compiled(pattern, "volatile").map(drop),
        VolatileRule::Named(NamedVolatile { kind, field, tool }) => {
            let message = "an item of `volatile` is a pattern, or takes exactly one of `kind`, `field` and `tool`.";
            ensure(just_one(&[kind.is_some(), field.is_some(), tool.is_some()]), "volatile", message)
        }
    }
}

fn snapshots(suite: &Suite, eval: &Eval) -> Result<(), Mistake> {
    if let Some(call) = &eval.call {
        snapshot(suite, call.tool.as_ref(), eval.expectations.output.as_ref(), "output.snapshot")?;
    }
    snapshots_in_steps(suite, &eval.setup, "setup")?;
    snapshots_in_steps(suite, &eval.verify, "verify")
}

fn snapshots_in_steps(suite: &Suite, steps: &[Step], phase: &str) -> Result<(), Mistake> {
    for (index, step) in steps.iter().enumerate() {
        snapshot(suite, step.tool.as_ref(), step.output.as_ref(), &format!("{phase}.{index}.output.snapshot"))?;
    }
    Ok(())
}

fn snapshot(suite: &Suite, tool: Option<&String>, check: Option<&TextCheck>, path: &str) -> Result<(), Mistake> {
    let is_volatile = tool.is_some_and(|tool| suite.volatile.contains(&VolatileRule::tool(tool)));
    let message = "`volatile` names this tool, so its snapshot would test nothing. Name the fields that vary instead.";
    ensure(!(is_volatile && has_snapshot(check)), path, message)
}

fn has_snapshot(check: Option<&TextCheck>) -> bool {
    check.is_some_and(TextCheck::has_snapshot)
}

fn settings(settings: &Settings) -> Result<(), Mistake> {
    let message = "`pass_rate: 0` passes whatever happens. Raise it; to allow a known failure, use --baseline.";
    ensure(settings.pass_rate != Some(0.0), "pass_rate", message)?;
    for key in settings.other_servers.iter().flat_map(|servers| servers.keys()) {
        let is_plain =
            !key.is_empty() && key.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
        let message = "a key of `other_servers` starts the names of its tools. Use letters, digits, `_` and `-`.";
        ensure(is_plain, &format!("other_servers.{key}"), message)?;
    }
    Ok(())
}

fn common(common: &Common) -> Result<(), Mistake> {
    expectations(&common.expectations(), None, "")?;
    validate_checks::stubs(&common.stubs)?;
    steps(&common.setup, "setup")?;
    steps(&common.verify, "verify")?;
    steps(&common.cleanup, "cleanup")
}

pub fn eval(suite: &Suite, eval: &Eval) -> Result<(), Mistake> {
    let has_judge = suite.has_judge_for(eval);
    let common = &suite.common;
    let runs_tools = suite.execute_of(eval) != Execute::None;
    let has_common_checks = !common.forbidden_tools.is_empty()
        || !common.check.is_empty()
        || (runs_tools && (common.expectations().has_checks() || !common.verify.is_empty()));
    ensure(!eval.name.trim().is_empty(), "name", "`name` is blank. Give the eval a name.")?;
    kind(eval)?;
    validate_execute::eval(suite, eval)?;
    let message = "a `call` to a stub would test nothing. Remove `stubs`, or give a `prompt`.";
    ensure(eval.stubs.values().all(Stub::is_off) || eval.call.is_none(), "stubs", message)?;
    if let Some(tool) = eval.call.as_ref().and_then(|call| call.tool.as_ref()) {
        let message = format!(
            "the suite stubs {tool}, and a `call` reaches the real tool. If it should, add `stubs: {{ {tool}: false }}`."
        );
        ensure(common.stubs.get(tool).is_none_or(Stub::is_off) || eval.stubs.contains_key(tool), "call", &message)?;
    }
    validate_checks::stubs(&eval.stubs)?;
    let lists_calls = eval.all_expectations().any(|(_, expected)| expected.expected_tools.is_some());
    let message = "`other_calls: none` needs `expected_tools`. For no call at all, write `expected_tools: []`. For any \
                   call, give the eval `other_calls: any`.";
    ensure(lists_calls || common.other_calls_of(eval) != Some(OtherCalls::None), "other_calls", message)?;
    let message = "a `call` has no agent that could make other calls. Remove `other_calls`.";
    ensure(eval.call.is_none() || eval.expectations.other_calls.is_none(), "other_calls", message)?;
    let saves_row = eval.setup.iter().chain(&eval.verify).any(|step| step.save.as_deref() == Some(ROW));
    ensure(eval.rows.is_none() || !saves_row, "rows", "with `rows`, no step may save as `row`. Give it another name.")?;
    settings(&eval.settings)?;
    let is_judged = has_judge && eval.call.is_none();
    ensure(
        is_judged || eval.settings.min_score.is_none(),
        "min_score",
        "`min_score` needs a judge, and this eval has none.",
    )?;
    ensure(
        eval.call.is_none() || eval.expectations.expected_result.is_null(),
        "expected_result",
        "only a judge reads `expected_result`, and a `call` has none. Check the result with `output`, such as \
         `output: { contains: text }`.",
    )?;
    let mut has_checks = has_common_checks || !eval.verify.is_empty() || !eval.check.is_empty();
    for (turn, expected) in eval.all_expectations() {
        let prefix = turn.map_or(String::new(), |number| format!("turns.{}.", number - 1));
        ensure(
            is_judged || expected.success_criteria.is_empty(),
            &format!("{prefix}success_criteria"),
            "`success_criteria` needs a judge, and this eval has none.",
        )?;
        ensure(
            eval.call.is_some() || expected.output.as_ref().is_none_or(|check| check.is_error.is_none()),
            &format!("{prefix}output.is_error"),
            "an agent's answer is never an error. Put `is_error` under `tool_output`.",
        )?;
        ensure(
            eval.call.is_some() || !has_snapshot(expected.output.as_ref()),
            &format!("{prefix}output.snapshot"),
            "an agent's answer differs from run to run, so it has no snapshot. Put `snapshot` in a `call` eval or a \
             `verify` step, or check the answer with `mentions`.",
        )?;
        expectations(expected, eval.other_calls_of_turns().or(common.other_calls), &prefix)?;
        has_checks |= expected.has_checks();
    }
    ensure(
        is_judged || has_checks || eval.call.is_some() || eval.run.is_some(),
        "",
        if runs_tools {
            "nothing could fail: there is no judge and no check. Add a check such as `expected_tools` or `output`, or \
             remove `judge: false`."
        } else {
            "nothing could fail: `execute: none` has no judge, and there is no check. Add `expected_tools`."
        },
    )?;
    steps(&eval.setup, "setup")?;
    steps(&eval.verify, "verify")?;
    steps(&eval.cleanup, "cleanup")
}

fn kind(eval: &Eval) -> Result<(), Mistake> {
    if eval.run.is_some() {
        let is_declarative = !eval.turns.is_empty() || eval.call.is_some() || eval.has_steps();
        let message = "a `run` function cannot have `turns`, `call` or steps. Use `prompt` in place of `run`.";
        return ensure(!is_declarative, "", message);
    }
    let kinds = [eval.prompt.is_some(), !eval.turns.is_empty(), eval.call.is_some()];
    ensure(just_one(&kinds), "", "give exactly one of `prompt`, `turns` and `call` (or, in JavaScript, `run`).")?;
    ensure(eval.prompts().all(|prompt| !prompt.trim().is_empty()), "prompt", "a prompt is blank. Write one.")?;
    if let Some(call) = &eval.call {
        let targets = [call.tool.is_some(), call.resource.is_some(), call.prompt.is_some()];
        ensure(just_one(&targets), "call", "`call` takes exactly one of `tool`, `resource` and `prompt`.")?;
    }
    Ok(())
}

fn just_one(given: &[bool]) -> bool {
    given.iter().filter(|is_given| **is_given).count() == 1
}

fn steps(steps: &[Step], phase: &str) -> Result<(), Mistake> {
    for (index, each) in steps.iter().enumerate() {
        step(each, &format!("{phase}.{index}"))?;
        ensure(
            !(["cleanup", "after_all"].contains(&phase) && has_snapshot(each.output.as_ref())),
            &format!("{phase}.{index}.output.snapshot"),
            &format!("a step in `{phase}` fails no eval, so its snapshot would test nothing. Move it to `verify`."),
        )?;
    }
    Ok(())
}

fn step(step: &Step, path: &str) -> Result<(), Mistake> {
    ensure(step.tool.is_some() != step.run.is_some(), path, "a step takes exactly one of `tool` and `run`.")?;
    if let Some(command) = &step.run {
        ensure(!command.trim().is_empty(), path, "`run` is blank, so it cannot fail. Write a command.")?;
        ensure(step.args.is_empty(), path, "a `run` step takes no `args`. Put them in the command.")?;
        ensure(
            step.elicitation.is_none(),
            path,
            "a `run` step gets no form, so it takes no `elicitation`. Remove it.",
        )?;
        let message = "`! a | b` also passes where `a` fails, or where `b` stops reading, as `grep -q` does. Run `a` \
                       alone, with `output: { not_contains: … }`.";
        ensure(!(path.starts_with("verify") && command.lines().any(negates_pipeline)), path, message)?;
    }
    if let Some(name) = &step.save {
        let is_free = name != "workspace" && name != "trial";
        ensure(is_name(name) && is_free, path, "`save` takes one word, other than `workspace` and `trial`.")?;
    }
    match &step.output {
        Some(check) => text_check(check, &format!("{path}.output")),
        None => Ok(()),
    }
}

fn negates_pipeline(line: &str) -> bool {
    line.trim_start().starts_with("! ") && shlex::split(line).unwrap_or_default().iter().any(|word| word == "|")
}
