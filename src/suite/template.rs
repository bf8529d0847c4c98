//! `{{name}}`: the workspace, the trial's id, its row and saved values. Any other text in braces is left alone.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::catch_all::matches_any_text;
use super::cell;
use super::format::{Matcher, Row};
use super::shell_text;
use crate::record::{Fault, Result, ToolResult};
use crate::support::redact::Redact;
use crate::support::secrets::Secrets;
use crate::support::{pattern, text};

pub const ROW: &str = "row";
const MAX_SUGGESTED_PATHS: usize = 12;

#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Variables {
    values: BTreeMap<String, Value>,
    /// Apart from the rest, since it is a part of the eval and does not vary between runs.
    row: Option<Row>,
}

/// What becomes of a cell that spells no value of its argument's type, such as `n/a` for a number.
#[derive(Clone, Copy, PartialEq)]
pub enum Mistyped {
    Refuse,
    /// As text, to see the server refuse it.
    Send,
}

impl Mistyped {
    pub fn unless(expects_error: bool) -> Self {
        if expects_error { Self::Send } else { Self::Refuse }
    }
}

impl Redact for Variables {
    fn redact(&mut self, secrets: &Secrets) {
        let cells = self.row.iter_mut().flat_map(|row| row.values_mut());
        self.values.values_mut().chain(cells).for_each(|value| value.redact(secrets));
    }
}

