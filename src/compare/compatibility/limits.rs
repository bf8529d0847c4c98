//! The keywords that hold no further schema: types, lists of values, bounds, patterns and formats.

use serde_json::{Value, json};

use super::budget::{Bounded, Budget};
use super::case::{Case, Kind, are_equal};
use super::problems::{Problems, Role};
use super::schema::entries;
use crate::support::schema::Validator;

/// From here on, a float cannot tell one integer from the next.
const MAX_EXACT: f64 = 9_007_199_254_740_992.0;
const STEPS_PER_VALIDATOR: usize = 100;

/// Where the values of `case` may break such a keyword of `node`.
pub fn problems(case: Case, node: &Value, role: Role, budget: &Budget) -> Bounded<Problems> {
    let mut problems = Problems::default();
    let mut blame = |keywords: &[&str], reason: String| {
        let nodes = case.source.nodes.iter().copied().chain([node]);
        problems.add(nodes.flat_map(|node| keywords.iter().filter_map(|keyword| node.get(keyword))), &reason);
    };
    let was_nullable = case.source.values_of("nullable").into_iter().any(|nullable| *nullable == true);
    if !case.kind.fits_type_of(node, was_nullable) {
        blame(&["type", "nullable"], role.lacks(&case.describe()));
        return Ok(problems);
    }
    for keyword in ["enum", "const"] {
        let Some(allowed) = node.get(keyword) else { continue };
        let list = if keyword == "enum" { entries(allowed) } else { std::slice::from_ref(allowed) };
        if !case.is_in(list, budget)? {
            let reason = if case.value.is_some() { role.lacks(&case.describe()) } else { role.is_tighter(keyword) };
            blame(&["enum", "const"], reason);
        }
    }
    for &keyword in keywords_for(case.kind) {
        if node.get(keyword).is_none() || is_implied(case, node, keyword) || passes(case, node, keyword, budget)? {
            continue;
        }
        match keyword {
            "minimum" | "exclusiveMinimum" => blame(&["minimum", "exclusiveMinimum"], role.is_tighter(keyword)),
            "maximum" | "exclusiveMaximum" => blame(&["maximum", "exclusiveMaximum"], role.is_tighter(keyword)),
            _ => blame(&[keyword], role.is_tighter(keyword)),
        }
    }
    Ok(problems)
}

fn keywords_for(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Null | Kind::Boolean => &[],
        Kind::Integer | Kind::Fraction => {
            &["minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf", "format"]
        }
        Kind::String => &["minLength", "maxLength", "pattern", "format", "contentEncoding", "contentMediaType"],
        Kind::Array => &["minItems", "maxItems", "uniqueItems"],
        Kind::Object => &["minProperties", "maxProperties"],
    }
}

/// Whether the case's own keywords demand as much.
fn is_implied(case: Case, node: &Value, keyword: &str) -> bool {
    let wanted = &node[keyword];
    let own = case.source.values_of(keyword);
    match keyword {
        "minimum" | "exclusiveMinimum" => is_bounded(case, node, End::Lower),
        "maximum" | "exclusiveMaximum" => is_bounded(case, node, End::Upper),
        "minLength" | "minItems" | "minProperties" => {
            let least = own.iter().filter_map(|count| count.as_f64()).fold(0.0, f64::max);
            wanted.as_f64().is_some_and(|wanted| least >= wanted)
        }
        "maxLength" | "maxItems" | "maxProperties" => {
            let most = own.iter().filter_map(|count| count.as_f64()).fold(f64::INFINITY, f64::min);
            wanted.as_f64().is_some_and(|wanted| most <= wanted)
        }
        "multipleOf" => {
            let divides = |step: &&Value| step.as_u64().zip(wanted.as_u64()).is_some_and(|(a, b)| a.is_multiple_of(b));
            (case.kind == Kind::Integer && wanted.as_f64() == Some(1.0))
                || own.iter().any(|step| are_equal(step, wanted) || divides(step))
        }
        "uniqueItems" if *wanted == false => true,
        _ => own.contains(&wanted),
    }
}

/// Whether the case is a single value that meets the keyword.
fn passes(case: Case, node: &Value, keyword: &str, budget: &Budget) -> Bounded<bool> {
    // Validators differ in the formats and encodings that they know.
    let is_portable = !matches!(keyword, "format" | "contentEncoding" | "contentMediaType");
    let Some(value) = case.value.filter(|_| is_portable) else { return Ok(false) };
    budget.spend(STEPS_PER_VALIDATOR)?;
    let validator = Validator::new(&json!({ keyword: node[keyword] }));
    Ok(validator.is_ok_and(|validator| validator.violation(value).is_none()))
}

#[derive(Clone, Copy)]
enum End {
    Lower,
    Upper,
}

/// A lower bound. An upper one is held as a lower bound on the negated number.
struct Bound<'a> {
    least: f64,
    is_exclusive: bool,
    written: &'a Value,
}

impl Bound<'_> {
    fn implies(&self, wanted: &Self) -> bool {
        if self.least != wanted.least {
            return self.least > wanted.least;
        }
        let is_exact = self.least.abs() < MAX_EXACT || are_equal(self.written, wanted.written);
        is_exact && (self.is_exclusive || !wanted.is_exclusive)
    }
}

fn is_bounded(case: Case, node: &Value, end: End) -> bool {
    let own: Vec<_> = case.source.nodes.iter().flat_map(|own| bounds(own, end, case.kind)).collect();
    // Zod 4 gives every integer JavaScript's safe range, beyond which no client could count on JSON before either.
    let is_any_integer = case.kind == Kind::Integer && case.value.is_none() && own.is_empty();
    let is_safe_range = |wanted: &Bound| is_any_integer && wanted.least == 1.0 - MAX_EXACT;
    bounds(node, end, case.kind)
        .iter()
        .all(|wanted| is_safe_range(wanted) || own.iter().any(|bound| bound.implies(wanted)))
}

fn bounds(node: &Value, end: End, kind: Kind) -> Vec<Bound<'_>> {
    let (inclusive, exclusive, sign) = match end {
        End::Lower => (&node["minimum"], &node["exclusiveMinimum"], 1.0),
        End::Upper => (&node["maximum"], &node["exclusiveMaximum"], -1.0),
    };
    let mut bounds = Vec::new();
    // In draft 4, the exclusive keyword is a flag on the inclusive one.
    for (written, is_exclusive) in [(inclusive, *exclusive == true), (exclusive, true)] {
        let Value::Number(number) = written else { continue };
        let least = sign * number.as_str().parse().unwrap_or(f64::NAN);
        bounds.push(if kind == Kind::Integer && least.abs() < MAX_EXACT {
            let least = if is_exclusive { least.floor() + 1.0 } else { least.ceil() };
            Bound { least, is_exclusive: false, written }
        } else {
            Bound { least, is_exclusive, written }
        });
    }
    bounds
}
