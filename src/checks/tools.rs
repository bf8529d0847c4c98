//! Checks on which tools were called, with what, and in which order.

use serde_json::Value;

use super::arguments;
use super::assignment::{assign, in_order};
use super::checker::Checker;
use super::matching::{Fit, is_subset};
use crate::record::{CheckKind, Fault, FirstPick, MixUp, Result, Role, ToolCall};
use crate::suite::{Alternative, Eval, ToolPattern};

/// An item of `expected_tools` with its placeholders filled, and which calls it fits.
struct Wanted<'a> {
    names: Vec<&'a str>,
    label: String,
    role: Role,
    fits: Vec<bool>,
}

impl Wanted<'_> {
    fn names_tool_of(&self, call: &ToolCall) -> bool {
        self.names.contains(&call.tool.as_str())
    }
}

/// One way to fit an item, with its placeholders filled.
pub(super) struct Filled<'a> {
    name: &'a str,
    arguments: Option<Value>,
    is_error: Option<bool>,
}

impl Filled<'_> {
    pub(super) fn fits(&self, call: &ToolCall, fit: Fit) -> Result<bool> {
        let ends_as_wanted = self.is_error.is_none_or(|wanted| wanted == call.result.is_error);
        // The eval itself made that call fail, so it is as good as one that worked.
        let ends_as_wanted = ends_as_wanted || (self.is_error == Some(false) && call.result.is_stubbed_error());
        if call.tool != self.name || !ends_as_wanted {
            return Ok(false);
        }
        match &self.arguments {
            Some(wanted) => is_subset(wanted, &call.arguments, fit),
            None => Ok(true),
        }
    }

    fn label(&self) -> String {
        let ending = if self.is_error == Some(true) { " that ends in an error" } else { "" };
        match &self.arguments {
            Some(arguments) => format!("{} {arguments}{ending}", self.name),
            None => format!("{}{ending}", self.name),
        }
    }
}

