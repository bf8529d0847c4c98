//! Checks on which tools were called, with what, and in which order.

use serde_json::Value;

use super::Checker;
use super::texts::matches_any;
use crate::fault::Result;
use crate::outcome::MixUp;
use crate::suite::{ToolPattern, argument_regex};
use crate::text;
use crate::transcript::ToolCall;

/// A pattern with its placeholders filled, and which calls it fits.
struct Wanted<'a> {
    names: Vec<&'a str>,
    label: String,
    fits: Vec<bool>,
}

impl Checker<'_> {
    pub(super) fn expected_tools(
        &mut self,
        patterns: &[ToolPattern],
        ordered: bool,
        calls: &[&ToolCall],
    ) -> Result<()> {
        if patterns.is_empty() {
            self.add("expected_tools", calls.is_empty(), "no tool call".into(), self.list(calls));
        }
        let served: Vec<_> = calls.iter().copied().filter(|call| !call.rejected).collect();
        let wanted: Vec<_> = patterns.iter().map(|pattern| self.fit(pattern, &served)).collect::<Result<_>>()?;
        let fits: Vec<_> = wanted.iter().map(|each| each.fits.as_slice()).collect();
        let found = assign(&fits);
        let mut strays =
            calls.iter().filter(|call| !wanted.iter().any(|each| each.names.contains(&call.tool.as_str())));
        for (each, &is_found) in wanted.iter().zip(&found) {
            let same_tool: Vec<_> =
                calls.iter().copied().filter(|call| each.names.contains(&call.tool.as_str())).collect();
            let lacking = self.lacking(&each.names);
            if let (None, [], Some(expected)) = (&lacking, same_tool.as_slice(), each.names.first()) {
                self.mix_ups.extend(
                    strays.next().map(|call| MixUp { expected: (*expected).into(), picked: call.tool.clone() }),
                );
            }
            let actual = lacking.unwrap_or_else(|| self.list(if same_tool.is_empty() { calls } else { &same_tool }));
            let another = if !is_found && each.fits.contains(&true) { "another" } else { "a" };
            self.add("expected_tools", is_found, format!("{another} call to {}", each.label), actual);
        }
        if ordered && found.len() > 1 && !found.contains(&false) {
            let order = wanted.iter().map(|each| each.label.as_str()).collect::<Vec<_>>().join(", then ");
            self.add("ordered", in_order(&fits), order, self.list(calls));
        }
        Ok(())
    }

    /// A name that the server lacks fails the check, since a misspelt one would otherwise pass for ever.
    pub(super) fn forbidden_tool(&mut self, pattern: &ToolPattern, calls: &[&ToolCall]) -> Result<()> {
        let Wanted { names, label, fits } = self.fit(pattern, calls)?;
        let made: Vec<_> = calls.iter().zip(fits).filter_map(|(call, fits)| fits.then_some(*call)).collect();
        let lacking = names.iter().find_map(|name| self.lacking(&[name]));
        let passed = made.is_empty() && lacking.is_none();
        let actual = lacking.unwrap_or_else(|| self.list(if made.is_empty() { calls } else { &made }));
        self.add("forbidden_tools", passed, format!("no call to {label}"), actual);
        Ok(())
    }

    /// Says so if the server has none of these tools.
    pub(super) fn lacking(&self, names: &[&str]) -> Option<String> {
        let first = names.first().filter(|_| names.iter().all(|name| self.catalog.tool(name).is_none()))?;
        let hint = text::nearest(first, self.catalog.names()).map(|meant| format!("; did you mean {meant}?"));
        Some(format!("the server has no tool named {}{}", names.join(" or "), hint.unwrap_or_default()))
    }

    fn fit<'p>(&self, pattern: &'p ToolPattern, calls: &[&ToolCall]) -> Result<Wanted<'p>> {
        let (mut names, mut labels, mut fits) = (Vec::new(), Vec::new(), vec![false; calls.len()]);
        for (name, arguments) in pattern.alternatives() {
            let schema = self.catalog.tool(name).map_or(&Value::Null, |tool| &tool.input_schema);
            let arguments = arguments.map(|fields| self.variables.arguments(fields, schema)).transpose()?;
            for (fits, call) in fits.iter_mut().zip(calls).filter(|(_, call)| call.tool == name) {
                *fits |= arguments.as_ref().map_or(Ok(true), |wanted| is_subset(wanted, &call.arguments))?;
            }
            labels.push(arguments.map_or(name.to_owned(), |arguments| format!("{name} {arguments}")));
            names.push(name);
        }
        Ok(Wanted { names, label: labels.join(" or "), fits })
    }

    fn list(&self, calls: &[&ToolCall]) -> String {
        let each: Vec<_> = calls.iter().map(|call| format!("{} {}", call.tool, call.arguments)).collect();
        if each.is_empty() { "no tool was called".into() } else { self.quote(&each.join(", ")) }
    }
}

/// Maps may have further keys at any depth; lists match item by item.
fn is_subset(wanted: &Value, given: &Value) -> Result<bool> {
    if let Some(pattern) = argument_regex(wanted) {
        return matches_any(pattern, [&*text::composed(&text::of_json(given))]);
    }
    match (wanted, given) {
        (Value::Object(wanted), Value::Object(given)) => wanted.iter().try_fold(true, |all, (key, wanted)| {
            Ok(all && given.get(key).map_or(Ok(false), |given| is_subset(wanted, given))?)
        }),
        (Value::Array(wanted), Value::Array(given)) => {
            let same_length = wanted.len() == given.len();
            wanted.iter().zip(given).try_fold(same_length, |all, (wanted, given)| Ok(all && is_subset(wanted, given)?))
        }
        _ => Ok(same_json(wanted, given)),
    }
}

/// As JSON Schema compares: `2` equals `2.0`, and the order of keys does not count.
pub(super) fn same_json(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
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
    use super::*;
    use proptest::prelude::*;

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
