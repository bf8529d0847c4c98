//! Finds placeholders that would never be filled. A check that looks for one in vain passes whatever happens.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::format::{Elicitation, Eval, Expectations, Matcher, Step, Stub, Suite, TextCheck};
use super::mistake::Mistake;
use super::shell_text;
use super::template::{ROW, placeholders};
use crate::support::text;

pub fn check_hooks(suite: &Suite) -> Result<(), Mistake> {
    let mut names = Names(Vec::new());
    names.steps(&suite.before_all, "before_all")?;
    names.steps(&suite.after_all, "after_all")
}

/// Walks an eval in the order in which it runs. `at` is the eval's own path in the suite.
pub fn check(suite: &Suite, eval: &Eval, at: &str) -> Result<(), Mistake> {
    let common = &suite.common;
    let mut names = Names(vec!["workspace", "trial"]);
    names.0.extend(suite.before_all.iter().filter_map(|step| step.save.as_deref()));
    names.0.extend(eval.rows.as_ref().map(|_| ROW));
    names.steps(&common.setup, "setup")?;
    names.steps(&eval.setup, &format!("{at}.setup"))?;
    match &eval.settings.elicitation {
        Some(own) => names.elicitation(Some(own), &format!("{at}.elicitation"))?,
        None => names.elicitation(suite.defaults.elicitation.as_ref(), "elicitation")?,
    }
    if let Some(call) = &eval.call {
        names.values(call.args.values(), Use::Other, &format!("{at}.call"))?;
    }
    names.stubs(&eval.stubs, &format!("{at}.stubs"))?;
    names.stubs(&common.stubs, "stubs")?;
    for (turn, expected) in eval.all_expectations() {
        let prefix = match turn {
            Some(number) => format!("{at}.turns.{}.", number - 1),
            None => format!("{at}."),
        };
        names.expectations(expected, &prefix)?;
    }
    names.expectations(&common.expectations(), "")?;
    names.steps(&eval.verify, &format!("{at}.verify"))?;
    names.steps(&common.verify, "verify")?;
    names.steps(&eval.cleanup, &format!("{at}.cleanup"))?;
    names.steps(&common.cleanup, "cleanup")
}

/// What a text is for.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    NotContains,
    /// A regular expression may forbid as well as ask.
    Pattern,
    ForbiddenArgument,
    /// Here braces may be meant as text, so only a near miss of a known name is a mistake.
    Other,
}

/// The names that have a value so far.
struct Names<'a>(Vec<&'a str>);

impl<'a> Names<'a> {
    fn steps(&mut self, steps: &'a [Step], path: &str) -> Result<(), Mistake> {
        for (index, step) in steps.iter().enumerate() {
            let path = format!("{path}.{index}");
            self.values(step.args.values(), Use::Other, &path)?;
            self.elicitation(step.elicitation.as_ref(), &path)?;
            let command = step.run.as_deref().unwrap_or_default();
            self.text(command, Use::Other, &path)?;
            for (before, _) in placeholders(command).into_iter().filter(|(_, name)| self.0.contains(name)) {
                shell_text::check_place(before).map_err(|problem| Mistake::new(&path, problem))?;
            }
            if let Some(check) = &step.output {
                self.text_check(check, &format!("{path}.output"))?;
            }
            self.0.extend(step.save.as_deref());
        }
        Ok(())
    }

    fn stubs(&self, stubs: &BTreeMap<String, Stub>, path: &str) -> Result<(), Mistake> {
        for (tool, stub) in stubs {
            self.values([&serde_json::json!(stub.answers())], Use::Other, &format!("{path}.{tool}"))?;
        }
        Ok(())
    }

    fn elicitation(&self, given: Option<&Elicitation>, path: &str) -> Result<(), Mistake> {
        self.values(given.and_then(Elicitation::values).into_iter().flat_map(Map::values), Use::Other, path)
    }

