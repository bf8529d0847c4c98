//! The forms that the suite's JSON Schema allows a value: reading a scalar as one of them, and naming them.

use serde_json::Value;

use super::tree::{Kind, Node};
use crate::support::schema::referenced;
use crate::support::text;

const MAX_QUOTED_CHARS: usize = 40;

/// The schemas of which a value must fit one.
pub struct Forms<'a>(Vec<&'a Value>);

impl<'a> Forms<'a> {
    pub fn of(schema: &'a Value, root: &'a Value) -> Self {
        if let Some(target) = referenced(schema, root) {
            return Self::of(target, root);
        }
        match ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].as_array()) {
            Some(choices) => Self(choices.iter().flat_map(|choice| Self::of(choice, root).0).collect()),
            None => Self(vec![schema]),
        }
    }

    pub fn allow_anything(&self) -> bool {
        self.0.iter().any(|form| types(form).next().is_none())
    }

    /// The only text that `args` and `when` take is a cell.
    pub fn take_one_cell(&self) -> bool {
        self.0.iter().any(|form| is_map_or_cell(form))
    }

    pub fn of_type(&self, name: &str) -> Option<&'a Value> {
        self.0.iter().copied().find(|form| types(form).any(|allowed| allowed == name))
    }

    /// A scalar as the first form that it can be read as. `spelling` is how the file has it.
    pub fn scalar(&self, value: &Value, spelling: Option<&str>) -> Option<Value> {
        let text = match value {
            Value::Null => return None,
            Value::String(text) => text.clone(),
            other => spelling.map_or_else(|| other.to_string(), str::to_owned),
        };
        let word = text.trim().to_lowercase();
        let number = value.as_f64().or_else(|| word.parse().ok());
        self.typed().find_map(|(form, name)| match name {
            "boolean" if ["true", "yes", "on"].contains(&word.as_str()) => Some(true.into()),
            "boolean" if ["false", "no", "off"].contains(&word.as_str()) => Some(false.into()),
            "integer" => number.filter(|n| n.fract() == 0.0 && in_range(*n, form)).map(|n| Value::from(n as u32)),
            "number" => number.filter(|n| in_range(*n, form)).map(Value::from),
            "string" => match form["enum"].as_array() {
                Some(words) => words.iter().find(|allowed| allowed.as_str() == Some(&word)).cloned(),
                None => Some(text.as_str().into()),
            },
            _ => None,
        })
    }

    /// Says what `key` takes, and that `node` is none of that.
    pub fn mismatch(&self, key: &str, node: &Node) -> String {
        let wanted: Vec<_> = self.typed().filter_map(|(form, name)| describe(form, name, key)).collect();
        let found = match &node.kind {
            Kind::Scalar(Value::Null) => "an empty value".into(),
            Kind::Scalar(value) => text::excerpt(&value.to_string(), MAX_QUOTED_CHARS),
            Kind::List(_) => "a list".into(),
            Kind::Map(_) => "a map. Put quotes around text that holds `: ` or starts with `{`".into(),
        };
        format!("{} takes {}, not {found}.", quoted(key), wanted.join(" or "))
    }

    /// Each form with each type that it allows.
    fn typed(&self) -> impl Iterator<Item = (&'a Value, &'a str)> {
        self.0.iter().flat_map(|&form| types(form).map(move |name| (form, name)))
    }
}

fn types(form: &Value) -> impl Iterator<Item = &str> {
    let listed = form["type"].as_array().into_iter().flatten();
    listed.chain([&form["type"]]).filter_map(Value::as_str)
}

fn is_map_or_cell(form: &Value) -> bool {
    form.get("pattern").is_some() && types(form).any(|name| name == "object")
}

fn in_range(number: f64, form: &Value) -> bool {
    let least = form["minimum"].as_f64().unwrap_or(0.0);
    let most = form["maximum"].as_f64().unwrap_or(u32::MAX.into());
    (least..=most).contains(&number)
}

pub fn quoted(key: &str) -> String {
    if key == "the suite" { key.into() } else { format!("`{key}`") }
}

fn describe(form: &Value, type_name: &str, key: &str) -> Option<String> {
    let range = match (&form["minimum"], &form["maximum"]) {
        (Value::Null, _) => String::new(),
        (least, Value::Null) => format!(" of {least} or more"),
        (least, most) => format!(" from {least} to {most}"),
    };
    Some(match (type_name, form["enum"].as_array()) {
        ("string", Some(words)) => words.iter().filter_map(Value::as_str).map(quoted).collect::<Vec<_>>().join(" or "),
        ("string", None) if is_map_or_cell(form) => "one cell, such as \"{{row.args}}\"".into(),
        ("string", None) => "text".into(),
        ("integer", _) => format!("a whole number{range}"),
        ("number", _) => format!("a number{range}"),
        ("boolean", _) => "true or false".into(),
        ("array", _) => "a list".into(),
        ("object", _) if key == "output" || key == "tool_output" => "a map such as { contains: text }".into(),
        ("object", _) => "a map of keys".into(),
        _ => return None,
    })
}
