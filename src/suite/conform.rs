//! Walks a suite along its JSON Schema, to name each mistake with its line and to read a number as text where
//! text is wanted. A general validator does neither, and cannot tell a slip from a harmless extra key.

use serde_json::{Map, Value, json};

use super::format::CELL_KEY;
use super::forms::{Forms, quoted};
use super::template::is_one_cell;
use super::tree::{Field, Kind, Node, Problem};
use super::{duration, unknown_keys};
use crate::support::{mention, text};

/// Left empty, one of these would pass whatever happened.
const CHECK_KEYS: [&str; 10] = [
    "check",
    "rows",
    "output",
    "tool_output",
    "expected_tools",
    "forbidden_tools",
    "limits",
    "verify",
    "success_criteria",
    "min_score",
];
/// How many warnings a new one is compared with, so that very many unknown keys take no quadratic time.
const MAX_COMPARED_WARNINGS: usize = 50;

pub struct Conformer<'a> {
    root: &'a Value,
    source: &'a str,
    pub warnings: Vec<Problem>,
}

/// Where a value stands, for messages.
#[derive(Clone, Copy)]
struct Location<'a> {
    key: &'a str,
    in_eval: bool,
    /// Not at the top of the suite.
    may_have_row: bool,
}

impl<'a> Conformer<'a> {
    pub fn new(root: &'a Value, source: &'a str) -> Self {
        Self { root, source, warnings: Vec::new() }
    }

    pub fn suite(&mut self, node: &Node) -> Result<Value, Problem> {
        self.value(node, self.root, Location { key: "the suite", in_eval: false, may_have_row: false })
    }

    fn value(&mut self, node: &Node, schema: &'a Value, place: Location) -> Result<Value, Problem> {
        let forms = Forms::of(schema, self.root);
        let is_model_object = node.get("$model").is_some() && matches!(place.key, "model" | "judge");
        let is_function = node.get("$check").is_some() && self.source.is_empty();
        if forms.allow_anything() || is_model_object || is_function {
            return Ok(node.to_value());
        }
        let conformed = match &node.kind {
            Kind::Scalar(value)
                if matches!(place.key, "timeout" | "shutdown") && forms.of_type("integer").is_some() =>
            {
                Some(self.millis(node, value, place.key))
            }
            Kind::Scalar(value) if forms.take_one_cell() => match value.as_str().filter(|text| is_one_cell(text)) {
                Some(cell) if place.may_have_row => Some(Ok(json!({ CELL_KEY: cell }))),
                Some(_) => {
                    let message = format!("`{}` can be a cell only within an eval. Move it there.", place.key);
                    Some(Err(Problem { line: node.line, message }))
                }
                None => None,
            },
            Kind::List(_) if place.key == "command" => {
                let message = "`command` takes text, not a list. For a server, give the program as `command`, and the \
                               rest as `args`.";
                Some(Err(Problem { line: node.line, message: message.into() }))
            }
            Kind::Map(fields) => forms.of_type("object").map(|form| self.map(node, fields, form, place)),
            Kind::List(_) if place.key == "rows" => Some(rows(node, self.source)),
            Kind::List(items) => forms.of_type("array").map(|form| self.list(items, form, place)),
            // A number is wanted by its value. Only in quotes is `3.10` other than `3.1`.
            Kind::Scalar(value @ Value::Number(_)) if matches!(place.key, "mentions" | "not_mentions") => {
                let spelling = node.spelling(self.source).map(mention::without_trailing_zeros);
                forms.scalar(value, spelling.as_deref()).map(Ok)
            }
            Kind::Scalar(value) => forms.scalar(value, node.spelling(self.source)).map(Ok),
        };
        match conformed {
            Some(conformed) => conformed,
            // Files written for 2.x, which never read this key, hold any shape here.
            None if place.key == "expected_result" => Ok(node.to_value()),
            None if place.key == "tags" && matches!(node.kind, Kind::Map(_)) => {
                self.warnings
                    .push(Problem { line: node.line, message: "`tags` is ignored, since it is no list.".into() });
                Ok(Value::Array(Vec::new()))
            }
            None => Err(Problem { line: node.line, message: forms.mismatch(place.key, node) }),
        }
    }

    fn millis(&self, node: &Node, value: &Value, key: &str) -> Result<Value, Problem> {
        let written = match node.spelling(self.source) {
            Some(spelling) if value.is_number() => spelling.into(),
            _ => text::of_json(value),
        };
        let parse = if key == "timeout" { duration::parse_timeout } else { duration::parse_shutdown };
        parse(&written)
            .map(Value::from)
            .map_err(|why| Problem { line: node.line, message: format!("for `{key}`, {why}.") })
    }

