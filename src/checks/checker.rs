//! What every check has at hand, and the list that it adds its result to.

use std::collections::HashSet;

use super::matching::Difference;
use crate::record::{Catalog, Check, CheckKind, Entry, FirstPick, MixUp, NO_SUCH_TOOL, Role, Scope, ToolResult};
use crate::snapshot::Snapshot;
use crate::suite::Variables;
use crate::support::secrets::Secrets;
use crate::support::text;

const MAX_QUOTED_CHARS: usize = 400;
const MAX_VALUE_CHARS: usize = 120;

pub struct Checker<'a> {
    /// Every tool that the server has listed so far in the trial.
    pub(super) catalog: &'a Catalog,
    pub(super) variables: &'a Variables,
    pub(super) secrets: &'a Secrets,
    scope: Scope,
    /// Starts each check's name, such as `turn 2: `.
    prefix: String,
    /// The eval as a whole asks for a call that ends in an error.
    pub(super) wants_error: bool,
    /// A check asks for something in the agent's answer.
    pub(super) wants_answer: bool,
    /// A suite may forbid a tool of its own server in an eval that has another.
    pub(super) may_lack_forbidden: bool,
    /// For each call of a whole conversation, whether its own turn lists it or sets `other_calls`.
    pub(super) allowed_by_turn: Vec<bool>,
    /// The whole transcript so far, in which a failed check finds the places of what broke it.
    pub entries: &'a [Entry],
    /// Of the `call` or the step that is checked.
    pub snapshot: Option<Snapshot<'a>>,
    pub checks: Vec<Check>,
    pub mix_ups: Vec<MixUp>,
    pub first_picks: Vec<FirstPick>,
}

impl<'a> Checker<'a> {
    pub fn new(catalog: &'a Catalog, variables: &'a Variables, secrets: &'a Secrets) -> Self {
        Self {
            catalog,
            variables,
            secrets,
            scope: Scope::Eval,
            prefix: String::new(),
            wants_error: false,
            wants_answer: false,
            may_lack_forbidden: false,
            allowed_by_turn: Vec::new(),
            entries: &[],
            snapshot: None,
            checks: Vec::new(),
            mix_ups: Vec::new(),
            first_picks: Vec::new(),
        }
    }

    /// For a turn or a step, whose checks' names start with `prefix`.
    pub fn within(self, scope: Scope, prefix: String) -> Self {
        Self { scope, prefix, ..self }
    }

    pub(super) fn add(
        &mut self,
        kind: CheckKind,
        name: &str,
        role: Role,
        passed: bool,
        expected: String,
        actual: String,
    ) {
        let check = Check::failed(kind, &format!("{}{name}", self.prefix), expected, actual);
        self.checks.push(Check { passed, scope: self.scope, role, ..check });
    }

    /// Records, in each failed check from `first` on, the entries that broke it.
    pub(super) fn blame(&mut self, first: usize, is_cause: impl Fn(&Entry) -> bool) {
        for check in self.checks.iter_mut().skip(first).filter(|check| !check.passed) {
            check.broken_by = (0..self.entries.len()).filter(|&at| is_cause(&self.entries[at])).collect();
        }
    }

    /// The same for the last check, and the calls that gave these results.
    pub(super) fn blame_calls<'r>(&mut self, results: impl IntoIterator<Item = &'r ToolResult>) {
        let results: HashSet<_> = results.into_iter().map(std::ptr::from_ref).collect();
        self.blame(
            self.checks.len().saturating_sub(1),
            |entry| matches!(entry, Entry::Call(call) if results.contains(&std::ptr::from_ref(&call.result))),
        );
    }

    /// Says so if the server does not list this tool.
    pub(super) fn lacking(&self, name: &str) -> Option<String> {
        if self.catalog.tool(name).is_some() {
            return None;
        }
        let of_other_server = || self.catalog.tools.iter().find(|tool| tool.own_name() == name).map(|tool| &*tool.name);
        let hint = text::nearest(name, self.catalog.names())
            .or_else(of_other_server)
            .map(|meant| format!("; did you mean {meant}?"));
        Some(format!("{NO_SUCH_TOOL} {name}{}", hint.unwrap_or_default()))
    }

    /// With the number of the others.
    pub(super) fn first_difference(&self, differences: &[Difference]) -> Option<String> {
        let first = differences.first()?.describe(|text| text::excerpt(&self.secrets.redact(text), MAX_VALUE_CHARS));
        Some(match differences.len() - 1 {
            0 => first,
            more => format!("{first} ({})", text::count(more, "more difference")),
        })
    }

    /// Redacts before it shortens, since an excerpt could halve a secret.
    pub(super) fn quote(&self, text: &str) -> String {
        let excerpt = text::excerpt(&self.secrets.redact(text), MAX_QUOTED_CHARS);
        if excerpt.is_empty() { "(empty)".into() } else { excerpt }
    }
}
