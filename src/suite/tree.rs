//! A suite as it was written: values with their lines, and numbers with their spelling.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::support::files::MEGABYTE;
use crate::support::numbers;

pub const MAX_DEPTH: usize = 64;
const MAX_ALIASES: usize = 200_000;
const MAX_NODES: usize = 3_000_000;
/// The YAML reader's frames are large: the deepest nesting that we allow overflows an ordinary thread's stack.
const PARSER_STACK_BYTES: usize = 64 * MEGABYTE as usize;

/// A mistake in a suite. Line 0 means that there is no file to point into.
#[derive(Debug)]
pub struct Problem {
    pub line: u64,
    pub message: String,
}

#[derive(Debug)]
pub struct Node {
    pub line: u64,
    /// Where a scalar stands in the source, as a byte offset and a length.
    span: Option<(u64, u64)>,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    Scalar(Value),
    List(Vec<Node>),
    Map(Vec<Field>),
}

#[derive(Debug)]
pub struct Field {
    pub key: String,
    pub line: u64,
    pub value: Node,
}

impl Node {
    /// Reads YAML, and so JSON too.
    pub fn parse(source: &str) -> Result<Self, Problem> {
        let options = serde_saphyr::options! {
            strict_booleans: true,
            with_snippet: false,
            leading_zero_numbers_as_strings: true,
            non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
            budget: serde_saphyr::budget! {
                max_depth: MAX_DEPTH,
                max_nodes: MAX_NODES,
                max_events: 2 * MAX_NODES,
                max_aliases: MAX_ALIASES,
                max_merge_keys: MAX_ALIASES,
                // Many evals that share one block of defaults are ordinary.
                enforce_alias_anchor_ratio: false,
            },
        };
        let mut tree: Self =
            serde_saphyr::from_str_with_options(source, options).map_err(|error| explain(&error, source))?;
        tree.restore_digits(source);
        Ok(tree)
    }

    /// The YAML reader makes a float of a number that is too long for one.
    fn restore_digits(&mut self, source: &str) {
        let spelling = self.spelling(source);
        match &mut self.kind {
            Kind::List(items) => items.iter_mut().for_each(|item| item.restore_digits(source)),
            Kind::Map(fields) => fields.iter_mut().for_each(|field| field.value.restore_digits(source)),
            Kind::Scalar(value) => {
                if value.is_f64()
                    && let Some(Ok(mut written @ Value::Number(_))) = spelling.map(serde_json::from_str)
                {
                    numbers::respell(&mut written);
                    *value = written;
                }
            }
        }
    }

    pub fn get(&self, key: &str) -> Option<&Field> {
        match &self.kind {
            Kind::Map(fields) => fields.iter().find(|field| field.key == key),
            _ => None,
        }
    }

    /// The line of the deepest part of `path`, such as `evals.0.output`, that the file has.
    pub fn line_of(&self, path: &str) -> u64 {
        let mut node = self;
        let mut line = self.line;
        for part in path.split('.') {
            let Some((child, child_line)) = node.child(part) else { break };
            node = child;
            line = child_line;
        }
        line
    }

    /// An item by its index or a field by its key, with the line on which it starts.
    fn child(&self, part: &str) -> Option<(&Self, u64)> {
        if let Kind::List(items) = &self.kind {
            let item = items.get(part.parse::<usize>().ok()?)?;
            return Some((item, item.line));
        }
        let field = self.get(part)?;
        Some((&field.value, field.line))
    }

    /// A number or boolean as it was typed, since `12.50` is other text than `12.5`.
    pub fn spelling<'a>(&self, source: &'a str) -> Option<&'a str> {
        let (offset, length) = self.span?;
        source.get(offset as usize..(offset + length) as usize)
    }

    /// A number as it was typed, which is text where JSON has no such spelling.
    pub fn as_spelt(&self, source: &str) -> Value {
        match (&self.kind, self.spelling(source)) {
            (Kind::Scalar(Value::Number(_)), Some(typed)) => {
                serde_json::from_str(typed).unwrap_or_else(|_| typed.into())
            }
            _ => self.to_value(),
        }
    }

    pub fn to_value(&self) -> Value {
        match &self.kind {
            Kind::Scalar(value) => value.clone(),
            Kind::List(items) => items.iter().map(Self::to_value).collect(),
            Kind::Map(fields) => fields.iter().map(|field| (field.key.clone(), field.value.to_value())).collect(),
        }
    }
}

/// None if no thread can be started.
pub fn on_large_stack<T: Send>(parse: impl FnOnce() -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, parse).ok()?.join().ok()
    })
}

fn explain(error: &serde_saphyr::Error, source: &str) -> Problem {
    let line = error.location().map_or(0, |location| location.line());
    let said = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let said = said.lines().next().and_then(|first| first.split(" at line ").next()).unwrap_or_default();
    let way_out = if error.budget_breach().is_some() || said.contains("limit") {
        format!("A suite may have {MAX_DEPTH} levels, {MAX_ALIASES} aliases and {MAX_NODES} values; split it.")
    } else {
        syntax_advice(source, line as usize).into()
    };
    Problem { line, message: format!("cannot be read: {said}. {way_out}") }
}

fn syntax_advice(source: &str, line: usize) -> &'static str {
    let text = source.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    // The reader often notices a mistake one line late.
    let nearby: Vec<_> = source.lines().take(line).skip(line.saturating_sub(2)).collect();
    if text.trim_start_matches(' ').starts_with('\t') {
        "Indent with spaces, not tabs."
    } else if text.contains(|letter: char| (letter.is_control() && letter != '\t') || letter == '\u{ffff}') {
        "The line holds a control character; write it as \\uXXXX within double quotes."
    } else if text.starts_with("```") {
        "Remove the Markdown fence around the suite."
    } else if nearby.iter().any(|line| line.trim_start().starts_with("//") || line.trim_start().starts_with("/*")) {
        "Start a comment with `#`."
    } else if nearby.iter().any(|line| line.contains(['“', '”', '\u{a0}'])) {
        "This line or the one before holds curly quotes or a no-break space; retype them."
    } else {
        "Check the indentation, and put quotes around text that holds `: ` or starts with `{`, `[`, `*` or `@`."
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        let kind = match value {
            Value::Array(items) => Kind::List(items.into_iter().map(Self::from).collect()),
            Value::Object(fields) => {
                Kind::Map(fields.into_iter().map(|(key, value)| Field { key, line: 0, value: value.into() }).collect())
            }
            scalar => Kind::Scalar(scalar),
        };
        Self { line: 0, span: None, kind }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value: kind, referenced, defined } = Spanned::<Kind>::deserialize(deserializer)?;
        let span = defined.span();
        Ok(Self { line: referenced.line(), span: span.byte_offset().zip(span.byte_len()), kind })
    }
}

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(KindVisitor)
    }
}

struct KindVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E>(self, value: $type) -> Result<Kind, E> {
            Ok(Kind::Scalar(value.into()))
        })*
    };
}

impl<'de> Visitor<'de> for KindVisitor {
    type Value = Kind;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("text, a number, a list or a map")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Kind, E> {
        Ok(Kind::Scalar(Value::Null))
    }

    fn visit_none<E>(self) -> Result<Kind, E> {
        Ok(Kind::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Kind, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(Kind::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Kind, A::Error> {
        let mut fields = Vec::new();
        while let Some((key, value)) = map.next_entry::<Spanned<String>, Node>()? {
            fields.push(Field { key: key.value, line: key.referenced.line(), value });
        }
        Ok(Kind::Map(fields))
    }
}
