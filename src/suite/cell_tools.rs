//! Cells that hold tools or arguments, in the shapes that data sets give them.

use serde_json::{Map, Value};

use super::cell;
use super::cell_lists::{in_cell, is_empty};
use super::cell_structure::structure;
use super::format::{CELL_KEY, DetailedPattern, OneOrMany, Row, ToolPattern};
use super::template::{ROW, Variables, cell_of, only_column};
use crate::support::text;

const NAME_KEYS: [&str; 3] = ["name", "tool", "tool_name"];
const ARGUMENT_KEYS: [&str; 4] = ["args", "arguments", "parameters", "input"];
const OWN_KEYS: [&str; 4] = ["exact", "is_error", "optional", "times"];
/// A provider's record of a call has these.
const IGNORED_KEYS: [&str; 2] = ["id", "type"];
const SHAPE: &str = r#"Write a call as { "name": "get_stock", "args": { "item": "mug" } }"#;

/// Puts a row's tools and arguments into an eval.
pub struct CellReader<'a> {
    row: &'a Row,
    variables: &'a Variables,
    /// Arguments that get a column of their own, such as a text with braces, since a cell is never read as a placeholder.
    pub new_cells: Row,
    /// Some cell gave more than a name.
    pub has_read: bool,
}

impl<'a> CellReader<'a> {
    pub fn new(row: &'a Row, variables: &'a Variables) -> Self {
        Self { row, variables, new_cells: Row::new(), has_read: false }
    }

    pub fn patterns(&mut self, patterns: &mut OneOrMany<ToolPattern>) -> Result<(), String> {
        let mut filled = self.each(patterns)?;
        // Its form is a part of the eval's fingerprint.
        let is_single = matches!(patterns, OneOrMany::One(_)) && filled.len() == 1;
        *patterns = if is_single { OneOrMany::One(filled.remove(0)) } else { OneOrMany::Many(filled) };
        Ok(())
    }

    fn each(&mut self, patterns: &[ToolPattern]) -> Result<Vec<ToolPattern>, String> {
        let mut filled = Vec::new();
        for pattern in patterns {
            match pattern {
                ToolPattern::Name(name) => filled.extend(self.named(name)?),
                ToolPattern::Detailed(detailed) => filled.extend(self.detailed(detailed)?),
            }
        }
        Ok(filled)
    }

    fn detailed(&mut self, written: &DetailedPattern) -> Result<Vec<ToolPattern>, String> {
        let mut pattern = DetailedPattern { any_of: self.each(&written.any_of)?, ..written.clone() };
        self.optional_arguments(&mut pattern.args)?;
        if written.args.as_ref().is_some_and(|fields| fields.contains_key(CELL_KEY)) {
            pattern.args = pattern.args.map(|arguments| self.as_wanted(arguments));
        }
        let Some(name) = &written.name else {
            return Ok(Vec::from_iter((!pattern.any_of.is_empty()).then(|| ToolPattern::Detailed(Box::new(pattern)))));
        };
        // What the cell says of a call wins over what the suite says of all of them.
        let merge = |named| match named {
            ToolPattern::Name(name) => DetailedPattern { name: Some(name), ..pattern.clone() },
            ToolPattern::Detailed(own) => DetailedPattern {
                args: own.args.or_else(|| pattern.args.clone()),
                exact: own.exact.or(pattern.exact),
                is_error: own.is_error.or(pattern.is_error),
                optional: own.optional.or(pattern.optional),
                times: own.times.or(pattern.times),
                ..*own
            },
        };
        Ok(self.named(name)?.into_iter().map(merge).map(Box::new).map(ToolPattern::Detailed).collect())
    }

    fn named(&mut self, template: &str) -> Result<Vec<ToolPattern>, String> {
        let name = self.variables.text(template).map_err(|fault| fault.message)?;
        let Some((column, cell)) = self.cell(template) else { return Ok(vec![ToolPattern::Name(name)]) };
        let patterns = self.calls(cell).map_err(|problem| in_cell(column, &problem))?;
        self.has_read |= !matches!(&patterns[..], [ToolPattern::Name(name)] if !name.contains('*'));
        Ok(patterns)
    }

