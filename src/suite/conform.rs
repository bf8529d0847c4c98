//! Walks a suite along its JSON Schema, to name each mistake with its line and to read a number as text where
//! text is wanted. A general validator does neither, and cannot tell a slip from a harmless extra key.

use serde_json::{Map, Value};

use super::tree::{Field, Kind, Node, Problem};
use crate::support::text;

/// Words that people write for one of our keys.
const SYNONYMS: [(&str, &str); 7] = [
    ("arguments", "args"),
    ("parameters", "args"),
    ("params", "args"),
    ("includes", "contains"),
    ("regex", "matches"),
    ("teardown", "cleanup"),
    ("one_of", "any_of"),
];
/// Known elsewhere in the format, but too common as a file's own notes to count as misplaced.
const EVERYDAY_KEYS: [&str; 8] = ["name", "description", "timeout", "input", "path", "api", "protocol", "max_tokens"];
/// Left empty, one of these would pass whatever happened.
const CHECK_KEYS: [&str; 8] =
    ["output", "tool_output", "expected_tools", "forbidden_tools", "limits", "verify", "success_criteria", "min_score"];
/// At the top of a suite, these look as if they applied to every eval.
const OWN_CHECK_KEYS: [&str; 3] = ["expected_tools", "success_criteria", "ordered"];

pub struct Conformer<'a> {
    root: &'a Value,
    source: &'a str,
    pub warnings: Vec<Problem>,
}

/// Where a value stands, for messages.
#[derive(Clone, Copy)]
struct Place<'a> {
    key: &'a str,
    in_eval: bool,
}

impl<'a> Conformer<'a> {
    pub fn new(root: &'a Value, source: &'a str) -> Self {
        Self { root, source, warnings: Vec::new() }
    }

    pub fn suite(&mut self, node: &Node) -> Result<Value, Problem> {
        self.value(node, self.root, Place { key: "the suite", in_eval: false })
    }

    fn value(&mut self, node: &Node, schema: &'a Value, place: Place) -> Result<Value, Problem> {
        let mut forms = Vec::new();
        self.collect_forms(schema, &mut forms);
        let allowing = |name: &str| forms.iter().copied().find(|form| types(form).any(|allowed| allowed == name));
        let is_open = forms.iter().any(|form| types(form).next().is_none());
        if is_open || (node.get("$model").is_some() && matches!(place.key, "model" | "judge")) {
            return Ok(node.to_value());
        }
        let conformed = match &node.kind {
            Kind::Map(fields) => allowing("object").map(|form| self.map(node, fields, form, place)),
            Kind::List(items) => {
                allowing("array").map(|form| items.iter().map(|item| self.value(item, &form["items"], place)).collect())
            }
            Kind::Scalar(value) => self.scalar(node, value, &forms).map(Ok),
        };
        conformed.unwrap_or_else(|| match place.key {
            // Files written for 2.x, which never read this key, hold any shape here.
            "expected_result" => Ok(node.to_value()),
            key => Err(Problem { line: node.line, message: mismatch(key, node, &forms) }),
        })
    }

