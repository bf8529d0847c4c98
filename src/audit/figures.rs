//! Wrong figures that still look right: a number is halved, a date is earlier, and an hour or an id is off by one.

use std::sync::LazyLock;

use chrono::{Days, NaiveDate};
use regex::{Captures, Regex};

/// So that the year, the month, the day and the weekday all differ.
const DATE_SHIFT: Days = Days::new(400);

static FIGURE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u)
        (?<date>\d{4}-\d\d-\d\d) T?
        | (?<hour>\d\d?) (:\d\d)+
        | (?<id>[0-9a-f]{8}[0-9a-f-]* | [A-Za-z]\d+ | 0\d+ | (19|20)\d\d\b)
        | (\d{1,3}(,\d{3})+\b | \d+) (\.\d+)?";
    Regex::new(pattern).expect("the pattern is valid")
});

pub fn changed_in(text: &str) -> String {
    FIGURE.replace_all(text, changed).into_owned()
}

fn changed(found: &Captures) -> String {
    let whole = &found[0];
    if let Some(date) = found.name("date") {
        let earlier = date.as_str().parse().ok().and_then(|date: NaiveDate| date.checked_sub_days(DATE_SHIFT));
        return earlier.map_or_else(|| off_by_one(whole), |earlier| format!("{earlier}{}", &whole[date.len()..]));
    }
    if let Some(hour) = found.name("hour") {
        let number: u8 = hour.as_str().parse().unwrap_or_default();
        let other = if number > 1 { number - 1 } else { number + 1 };
        return format!("{other:0width$}{}", &whole[hour.len()..], width = hour.len());
    }
    if found.name("id").is_some() { off_by_one(whole) } else { halved(whole) }
}

/// Digit by digit, so that a number of any length keeps its sign, separators, decimals and exponent.
pub fn halved(number: &str) -> String {
    let unsigned = number.trim_start_matches('-');
    let sign = &number[..number.len() - unsigned.len()];
    let (digits, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let mut rest = 0;
    let divide = |letter: char| {
        let Some(digit) = letter.to_digit(10) else { return letter };
        let dividend = rest * 10 + digit;
        rest = dividend % 2;
        char::from_digit(dividend / 2, 10).unwrap_or(letter)
    };
    let half: String = digits.chars().map(divide).collect();
    let half = match half.trim_start_matches(['0', ',']) {
        // Zero would read as nothing found.
        zero if !zero.contains(|letter| matches!(letter, '1'..='9')) => off_by_one(digits),
        fraction if fraction.starts_with('.') => format!("0{fraction}"),
        half => half.to_owned(),
    };
    format!("{sign}{half}{exponent}")
}

/// The last digit goes up, and 9 becomes 1.
fn off_by_one(text: &str) -> String {
    let Some(at) = text.rfind(|letter: char| letter.is_ascii_digit()) else { return text.to_owned() };
    format!("{}{}{}", &text[..at], (text.as_bytes()[at] - b'0') % 9 + 1, &text[at + 1..])
}
