//! One way to fit an item of `expected_tools` or `forbidden_tools`, with its placeholders filled.

use serde_json::{Map, Value};

use super::checker::Checker;
use super::matching::Fit;
use super::wanted::Wanted;
use crate::record::{Result, ToolCall};
use crate::suite::{Alternative, IsError, Mistyped};
use crate::support::schema::violation;

pub struct CallPattern<'a> {
    pub name: &'a str,
    pub arguments: Option<Wanted>,
    is_error: Option<bool>,
    /// The item does not say, so the call must work.
    pub must_work: bool,
    /// With `is_error: any`: the tool's `inputSchema`, since a call that was refused for breaking it is no right call.
    pub input_schema: Option<Value>,
    is_exact: bool,
}

impl CallPattern<'_> {
    pub fn fits(&self, call: &ToolCall, fit: Fit) -> Result<bool> {
        Ok(self.ends_as_wanted(call, fit) && self.fits_request(call, fit)?)
    }

    /// Whatever came of the call.
    pub fn fits_request(&self, call: &ToolCall, fit: Fit) -> Result<bool> {
        match &self.arguments {
            _ if call.tool != self.name => Ok(false),
            _ if call.result.is_error && self.breaks_schema(call) => Ok(false),
            Some(wanted) => wanted.fits(&call.arguments, fit),
            None => Ok(true),
        }
    }

    fn breaks_schema(&self, call: &ToolCall) -> bool {
        self.input_schema.as_ref().is_some_and(|schema| violation(schema, &call.arguments).is_some())
    }

    fn ends_as_wanted(&self, call: &ToolCall, fit: Fit) -> bool {
        // The eval itself made a stubbed call fail, so it might have worked.
        let may_have_worked = !call.result.is_error || call.result.is_stubbed_error();
        match self.is_error {
            None => !self.must_work || may_have_worked,
            Some(false) if fit == Fit::Loose => may_have_worked,
            Some(wanted) => wanted == call.result.is_error,
        }
    }

    pub fn label(&self) -> String {
        let ending = if self.is_error == Some(true) { " that ends in an error" } else { "" };
        let exactly = if self.is_exact { "with exactly " } else { "" };
        match &self.arguments {
            Some(arguments) => format!("{} {exactly}{}{ending}", self.name, arguments.to_json()),
            None => format!("{}{ending}", self.name),
        }
    }
}

impl Checker<'_> {
    pub(super) fn call_pattern<'p>(&self, alternative: Alternative<'p>) -> Result<CallPattern<'p>> {
        let Alternative { name, args, exact, is_error } = alternative;
        let (is_exact, no_arguments) = (exact == Some(true), Map::new());
        let schema = self.catalog.tool(name).map_or(&Value::Null, |tool| &tool.input_schema);
        let mistyped = Mistyped::unless(self.wants_error || alternative.may_end_in_error());
        let read = |fields| Wanted::of_arguments(fields, is_exact, schema, self.variables, mistyped);
        let arguments = args.or(is_exact.then_some(&no_arguments)).map(read).transpose()?;
        let is_error = match is_error {
            Some(IsError::Is(wanted)) => Some(wanted),
            Some(IsError::Any(_)) | None => None,
        };
        Ok(CallPattern { name, arguments, is_error, must_work: false, input_schema: None, is_exact })
    }

    pub(super) fn list(&self, calls: &[&ToolCall]) -> String {
        if calls.is_empty() {
            return "no tool was called".into();
        }
        let each: Vec<_> = calls.iter().take(MAX_LISTED_CALLS).map(|call| self.describe_call(call)).collect();
        self.quote(&each.join(", "))
    }

    fn describe_call(&self, call: &ToolCall) -> String {
        if call.result.is_error {
            format!("{} {} (error: {})", call.tool, call.arguments, self.quote(&call.result.text))
        } else {
            format!("{} {}", call.tool, call.arguments)
        }
    }
}

/// More than a quotation has room for.
const MAX_LISTED_CALLS: usize = 70;