    fn cell<'t>(&self, template: &'t str) -> Option<(&'t str, &'a Value)> {
        let column = only_column(template)?;
        Some((column, cell_of(self.row, column)?))
    }

    fn calls(&mut self, cell: &Value) -> Result<Vec<ToolPattern>, String> {
        match cell {
            Value::Null => Ok(Vec::new()),
            Value::Object(fields) => Ok(vec![self.call(fields)?]),
            Value::Array(items) => {
                Ok(items.iter().map(|item| self.calls(item)).collect::<Result<Vec<_>, _>>()?.concat())
            }
            Value::String(text) => match structure(text) {
                Some(structure) => self.calls(&structure),
                None => names(text),
            },
            other => Err(format!("has {other} in place of a tool's name")),
        }
    }

    fn call(&mut self, fields: &Map<String, Value>) -> Result<ToolPattern, String> {
        let mut call = Map::new();
        let inner = fields.get("function").and_then(Value::as_object);
        let outer = fields.iter().filter(|(key, _)| inner.is_none() || *key != "function");
        for (key, value) in outer.chain(inner.into_iter().flatten()) {
            let (key, value) = match key.as_str() {
                key if NAME_KEYS.contains(&key) => ("name", value.clone()),
                key if ARGUMENT_KEYS.contains(&key) => {
                    ("args", self.map_in(value)?.map(|arguments| self.as_wanted(arguments)).into())
                }
                key if OWN_KEYS.contains(&key) => (key, value.clone()),
                "any_of" => ("any_of", serde_json::json!(self.calls(value)?)),
                key if IGNORED_KEYS.contains(&key) => continue,
                key => return Err(format!("has a call with the unknown key `{}`. {SHAPE}", text::excerpt(key, 60))),
            };
            if call.insert(key.into(), value).is_some() {
                return Err(format!("has a call with two keys for its `{key}`. {SHAPE}"));
            }
        }
        let written = Value::from(call).to_string();
        serde_json::from_str(&written)
            .map_err(|_| format!("has a call that cannot be read: {}. {SHAPE}", text::excerpt(&written, 100)))
    }

    /// None where the cell is empty.
    pub fn optional_arguments(&mut self, arguments: &mut Option<Map<String, Value>>) -> Result<(), String> {
        let Some(template) = arguments.as_ref().and_then(|fields| fields.get(CELL_KEY)?.as_str()) else {
            return Ok(());
        };
        let (column, cell) = self.cell(template).ok_or_else(|| format!("{template} is not in this row."))?;
        *arguments = self.map_in(cell).map_err(|problem| in_cell(column, &problem))?;
        self.has_read = true;
        Ok(())
    }

    pub fn arguments(&mut self, arguments: &mut Map<String, Value>) -> Result<(), String> {
        let mut given = Some(std::mem::take(arguments));
        self.optional_arguments(&mut given)?;
        *arguments = given.unwrap_or_default();
        Ok(())
    }

    fn map_in(&mut self, cell: &Value) -> Result<Option<Map<String, Value>>, String> {
        if is_empty(cell) {
            return Ok(None);
        }
        let mut value = cell.as_str().and_then(structure).unwrap_or_else(|| cell.clone());
        self.move_to_cells(&mut value, |text| text.contains("{{"));
        match value {
            Value::Object(fields) => Ok(Some(fields)),
            _ => Err(format!(
                r#"has {} in place of arguments. Write them as {{ "item": "mug" }}, with straight quotes"#,
                text::excerpt(&text::of_json(cell), 60)
            )),
        }
    }

    /// A null may be left out, and a number in quotes takes the schema's type, as in a cell of their own.
    fn as_wanted(&mut self, mut arguments: Map<String, Value>) -> Map<String, Value> {
        let spells_value = |text: &str| matches!(cell::typed(text, &["number", "boolean"]), Ok(Some(_)));
        for value in arguments.values_mut() {
            self.move_to_cells(value, spells_value);
            if value.is_null() {
                *value = serde_json::json!({ "optional": null });
            }
        }
        arguments
    }

    fn move_to_cells(&mut self, value: &mut Value, is_moved: impl Fn(&str) -> bool) {
        text::edit_strings(value, &mut |text| {
            if is_moved(text) {
                let column = format!("argument {}", self.new_cells.len() + 1);
                let data = std::mem::replace(text, format!("{{{{{ROW}.{column}}}}}"));
                self.new_cells.insert(column, data.into());
            }
        });
    }
}

/// As in `a`, `a; b` and `[a, b]`.
fn names(text: &str) -> Result<Vec<ToolPattern>, String> {
    let text = text.trim();
    let listed = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    if listed.contains(['[', ']', '{', '}', '"', '\'', '“', '”', '‘', '’']) {
        return Err(format!(
            r#"({}) cannot be read as tools. Write them as a;b, or as JSON with straight quotes"#,
            text::excerpt(text, 60)
        ));
    }
    let names = listed.split([',', ';', '|', '\n']).map(str::trim).filter(|name| !name.is_empty());
    Ok(names.map(|name| ToolPattern::Name(name.into())).collect())
}
