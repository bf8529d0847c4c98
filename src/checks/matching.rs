//! Compares what a suite wants with what it got, and says where they differ.

use std::borrow::Cow;
use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::assignment::assign;
use super::wanted::{Wanted, regex, unusable};
use crate::record::Result;
use crate::suite::cell;
use crate::support::{numbers, text};

/// How closely a call's arguments, or a result, must follow a pattern.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    /// Lists match item by item.
    Strict,
    /// For a result, in which `{}` stands for an empty map.
    Result,
    /// For a forbidden call, which does the same harm with `"5"` for `5`, or with one more item in a list.
    Loose,
}

pub struct Difference<'a> {
    /// From the value outwards.
    keys: Vec<Cow<'a, str>>,
    /// None for a key that `exact` rules out.
    wanted: Option<&'a Wanted>,
    given: Option<&'a Value>,
    /// It is within a key that need not be there at all.
    pub is_in_optional: bool,
}

impl Wanted {
    pub fn fits(&self, given: &Value, fit: Fit) -> Result<bool> {
        // Most calls differ from most items in a plain value, which is quick to see.
        if let Self::Map { fields, .. } = self {
            for (key, wanted) in fields.iter().filter(|(_, wanted)| wanted.is_plain()) {
                if !wanted.differences(given.get(key), fit)?.is_empty() {
                    return Ok(false);
                }
            }
        }
        Ok(self.differences(Some(given), fit)?.is_empty())
    }

    fn is_plain(&self) -> bool {
        matches!(self, Self::Scalar(_) | Self::Matches { .. })
    }

    /// `given` is none for a key that is not there.
    pub fn differences<'a>(&'a self, given: Option<&'a Value>, fit: Fit) -> Result<Vec<Difference<'a>>> {
        let is_same = match (self, given) {
            // A call with no `options` has no `options.force`. A result must have what the suite looks into.
            (Self::Map { fields, .. }, None | Some(Value::Null)) if fit != Fit::Result && !fields.is_empty() => {
                static NO_FIELDS: LazyLock<Map<String, Value>> = LazyLock::new(Map::new);
                in_fields(fields, false, &NO_FIELDS, fit)?.is_empty()
            }
            (_, None) => self.may_be_missing(),
            (Self::Map { fields, is_exact }, Some(Value::Object(given))) => {
                return in_fields(fields, *is_exact || (fit == Fit::Result && fields.is_empty()), given, fit);
            }
            // An empty list stands for itself, or it would forbid every list.
            (Self::List(items) | Self::Unordered(items), Some(Value::Array(given)))
                if fit == Fit::Loose && !items.is_empty() =>
            {
                pairs(items, given, fit)?.iter().all(|row| row.contains(&true))
            }
            (Self::List(items), Some(Value::Array(given))) if items.len() == given.len() => {
                return in_items(items, given, fit);
            }
            (Self::Unordered(items), Some(Value::Array(given))) if items.len() == given.len() => {
                let pairs = pairs(items, given, fit)?;
                !assign(items.len(), &vec![1; given.len()], |item, place| pairs[item][place]).contains(&None)
            }
            (Self::Optional(inner), _)
            | (Self::Spelt { as_json: Some(inner), .. }, Some(Value::Array(_) | Value::Object(_))) => {
                return inner.differences(given, fit);
            }
            (Self::Absent, Some(Value::Null)) => fit == Fit::Loose,
            (Self::Map { .. } | Self::List(_) | Self::Unordered(_) | Self::Absent, _) => false,
            (Self::Scalar(wanted), Some(given)) if fit == Fit::Loose => same_or_spelt(wanted, given),
            (Self::Scalar(wanted), Some(given)) => same_json(wanted, given),
            (Self::Spelt { text, .. }, Some(given)) => {
                same_json(&cell::like(text, given)?.unwrap_or_else(|| text.as_str().into()), given)
            }
            (Self::Matches { source, regex }, Some(given)) => {
                let matches = |value: &Value| {
                    regex.is_match(&*text::composed(&text::of_json(value))).map_err(|error| unusable(source, &error))
                };
                let items = given.as_array().filter(|_| fit == Fit::Loose).into_iter().flatten();
                let mut values = [given].into_iter().chain(items).filter(|value| has_content(value));
                values.try_fold(false, |is_found, value| Result::<_>::Ok(is_found || matches(value)?))?
            }
            (Self::AnyOf(values), Some(given)) => {
                pairs(values, std::slice::from_ref(given), fit)?.contains(&vec![true])
            }
            (Self::Fits { validator, .. }, Some(given)) => {
                let spelt = spelt_value(given).filter(|_| fit == Fit::Loose);
                [given].into_iter().chain(&spelt).any(|value| validator.violation(value).is_none())
            }
        };
        Ok(if is_same { Vec::new() } else { vec![Difference::new(Some(self), given)] })
    }
}

