//! Applies one set of expectations to a part of a transcript.

use crate::record::{Catalog, Check, Entry, MixUp, Result, ToolResult, transcript};
use crate::suite::{Eval, Expectations, Limits, Variables};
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
        self.answer(expected, entries)
    }

    /// The eval's own checks and the suite's, for its whole conversation or its `call`.
    pub fn eval(&mut self, eval: &Eval, entries: &[Entry]) -> Result<()> {
        let expected = &eval.expectations;
        self.wants_error = eval.all_expectations().any(|(_, each)| each.wants_tool_error())
            || eval.common_expectations.iter().any(Expectations::wants_tool_error)
            || expected.output.as_ref().is_some_and(|check| check.is_error == Some(true));
        if let Some(call) = &eval.call {
            for made in transcript::calls(entries) {
                self.result(call.tool.as_deref(), expected.output.as_ref(), &made.result)?;
            }
        }
        self.calls(expected, entries)?;
        if eval.call.is_none() {
            self.answer(expected, entries)?;
        }
        self.wants_error |= eval.all_expectations().any(|(_, each)| each.lists_failing_call());
        self.may_lack_forbidden = eval.has_own_server;
        eval.common_expectations.iter().try_for_each(|common| self.calls(common, entries))
    }

    fn answer(&mut self, expected: &Expectations, entries: &[Entry]) -> Result<()> {
        let Some(check) = &expected.output else { return Ok(()) };
        let answer = ToolResult { text: transcript::answer(entries).into(), ..ToolResult::default() };
        self.texts("output", check, &[&answer], true)
    }

    /// Every expectation but `output`.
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
        if let Some(limits) = &expected.limits {
            self.limits(limits, entries);
        }
        Ok(())
    }

    fn limits(&mut self, limits: &Limits, entries: &[Entry]) {
        let errors = transcript::calls(entries).filter(|call| call.result.is_error).count();
        let measures = [
            ("calls", limits.calls.map(f64::from), transcript::calls(entries).count() as f64),
            ("tool_errors", limits.tool_errors.map(f64::from), errors as f64),
            ("tokens", limits.tokens.map(f64::from), transcript::usage(entries).total() as f64),
            ("seconds", limits.seconds, transcript::duration_ms(entries).round() / 1000.0),
        ];
        for (name, limit, actual) in measures {
            if let Some(limit) = limit {
                self.add(&format!("limits.{name}"), actual <= limit, format!("at most {limit}"), actual.to_string());
            }
        }
    }

    pub(super) fn add(&mut self, name: &str, passed: bool, expected: String, actual: String) {
        self.checks.push(Check { name: format!("{}{name}", self.prefix), passed, expected, actual, by_judge: false });
    }

    /// Redacts before it shortens, since an excerpt could halve a secret.
    pub(super) fn quote(&self, text: &str) -> String {
        match text::excerpt(&self.secrets.redact(text), MAX_QUOTED_CHARS) {
            empty if empty.is_empty() => "(empty)".into(),
            excerpt => excerpt,
        }
    }
}
