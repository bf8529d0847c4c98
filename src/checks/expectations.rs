//! Applies the expectations of an eval or a turn to their part of a transcript.

use super::checker::Checker;
use super::texts::Subject;
use crate::record::{CheckKind, Entry, Result, Role, ToolResult, transcript};
use crate::suite::{Eval, Expectations, OtherCalls, ToolPattern};

impl Checker<'_> {
    /// For one turn of `eval`.
    pub fn turn(&mut self, eval: &Eval, expected: &Expectations, entries: &[Entry]) -> Result<()> {
        self.wants_error = expected.wants_tool_error() || eval.expectations.wants_tool_error();
        self.wants_answer = expected.wants_answer() || eval.expectations.wants_answer();
        self.calls(expected, expected.other_calls.or(eval.other_calls_of_turns()), entries)?;
        self.own_limits(expected, entries);
        self.declined_calls(expected, entries);
        self.answer(expected, entries)
    }

    /// The eval's own checks and the suite's, for its whole conversation or its `call`.
    pub fn eval(&mut self, eval: &Eval, entries: &[Entry]) -> Result<()> {
        let expected = &eval.expectations;
        self.wants_error = eval.all_expectations().any(|(_, each)| each.wants_tool_error())
            || eval.common_expectations.iter().any(Expectations::wants_tool_error)
            || expected.wants_error_result();
        if let Some(call) = &eval.call {
            for made in transcript::calls(entries) {
                let first = self.checks.len();
                self.direct_call(call, expected, made)?;
                self.blame(first, |entry| matches!(entry, Entry::Call(_)));
            }
        }
        self.wants_answer = eval.all_expectations().any(|(_, each)| each.wants_answer());
        self.allowed_by_turn = self.calls_that_turns_allow(eval, entries)?;
        self.calls(expected, expected.other_calls.filter(|_| eval.other_calls_of_turns().is_none()), entries)?;
        self.own_limits(expected, entries);
        if eval.call.is_none() {
            self.declined_calls(expected, entries);
            self.answer(expected, entries)?;
        }
        if eval.expects_form {
            self.expected_form(eval, entries);
        }
        self.common(eval, entries)
    }

    /// Adds a failed check for each stub of a tool that is not listed.
    pub fn stubs(&mut self, eval: &Eval) {
        for tool in eval.stubbed_tools() {
            if let Some(lacking) = self.lacking(tool) {
                self.add(
                    CheckKind::MissingTool,
                    "stubs",
                    Role::Guard,
                    false,
                    format!("a tool {tool} to stand in for"),
                    lacking,
                );
            }
        }
    }

    /// The checks from the top of the suite.
    fn common(&mut self, eval: &Eval, entries: &[Entry]) -> Result<()> {
        self.wants_error |= eval.all_expectations().any(|(_, each)| each.lists_failing_call());
        self.may_lack_forbidden = eval.has_own_server;
        for common in &eval.common_expectations {
            self.calls(common, None, entries)?;
            self.common_limits(common, eval, entries)?;
        }
        Ok(())
    }

    fn answer(&mut self, expected: &Expectations, entries: &[Entry]) -> Result<()> {
        let Some(check) = &expected.output else { return Ok(()) };
        let answer = ToolResult { text: transcript::answer(entries).into(), ..ToolResult::default() };
        let first = self.checks.len();
        self.texts(Subject::Output, check, &[&answer])?;
        if let Some(reply @ Entry::Reply { .. }) = entries.last() {
            self.blame(first, |entry| std::ptr::eq(entry, reply));
        }
        Ok(())
    }

    /// Every expectation but `output` and `limits`.
    fn calls(&mut self, expected: &Expectations, others: Option<OtherCalls>, entries: &[Entry]) -> Result<()> {
        let calls: Vec<_> = transcript::calls(entries).collect();
        let others = others.unwrap_or(OtherCalls::Any);
        match expected.expected_tools.as_deref() {
            Some([]) => self.no_calls(&calls),
            patterns => self.expected_tools(patterns.unwrap_or_default(), expected.ordered, others, &calls)?,
        }
        if let Some(patterns) = &expected.expected_tools {
            self.note_picks(patterns, others, &calls)?;
        }
        if expected.takes_any_tool_error() {
            self.some_error_is_the_tools(&calls);
        }
        // A check for each, so that a baseline can tell a known forbidden call from a new one.
        for alternative in expected.forbidden_tools.iter().flat_map(ToolPattern::alternatives) {
            self.forbidden_call(alternative, &calls)?;
        }
        if let Some(check) = &expected.tool_output {
            // A stub or another server must not meet, or break, a check on this server's results.
            let served = calls.iter().filter(|call| !call.rejected && call.result.origin.is_none());
            // A search tells of every tool, and so would meet or break a check that is about one of them.
            let listed = expected.expected_tools.iter().flat_map(|all| all.iter()).flat_map(ToolPattern::alternatives);
            let listed: Vec<_> = listed.map(|each| each.name).collect();
            let is_direct = transcript::turns(entries).next().is_none();
            let served = served.filter(|call| {
                is_direct || !self.catalog.is_search(&call.tool) || listed.contains(&call.tool.as_str())
            });
            let results: Vec<_> = served.map(|call| &call.result).collect();
            let errors_count = self.wants_error || expected.requires_failing_call();
            let first = self.checks.len();
            self.texts(Subject::ToolOutput { errors_count }, check, &results)?;
            // Then a guard that held has tested nothing, and must not make a pass.
            if results.is_empty() && calls.iter().any(|call| call.result.origin.is_some()) {
                let failed: Vec<_> = self.checks.drain(first..).filter(|check| !check.passed).collect();
                self.checks.extend(failed);
            }
        }
        Ok(())
    }

    fn calls_that_turns_allow(&self, eval: &Eval, entries: &[Entry]) -> Result<Vec<bool>> {
        let mut allowed = Vec::new();
        for (turn, entries) in eval.turns.iter().zip(transcript::turns(entries)) {
            let patterns = turn.expectations().and_then(|own| own.expected_tools.as_deref()).unwrap_or_default();
            let has_own_rule = turn.expectations().is_some_and(|own| own.other_calls.is_some());
            let calls: Vec<_> = transcript::calls(entries).collect();
            allowed.extend(self.taken_by(patterns, &calls)?.into_iter().map(|is_taken| has_own_rule || is_taken));
        }
        Ok(allowed)
    }
}
