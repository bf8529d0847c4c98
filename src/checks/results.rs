//! Checks on the one result of a `call` or a step.

use super::arguments;
use super::checker::Checker;
use super::texts::Subject;
use crate::record::{CheckKind, Result, Role, ToolCall, ToolResult, VALID_RESULT};
use crate::snapshot::Compared;
use crate::suite::{Call, Expectations, Step, TextCheck};

impl Checker<'_> {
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

    pub(super) fn direct_call(&mut self, call: &Call, expected: &Expectations, made: &ToolCall) -> Result<()> {
        self.result(call.tool.as_deref(), expected.output.as_ref(), &made.result)?;
        if call.tool.is_some() && expected.takes_any_error() {
            self.declared_arguments(made);
        }
        Ok(())
    }

    /// The result must be no error unless the check expects one.
    pub fn result(&mut self, tool: Option<&str>, check: Option<&TextCheck>, result: &ToolResult) -> Result<()> {
        // The error for a tool that is gone would meet `is_error: true`, and many a `not_contains`.
        if let Some(tool) = tool
            && let Some(lacking) = self.lacking(tool)
        {
            self.add(CheckKind::MissingTool, "result", Role::Demand, false, format!("a result of {tool}"), lacking);
            return Ok(());
        }
        self.declined_result(tool, result);
        // A tool's flawed result has a check of its own.
        if tool.is_none()
            && let Some(flaw) = &result.flaw
        {
            let (kind, name) =
                if result.is_off_spec { (CheckKind::ValidResult, VALID_RESULT) } else { (CheckKind::Output, "result") };
            self.add(kind, name, Role::Demand, false, "a proper result".into(), self.quote(flaw));
            return Ok(());
        }
        if check.is_none_or(|check| check.is_error.is_none()) {
            self.add(
                CheckKind::Output,
                "result",
                Role::Demand,
                !result.is_error,
                "no error".into(),
                self.describe(&[result]),
            );
        }
        let Some(check) = check else { return Ok(()) };
        self.texts(Subject::Output, check, &[result])?;
        if let Some(mut snapshot) = self.snapshot.take().filter(|_| check.has_snapshot()) {
            snapshot.is_sound &= result.flaw.is_none() && self.checks.iter().all(|check| check.passed);
            if let Some(Compared { kind, passed, expected, actual }) = snapshot.compare(result, self.variables)? {
                self.add(kind, "output.snapshot", Role::Demand, passed, expected, actual);
            }
        }
        Ok(())
    }

    /// For an agent's calls, of which one is to end in an error.
    pub(super) fn some_error_is_the_tools(&mut self, calls: &[&ToolCall]) {
        let errors: Vec<_> = calls.iter().filter(|call| call.result.is_error && !call.rejected).collect();
        if let Some(last) = errors.last().filter(|_| errors.iter().all(|call| self.undeclared(call).is_some())) {
            self.declared_arguments(last);
        }
    }

    fn undeclared(&self, made: &ToolCall) -> Option<String> {
        let tool = self.catalog.tool(&made.tool)?;
        arguments::undeclared(&made.arguments, &tool.input_schema).map(|name| name.to_string())
    }

    /// An SDK answers an argument that it does not know with an error of its own, and the tool never runs.
    fn declared_arguments(&mut self, made: &ToolCall) {
        if made.result.is_error
            && let Some(argument) = self.undeclared(made)
        {
            let expected = format!("only arguments that {} declares", made.tool);
            let actual = format!(
                "`{argument}`, which may have caused the error \"{}\". Correct the call, or check the error's text with \
                 `contains`",
                self.quote(&made.result.text)
            );
            self.add(CheckKind::Output, "args", Role::Demand, false, expected, actual);
        }
    }
}