    fn expectations(&self, expected: &Expectations, prefix: &str) -> Result<(), Mistake> {
        for (key, check) in [("output", &expected.output), ("tool_output", &expected.tool_output)] {
            if let Some(check) = check {
                self.text_check(check, &format!("{prefix}{key}"))?;
            }
        }
        for criterion in expected.success_criteria.iter() {
            self.text(criterion, Use::Other, &format!("{prefix}success_criteria"))?;
        }
        let lists = [
            ("expected_tools", expected.expected_tools.as_deref().unwrap_or_default(), Use::Other),
            ("forbidden_tools", &expected.forbidden_tools, Use::ForbiddenArgument),
        ];
        for (key, patterns, purpose) in lists {
            for args in patterns.iter().flat_map(|pattern| pattern.alternatives()).filter_map(|each| each.args) {
                self.values(args.values(), purpose, &format!("{prefix}{key}"))?;
            }
        }
        Ok(())
    }

    fn text_check(&self, check: &TextCheck, path: &str) -> Result<(), Mistake> {
        let lists = [
            ("contains", &check.contains, Use::Other),
            ("not_contains", &check.not_contains, Use::NotContains),
            ("mentions", &check.mentions, Use::Other),
            ("not_mentions", &check.not_mentions, Use::NotContains),
            ("matches", &check.matches, Use::Pattern),
        ];
        for (key, texts, purpose) in lists {
            for text in texts.iter() {
                self.text(text, purpose, &format!("{path}.{key}"))?;
            }
        }
        self.values(&check.json, Use::Other, &format!("{path}.json"))?;
        self.values(&check.equals, Use::Other, &format!("{path}.equals"))
    }

    fn values<'v>(&self, values: impl IntoIterator<Item = &'v Value>, purpose: Use, path: &str) -> Result<(), Mistake> {
        for value in values {
            if let Some(Matcher::Matches(pattern)) = Matcher::of(value) {
                self.text(pattern, Use::Pattern, path)?;
                continue;
            }
            match value {
                Value::String(text) => self.text(text, purpose, path)?,
                Value::Array(items) => self.values(items, purpose, path)?,
                Value::Object(fields) => self.values(fields.values(), purpose, path)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn text(&self, text: &str, purpose: Use, path: &str) -> Result<(), Mistake> {
        let as_text = match purpose {
            Use::NotContains => "If it is meant as text, put a backslash before it.",
            _ => "If it is meant as text, match it with a pattern, and put a backslash before each brace.",
        };
        for (before, name) in placeholders(text) {
            if self.0.contains(&name) || before.ends_with('\\') {
                continue;
            }
            if name == ROW {
                return Err(Mistake::new(path, "this uses `{{row…}}`, but the eval has no `rows`. Add them."));
            }
            let problem = format!("`{{{{{name}}}}}` has no value: no earlier step saves it.");
            if let Some(meant) = text::nearest(name, self.0.iter().copied()) {
                return Err(Mistake::new(path, format!("{problem} Did you mean `{meant}`?")));
            }
            if purpose != Use::Other {
                return Err(Mistake::new(path, format!("{problem} {as_text}")));
            }
        }
        let forbids = matches!(purpose, Use::NotContains | Use::ForbiddenArgument);
        if forbids && let Some(name) = variable_in(text) {
            let message = format!(
                "`${{{name}}}` is not expanded in a check, so nothing would fit it. Save its value in `setup` with \
                 `{{ run: printenv {name}, save: value }}`, and write `{{{{value}}}}`. {as_text}"
            );
            return Err(Mistake::new(path, message));
        }
        Ok(())
    }
}

/// The name in the first `${NAME}` that has no backslash before it.
fn variable_in(text: &str) -> Option<&str> {
    text.match_indices("${").find_map(|(at, _)| {
        let (name, _) = text[at + 2..].split_once('}')?;
        let is_name = !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        (is_name && !text[..at].ends_with('\\')).then_some(name)
    })
}
