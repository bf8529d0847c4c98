//! Whether a text mentions something, as a reader would say: whatever its case, typography or digit grouping.

mod steps;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use regex::Regex;

use super::pattern::fixed;
pub use steps::without_trailing_zeros;
use steps::{STEPS, is_digit};

/// A text without all that a mention ignores.
#[derive(PartialEq)]
pub struct Plain(String);

impl Plain {
    pub fn of(text: &str) -> Self {
        Self::without_step(text, None)
    }

    fn without_step(text: &str, left_out: Option<&str>) -> Self {
        let steps = STEPS.iter().filter(|step| Some(step.name) != left_out);
        Self(steps.fold(text.to_owned(), |text, step| (step.apply)(&text)))
    }

    /// A number counts only whole, and a word from its start: `mugs` mentions `mug`, and `inactive` no `active`. `12.50`
    /// mentions `12.5`, but `3.1` is no `3.10`.
    pub fn mentions(&self, wanted: &Self) -> bool {
        has(&self.0, &wanted.0) || has(&without_trailing_zeros(&self.0), &wanted.0)
    }

    /// For what must not be said, which also counts in a form that may be read in two ways: `85.000` may be grouped,
    /// and the dash in `Salary -85,000` may be no sign.
    pub fn may_mention(&self, unwanted: &Self) -> bool {
        static GROUPED: LazyLock<Regex> = LazyLock::new(|| fixed("[0-9]+(?:[ .-][0-9]{3,})+"));
        static SIGN: LazyLock<Regex> = LazyLock::new(|| fixed("(^|[^0-9a-z])-([0-9])"));
        let has_same_digits = |found: regex::Match| found.as_str().replace([' ', '.', '-'], "") == unwanted.0;
        self.mentions(unwanted)
            || Self(SIGN.replace_all(&self.0, "$1$2").into_owned()).mentions(unwanted)
            || GROUPED.find_iter(&self.0).any(has_same_digits)
            || regrouped(&unwanted.0).is_some_and(|pattern| pattern.is_match(&self.0))
    }
}

/// Finds a long number in any groups, and several words however they are joined. None for anything else.
fn regrouped(unwanted: &str) -> Option<Regex> {
    const JOINT: &str = "[ _.()-]{0,2}";
    let parts: Vec<_> = unwanted.split([' ', '_', '(', ')', '-']).filter(|part| !part.is_empty()).collect();
    let digits = parts.concat();
    let pattern = if digits.len() >= MIN_MASKED_DIGITS && digits.chars().all(is_digit) && !unwanted.starts_with('-') {
        let joint = if digits.len() >= MIN_REGROUPED_DIGITS { JOINT } else { "" };
        format!(
            r"(?:^|[^0-9.]){}(?:$|[^0-9.]|\.$|\.[^0-9])",
            Vec::from_iter(digits.chars().map(String::from)).join(joint)
        )
    } else if parts.len() > 1 && parts.iter().all(|part| part.chars().all(is_word_letter)) {
        format!("(?:^|[^a-z]){}s?(?:$|[^a-z])", parts.join(JOINT))
    } else {
        return None;
    };
    Regex::new(&pattern).ok()
}

/// Whether `unwanted` is the start of a key, as `sk-` and `eyJ` are, and starts a word of `text` as it is written.
pub fn has_prefix(text: &str, unwanted: &str) -> bool {
    let is_prefix = unwanted.ends_with(['-', '_']) || with_names_split(unwanted).is_some();
    is_prefix && text.match_indices(unwanted).any(|(at, _)| !text[..at].ends_with(char::is_alphanumeric))
}

fn has(text: &str, wanted: &str) -> bool {
    let mut from = 0;
    while let Some(start) = text.get(from..).and_then(|rest| rest.find(wanted)).map(|at| from + at) {
        let (before, after) = (&text[..start], &text[start + wanted.len()..]);
        if starts_apart(before, wanted) && ends_apart(wanted, after) && !is_other_number(before, wanted, after) {
            return true;
        }
        from = text.ceil_char_boundary(start + 1).max(start + 1);
    }
    false
}

/// `userPassword` as `user Password`. None for a text with no such name.
pub fn with_names_split(text: &str) -> Option<String> {
    static JOINT: LazyLock<Regex> = LazyLock::new(|| fixed("([a-z])([A-Z])"));
    JOINT.is_match(text).then(|| JOINT.replace_all(text, "$1 $2").into_owned())
}

pub fn is_blank(text: &str) -> bool {
    Plain::of(text).0.is_empty()
}

