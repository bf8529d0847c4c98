//! `expected_tools`, with `times`, `ordered` and `other_calls`.

use super::arguments;
use super::call_pattern::CallPattern;
use super::checker::Checker;
use super::matching::Fit;
use super::pairing::{Item, Pairing};
use super::picks::{self, Purpose};
use crate::record::{CheckKind, Fault, Result, Role, Tool, ToolCall};
use crate::suite::{Alternative, Count, Eval, IsError, OtherCalls, ToolPattern};
use crate::support::text;

/// An item of `expected_tools` with its placeholders filled.
struct Expected<'a> {
    patterns: Vec<CallPattern<'a>>,
    count: Count,
    role: Role,
}

impl Expected<'_> {
    fn label(&self) -> String {
        self.patterns.iter().map(CallPattern::label).collect::<Vec<_>>().join(" or ")
    }

    fn names_tool_of(&self, call: &ToolCall) -> bool {
        self.patterns.iter().any(|pattern| pattern.name == call.tool)
    }

    fn has_pattern(&self, holds: impl Fn(&CallPattern) -> Result<bool>) -> Result<bool> {
        self.patterns.iter().try_fold(false, |is_found, pattern| Ok(is_found || holds(pattern)?))
    }

    fn item(&self, calls: &[&ToolCall]) -> Result<Item> {
        let fits = |call: &&ToolCall| Ok(!call.rejected && self.has_pattern(|each| each.fits(call, Fit::Strict))?);
        Ok(Item { count: self.count, fits: calls.iter().map(fits).collect::<Result<_>>()? })
    }
}

