//! Which tool the agent picked first, and which tools it mixed up.

use crate::record::{FirstPick, MixUp};

/// How a call stands to `expected_tools`, whatever came of it.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Expected,
    /// To an expected tool.
    WrongArguments,
    /// A look-up that the suite names.
    Optional,
    /// A look-up that `other_calls: read_only` allows. It is the pick only where no other call was made.
    AllowedRead,
    Stray,
}

/// `required` has the tools of each item that needs a call, and `calls` the tool of each call.
pub fn of(required: &[Vec<&str>], calls: &[(&str, Purpose)]) -> (FirstPick, Vec<MixUp>) {
    let with = |purposes: &'static [Purpose]| calls.iter().filter(move |(_, purpose)| purposes.contains(purpose));
    let first = with(&[Purpose::Expected, Purpose::WrongArguments, Purpose::Stray]).next();
    let Some(&first_required) = required.first().and_then(|names| names.first()) else {
        let picked = first.map_or("", |(tool, _)| tool);
        return (
            FirstPick { expected: String::new(), picked: Some(picked.into()), is_right: first.is_none() },
            Vec::new(),
        );
    };
    let first = first.or_else(|| with(&[Purpose::AllowedRead]).next());
    let expected = with(&[Purpose::Expected, Purpose::WrongArguments]).next().map_or(first_required, |(tool, _)| tool);

    let mix_up = |expected: &str, picked: &str| MixUp { expected: expected.into(), picked: picked.into() };
    let left_out = required.iter().filter(|names| calls.iter().all(|(tool, _)| !names.contains(tool)));
    let strays = with(&[Purpose::Stray]).chain(first.filter(|(_, purpose)| *purpose == Purpose::AllowedRead));
    let mut mix_ups: Vec<_> = left_out.zip(strays).map(|(names, (tool, _))| mix_up(names[0], tool)).collect();
    // The agent recovered, but the wrong call has cost time and may have done harm.
    if let (Some((tool, Purpose::Stray)), true) = (first, mix_ups.is_empty()) {
        mix_ups.push(mix_up(expected, tool));
    }
    let picked = Some(first.map_or("", |(tool, _)| tool).into());
    let is_right = matches!(first, Some((_, Purpose::Expected)));
    (FirstPick { expected: expected.into(), picked, is_right }, mix_ups)
}
