//! Applies one set of expectations to a part of a transcript.

use super::arguments;
use crate::record::{Catalog, Check, Entry, MixUp, Result, Role, ToolCall, ToolResult, transcript};
use crate::suite::{Eval, Expectations, Step, TextCheck, Variables};
use crate::support::secrets::Secrets;
use crate::support::text;

const MAX_QUOTED_CHARS: usize = 400;

pub struct Checker<'a> {
    /// Every tool that the server has listed so far in the trial.
    pub(super) catalog: &'a Catalog,
    pub(super) variables: &'a Variables,
    pub(super) secrets: &'a Secrets,
    /// Starts each check's name, such as `turn 2: `.
    prefix: String,
    /// The eval as a whole asks for a call that ends in an error.
    pub(super) wants_error: bool,
    /// A suite may forbid a tool of its own server in an eval that has another.
    pub(super) may_lack_forbidden: bool,
    pub checks: Vec<Check>,
    pub mix_ups: Vec<MixUp>,
}

impl<'a> Checker<'a> {
    pub fn new(catalog: &'a Catalog, variables: &'a Variables, secrets: &'a Secrets, prefix: String) -> Self {
        Self {
            catalog,
            variables,
            secrets,
            prefix,
            wants_error: false,
            may_lack_forbidden: false,
            checks: Vec::new(),
            mix_ups: Vec::new(),
        }
    }

    /// For one turn of `eval`.
    pub fn turn(&mut self, eval: &Eval, expected: &Expectations, entries: &[Entry]) -> Result<()> {
        self.wants_error = expected.wants_tool_error() || eval.expectations.wants_tool_error();
        self.calls(expected, entries)?;
        self.own_limits(expected, entries);
        self.answer(expected, entries)
    }

    /// For a step of `setup`, `verify` or `cleanup`, and the call that it made.
    pub fn step(&mut self, step: &Step, made: &ToolCall) -> Result<()> {
        let first = self.checks.len();
        self.result(step.tool.as_deref(), step.output.as_ref(), &made.result)?;
        if step.tool.is_some() && step.output.as_ref().is_some_and(TextCheck::takes_any_error) {
            self.declared_arguments(made);
        }
        for check in &mut self.checks[first..] {
            check.role = if step.is_common || check.is_guard() { Role::Guard } else { Role::State };
        }
        Ok(())
    }

    /// The eval's own checks and the suite's, for its whole conversation or its `call`.
    pub fn eval(&mut self, eval: &Eval, entries: &[Entry]) -> Result<()> {
        let expected = &eval.expectations;
        self.wants_error = eval.all_expectations().any(|(_, each)| each.wants_tool_error())
            || eval.common_expectations.iter().any(Expectations::wants_tool_error)
            || expected.wants_error_result();
        if let Some(call) = &eval.call {
            for made in transcript::calls(entries) {
                self.result(call.tool.as_deref(), expected.output.as_ref(), &made.result)?;
                if call.tool.is_some() && expected.takes_any_error() {
                    self.declared_arguments(made);
                }
            }
        }
        self.calls(expected, entries)?;
        self.own_limits(expected, entries);
        if eval.call.is_none() {
            self.answer(expected, entries)?;
        }
        self.wants_error |= eval.all_expectations().any(|(_, each)| each.lists_failing_call());
        self.may_lack_forbidden = eval.has_own_server;
        for common in &eval.common_expectations {
            self.calls(common, entries)?;
            self.common_limits(common, eval, entries)?;
        }
        Ok(())
    }

    /// An SDK answers an argument that it does not know with an error of its own, and the tool never runs.
    fn declared_arguments(&mut self, made: &ToolCall) {
        let Some(tool) = self.catalog.tool(&made.tool) else { return };
        if made.result.is_error
            && let Some(argument) = arguments::undeclared(&made.arguments, &tool.input_schema)
        {
            let actual = format!(
                "`{argument}`, so the error may be about that. Correct `args`, or check the error's text with `contains`: {}",
                self.quote(&made.result.text)
            );
            self.add("args", Role::Demand, false, format!("only arguments that {} declares", tool.name), actual);
        }
    }

    fn answer(&mut self, expected: &Expectations, entries: &[Entry]) -> Result<()> {
        let Some(check) = &expected.output else { return Ok(()) };
        let answer = ToolResult { text: transcript::answer(entries).into(), ..ToolResult::default() };
        self.texts("output", check, &[&answer], true)
    }

    /// Every expectation but `output` and `limits`.
    fn calls(&mut self, expected: &Expectations, entries: &[Entry]) -> Result<()> {
        let calls: Vec<_> = transcript::calls(entries).collect();
        if let Some(patterns) = &expected.expected_tools {
            self.expected_tools(patterns, expected.ordered, &calls)?;
        }
        for pattern in expected.forbidden_tools.iter() {
            self.forbidden_tool(pattern, &calls)?;
        }
        if let Some(check) = &expected.tool_output {
            let results: Vec<_> = calls.iter().filter(|call| !call.rejected).map(|call| &call.result).collect();
            self.texts("tool_output", check, &results, self.wants_error || expected.lists_failing_call())?;
        }
        Ok(())
    }

    pub(super) fn add(&mut self, name: &str, role: Role, passed: bool, expected: String, actual: String) {
        let name = format!("{}{name}", self.prefix);
        self.checks.push(Check { name, passed, expected, actual, by_judge: false, role });
    }

    /// Redacts before it shortens, since an excerpt could halve a secret.
    pub(super) fn quote(&self, text: &str) -> String {
        match text::excerpt(&self.secrets.redact(text), MAX_QUOTED_CHARS) {
            empty if empty.is_empty() => "(empty)".into(),
            excerpt => excerpt,
        }
    }
}
