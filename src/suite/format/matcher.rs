//! Matchers: a map with one of these keys alone stands for a kind of value, in `args`, `when` and `json`.

use serde_json::Value;

#[derive(Clone, Copy)]
pub enum Matcher<'a> {
    Matches(&'a str),
    AnyOf(&'a [Value]),
    Absent,
    Optional(&'a Value),
    Fits(&'a Value),
    Unordered(&'a [Value]),
    Literal(&'a Value),
}

impl<'a> Matcher<'a> {
    pub fn of(value: &'a Value) -> Option<Self> {
        let (key, operand) = only_field(value)?;
        Self::named(key, operand)
    }

    /// The name of a matcher that takes a list, and the text that it has in place of one.
    pub fn with_cell(value: &'a Value) -> Option<(&'a str, &'a str)> {
        let (key, operand) = only_field(value).filter(|(key, _)| ["any_of", "unordered"].contains(key))?;
        Some((key, operand.as_str()?))
    }

    /// None where `operand` is not what that matcher takes.
    pub fn named(name: &str, operand: &'a Value) -> Option<Self> {
        Some(match (name, operand) {
            ("matches", Value::String(pattern)) => Self::Matches(pattern),
            ("any_of", Value::Array(values)) => Self::AnyOf(values),
            ("absent", Value::Bool(true)) => Self::Absent,
            ("optional", value) => Self::Optional(value),
            ("fits", Value::Object(_)) => Self::Fits(operand),
            ("unordered", Value::Array(items)) => Self::Unordered(items),
            ("literal", value) => Self::Literal(value),
            _ => return None,
        })
    }
}

fn only_field(value: &Value) -> Option<(&str, &Value)> {
    let (key, operand) = value.as_object().filter(|fields| fields.len() == 1)?.iter().next()?;
    Some((key, operand))
}