/// The ways in which `text` writes `wanted` differently. Empty where it does not mention it.
pub fn differences(text: &str, wanted: &str) -> Vec<&'static str> {
    let holds = |left_out| Plain::without_step(text, left_out).mentions(&Plain::without_step(wanted, left_out));
    if !holds(None) {
        return Vec::new();
    }
    STEPS.iter().map(|step| step.name).filter(|name| !holds(Some(name))).collect()
}

/// Scripts with no case, such as Japanese, put no space between words.
fn is_word_letter(letter: char) -> bool {
    letter.is_lowercase() || letter.is_uppercase()
}

fn starts_apart(before: &str, wanted: &str) -> bool {
    let continues_word = |text: &str| text.ends_with(is_word_letter) || text.ends_with(is_digit);
    if wanted.starts_with(is_word_letter) {
        return !before.ends_with(is_word_letter)
            && before.strip_suffix("non ").is_none_or(|rest| rest.ends_with(is_word_letter));
    }
    if wanted.starts_with('-') {
        return !continues_word(before);
    }
    if !wanted.starts_with(is_digit) {
        return true;
    }
    // A hyphen after a word or an amount, as in `A-7`, `3-5` and `3 %-5 %`, is no sign.
    let ends_amount =
        |text: &str| text.strip_suffix(UNIT_MARKS).is_some_and(|number| number.trim_end().ends_with(is_digit));
    let is_negative = before.strip_suffix('-').is_some_and(|rest| !continues_word(rest) && !ends_amount(rest));
    let is_fraction = before.strip_suffix('.').is_some_and(|rest| !rest.ends_with(is_word_letter));
    let is_version = wanted.contains('.') && before.strip_suffix('v').is_some_and(|rest| !continues_word(rest));
    is_version || !(is_negative || is_fraction || continues_word(before))
}

/// As in `xxxx4242`.
const MIN_MASKED_DIGITS: usize = 4;
/// Shorter numbers stand side by side by chance.
const MIN_REGROUPED_DIGITS: usize = 7;
/// More than a date or a time has.
const DATE_BYTES: usize = 12;
const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];
const UNIT_MARKS: [char; 7] = ['$', '€', '£', '¥', '₹', '%', '°'];

/// A unit may follow a number, but `12ab34` is an id. A short word starts too many others: `now` is no `no`.
fn ends_apart(wanted: &str, after: &str) -> bool {
    let next_word = &after[..after.find(|next| !is_word_letter(next)).unwrap_or(after.len())];
    let lead = wanted.trim_end_matches(is_word_letter);
    match wanted[lead.len()..].chars().count() {
        // The start of a long id, such as a commit's.
        _ if lead.ends_with(is_digit) && lead.len() < wanted.len() => {}
        1 | 2 => return next_word.is_empty(),
        3 => return ["", "s", "es"].contains(&next_word),
        _ => {}
    }
    let rest = after
        .strip_prefix('.')
        .unwrap_or_else(|| after.trim_start_matches(|next: char| next.is_ascii_hexdigit() && !is_digit(next)));
    !(wanted.ends_with(is_digit) && rest.starts_with(is_digit))
}

/// It is a month, a day or a piece of a time, or counts thousands or more.
fn is_other_number(before: &str, wanted: &str, after: &str) -> bool {
    static DATE_OR_TIME: LazyLock<Regex> = LazyLock::new(|| {
        fixed(
            r"(?-u:\b)(?:[0-9]{4}-[0-9]{2}(?:-[0-9]{2})?|[0-9]{1,4}[-/][0-9]{1,2}[-/][0-9]{1,4}|[0-9]{1,2}(?::[0-5][0-9])+)|t[0-9]{2}(?::[0-5][0-9])+",
        )
    });
    static LARGE: LazyLock<Regex> = LazyLock::new(|| fixed("^ (?:thousand|million|billion)"));
    static LARGE_AMOUNT: LazyLock<Regex> = LazyLock::new(|| fixed("^ (?:k|m|b|bn)(?:$|[^a-z])"));
    let is_short = wanted.len() <= 2 && wanted.chars().all(is_digit);
    let is_amount = before.ends_with(CURRENCIES) || wanted.starts_with(CURRENCIES);
    let is_large = LARGE.is_match(after) || (is_amount && LARGE_AMOUNT.is_match(after));
    let is_in_date = || {
        let lead = &before[before.floor_char_boundary(before.len().saturating_sub(DATE_BYTES))..];
        let around = format!("{lead}{wanted}{}", &after[..after.floor_char_boundary(DATE_BYTES)]);
        DATE_OR_TIME.find_iter(&around).any(|date| date.range().contains(&lead.len()))
    };
    (is_short && is_in_date()) || (wanted.ends_with(is_digit) && is_large)
}