/// `.+` asks for some value, and must not find the letters of `null`.
fn has_content(value: &Value) -> bool {
    !value.is_null() && !value.as_array().is_some_and(Vec::is_empty) && !value.as_object().is_some_and(Map::is_empty)
}

/// Whether each wanted item fits each given one.
fn pairs(items: &[Wanted], given: &[Value], fit: Fit) -> Result<Vec<Vec<bool>>> {
    items.iter().map(|item| given.iter().map(|value| item.fits(value, fit)).collect()).collect()
}

fn in_fields<'a>(
    fields: &'a [(String, Wanted)],
    is_exact: bool,
    given: &'a Map<String, Value>,
    fit: Fit,
) -> Result<Vec<Difference<'a>>> {
    let mut found = Vec::new();
    for (key, wanted) in fields {
        for mut difference in wanted.differences(given.get(key), fit)? {
            difference.is_in_optional |= wanted.may_be_missing();
            found.push(difference.under(key.into()));
        }
    }
    if is_exact {
        let further = given.iter().filter(|(key, _)| fields.iter().all(|(named, _)| named != *key));
        found.extend(further.map(|(key, value)| Difference::new(None, Some(value)).under(key.into())));
    }
    Ok(found)
}

fn in_items<'a>(items: &'a [Wanted], given: &'a [Value], fit: Fit) -> Result<Vec<Difference<'a>>> {
    let mut found = Vec::new();
    for (at, (wanted, given)) in items.iter().zip(given).enumerate() {
        let differences = wanted.differences(Some(given), fit)?;
        found.extend(differences.into_iter().map(|difference| difference.under(at.to_string().into())));
    }
    Ok(found)
}

impl<'a> Difference<'a> {
    fn new(wanted: Option<&'a Wanted>, given: Option<&'a Value>) -> Self {
        Self { keys: Vec::new(), wanted, given, is_in_optional: false }
    }

    fn under(mut self, key: Cow<'a, str>) -> Self {
        self.keys.push(key);
        self
    }

    pub fn is_within_value(&self) -> bool {
        !self.keys.is_empty()
    }

    /// `quote` redacts and shortens a text.
    pub fn describe(&self, quote: impl Fn(&str) -> String) -> String {
        let path = self.keys.iter().rev().map(Cow::as_ref).collect::<Vec<_>>().join(".");
        let subject = if path.is_empty() { "the value".into() } else { format!("`{}`", quote(&path)) };
        let Some(given) = self.given else { return format!("{subject} is missing") };
        let show = |wanted: &Wanted| quote(&wanted.to_json().to_string());
        let list = |items: &[Wanted]| quote(&Value::from_iter(items.iter().map(Wanted::to_json)).to_string());
        let contrast = match self.wanted {
            None => "and should not be there".into(),
            Some(Wanted::Absent) => "and should be absent".into(),
            Some(Wanted::Matches { source, .. }) => format!("which does not match /{}/", quote(source)),
            Some(Wanted::Fits { validator, .. }) => {
                format!("and {}", quote(&validator.violation(given).unwrap_or_default()))
            }
            Some(Wanted::AnyOf(values)) => format!("not one of {}", list(values)),
            Some(Wanted::Unordered(items)) => format!("not {} in any order", list(items)),
            Some(Wanted::Scalar(Value::Bool(true))) if self.is_in_optional && !given.is_boolean() => {
                "not true (for any value, write { optional: { fits: {} } })".into()
            }
            Some(wanted) => format!("not {}", show(wanted)),
        };
        format!("{subject} is {}, {contrast}", quote(&given.to_string()))
    }
}

/// Equal, or one is a number or a boolean and the other is its text.
pub fn same_or_spelt(left: &Value, right: &Value) -> bool {
    let spells = |text: &Value, value: &Value| spelt_value(text).is_some_and(|spelt| same_json(&spelt, value));
    same_json(left, right) || spells(left, right) || spells(right, left)
}

/// The number or boolean that a text spells.
pub fn spelt_value(text: &Value) -> Option<Value> {
    let value: Value = serde_json::from_str(text.as_str()?).ok()?;
    (value.is_number() || value.is_boolean()).then_some(value)
}

/// As JSON Schema compares: `2` equals `2.0`, and the order of keys does not count.
pub fn same_json(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(a), Value::Number(b)) => numbers::are_equal(a, b),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_json(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same_json(a, b)))
        }
        (Value::String(a), Value::String(b)) => text::composed(a) == text::composed(b),
        _ => left == right,
    }
}

pub fn matches_any<'a>(source: &str, texts: impl IntoIterator<Item = &'a str>) -> Result<bool> {
    let regex = regex(source)?;
    for text in texts {
        if regex.is_match(text).map_err(|error| unusable(source, &error))? {
            return Ok(true);
        }
    }
    Ok(false)
}
