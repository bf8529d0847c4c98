//! A value that a suite wants, with its placeholders filled and its matchers compiled.

use std::sync::Arc;

use fancy_regex::Regex;
use serde_json::{Map, Value, json};

use crate::record::{Fault, Result};
use crate::suite::{Matcher, Mistyped, Variables, cell, cell_lists, is_one_cell, validate_matchers, with_implied_type};
use crate::support::schema::Validator;
use crate::support::{pattern, text};

pub enum Wanted {
    /// Neither a list nor a map.
    Scalar(Value),
    /// A cell or a saved text where no schema gives the type, so that it takes the type of what it meets.
    Spelt {
        text: String,
        as_json: Option<Box<Wanted>>,
    },
    Map {
        fields: Vec<(String, Wanted)>,
        is_exact: bool,
    },
    List(Vec<Wanted>),
    Unordered(Vec<Wanted>),
    Matches {
        source: String,
        regex: Arc<Regex>,
    },
    AnyOf(Vec<Wanted>),
    Absent,
    Optional(Box<Wanted>),
    Fits {
        schema: Value,
        validator: Validator,
    },
}

impl Wanted {
    /// `schema` is the tool's, and gives each placeholder its type.
    pub fn of_arguments(
        fields: &Map<String, Value>,
        is_exact: bool,
        schema: &Value,
        variables: &Variables,
        mistyped: Mistyped,
    ) -> Result<Self> {
        let reader = Reader { variables: Some(variables), has_matchers: true, is_exact, by_schema: Some(mistyped) };
        reader.map(fields, &cell::with_references_followed(schema))
    }

    pub fn of_result(template: &Value, is_exact: bool, variables: &Variables) -> Result<Self> {
        let reader = Reader { variables: Some(variables), has_matchers: true, is_exact, by_schema: None };
        reader.present(template, &Value::Null)
    }

    pub fn may_be_missing(&self) -> bool {
        match self {
            Self::Absent | Self::Optional(_) => true,
            Self::AnyOf(values) => values.iter().any(Self::may_be_missing),
            _ => false,
        }
    }

    /// It names only keys that must be absent.
    pub fn only_rules_out(&self) -> bool {
        match self {
            Self::Map { fields, .. } => !fields.is_empty() && fields.iter().all(|(_, field)| field.only_rules_out()),
            other => matches!(other, Self::Absent),
        }
    }

    /// A data set has null for an argument that was not given, often also for those of its other tools.
    pub fn is_null_cell(&self) -> bool {
        matches!(self, Self::Optional(value) if matches!(**value, Self::Scalar(Value::Null)))
    }

    /// As a suite would write it.
    pub fn to_json(&self) -> Value {
        let list = |items: &[Self]| items.iter().map(Self::to_json).collect::<Value>();
        match self {
            Self::Scalar(value) => value.clone(),
            Self::Spelt { text, .. } => text.as_str().into(),
            Self::Map { fields, .. } => fields.iter().map(|(key, field)| (key.clone(), field.to_json())).collect(),
            Self::List(items) => list(items),
            Self::Unordered(items) => json!({ "unordered": list(items) }),
            Self::Matches { source, .. } => json!({ "matches": source }),
            Self::AnyOf(values) => json!({ "any_of": list(values) }),
            Self::Absent => json!({ "absent": true }),
            Self::Optional(value) => json!({ "optional": value.to_json() }),
            Self::Fits { schema, .. } => json!({ "fits": schema }),
        }
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    /// None within a value that was filled in, where braces are text.
    variables: Option<&'a Variables>,
    /// Not within `literal`, nor within what a server gave and a step saved.
    has_matchers: bool,
    is_exact: bool,
    /// None for a result, which has no schema.
    by_schema: Option<Mistyped>,
}

impl Reader<'_> {
    /// None for an empty cell where no text is wanted, which leaves its key out.
    fn value(self, template: &Value, schema: &Value) -> Result<Option<Wanted>> {
        if let Some(matcher) = Matcher::of(template).filter(|_| self.has_matchers) {
            return self.matcher(matcher, schema);
        }
        if let Some((name, cell)) = Matcher::with_cell(template).filter(|_| self.has_matchers)
            && let Some(variables) = self.variables.filter(|_| is_one_cell(cell))
        {
            return self.matcher_of_cell(name, cell, schema, variables);
        }
        Ok(Some(match (template, self.variables) {
            (Value::Object(fields), _) => self.map(fields, cell::without_null(schema))?,
            (Value::Array(items), _) => Wanted::List(self.items(items, schema)?),
            (Value::String(template), Some(variables)) => return self.filled(template, schema, variables),
            (scalar, _) => Wanted::Scalar(scalar.clone()),
        }))
    }