    fn list(&mut self, items: &[Node], form: &'a Value, place: Location) -> Result<Value, Problem> {
        items.iter().map(|item| self.value(item, &form["items"], place)).collect()
    }

    fn map(&mut self, node: &Node, fields: &[Field], form: &'a Value, place: Location) -> Result<Value, Problem> {
        let Some(known) = form["properties"].as_object() else {
            return self.free_map(fields, &form["additionalProperties"], place);
        };
        let mut conformed = Map::new();
        for field in fields {
            let key = field.key.as_str();
            let value = match known.get(key) {
                Some(_) if matches!(field.value.kind, Kind::Scalar(Value::Null)) => {
                    empty_field(field, is_closed(form, place))?
                }
                Some(schema) => {
                    let in_eval = place.in_eval || key == "evals" || CHECK_KEYS.contains(&key);
                    let may_have_row = place.may_have_row || key == "evals";
                    Some(self.value(&field.value, schema, Location { key, in_eval, may_have_row })?)
                }
                None if key == "$run" && self.source.is_empty() => Some(field.value.to_value()),
                None if key == "$schema" || key.starts_with("x-") => None,
                None => {
                    self.unknown_key(field, form, known, place)?;
                    None
                }
            };
            if let Some(value) = value {
                conformed.insert(key.into(), value);
            }
        }
        let mut required = form["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        match required.find(|key| !conformed.contains_key(*key)) {
            Some(key) => {
                let owner = if place.key == "evals" { "this eval".into() } else { quoted(place.key) };
                Err(Problem { line: node.line, message: format!("{owner} needs `{key}`. Add it.") })
            }
            None => Ok(conformed.into()),
        }
    }

    /// A map whose keys the user chooses, such as `env`.
    fn free_map(&mut self, fields: &[Field], schema: &'a Value, place: Location) -> Result<Value, Problem> {
        let mut conformed = Map::new();
        for field in fields {
            let value = self.value(&field.value, schema, Location { key: &field.key, ..place })?;
            conformed.insert(field.key.clone(), value);
        }
        Ok(conformed.into())
    }

    fn unknown_key(
        &mut self,
        field: &Field,
        form: &Value,
        known: &Map<String, Value>,
        place: Location,
    ) -> Result<(), Problem> {
        let key = field.key.as_str();
        let problem = |message: String| Problem { line: field.line, message };
        // Files written for 2.x may have a `tag` of their own, and a slip here weakens no check.
        if let Some(meant) = unknown_keys::meant(key, known).filter(|meant| *meant != "tags") {
            return Err(problem(format!("unknown key `{key}`. Did you mean `{meant}`?")));
        }
        if let Some(home) = unknown_keys::home_of(field, place.in_eval, self.root) {
            return Err(problem(format!("`{key}` is misplaced. It belongs {home}.")));
        }
        if is_closed(form, place) {
            let keys = known.keys().map(|key| quoted(key)).collect::<Vec<_>>().join(", ");
            return Err(problem(format!("unknown key `{key}`. {} takes {keys}.", quoted(place.key))));
        }
        let message = format!("the unknown key `{key}` is ignored.");
        if !self.warnings.iter().take(MAX_COMPARED_WARNINGS).any(|earlier| earlier.message == message) {
            self.warnings.push(problem(message));
        }
        Ok(())
    }
}

/// Whether a map takes no key but its own. Within a check, a key that is ignored would weaken the check.
fn is_closed(form: &Value, place: Location) -> bool {
    form["additionalProperties"] == false || CHECK_KEYS.contains(&place.key) || ["any_of", "times"].contains(&place.key)
}

/// A cell keeps its spelling, so `12.50` stays that.
fn rows(list: &Node, source: &str) -> Result<Value, Problem> {
    let Kind::List(items) = &list.kind else { return Ok(Value::Null) };
    let row = |item: &Node| match &item.kind {
        Kind::Map(fields) => Ok(fields.iter().map(|field| (field.key.clone(), field.value.as_spelt(source))).collect()),
        _ => Err(Problem { line: item.line, message: "a row is a map of columns, such as { item: mug }.".into() }),
    };
    items.iter().map(row).collect::<Result<Vec<Value>, _>>().map(Value::Array)
}

/// What stands for a known key that has no value; nothing, where it is as good as left out.
fn empty_field(field: &Field, is_closed: bool) -> Result<Option<Value>, Problem> {
    let key = field.key.as_str();
    let problem = |message: String| Problem { line: field.line, message };
    if CHECK_KEYS.contains(&key) {
        return Err(problem(format!("`{key}` has no value, so it tests nothing. Fill it in, or remove it.")));
    }
    if is_closed {
        return Err(problem(format!("`{key}` has no value. Put quotes around text that starts with `#`.")));
    }
    Ok((key == "evals").then(|| Value::Array(Vec::new())))
}
