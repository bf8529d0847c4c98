//! Checks on which tools were called, with what, and in which order.

use serde_json::Value;

use super::texts::matches_any;
use super::{Checker, arguments};
use crate::record::{Fault, MixUp, NO_SUCH_TOOL, Result, Role, ToolCall};
use crate::suite::{Alternative, Eval, ToolPattern, argument_regex};
use crate::support::{numbers, text};

/// A pattern with its placeholders filled, and which calls it fits.
struct Wanted<'a> {
    names: Vec<&'a str>,
    label: String,
    role: Role,
    fits: Vec<bool>,
}

impl Checker<'_> {
    /// Finds a `forbidden_tools` item that no call could fit, so that this can be said before any model is paid.
    pub fn ensure_can_fail(&self, eval: &Eval) -> Result<()> {
        let own = eval.all_expectations().map(|(_, expected)| expected);
        for expected in own.chain(&eval.common_expectations) {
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
            self.add("expected_tools", Role::Guard, calls.is_empty(), "no tool call".into(), self.list(calls));
        }
        let served: Vec<_> = calls.iter().copied().filter(|call| !call.rejected).collect();
        // A call must work, unless its item or `tool_output` asks for an error.
        let usual_ending = if self.wants_error { None } else { Some(false) };
        let mut wanted = Vec::new();
        for pattern in patterns {
            wanted.push(self.fit(&pattern.alternatives(), &served, usual_ending, Fit::Exact)?);
        }
        let fits: Vec<_> = wanted.iter().map(|each| each.fits.as_slice()).collect();
        let found = assign(&fits);
        let mut strays =
            calls.iter().filter(|call| !wanted.iter().any(|each| each.names.contains(&call.tool.as_str())));
        for (each, &is_found) in wanted.iter().zip(&found) {
            let another = if !is_found && each.fits.contains(&true) { "another" } else { "a" };
            let expected = format!("{another} call to {}", each.label);
            if let Some(lacking) = each.names.iter().find_map(|name| self.lacking(name)) {
                self.add("expected_tools", each.role, false, expected, lacking);
                continue;
            }
            let same_tool: Vec<_> =
                calls.iter().copied().filter(|call| each.names.contains(&call.tool.as_str())).collect();
            if same_tool.is_empty()
                && let Some(first_name) = each.names.first()
                && let Some(stray) = strays.next()
            {
                self.mix_ups.push(MixUp { expected: (*first_name).into(), picked: stray.tool.clone() });
            }
            let actual = self.list(if same_tool.is_empty() { calls } else { &same_tool });
            self.add("expected_tools", each.role, is_found, expected, actual);
        }
        if ordered && found.len() > 1 && !found.contains(&false) {
            let order = wanted.iter().map(|each| each.label.as_str()).collect::<Vec<_>>().join(", then ");
            self.add("ordered", Role::Demand, in_order(&fits), order, self.list(calls));
        }
        Ok(())
    }

    /// A name that the server lacks fails the check, since a misspelt one would otherwise pass for ever.
    pub(super) fn forbidden_tool(&mut self, pattern: &ToolPattern, calls: &[&ToolCall]) -> Result<()> {
        // A check for each, so that a baseline can tell a known forbidden call from a new one.
        for alternative in pattern.alternatives() {
            self.ensure_possible(alternative)?;
            let Wanted { label, fits, .. } = self.fit(&[alternative], calls, None, Fit::Loose)?;
            let expected = format!("no call to {label}");
            let made: Vec<_> = calls.iter().zip(fits).filter(|(_, fits)| *fits).map(|(call, _)| *call).collect();
            match self.lacking(alternative.name) {
                Some(lacking) if !self.may_lack_forbidden => {
                    self.add("forbidden_tools", Role::Guard, false, expected, lacking)
                }
                _ if made.is_empty() => self.add("forbidden_tools", Role::Guard, true, expected, self.list(calls)),
                _ => self.add("forbidden_tools", Role::Guard, false, expected, self.list(&made)),
            }
        }
        Ok(())
    }

    pub(super) fn is_expected_call(&self, alternative: Alternative, call: &ToolCall) -> Result<bool> {
        Ok(self.fit(&[alternative], &[call], None, Fit::Exact)?.fits[0])
    }

    /// Says so if the server does not list this tool.
    pub(super) fn lacking(&self, name: &str) -> Option<String> {
        if self.catalog.tool(name).is_some() {
            return None;
        }
        let hint = text::nearest(name, self.catalog.names()).map(|meant| format!("; did you mean {meant}?"));
        Some(format!("{NO_SUCH_TOOL} {name}{}", hint.unwrap_or_default()))
    }

    fn ensure_possible(&self, forbidden: Alternative) -> Result<()> {
        let (Some(tool), Some(args)) = (self.catalog.tool(forbidden.name), forbidden.args) else { return Ok(()) };
        let schema = &tool.input_schema;
        match arguments::impossibility(&self.variables.arguments(args, schema)?, schema, schema, "") {
            Some(reason) => Err(Fault::suite(format!(
                "No call to {} could fit its item under `forbidden_tools`: {reason}. Correct the item's `args`.",
                tool.name
            ))),
            None => Ok(()),
        }
    }

    /// `usual_ending` stands in where an alternative has no `is_error`.
    fn fit<'p>(
        &self,
        alternatives: &[Alternative<'p>],
        calls: &[&ToolCall],
        usual_ending: Option<bool>,
        fit: Fit,
    ) -> Result<Wanted<'p>> {
        let mut labels = Vec::new();
        let mut fits = vec![false; calls.len()];
        for &Alternative { name, args, is_error } in alternatives {
            let schema = self.catalog.tool(name).map_or(&Value::Null, |tool| &tool.input_schema);
            let arguments = args.map(|fields| self.variables.arguments(fields, schema)).transpose()?;
            for (fits, call) in fits.iter_mut().zip(calls) {
                let ends_as_wanted = is_error.or(usual_ending).is_none_or(|wanted| wanted == call.result.is_error);
                if call.tool == name && ends_as_wanted {
                    *fits |= arguments.as_ref().map_or(Ok(true), |wanted| is_subset(wanted, &call.arguments, fit))?;
                }
            }
            let label = arguments.map_or(name.to_owned(), |arguments| format!("{name} {arguments}"));
            labels.push(if is_error == Some(true) { format!("{label} that ends in an error") } else { label });
        }
        let wants_error = alternatives.iter().any(|each| each.is_error == Some(true));
        let role = if wants_error { Role::ExpectedError } else { Role::Demand };
        Ok(Wanted {
            names: alternatives.iter().map(|each| each.name).collect(),
            label: labels.join(" or "),
            role,
            fits,
        })
    }

    fn list(&self, calls: &[&ToolCall]) -> String {
        let describe = |call: &&ToolCall| match call.result.is_error {
            true => format!("{} {} (error: {})", call.tool, call.arguments, self.quote(&call.result.text)),
            false => format!("{} {}", call.tool, call.arguments),
        };
        let each: Vec<_> = calls.iter().map(describe).collect();
        if each.is_empty() { "no tool was called".into() } else { self.quote(&each.join(", ")) }
    }
}

