//! The server's forms. A call whose form we declined unasked did not do its work, whatever its result says.

use serde_json::{Map, Value};

use super::checker::Checker;
use crate::record::{CheckKind, DECLINED_UNASKED, ELICITATION, Entry, Origin, Role, ToolResult, transcript};
use crate::suite::{Elicitation, Eval, Expectations, ToolPattern};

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

    /// Adds a failed check if no call that the eval is about brought a form, as when a tool deletes without asking, or if
    /// the eval answers a field that no form has.
    pub(super) fn expected_form(&mut self, eval: &Eval, entries: &[Entry]) {
        let lists =
            eval.all_expectations().flat_map(|(_, expected)| expected.expected_tools.as_deref().unwrap_or_default());
        let listed: Vec<_> = lists.flat_map(ToolPattern::alternatives).map(|each| each.name).collect();
        let mut forms = Vec::new();
        // A form stands before the call that brought it.
        for of_call in entries.split_inclusive(|entry| matches!(entry, Entry::Call(_) | Entry::Step { .. })) {
            if transcript::calls(of_call).any(|call| listed.is_empty() || listed.contains(&call.tool.as_str())) {
                forms.extend(of_call.iter().filter_map(form_of));
            }
        }
        let is_asked =
            |field: &&String| forms.iter().any(|form| form["requestedSchema"]["properties"].get(field).is_some());
        let mut fields = eval.settings.elicitation.iter().filter_map(Elicitation::values).flat_map(Map::keys);
        let calls: Vec<_> = transcript::calls(entries).collect();
        let (expected, actual) = match (forms.first(), fields.find(|field| !is_asked(field))) {
            (None, _) => {
                let is_stubbed = calls.iter().any(|call| call.result.origin == Some(Origin::Stub));
                let lead = if is_stubbed { "no form, and a stub never asks" } else { "no form" };
                (
                    "the server to ask its user, since the eval has an `elicitation`".into(),
                    format!("{lead}: {}", self.list(&calls)),
                )
            }
            (Some(form), Some(field)) if eval.run.is_none() => {
                (format!("a form with the field `{field}`"), self.quote(&form["requestedSchema"].to_string()))
            }
            _ => return,
        };
        self.add(CheckKind::MissingForm, "elicitation", Role::Demand, false, expected, actual);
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

fn form_of(entry: &Entry) -> Option<&Value> {
    match entry {
        Entry::ServerRequest { method, params, .. } if method == ELICITATION => Some(params),
        _ => None,
    }
}