impl Variables {
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.values.insert(name.into(), value.into());
    }

    pub fn set_row(&mut self, row: Option<Row>) {
        self.row = row;
    }

    pub fn save(&mut self, name: &str, result: &ToolResult) {
        let json = result.structured.clone().or_else(|| result.json_text());
        self.set(name, json.unwrap_or_else(|| result.text.trim().into()));
    }

    /// Makes it an error to use `name` if its step never ran.
    pub fn require(&mut self, name: &str) {
        self.values.entry(name.into()).or_default();
    }

    /// Every single value by its dotted path, as text.
    pub fn leaves(&self) -> BTreeMap<String, String> {
        let mut leaves = BTreeMap::new();
        for (name, value) in &self.values {
            collect_leaves(name.clone(), value, &mut leaves);
        }
        leaves
    }

    pub fn text(&self, template: &str) -> Result<String> {
        self.fill(template, |value, _, _| Ok(value.into()))
    }

    /// A template that is just one cell is that cell's pattern. Other values match themselves, whatever they hold.
    pub fn regex(&self, template: &str) -> Result<String> {
        if self.row.is_some() && is_one_cell(template) {
            return self.text(template);
        }
        let mut has_empty_value = false;
        let pattern = self.fill(template, |value, _, _| {
            has_empty_value |= value.is_empty();
            Ok(fancy_regex::escape(value).into())
        })?;
        if has_empty_value && pattern::compile(&pattern).is_ok_and(|regex| matches_any_text(&regex)) {
            return Err(Fault::suite(format!(
                "A value in {template} is empty, so the pattern matches any text. Look at the step that saves it, or at its row."
            )));
        }
        Ok(pattern)
    }

    /// The command with references to variables, and those variables: no value is ever parsed by the shell.
    pub fn shell(&self, template: &str) -> Result<(String, Vec<(String, String)>)> {
        let mut variables = Vec::new();
        let command = self.fill(template, |value, before, after| {
            let name = format!("MCP_EVALS_VALUE_{}", variables.len());
            let reference = shell_text::reference(&name, value, before, after).map_err(Fault::suite);
            variables.push((name, value.to_owned()));
            reference
        })?;
        Ok((command, variables))
    }

    /// A string that is one placeholder takes that value's own type.
    pub fn json(&self, template: &Value) -> Result<Value> {
        self.json_for(template, &Value::Null, Mistyped::Send)
    }

    /// A string that is one placeholder takes the type that `schema` asks for, or else that value's own.
    pub fn json_for(&self, template: &Value, schema: &Value, mistyped: Mistyped) -> Result<Value> {
        match template {
            Value::Object(fields) => self.arguments(fields, schema, mistyped),
            Value::Array(items) => items.iter().map(|item| self.json_for(item, &schema["items"], mistyped)).collect(),
            Value::String(template) => Ok(self.typed(template, schema, mistyped)?.unwrap_or_else(|| "".into())),
            other => Ok(other.clone()),
        }
    }

    /// As `json`, with the types that `given` has at the same places.
    pub fn json_like(&self, template: &Value, given: &Value) -> Result<Value> {
        match template {
            Value::Object(fields) => {
                fields.iter().map(|(key, field)| Ok((key.clone(), self.json_like(field, &given[key])?))).collect()
            }
            Value::Array(items) => {
                items.iter().enumerate().map(|(at, item)| self.json_like(item, &given[at])).collect()
            }
            Value::String(text) if self.only_value(text)?.is_some_and(Value::is_string) => {
                let filled = self.text(text)?;
                Ok(cell::like(&filled, given)?.unwrap_or_else(|| filled.into()))
            }
            other => self.json(other),
        }
    }

    /// The value of a template that is just one placeholder.
    pub fn only_value(&self, template: &str) -> Result<Option<&Value>> {
        match placeholder(template) {
            Some(("", path, "")) => self.lookup(path),
            _ => Ok(None),
        }
    }

    /// None for an empty cell where no text is wanted, since that is how a table leaves an argument out.
    pub fn typed(&self, template: &str, schema: &Value, mistyped: Mistyped) -> Result<Option<Value>> {
        let types = cell::types_of(schema);
        Ok(Some(match self.only_value(template)? {
            Some(Value::String(text)) if !types.is_empty() && !types.contains(&"string") => {
                if text.is_empty() && self.row.is_some() {
                    return Ok(None);
                }
                match cell::typed(text, &types)? {
                    Some(value) => value,
                    None if mistyped == Mistyped::Send || !is_one_cell(template) => text.as_str().into(),
                    None => {
                        return Err(Fault::suite(format!(
                            "The cell {template} is \"{text}\", and its argument is of type {}. Correct the cell, or \
                             empty it to leave the argument out. To see it refused, expect the error.",
                            types.join(" or ")
                        )));
                    }
                }
            }
            Some(Value::Null) => Value::Null,
            Some(value) if is_one_cell(template) && Matcher::of(value).is_some() => value.clone(),
            Some(value) if types.iter().any(|kind| !["string", "null"].contains(kind)) || types.is_empty() => {
                value.clone()
            }
            _ => self.text(template)?.into(),
        }))
    }

    pub fn arguments(&self, fields: &Map<String, Value>, schema: &Value, mistyped: Mistyped) -> Result<Value> {
        let schema = cell::with_references_followed(schema);
        let mut filled = Map::new();
        for (key, field) in fields {
            let wanted = &schema["properties"][key];
            let value = match field {
                Value::String(template) => self.typed(template, wanted, mistyped)?,
                other => Some(self.json_for(other, cell::without_null(wanted), mistyped)?),
            };
            filled.extend(value.map(|value| (key.clone(), value)));
        }
        Ok(filled.into())
    }

    /// `render` gets a value, the filled text before it and the template after it.
    fn fill(&self, template: &str, mut render: impl FnMut(&str, &str, &str) -> Result<String>) -> Result<String> {
        let mut filled = String::new();
        let mut rest = template;
        while let Some((before, path, after)) = placeholder(rest) {
            match self.lookup(path)? {
                Some(value) => {
                    filled.push_str(before);
                    let rendered = render(&cell::as_text(value), &filled, after)?;
                    filled.push_str(&rendered);
                }
                None => filled.push_str(&rest[..rest.len() - after.len()]),
            }
            rest = after;
        }
        Ok(filled + rest)
    }

    fn lookup(&self, path: &str) -> Result<Option<&Value>> {
        if let Some(row) = &self.row
            && let Some(column) = column_in(path)
        {
            let problem = || Fault::suite(format!("{{{{{path}}}}} is not in this eval's row."));
            return cell_of(row, column).map(Some).ok_or_else(problem);
        }
        let mut parts = path.split(['.', '[', ']']).filter(|part| !part.is_empty());
        let Some((name, saved)) = parts.next().and_then(|name| self.values.get_key_value(name)) else {
            return Ok(None);
        };
        if saved.is_null() {
            return Err(Fault::suite(format!("{{{{{name}}}}} was never saved.")));
        }
        let mut value = saved;
        for part in parts {
            value = child(value, part).ok_or_else(|| self.not_in_saved(name, path))?;
        }
        Ok(Some(value))
    }

    fn not_in_saved(&self, name: &str, path: &str) -> Fault {
        let leaves = self.leaves().into_keys().filter(|leaf| leaf.split('.').next() == Some(name));
        let held: Vec<_> = leaves.take(MAX_SUGGESTED_PATHS).collect();
        Fault::suite(format!("{{{{{path}}}}} is not in the saved value. Use one of: {}.", held.join(", ")))
    }
}

/// What follows `row.` in a placeholder's path.
fn column_in(path: &str) -> Option<&str> {
    path.strip_prefix(ROW)?.strip_prefix('.')
}

/// A column's name may hold a dot. Otherwise that leads into a cell of JSON.
pub(super) fn cell_of<'a>(row: &'a Row, path: &str) -> Option<&'a Value> {
    let mut parts = path.split(['.', '[', ']']).filter(|part| !part.is_empty());
    let item_of_column = || path.rsplit_once('.').and_then(|(column, index)| child(row.get(column)?, index));
    row.get(path).or_else(item_of_column).or_else(|| {
        let cell = row.get(parts.next()?)?;
        parts.try_fold(cell, child)
    })
}

/// Each placeholder's path, with all the text before it.
pub(super) fn paths_in(template: &str) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    let mut rest = template;
    while let Some((before, path, after)) = placeholder(rest) {
        found.push((&template[..template.len() - rest.len() + before.len()], path));
        rest = after;
    }
    found
}

/// What follows `row.` in each placeholder of `template`.
pub(super) fn columns_in(template: &str) -> Vec<&str> {
    paths_in(template).into_iter().filter_map(|(_, path)| column_in(path)).collect()
}