/// How closely a call's arguments must follow those of a pattern.
#[derive(Clone, Copy, PartialEq)]
enum Fit {
    /// Lists match item by item.
    Exact,
    /// For a forbidden call, which does the same harm with `"5"` for `5`, or with one more item in a list.
    Loose,
}

/// Maps may have further keys at any depth.
fn is_subset(wanted: &Value, given: &Value, fit: Fit) -> Result<bool> {
    if let Some(pattern) = argument_regex(wanted) {
        return matches_any(pattern, [&*text::composed(&text::of_json(given))]);
    }
    match (wanted, given) {
        (Value::Object(wanted), Value::Object(given)) => wanted.iter().try_fold(true, |all, (key, wanted)| {
            Ok(all && given.get(key).map_or(Ok(false), |given| is_subset(wanted, given, fit))?)
        }),
        // An empty list stands for itself, or it would forbid every list.
        (Value::Array(wanted), Value::Array(given)) if fit == Fit::Loose && !wanted.is_empty() => {
            wanted.iter().try_fold(true, |all, wanted| {
                Ok(all
                    && given
                        .iter()
                        .try_fold(false, |any, given| Ok::<_, Fault>(any || is_subset(wanted, given, fit)?))?)
            })
        }
        (Value::Array(wanted), Value::Array(given)) => {
            let same_length = wanted.len() == given.len();
            wanted
                .iter()
                .zip(given)
                .try_fold(same_length, |all, (wanted, given)| Ok(all && is_subset(wanted, given, fit)?))
        }
        _ if fit == Fit::Loose => Ok(same_or_spelt(wanted, given)),
        _ => Ok(same_json(wanted, given)),
    }
}

