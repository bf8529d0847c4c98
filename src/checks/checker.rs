//! Applies one set of expectations to a part of a transcript.

use crate::catalog::Catalog;
use crate::fault::Result;
use crate::outcome::{Check, MixUp};
use crate::secrets::Secrets;
use crate::suite::{Expectations, Limits, Variables};
use crate::text;
use crate::transcript::{self, Entry, ToolResult};

const MAX_QUOTED_CHARS: usize = 400;

pub struct Checker<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) variables: &'a Variables,
    pub(super) secrets: &'a Secrets,
    /// Starts each check's name, such as `turn 2: `.
    prefix: String,
    pub checks: Vec<Check>,
    pub mix_ups: Vec<MixUp>,
}

impl<'a> Checker<'a> {
    pub fn new(catalog: &'a Catalog, variables: &'a Variables, secrets: &'a Secrets, prefix: String) -> Self {
        Self { catalog, variables, secrets, prefix, checks: Vec::new(), mix_ups: Vec::new() }
    }

    /// For an agent's turn, or its whole conversation.
    pub fn conversation(&mut self, expected: &Expectations, entries: &[Entry]) -> Result<()> {
        self.calls(expected, entries)?;
        let answer = ToolResult { text: transcript::answer(entries).into(), ..ToolResult::default() };
        expected.output.iter().try_for_each(|check| self.texts("output", check, &[&answer]))
    }

    /// Every expectation but `output`.
    pub fn calls(&mut self, expected: &Expectations, entries: &[Entry]) -> Result<()> {
        let calls: Vec<_> = transcript::calls(entries).collect();
        if let Some(patterns) = &expected.expected_tools {
            self.expected_tools(patterns, expected.ordered, &calls)?;
        }
        expected.forbidden_tools.iter().try_for_each(|pattern| self.forbidden_tool(pattern, &calls))?;
        if let Some(check) = &expected.tool_output {
            let results: Vec<_> = calls.iter().filter(|call| !call.rejected).map(|call| &call.result).collect();
            self.texts("tool_output", check, &results)?;
        }
        expected.limits.iter().for_each(|limits| self.limits(limits, entries));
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
