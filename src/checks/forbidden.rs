//! `forbidden_tools`.

use super::arguments;
use super::call_pattern::CallPattern;
use super::checker::Checker;
use super::matching::Fit;
use crate::record::{CheckKind, Fault, Result, Role, ToolCall};
use crate::suite::Alternative;

impl Checker<'_> {
    /// A name that the server lacks fails the check, since a misspelt one would otherwise pass for ever.
    pub(super) fn forbidden_call(&mut self, alternative: Alternative, calls: &[&ToolCall]) -> Result<()> {
        self.ensure_possible(alternative)?;
        let written = self.call_pattern(alternative)?;
        let listed = self.for_each_tool(alternative)?;
        let mut made = Vec::new();
        for &call in calls.iter().filter(|call| alternative.names(&call.tool)) {
            let fits = match listed.iter().find(|pattern| pattern.name == call.tool) {
                Some(pattern) => pattern.fits(call, Fit::Loose)?,
                None => self.call_pattern(Alternative { name: &call.tool, ..alternative })?.fits(call, Fit::Loose)?,
            };
            made.extend(fits.then_some(call));
        }
        let (kind, passed, actual) = match self.lacking(alternative.name) {
            Some(lacking) if listed.is_empty() && !self.may_lack_forbidden => (CheckKind::MissingTool, false, lacking),
            _ if made.is_empty() => (CheckKind::ForbiddenCall, true, self.list(calls)),
            _ => (CheckKind::ForbiddenCall, false, self.list(&made)),
        };
        self.add(kind, "forbidden_tools", Role::Guard, passed, format!("no call to {}", written.label()), actual);
        self.blame_calls(made.iter().map(|call| &call.result));
        Ok(())
    }

    /// Each listed tool that it names has its own schema, and so its own types for placeholders.
    fn for_each_tool<'p>(&'p self, alternative: Alternative<'p>) -> Result<Vec<CallPattern<'p>>> {
        let names = self.catalog.names().filter(|name| alternative.names(name));
        names.map(|name| self.call_pattern(Alternative { name, ..alternative })).collect()
    }

    pub(super) fn ensure_possible(&self, forbidden: Alternative) -> Result<()> {
        let mut reasons = Vec::new();
        for pattern in self.for_each_tool(forbidden)? {
            let schema = self.catalog.tool(pattern.name).map(|tool| &tool.input_schema);
            let reason =
                pattern.arguments.zip(schema).and_then(|(args, schema)| arguments::impossibility(&args, schema));
            let Some(reason) = reason else { return Ok(()) };
            reasons.push(reason);
        }
        match reasons.first() {
            Some(reason) => Err(Fault::suite(format!(
                "No call to {} could fit its item under `forbidden_tools`: {reason}. Correct the item's `args`.",
                forbidden.name
            ))),
            None => Ok(()),
        }
    }
}