/// What follows `row.` in a template that is just one cell.
pub(super) fn only_column(template: &str) -> Option<&str> {
    match placeholder(template)? {
        ("", path, "") => column_in(path),
        _ => None,
    }
}

pub fn is_one_cell(template: &str) -> bool {
    only_column(template).is_some()
}

/// A field by its key, or an item by its index.
fn child<'a>(value: &'a Value, part: &str) -> Option<&'a Value> {
    match value {
        Value::Array(items) => items.get(part.parse::<usize>().ok()?),
        _ => value.get(part),
    }
}

fn collect_leaves(path: String, value: &Value, leaves: &mut BTreeMap<String, String>) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                collect_leaves(format!("{path}.{key}"), field, leaves);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect_leaves(format!("{path}.{index}"), item, leaves);
            }
        }
        leaf => {
            leaves.insert(path, text::of_json(leaf).into());
        }
    }
}

/// The text before the first placeholder, its path, and the text after it.
fn placeholder(template: &str) -> Option<(&str, &str, &str)> {
    let first = template.find("{{")?;
    let close = first + template[first..].find("}}")?;
    let open = template[..close].rfind("{{")?;
    Some((&template[..open], template[open + 2..close].trim(), &template[close + 2..]))
}

/// Each stretch of `template` that has the form of a placeholder, as the text before it and its first word.
pub(super) fn placeholders(template: &str) -> Vec<(&str, &str)> {
    let named = paths_in(template).into_iter().filter_map(|(before, path)| {
        let name = path.split(['.', '[']).next()?;
        let is_one_word = is_name(name) && !path.contains(char::is_whitespace);
        (is_one_word || column_in(path).is_some()).then_some((before, name))
    });
    named.collect()
}

/// The first word of each placeholder in `template`.
pub fn placeholder_names(template: &str) -> impl Iterator<Item = &str> {
    placeholders(template).into_iter().map(|(_, name)| name)
}

pub(super) fn is_name(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter))
}

/// Under `not_contains`, a backslash says that what looks like a placeholder or a variable is meant as text.
pub fn without_escapes(text: &str) -> String {
    text.replace("\\{{", "{{").replace("\\${", "${")
}

/// A pattern with a letter for each placeholder, to test it before the values are known.
pub(super) fn without_placeholders(template: &str) -> String {
    let mut filled = String::new();
    let mut rest = template;
    while let Some((before, _, after)) = placeholder(rest) {
        filled = filled + before + "x";
        rest = after;
    }
    filled + rest
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn fills_only_what_it_knows_and_keeps_types() {
        let mut variables = Variables::default();
        variables.set("order", json!({ "id": 7, "lines": ["a"] }));
        let filled = variables.text("{{ order.id }} {{order.lines[0]}} {{other}} {{{order.id}}} }} {{").unwrap();
        assert_eq!(filled, "7 a {{other}} {7} }} {{");
        assert_eq!(variables.json(&json!("{{order.id}}")).unwrap(), json!(7));
        assert_eq!(
            variables.json_for(&json!("{{order.id}}"), &json!({ "type": "string" }), Mistyped::Send).unwrap(),
            json!("7")
        );
        assert!(variables.text("{{order.sku}}").unwrap_err().message.contains("order.id, order.lines.0"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, ..crate::seeded() })]

        #[cfg(unix)]
        #[test]
        fn a_value_reaches_the_shell_as_it_is(value in "[a '\"$`;*\\\\()#]{0,8}") {
            let mut variables = Variables::default();
            variables.set("v", value.as_str());
            let scripts = [
                ("printf %s {{v}}", "V"),
                (r#"printf '<%s>' "{{v}}" '{{v}}' "$(printf %s {{v}})" "`printf %s {{v}}`""#, "<V><V><V><V>"),
                (r#"printf '<%s>' "${{v}}" ${{v}} '${{v}}' "\${{v}}" "C:\{{v}}""#, r"<$V><$V><$V><$V><C:\V>"),
                (r#"printf '<%s>' "$( (true); printf %s '{{v}}')" a#'{{v}}' $((1 << 2)) {{v}}"#, "<V><a#V><4><V>"),
                ("# it's {{v}}\nprintf '<%s>' {{v}} # \"\nprintf '<%s>' '{{v}}'", "<V><V>"),
                ("cat <<END\n{{v}} it's \"{{v}}\" #{{v}} $(printf %s {{v}})\nEND\nprintf %s {{v}}", "V it's \"V\" #V V\nV"),
                ("cat <<-'A'; printf %s {{v}}; cat << B\n\tit's\n\tA\n'{{v}}'\nB\n", "it's\nV'V'\n"),
            ];
            for (script, printed) in scripts {
                let (command, set) = variables.shell(script).unwrap();
                for shell in ["sh", "bash"] {
                    let run = std::process::Command::new(shell).args(["-c", &command]).envs(set.clone()).output();
                    let Ok(output) = run else { continue };
                    prop_assert_eq!(String::from_utf8(output.stdout).unwrap(), printed.replace('V', &value), "{}", command);
                }
            }
        }
    }
}
