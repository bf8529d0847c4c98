//! The server's forms. A call whose form we declined unasked did not do its work, whatever its result says.

use super::checker::Checker;
use crate::record::{CheckKind, DECLINED_UNASKED, ELICITATION, Entry, Role, ToolResult, transcript};
use crate::suite::{Expectations, ToolPattern};

impl Checker<'_> {
    /// Adds a failed check for the first such call of a tool that `expected_tools` requires.
    pub(super) fn declined_calls(&mut self, expected: &Expectations, entries: &[Entry]) {
        let patterns = expected.expected_tools.as_deref().unwrap_or_default();
        let required = || patterns.iter().filter(|pattern| pattern.is_required()).flat_map(ToolPattern::alternatives);
        let is_expected = |tool: &str| required().any(|each| each.name == tool);
        if let Some(call) = transcript::calls(entries).find(|call| call.result.was_declined && is_expected(&call.tool))
        {
            self.declined_result(Some(&call.tool), &call.result);
            self.blame_calls([&call.result]);
        }
    }

    /// Adds a failed check if no call brought a form, as when a tool deletes without asking.
    pub(super) fn expected_form(&mut self, entries: &[Entry]) {
        let mut after_setup = entries.iter().rev().take_while(|entry| !matches!(entry, Entry::Step { .. }));
        if after_setup.any(|entry| matches!(entry, Entry::ServerRequest { method, .. } if method == ELICITATION)) {
            return;
        }
        let calls: Vec<_> = transcript::calls(entries).collect();
        let expected = "the server to ask its user, since the eval has an `elicitation`".into();
        let actual = format!("no form: {}", self.list(&calls));
        self.add(CheckKind::ToolOutput, "elicitation", Role::Demand, false, expected, actual);
        self.blame_calls(calls.iter().map(|call| &call.result));
    }

    /// Adds a failed check if the result is of such a call.
    pub(super) fn declined_result(&mut self, tool: Option<&str>, result: &ToolResult) {
        if result.was_declined {
            let expected = format!("a call to {} that goes through", tool.unwrap_or("the server"));
            self.add(CheckKind::DeclinedCall, "elicitation", Role::Demand, false, expected, DECLINED_UNASKED.into());
        }
    }
}