impl Checker<'_> {
    /// Finds a `forbidden_tools` item that no call could fit, so that this can be said before any model is paid.
    pub fn ensure_can_fail(&self, eval: &Eval) -> Result<()> {
        for expected in eval.own_and_common_expectations() {
            for alternative in expected.forbidden_tools.iter().flat_map(ToolPattern::alternatives) {
                self.ensure_possible(alternative)?;
            }
        }
        Ok(())
    }

    pub(super) fn expected_tools(
        &mut self,
        patterns: &[ToolPattern],
        ordered: bool,
        calls: &[&ToolCall],
    ) -> Result<()> {
        if patterns.is_empty() {
            self.add(
                CheckKind::ExpectedCall,
                "expected_tools",
                Role::Guard,
                calls.is_empty(),
                "no tool call".into(),
                self.list(calls),
            );
            self.blame_calls(calls.iter().map(|call| &call.result));
            let picked = Some(calls.first().map(|call| call.tool.clone()).unwrap_or_default());
            self.first_picks.push(FirstPick { expected: String::new(), picked, is_right: calls.is_empty() });
            return Ok(());
        }
        let served: Vec<_> = calls.iter().copied().filter(|call| !call.rejected).collect();
        let wanted = patterns.iter().map(|pattern| self.wanted(pattern, &served)).collect::<Result<Vec<_>>>()?;
        let fits: Vec<_> = wanted.iter().map(|each| each.fits.as_slice()).collect();
        let found = assign(&fits);
        for (each, &is_found) in wanted.iter().zip(&found) {
            self.expected_call(each, is_found, calls);
            // The calls of its tool; or else those that nothing asked for.
            let has_call = calls.iter().any(|call| each.names_tool_of(call));
            let is_stray = |call: &ToolCall| !wanted.iter().any(|any| any.names_tool_of(call));
            let causes = calls.iter().filter(|call| if has_call { each.names_tool_of(call) } else { is_stray(call) });
            self.blame_calls(causes.map(|call| &call.result));
        }
        self.note_mix_ups(&wanted, calls);
        if ordered && found.len() > 1 && !found.contains(&false) {
            let order = wanted.iter().map(|each| each.label.as_str()).collect::<Vec<_>>().join(", then ");
            self.add(CheckKind::ExpectedCall, "ordered", Role::Demand, in_order(&fits), order, self.list(calls));
            let named = calls.iter().filter(|call| wanted.iter().any(|each| each.names_tool_of(call)));
            self.blame_calls(named.map(|call| &call.result));
        }
        Ok(())
    }

    fn wanted<'p>(&self, pattern: &'p ToolPattern, calls: &[&ToolCall]) -> Result<Wanted<'p>> {
        let mut names = Vec::new();
        let mut labels = Vec::new();
        let mut role = Role::Demand;
        let mut fits = vec![false; calls.len()];
        for alternative in pattern.alternatives() {
            let mut filled = self.fill(alternative)?;
            // A call must work, unless its item or `tool_output` asks for an error.
            match filled.is_error {
                Some(true) => role = Role::ExpectedError,
                None if !self.wants_error => filled.is_error = Some(false),
                _ => {}
            }
            for (fits, call) in fits.iter_mut().zip(calls) {
                *fits |= filled.fits(call, Fit::Exact)?;
            }
            names.push(filled.name);
            labels.push(filled.label());
        }
        Ok(Wanted { names, label: labels.join(" or "), role, fits })
    }

    fn expected_call(&mut self, wanted: &Wanted, is_found: bool, calls: &[&ToolCall]) {
        let article = if !is_found && wanted.fits.contains(&true) { "another" } else { "a" };
        let expected = format!("{article} call to {}", wanted.label);
        if let Some(lacking) = wanted.names.iter().find_map(|name| self.lacking(name)) {
            self.add(CheckKind::MissingTool, "expected_tools", wanted.role, false, expected, lacking);
            return;
        }
        let same_tool: Vec<_> = calls.iter().copied().filter(|call| wanted.names_tool_of(call)).collect();
        let actual = self.list(if same_tool.is_empty() { calls } else { &same_tool });
        self.add(CheckKind::ExpectedCall, "expected_tools", wanted.role, is_found, expected, actual);
    }

    /// Notes the first pick, and pairs each listed tool that the agent left out with a call that nothing asked for.
    fn note_mix_ups(&mut self, wanted: &[Wanted], calls: &[&ToolCall]) {
        let catalog = self.catalog;
        let is_expected = |call: &ToolCall| wanted.iter().any(|each| each.names_tool_of(call));
        let listed: Vec<_> =
            wanted.iter().filter(|each| each.names.iter().all(|name| catalog.tool(name).is_some())).collect();
        let Some(first_wanted) = listed.first().and_then(|each| each.names.first()) else { return };
        let first_expected_call = calls.iter().find(|call| is_expected(call));
        let expected = first_expected_call.map_or(*first_wanted, |call| &call.tool).to_owned();
        let wrong_first_call = calls.first().filter(|call| !is_expected(call));

        let left_out = listed.iter().filter(|each| !calls.iter().any(|call| each.names_tool_of(call)));
        let strays = calls.iter().filter(|call| !is_expected(call));
        let pairs: Vec<_> = left_out.filter_map(|each| each.names.first()).zip(strays).collect();
        // The agent recovered, but the wrong call has cost time and may have done harm.
        if let (Some(call), true) = (wrong_first_call, pairs.is_empty()) {
            self.mix_ups.push(MixUp { expected: expected.clone(), picked: call.tool.clone() });
        }
        for (name, stray) in pairs {
            self.mix_ups.push(MixUp { expected: name.to_string(), picked: stray.tool.clone() });
        }
        let picked = Some(calls.first().map(|call| call.tool.clone()).unwrap_or_default());
        self.first_picks.push(FirstPick {
            expected,
            picked,
            is_right: !calls.is_empty() && wrong_first_call.is_none(),
        });
    }

    /// A name that the server lacks fails the check, since a misspelt one would otherwise pass for ever.
    pub(super) fn forbidden_call(&mut self, alternative: Alternative, calls: &[&ToolCall]) -> Result<()> {
        self.ensure_possible(alternative)?;
        let forbidden = self.fill(alternative)?;
        let mut made = Vec::new();
        for &call in calls {
            if forbidden.fits(call, Fit::Loose)? {
                made.push(call);
            }
        }
        let (kind, passed, actual) = match self.lacking(forbidden.name) {
            Some(lacking) if !self.may_lack_forbidden => (CheckKind::MissingTool, false, lacking),
            _ if made.is_empty() => (CheckKind::ForbiddenCall, true, self.list(calls)),
            _ => (CheckKind::ForbiddenCall, false, self.list(&made)),
        };
        self.add(kind, "forbidden_tools", Role::Guard, passed, format!("no call to {}", forbidden.label()), actual);
        self.blame_calls(made.iter().map(|call| &call.result));
        Ok(())
    }

    fn ensure_possible(&self, forbidden: Alternative) -> Result<()> {
        let Some(tool) = self.catalog.tool(forbidden.name) else { return Ok(()) };
        let Some(args) = forbidden.args else { return Ok(()) };
        let schema = &tool.input_schema;
        match arguments::impossibility(&self.variables.arguments(args, schema)?, schema) {
            Some(reason) => Err(Fault::suite(format!(
                "No call to {} could fit its item under `forbidden_tools`: {reason}. Correct the item's `args`.",
                tool.name
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn fill<'p>(&self, alternative: Alternative<'p>) -> Result<Filled<'p>> {
        let Alternative { name, args, is_error } = alternative;
        let schema = self.catalog.tool(name).map_or(&Value::Null, |tool| &tool.input_schema);
        let arguments = args.map(|fields| self.variables.arguments(fields, schema)).transpose()?;
        Ok(Filled { name, arguments, is_error })
    }

    fn list(&self, calls: &[&ToolCall]) -> String {
        if calls.is_empty() {
            return "no tool was called".into();
        }
        let each: Vec<_> = calls.iter().map(|call| self.describe_call(call)).collect();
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
