//! JSON numbers keep their digits, so that a long id is passed on as it was written.

use serde_json::{Number, Value};

/// A decimal of up to this many digits is the same after conversion to a float and back.
const SAFE_DIGITS: usize = 15;

/// `2` equals `2.0`, but two whole numbers are equal only digit for digit.
pub fn are_equal(left: &Number, right: &Number) -> bool {
    if is_whole(left) && is_whole(right) && left.as_i64().is_none() {
        return left.as_str() == right.as_str();
    }
    match (left.as_i64(), right.as_i64()) {
        (Some(left), Some(right)) => left == right,
        _ => left.as_f64().is_some_and(|left| Some(left) == right.as_f64()),
    }
}

pub fn holds_infinite(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(holds_infinite),
        Value::Object(fields) => fields.values().any(holds_infinite),
        Value::Number(number) => number.as_f64().is_none(),
        _ => false,
    }
}

fn is_whole(number: &Number) -> bool {
    !number.as_str().contains(['.', 'e', 'E'])
}

/// Gives a short decimal one spelling, whichever language wrote it: `1e-05` and `0.000010` both become `0.00001`.
pub fn respell(value: &mut Value) {
    convert_to_floats(value, is_short_decimal);
}

fn is_short_decimal(number: &Number) -> bool {
    let mantissa = number.as_str().split(['e', 'E']).next().unwrap_or_default();
    !is_whole(number) && mantissa.bytes().filter(u8::is_ascii_digit).count() <= SAFE_DIGITS
}

/// Turns every number that is no 64-bit integer into a float. Stored digests were made of that form.
pub fn round(value: &mut Value) {
    convert_to_floats(value, |number| number.as_i64().is_none() && number.as_u64().is_none());
}

fn convert_to_floats(value: &mut Value, becomes_float: fn(&Number) -> bool) {
    match value {
        Value::Array(items) => {
            for item in items {
                convert_to_floats(item, becomes_float);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                convert_to_floats(field, becomes_float);
            }
        }
        Value::Number(number) if becomes_float(number) => {
            if let Some(float) = number.as_f64().and_then(Number::from_f64) {
                *number = float;
            }
        }
        _ => {}
    }
}