    fn present(self, template: &Value, schema: &Value) -> Result<Wanted> {
        Ok(self.value(template, schema)?.unwrap_or_else(|| Wanted::Scalar("".into())))
    }

    fn items(self, items: &[Value], schema: &Value) -> Result<Vec<Wanted>> {
        items.iter().map(|item| self.present(item, &cell::without_null(schema)["items"])).collect()
    }

    fn map(self, templates: &Map<String, Value>, schema: &Value) -> Result<Wanted> {
        let mut fields = Vec::new();
        for (key, template) in templates {
            fields.extend(self.value(template, &schema["properties"][key])?.map(|field| (key.clone(), field)));
        }
        Ok(Wanted::Map { fields, is_exact: self.is_exact })
    }

    fn matcher(self, matcher: Matcher, schema: &Value) -> Result<Option<Wanted>> {
        Ok(Some(match matcher {
            Matcher::Matches(template) => {
                let source = self.variables.map_or(Ok(template.into()), |variables| variables.regex(template))?;
                Wanted::Matches { regex: regex(&source)?, source }
            }
            Matcher::AnyOf(values) => {
                Wanted::AnyOf(values.iter().map(|value| self.present(value, schema)).collect::<Result<_>>()?)
            }
            Matcher::Absent => Wanted::Absent,
            Matcher::Optional(value) => return Ok(self.value(value, schema)?.map(Box::new).map(Wanted::Optional)),
            Matcher::Fits(template) => {
                let schema = self.variables.map_or(Ok(template.clone()), |variables| variables.json(template))?;
                let validator = Validator::with_formats(&with_implied_type(&schema)).map_err(Fault::suite)?;
                Wanted::Fits { schema, validator }
            }
            Matcher::Unordered(items) => Wanted::Unordered(self.items(items, schema)?),
            Matcher::Literal(value) => return Self { has_matchers: false, ..self }.value(value, schema),
        }))
    }

    fn matcher_of_cell(
        self,
        name: &str,
        template: &str,
        schema: &Value,
        variables: &Variables,
    ) -> Result<Option<Wanted>> {
        let Some(cell) = variables.only_value(template)?.filter(|cell| !cell_lists::is_empty(cell)) else {
            return Ok(None);
        };
        let in_cell = |problem: String| Fault::suite(format!("Under `{name}`, the cell {template} {problem}."));
        let items = cell_lists::items(cell).map_err(in_cell)?;
        let matcher = json!({ name: items.ok_or_else(|| in_cell(r#"is no list. Write it as ["a", "b"]"#.into()))? });
        self.in_cell(template, &matcher, schema).map(Some)
    }

    /// A cell may hold matchers, and a saved value may not.
    fn in_cell(self, template: &str, value: &Value, schema: &Value) -> Result<Wanted> {
        let within = Self { variables: None, has_matchers: self.has_matchers && is_one_cell(template), ..self };
        if within.has_matchers {
            let in_cell = |message| Fault::suite(format!("In the cell {template}, {message}"));
            validate_matchers::check(value, self.is_exact, "").map_err(|mistake| in_cell(mistake.message))?;
        }
        within.present(value, schema)
    }

    fn filled(self, template: &str, schema: &Value, variables: &Variables) -> Result<Option<Wanted>> {
        let read = |value: &Value| self.in_cell(template, value, schema);
        if self.by_schema.is_some() && variables.only_value(template)? == Some(&Value::Null) {
            return Ok(Some(Wanted::Optional(Box::new(Wanted::Scalar(Value::Null)))));
        }
        if self.by_schema.is_none()
            && let Some(Value::String(text)) = variables.only_value(template)?
        {
            let json = serde_json::from_str(text).ok().filter(|json: &Value| json.is_object() || json.is_array());
            let as_json = json.as_ref().map(read).transpose()?.map(Box::new);
            return Ok(Some(Wanted::Spelt { text: text.clone(), as_json }));
        }
        variables.typed(template, schema, self.by_schema.unwrap_or(Mistyped::Send))?.as_ref().map(read).transpose()
    }
}

pub fn regex(source: &str) -> Result<Arc<Regex>> {
    pattern::compile(&text::composed(source)).map_err(|error| unusable(source, &error))
}

pub fn unusable(source: &str, error: &fancy_regex::Error) -> Fault {
    Fault::suite(format!("Cannot match /{source}/: {error}. Simplify it."))
}