impl Checker<'_> {
    /// Finds a check on calls that could never fail, so that this can be said before any model is paid.
    pub fn ensure_can_fail(&self, eval: &Eval) -> Result<()> {
        self.ensure_dispatcher_unnamed(eval)?;
        for expected in eval.own_and_common_expectations() {
            for alternative in expected.forbidden_tools.iter().flat_map(ToolPattern::alternatives) {
                self.ensure_possible(alternative)?;
            }
            let patterns = expected.expected_tools.as_deref().unwrap_or_default();
            for alternative in patterns.iter().flat_map(ToolPattern::alternatives) {
                self.ensure_keys_known(alternative, eval.expects_some_error())?;
            }
        }
        Ok(())
    }

    /// An agent's call of a dispatcher counts as one of the inner tool, so nothing would ever match its own name.
    fn ensure_dispatcher_unnamed(&self, eval: &Eval) -> Result<()> {
        let patterns = eval.own_and_common_expectations().flat_map(|expected| {
            expected.expected_tools.as_deref().unwrap_or_default().iter().chain(expected.forbidden_tools.iter())
        });
        let mut names = patterns
            .flat_map(ToolPattern::alternatives)
            .map(|each| each.name)
            .chain(eval.stubs.keys().map(String::as_str));
        match names.find(|name| eval.call.is_none() && self.catalog.tool(name).is_some_and(Tool::is_dispatcher)) {
            Some(name) => Err(Fault::suite(format!(
                "{name} is the server's `dispatcher`, and a call through it counts as the inner tool. Name that tool instead."
            ))),
            None => Ok(()),
        }
    }

    fn ensure_keys_known(&self, alternative: Alternative, expects_error: bool) -> Result<()> {
        let Some(tool) = self.catalog.tool(alternative.name) else { return Ok(()) };
        let mut checker = Self::new(self.catalog, self.variables, self.secrets);
        checker.wants_error = expects_error;
        let arguments = checker.call_pattern(alternative)?.arguments;
        match arguments.and_then(|wanted| arguments::unknown_optional(&wanted, &tool.input_schema)) {
            Some(reason) => Err(Fault::suite(format!(
                "`absent` or `optional` would always hold for {}: {reason}. Correct the name. To rule out arguments \
                 that the tool does not have, use `exact: true`.",
                tool.name
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn no_calls(&mut self, calls: &[&ToolCall]) {
        let calls = &Vec::from_iter(calls.iter().copied().filter(|call| !self.catalog.is_search(&call.tool)));
        let actual = self.list(calls);
        self.add(
            CheckKind::ExpectedCall,
            "expected_tools",
            Role::Guard,
            calls.is_empty(),
            "no tool call".into(),
            actual,
        );
        self.blame_calls(calls.iter().map(|call| &call.result));
    }

    pub(super) fn expected_tools(
        &mut self,
        patterns: &[ToolPattern],
        is_ordered: bool,
        others: OtherCalls,
        calls: &[&ToolCall],
    ) -> Result<()> {
        let expected = patterns.iter().map(|pattern| self.expected(pattern)).collect::<Result<Vec<_>>>()?;
        let items = expected.iter().map(|each| each.item(calls)).collect::<Result<Vec<_>>>()?;
        let is_allowed = |at: usize| self.allows(others, calls[at]) || self.allowed_by_turn.get(at) == Some(&true);
        let allowed: Vec<_> = (0..calls.len()).map(is_allowed).collect();
        let pairing = Pairing::new(items, &allowed);
        let items = &pairing.items;
        let first_check = self.checks.len();

        let found = pairing.found();
        let mut is_taken = vec![false; calls.len()];
        found.iter().flatten().for_each(|&call| is_taken[call] = true);
        let free: Vec<_> =
            calls.iter().zip(is_taken).filter_map(|(call, is_taken)| (!is_taken).then_some(*call)).collect();
        let is_named: Vec<_> = calls.iter().map(|call| expected.iter().any(|each| each.names_tool_of(call))).collect();
        for ((each, item), found) in expected.iter().zip(items).zip(&found) {
            if self.expected_call(each, item, found.len(), calls, &free)? == Some(false) {
                // The calls of its tool; or else those that nothing asked for.
                let has_call = calls.iter().any(|call| each.names_tool_of(call));
                let causes = calls.iter().zip(&is_named);
                let causes =
                    causes.filter(|(call, is_named)| if has_call { each.names_tool_of(call) } else { !**is_named });
                self.blame_calls(causes.map(|(call, _)| &call.result));
            }
        }
        let surplus = pairing.surplus();
        for (each, item) in expected.iter().zip(items).filter(|(_, item)| item.count.is_capped) {
            self.times(each, item, &surplus, calls);
        }
        if others != OtherCalls::Any {
            let is_counted = |call: usize| items.iter().any(|item| item.count.is_capped && item.fits[call]);
            let unwanted: Vec<_> = surplus.iter().filter(|&&call| !is_counted(call)).map(|&call| calls[call]).collect();
            self.other_calls(others, &expected, &unwanted, calls)?;
        }
        if is_ordered && expected.len() > 1 && self.checks[first_check..].iter().all(|check| check.passed) {
            let order = expected.iter().map(Expected::label).collect::<Vec<_>>().join(", then ");
            let may_write: Vec<_> = calls.iter().map(|call| !self.allows(OtherCalls::ReadOnly, call)).collect();
            let is_in_order = pairing.is_in_order(&may_write);
            let mut actual = self.list(calls);
            if !is_in_order && pairing.is_in_order(&vec![false; calls.len()]) {
                actual = format!(
                    "an early call to a tool with no readOnlyHint; if it may come first, list it there as optional: {actual}"
                );
            }
            self.add(CheckKind::ExpectedCall, "ordered", Role::Demand, is_in_order, order, actual);
            let named = calls.iter().zip(&is_named).filter(|(_, is_named)| **is_named);
            self.blame_calls(named.map(|(call, _)| &call.result));
        }
        Ok(())
    }

    /// For each call, whether one of `patterns` has room for it.
    pub(super) fn taken_by(&self, patterns: &[ToolPattern], calls: &[&ToolCall]) -> Result<Vec<bool>> {
        let items = patterns.iter().map(|pattern| self.expected(pattern)?.item(calls)).collect::<Result<_>>()?;
        let surplus = Pairing::new(items, &vec![false; calls.len()]).surplus();
        Ok((0..calls.len()).map(|call| surplus.binary_search(&call).is_err()).collect())
    }

    /// Notes the first pick, and the tools that were mixed up.
    pub(super) fn note_picks(
        &mut self,
        patterns: &[ToolPattern],
        others: OtherCalls,
        calls: &[&ToolCall],
    ) -> Result<()> {
        let expected = patterns.iter().map(|pattern| self.expected(pattern)).collect::<Result<Vec<_>>>()?;
        let (required, optional): (Vec<_>, Vec<_>) = expected.iter().partition(|each| each.count.min > 0);
        let mut picked = Vec::new();
        for call in calls {
            let is_asked_by = |items: &[&Expected]| {
                let asks = |each: &Expected| each.has_pattern(|pattern| pattern.fits_request(call, Fit::Strict));
                items.iter().try_fold(false, |is_found, each| Result::<_>::Ok(is_found || asks(each)?))
            };
            let purpose = if is_asked_by(&required)? && !call.rejected {
                Purpose::Expected
            } else if is_asked_by(&optional)? || self.catalog.is_search(&call.tool) {
                Purpose::Optional
            } else if required.iter().any(|each| each.names_tool_of(call)) {
                Purpose::WrongArguments
            } else if others == OtherCalls::ReadOnly && self.allows(others, call) {
                Purpose::AllowedRead
            } else {
                Purpose::Stray
            };
            picked.push((call.tool.as_str(), purpose));
        }
        let names = required.iter().map(|each| each.patterns.iter().map(|pattern| pattern.name).collect::<Vec<_>>());
        let listed: Vec<_> = names.filter(|names| names.iter().all(|name| self.catalog.tool(name).is_some())).collect();
        if required.is_empty() || !listed.is_empty() {
            let (first_pick, mut mix_ups) = picks::of(&listed, &picked);
            self.first_picks.push(first_pick);
            self.mix_ups.append(&mut mix_ups);
        }
        Ok(())
    }

    fn allows(&self, others: OtherCalls, call: &ToolCall) -> bool {
        match others {
            OtherCalls::None => self.catalog.is_search(&call.tool),
            OtherCalls::ReadOnly => self.catalog.tool(&call.tool).is_some_and(Tool::is_read_only),
            OtherCalls::Any => true,
        }
    }

    fn expected<'p>(&self, pattern: &'p ToolPattern) -> Result<Expected<'p>> {
        let count = pattern.count();
        let mut expected = Expected { patterns: Vec::new(), count, role: Role::Demand };
        for alternative in pattern.alternatives() {
            let mut filled = self.call_pattern(alternative)?;
            // An error that is only tolerated gives the agent nothing to answer from.
            let is_tolerated = matches!(alternative.is_error, Some(IsError::Any(_)));
            if alternative.may_end_in_error() && !(is_tolerated && self.wants_answer) {
                expected.role = if is_tolerated { Role::ToleratedError } else { Role::ExpectedError };
            }
            // A call must work, unless it is a look-up, or its item or `tool_output` allows an error.
            filled.must_work = alternative.is_error.is_none() && count.min > 0 && !self.wants_error;
            if count.min > 0 && is_tolerated {
                filled.input_schema = self.catalog.tool(alternative.name).map(|tool| tool.input_schema.clone());
            }
            expected.patterns.push(filled);
        }
        Ok(expected)
    }

    /// Whether it passed, where it adds a check. `free` are the calls that no item needs.
    fn expected_call(
        &mut self,
        expected: &Expected,
        item: &Item,
        found: usize,
        calls: &[&ToolCall],
        free: &[&ToolCall],
    ) -> Result<Option<bool>> {
        let is_found = found >= item.count.min;
        let amount = match item.count.min {
            0 | 1 if is_found || !item.fits.contains(&true) => "a call".into(),
            0 | 1 => "another call".into(),
            least if least == item.count.max => text::count(least, "call"),
            least => format!("at least {least} calls"),
        };
        let wanted = format!("{amount} to {}", expected.label());
        if let Some(lacking) = expected.patterns.iter().find_map(|pattern| self.lacking(pattern.name)) {
            self.add(CheckKind::MissingTool, "expected_tools", expected.role, false, wanted, lacking);
            return Ok(Some(false));
        }
        if item.count.min == 0 {
            return Ok(None);
        }
        let same_tool: Vec<_> = calls.iter().copied().filter(|call| expected.names_tool_of(call)).collect();
        let nearest = if is_found { None } else { self.nearest_call(&expected.patterns, free)? };
        let link = if nearest.is_some() { ", and" } else { ":" };
        let mut actual = nearest.unwrap_or_else(|| self.list(if same_tool.is_empty() { calls } else { &same_tool }));
        if !is_found && found > 0 {
            actual = format!("only {found}{link} {actual}");
        }
        self.add(CheckKind::ExpectedCall, "expected_tools", expected.role, is_found, wanted, actual);
        Ok(Some(is_found))
    }

    /// The call whose arguments differ least, with the first difference. None where some call has the right ones.
    fn nearest_call<'p>(
        &self,
        patterns: impl IntoIterator<Item = &'p CallPattern<'p>>,
        calls: &[&ToolCall],
    ) -> Result<Option<String>> {
        let mut candidates = Vec::new();
        for pattern in patterns {
            for &call in calls.iter().filter(|call| call.tool == pattern.name) {
                let Some(wanted) = &pattern.arguments else { return Ok(None) };
                candidates.push((call, wanted.differences(Some(&call.arguments), Fit::Strict)?));
            }
        }
        let Some((call, differences)) = candidates.iter().min_by_key(|(_, differences)| differences.len()) else {
            return Ok(None);
        };
        let lead = if candidates.len() > 1 { "at best a call" } else { "a call" };
        Ok(self.first_difference(differences).map(|how| format!("{lead} in which {how}: {}", self.list(&[call]))))
    }

    fn times(&mut self, expected: &Expected, item: &Item, surplus: &[usize], calls: &[&ToolCall]) {
        let beyond: Vec<_> = surplus.iter().filter(|&&call| item.fits[call]).map(|&call| calls[call]).collect();
        let fitting: Vec<_> = calls.iter().zip(&item.fits).filter_map(|(call, fits)| fits.then_some(*call)).collect();
        let wanted = format!("at most {} to {}", text::count(item.count.max, "call"), expected.label());
        let actual =
            if fitting.is_empty() { "none".into() } else { format!("{}: {}", fitting.len(), self.list(&fitting)) };
        self.add(CheckKind::ExpectedCall, "times", Role::Guard, beyond.is_empty(), wanted, actual);
        self.blame_calls(beyond.iter().map(|call| &call.result));
    }

    fn other_calls(
        &mut self,
        others: OtherCalls,
        expected: &[Expected],
        unwanted: &[&ToolCall],
        calls: &[&ToolCall],
    ) -> Result<()> {
        let patterns = expected.iter().flat_map(|each| &each.patterns);
        let nearest = if unwanted.len() == 1 { self.nearest_call(patterns, unwanted)? } else { None };
        let actual = nearest.unwrap_or_else(|| self.list(if unwanted.is_empty() { calls } else { unwanted }));
        let wanted = match others {
            OtherCalls::ReadOnly => "no other call, but to a tool with readOnlyHint",
            _ => "no other call",
        };
        self.add(CheckKind::ExpectedCall, "other_calls", Role::Guard, unwanted.is_empty(), wanted.into(), actual);
        self.blame_calls(unwanted.iter().map(|call| &call.result));
        Ok(())
    }
}