/// Equal, or one is a number or a boolean and the other is its text.
pub(super) fn same_or_spelt(left: &Value, right: &Value) -> bool {
    let spells = |text: &Value, value: &Value| spelt_value(text).is_some_and(|spelt| same_json(&spelt, value));
    same_json(left, right) || spells(left, right) || spells(right, left)
}

/// The number or boolean that a text spells.
pub(super) fn spelt_value(text: &Value) -> Option<Value> {
    let value: Value = serde_json::from_str(text.as_str()?).ok()?;
    (value.is_number() || value.is_boolean()).then_some(value)
}

/// As JSON Schema compares: `2` equals `2.0`, and the order of keys does not count.
pub(super) fn same_json(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(a), Value::Number(b)) => numbers::are_equal(a, b),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_json(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same_json(a, b)))
        }
        (Value::String(a), Value::String(b)) => text::composed(a) == text::composed(b),
        _ => left == right,
    }
}

/// Gives each pattern a call of its own where any assignment can, by augmenting paths: taking the first that fits
/// would let a loose pattern use up the only call that a strict one fits.
fn assign(fits: &[&[bool]]) -> Vec<bool> {
    fn claim(pattern: usize, fits: &[&[bool]], owners: &mut [Option<usize>], tried: &mut [bool]) -> bool {
        for call in 0..owners.len() {
            let is_open = fits[pattern][call] && !std::mem::replace(&mut tried[call], true);
            if is_open && owners[call].is_none_or(|owner| claim(owner, fits, owners, tried)) {
                owners[call] = Some(pattern);
                return true;
            }
        }
        false
    }
    let calls = fits.first().map_or(0, |row| row.len());
    let mut owners = vec![None; calls];
    (0..fits.len()).map(|pattern| claim(pattern, fits, &mut owners, &mut vec![false; calls])).collect()
}

fn in_order(fits: &[&[bool]]) -> bool {
    fits.iter().try_fold(0, |next, row| Some(next + row[next..].iter().position(|fits| *fits)? + 1)).is_some()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Tries every way to give each pattern its own call.
    fn exists(fits: &[&[bool]], taken: &[usize], ordered: bool) -> bool {
        let Some((row, rest)) = fits.split_first() else { return true };
        let is_free = |call: &usize| !taken.contains(call) && (!ordered || taken.last().is_none_or(|last| last < call));
        (0..row.len()).filter(is_free).any(|call| row[call] && exists(rest, &[taken, &[call]].concat(), ordered))
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn matching_agrees_with_brute_force(rows in prop::collection::vec(any::<[bool; 5]>(), 1..5)) {
            let fits: Vec<&[bool]> = rows.iter().map(|row| &row[..]).collect();
            prop_assert_eq!(!assign(&fits).contains(&false), exists(&fits, &[], false));
            prop_assert_eq!(in_order(&fits), exists(&fits, &[], true));
        }
    }
}