    /// The schemas of which a value must fit one.
    fn collect_forms(&self, schema: &'a Value, forms: &mut Vec<&'a Value>) {
        if let Some(target) = schema["$ref"].as_str().and_then(|path| self.root.pointer(path.trim_start_matches('#'))) {
            self.collect_forms(target, forms);
        } else if let Some(choices) = ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].as_array()) {
            choices.iter().for_each(|choice| self.collect_forms(choice, forms));
        } else {
            forms.push(schema);
        }
    }

    fn scalar(&self, node: &Node, value: &Value, forms: &[&Value]) -> Option<Value> {
        let text = match value {
            Value::Null => return None,
            Value::String(text) => text.clone(),
            other => node.spelling(self.source).map_or_else(|| other.to_string(), str::to_owned),
        };
        let word = text.trim().to_lowercase();
        let number = value.as_f64().or_else(|| word.parse().ok());
        let as_type = |form: &Value, name: &str| match name {
            "boolean" if ["true", "yes", "on"].contains(&&*word) => Some(true.into()),
            "boolean" if ["false", "no", "off"].contains(&&*word) => Some(false.into()),
            "integer" => number.filter(|n| n.fract() == 0.0 && in_range(*n, form)).map(|n| Value::from(n as u32)),
            "number" => number.filter(|n| in_range(*n, form)).map(Value::from),
            "string" => match form["enum"].as_array() {
                Some(words) => words.iter().find(|allowed| **allowed == *word).cloned(),
                None => Some(text.as_str().into()),
            },
            _ => None,
        };
        forms.iter().find_map(|form| types(form).find_map(|name| as_type(form, name)))
    }

    fn map(&mut self, node: &Node, fields: &[Field], form: &'a Value, place: Place) -> Result<Value, Problem> {
        let Some(known) = form["properties"].as_object() else {
            let free = &form["additionalProperties"];
            let each = |field: &Field| {
                Ok((field.key.clone(), self.value(&field.value, free, Place { key: &field.key, ..place })?))
            };
            return fields.iter().map(each).collect();
        };
        let mut conformed = Map::new();
        for field in fields {
            let key = field.key.as_str();
            let is_empty = matches!(field.value.kind, Kind::Scalar(Value::Null));
            match known.get(key) {
                Some(_) if is_empty && CHECK_KEYS.contains(&key) => {
                    let message = format!("`{key}` has no value, so it tests nothing. Fill it in, or remove it.");
                    return Err(Problem { line: field.line, message });
                }
                Some(_) if is_empty && form["additionalProperties"] == false => {
                    let message = format!("`{key}` has no value. Put quotes around text that starts with `#`.");
                    return Err(Problem { line: field.line, message });
                }
                Some(_) if is_empty && key == "evals" => drop(conformed.insert(key.into(), Value::Array(Vec::new()))),
                Some(_) if is_empty => {}
                Some(schema) => {
                    let place = Place { key, in_eval: place.in_eval || key == "evals" || CHECK_KEYS.contains(&key) };
                    conformed.insert(key.into(), self.value(&field.value, schema, place)?);
                }
                None if key == "$run" && self.source.is_empty() => {
                    drop(conformed.insert(key.into(), field.value.to_value()))
                }
                None if key == "$schema" || key.starts_with("x-") => {}
                None => self.unknown_key(field, form, known, place)?,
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

    fn unknown_key(
        &mut self,
        field: &Field,
        form: &Value,
        known: &Map<String, Value>,
        place: Place,
    ) -> Result<(), Problem> {
        let key = field.key.as_str();
        let problem = |message: String| Problem { line: field.line, message };
        let synonym = SYNONYMS.iter().find(|(said, meant)| *said == key && known.contains_key(*meant));
        let meant = text::nearest(key, known.keys().map(String::as_str)).or(synonym.map(|(_, meant)| *meant));
        if let Some(meant) = meant {
            return Err(problem(format!("unknown key `{key}`. Did you mean `{meant}`?")));
        }
        let may_be_misplaced = if place.in_eval { !EVERYDAY_KEYS.contains(&key) } else { self.is_check(field) };
        if may_be_misplaced && let Some(home) = self.home_of(key) {
            return Err(problem(format!("`{key}` is misplaced. It belongs {home}.")));
        }
        if form["additionalProperties"] == false {
            let keys = known.keys().map(|key| quoted(key)).collect::<Vec<_>>().join(", ");
            return Err(problem(format!("unknown key `{key}`. {} takes {keys}.", quoted(place.key))));
        }
        let message = format!("the unknown key `{key}` is ignored.");
        if !self.warnings.iter().take(50).any(|earlier| earlier.message == message) {
            self.warnings.push(problem(message));
        }
        Ok(())
    }

    /// Files written for 2.x keep settings of their own under `output`, so only its content can tell.
    fn is_check(&self, field: &Field) -> bool {
        let mut text_checks = self.root["$defs"]["TextCheck"]["properties"].as_object().into_iter().flat_map(Map::keys);
        OWN_CHECK_KEYS.contains(&field.key.as_str())
            || (field.key == "output" && text_checks.any(|key| field.value.get(key).is_some()))
    }

    fn home_of(&self, key: &str) -> Option<&'static str> {
        let homes = [
            ("/$defs/Eval", "in the eval itself"),
            ("", "at the top of the suite"),
            ("/$defs/TextCheck", "under `output` or `tool_output`"),
            ("/$defs/Limits", "under `limits`"),
            ("/$defs/Marks", "under `min_score`"),
            ("/$defs/Call", "under `call`, or in a step"),
            ("/$defs/Step", "in a step of `setup`, `verify` or `cleanup`"),
            ("/$defs/ToolPattern/anyOf/1", "in an item of `expected_tools` or `forbidden_tools`"),
            ("/$defs/ModelSettings", "under the suite's `model`"),
            ("/$defs/ServerSettings", "under `server`"),
        ];
        let has_key = |path: &str| self.root.pointer(path).is_some_and(|form| form["properties"].get(key).is_some());
        homes.into_iter().find(|(path, _)| has_key(path)).map(|(_, home)| home)
    }
}

fn types(form: &Value) -> impl Iterator<Item = &str> {
    let listed = form["type"].as_array().into_iter().flatten();
    listed.chain([&form["type"]]).filter_map(Value::as_str)
}

fn in_range(number: f64, form: &Value) -> bool {
    let (least, most) = (form["minimum"].as_f64().unwrap_or(0.0), form["maximum"].as_f64().unwrap_or(u32::MAX.into()));
    (least..=most).contains(&number)
}

fn quoted(key: &str) -> String {
    if key == "the suite" { key.into() } else { format!("`{key}`") }
}

fn mismatch(key: &str, node: &Node, forms: &[&Value]) -> String {
    let describe = |form: &Value, name: &str| {
        let range = match (&form["minimum"], &form["maximum"]) {
            (Value::Null, _) => String::new(),
            (least, Value::Null) => format!(" of {least} or more"),
            (least, most) => format!(" from {least} to {most}"),
        };
        Some(match (name, form["enum"].as_array()) {
            ("string", Some(words)) => {
                words.iter().filter_map(Value::as_str).map(quoted).collect::<Vec<_>>().join(" or ")
            }
            ("string", None) => "text".into(),
            ("integer", _) => format!("a whole number{range}"),
            ("number", _) => format!("a number{range}"),
            ("boolean", _) => "true or false".into(),
            ("array", _) => "a list".into(),
            ("object", _) if key == "output" || key == "tool_output" => "a map such as { contains: text }".into(),
            ("object", _) => "a map of keys".into(),
            _ => return None,
        })
    };
    let wanted: Vec<_> = forms.iter().flat_map(|form| types(form).filter_map(|name| describe(form, name))).collect();
    let found = match &node.kind {
        Kind::Scalar(Value::Null) => "an empty value".into(),
        Kind::Scalar(value) => text::excerpt(&value.to_string(), 40),
        Kind::List(_) => "a list".into(),
        Kind::Map(_) => "a map. Put quotes around text that holds `: ` or starts with `{`".to_owned(),
    };
    format!("{} takes {}, not {found}.", quoted(key), wanted.join(" or "))
}
