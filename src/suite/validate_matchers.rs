//! The rules for matchers. One that is misspelt, or can never fail, breaks one.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::catch_all::matches_any_text;
use super::format::Matcher;
use super::keywords;
use super::mistake::{Mistake, ensure};
use super::template::{is_one_cell, without_placeholders};
use crate::support::{pattern, schema};

const NAMES: [&str; 7] = ["matches", "any_of", "absent", "optional", "fits", "unordered", "literal"];
const AS_DATA: &str = "If it is data, write it as { literal: … }.";

/// The keys of `fields` are the names of arguments, whatever they look like.
pub fn check_fields(fields: &Map<String, Value>, is_exact: bool, path: &str) -> Result<(), Mistake> {
    for (key, value) in fields {
        let path = format!("{path}.{key}");
        check(value, is_exact, &path)?;
        let message = format!("`{key}` may be missing or have any value, so it tests nothing. Remove it.");
        // Under `exact` it is how a key is allowed.
        ensure(is_exact || !(may_be_missing(value) && takes_any_value(value)), &path, &message)?;
    }
    Ok(())
}

/// For a value that must be there: an item of a list, or a whole result.
pub fn check_present(value: &Value, is_exact: bool, path: &str) -> Result<(), Mistake> {
    let message = format!("`absent` and `optional` are for the value of a key. {AS_DATA}");
    ensure(!may_be_missing(value), path, &message)?;
    check(value, is_exact, path)
}

pub fn check(value: &Value, is_exact: bool, path: &str) -> Result<(), Mistake> {
    let check_items = |items: &[Value], path: &str| {
        items.iter().enumerate().try_for_each(|(at, item)| check_present(item, is_exact, &format!("{path}.{at}")))
    };
    match (Matcher::of(value), value) {
        (Some(Matcher::Matches(pattern)), _) => compiled(pattern, path).map(drop),
        (Some(Matcher::AnyOf(values)), _) => {
            ensure(!values.is_empty(), path, "`any_of` is empty, so no value fits it. List some.")?;
            let mut numbered = values.iter().enumerate();
            numbered.try_for_each(|(at, value)| check(value, is_exact, &format!("{path}.any_of.{at}")))
        }
        (Some(Matcher::Optional(value)), _) => check(value, is_exact, &format!("{path}.optional")),
        (Some(Matcher::Fits(schema)), _) => check_schema(schema, "fits", &format!("{path}.fits")),
        (Some(Matcher::Unordered(items)), _) => check_items(items, &format!("{path}.unordered")),
        (None, Value::Array(items)) => check_items(items, path),
        (None, Value::Object(fields)) => match slip(fields) {
            Some(problem) => Err(Mistake::new(path, format!("{problem} {AS_DATA}"))),
            None => check_fields(fields, is_exact, path),
        },
        (Some(Matcher::Absent | Matcher::Literal(_)) | None, _) => Ok(()),
    }
}

/// Why a map that is no matcher was probably meant as one.
fn slip(fields: &Map<String, Value>) -> Option<String> {
    let (key, operand) = fields.iter().next()?;
    if fields.len() > 1 {
        let is_mixed = fields.iter().all(|(key, operand)| Matcher::named(key, operand).is_some());
        return is_mixed
            .then(|| "a value takes one matcher. Nest them, as in { optional: { any_of: [a, b] } }.".into());
    }
    let takes = match key.as_str() {
        "any_of" | "unordered" if operand.as_str().is_some_and(is_one_cell) => return None,
        "any_of" | "unordered" => "a list",
        "absent" => "only true. For any value that is there, write { fits: {} }",
        "fits" => "a JSON Schema, such as { type: integer }",
        // Search results often have a list or a count of that name.
        "matches" => return None,
        _ => {
            let meant =
                NAMES.into_iter().find(|name| is_slip_for(key, name) && Matcher::named(name, operand).is_some());
            return meant.map(|meant| format!("`{key}` is no matcher. Did you mean `{meant}`?"));
        }
    };
    Some(format!("the matcher `{key}` takes {takes}."))
}

/// Stricter than for a suite's keys, since `hits` and `options` are ordinary data.
fn is_slip_for(key: &str, name: &str) -> bool {
    let letters = |word: &str| word.to_lowercase().replace(['_', '-', ' '], "");
    let (typed, meant) = (letters(key), letters(name));
    let is_other_word = matches!((typed.as_str(), meant.as_str()), ("oneof", "anyof") | ("match", "matches"));
    is_other_word || (typed.chars().next() == meant.chars().next() && strsim::damerau_levenshtein(&typed, &meant) <= 1)
}

pub fn may_be_missing(value: &Value) -> bool {
    match Matcher::of(value) {
        Some(Matcher::Absent | Matcher::Optional(_)) => true,
        Some(Matcher::AnyOf(values)) => values.iter().any(may_be_missing),
        _ => false,
    }
}

pub fn takes_any_value(value: &Value) -> bool {
    match Matcher::of(value) {
        Some(Matcher::Matches(pattern)) => compiled(pattern, "").is_ok_and(|regex| matches_any_text(&regex)),
        Some(Matcher::AnyOf(values)) => values.iter().any(takes_any_value),
        Some(Matcher::Optional(value)) => takes_any_value(value),
        Some(Matcher::Fits(Value::Object(schema))) => !keywords::tests_something(schema),
        _ => false,
    }
}

/// `key` is the one that holds the schema.
pub fn check_schema(schema: &Value, key: &str, path: &str) -> Result<(), Mistake> {
    if let Some(problem) = schema.as_object().and_then(keywords::first_unknown) {
        return Err(Mistake::new(path, format!("in `{key}`, {problem}")));
    }
    match schema::Validator::with_formats(schema) {
        Ok(_) => Ok(()),
        Err(reason) => Err(Mistake::new(path, format!("`{key}` is not a valid JSON Schema: {reason}."))),
    }
}

pub fn compiled(pattern: &str, path: &str) -> Result<Arc<fancy_regex::Regex>, Mistake> {
    pattern::compile(&without_placeholders(pattern)).map_err(|error| {
        let way_out = "Escape special characters with `\\`.";
        Mistake::new(path, format!("`{pattern}` is not a valid regular expression ({error}). {way_out}"))
    })
}
