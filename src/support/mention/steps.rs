//! Rewrites a text without what a mention ignores.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::support::pattern::fixed;
use crate::support::text;

/// One way in which two texts may differ and say the same.
pub struct Step {
    pub name: &'static str,
    pub apply: fn(&str) -> String,
}

/// Numbers are read before white space is joined, since a line break groups no digits.
pub const STEPS: [Step; 7] = [
    Step { name: "look-alike spaces", apply: with_plain_spaces },
    Step { name: "width", apply: with_plain_width },
    Step { name: "look-alike quotes or dashes", apply: with_plain_marks },
    Step { name: "Markdown", apply: |text| without_list_numbers(&without_emphasis(text)) },
    Step { name: "how a number is written", apply: |text| with_plain_amounts(&with_plain_numbers(text)) },
    Step { name: "spacing", apply: with_single_spaces },
    Step { name: "case", apply: in_one_case },
];

pub fn is_digit(letter: char) -> bool {
    letter.is_ascii_digit()
}

fn with_plain_spaces(text: &str) -> String {
    let is_invisible = |letter: &char| matches!(letter, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}');
    let plain = |letter: char| if letter.is_whitespace() && !letter.is_ascii() { ' ' } else { letter };
    text.chars().filter(|letter| !is_invisible(letter)).map(plain).collect()
}

/// Not all of Unicode's compatibility forms, which would read `10²` as 102.
fn with_plain_width(text: &str) -> String {
    let compatible = icu_normalizer::ComposingNormalizerBorrowed::new_nfkc();
    let is_other_width = |letter: char| matches!(letter, '\u{ff01}'..='\u{ffee}' | '\u{fb00}'..='\u{fb06}' | '…');
    let mut plain = String::with_capacity(text.len());
    for letter in text.chars() {
        if is_other_width(letter) {
            plain.extend(compatible.normalize_iter([letter].into_iter()));
        } else {
            plain.push(letter);
        }
    }
    text::composed(&plain).into_owned()
}

fn with_plain_marks(text: &str) -> String {
    let plain = |letter| match letter {
        '"' | '‘' | '’' | '‚' | '“' | '”' | '„' | 'ʼ' | '´' | '′' | '″' | '«' | '»' => '\'',
        '\u{2010}'..='\u{2013}' | '\u{2212}' => '-',
        other => other,
    };
    text.chars().map(plain).collect()
}

/// `2*3` and `user_id` keep their marks.
fn without_emphasis(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| fixed(r"\\([*_`$#|\[\]])"));
    static MARKS: LazyLock<Regex> = LazyLock::new(|| fixed(r"\*+|_+|`+|~~"));
    let text = ESCAPE.replace_all(text, "$1");
    let plain = MARKS.replace_all(&text, |found: &Captures| {
        let span = found.get_match().range();
        let joins = if found[0].starts_with('_') { char::is_alphanumeric } else { is_digit };
        let is_kept = text[..span.start].ends_with(joins) && text[span.end..].starts_with(joins);
        if is_kept { found[0].to_owned() } else { String::new() }
    });
    plain.into_owned()
}

/// One such line alone may be an answer.
fn without_list_numbers(text: &str) -> String {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| fixed(r"(?m)^[ \t#]*[0-9]{1,3}[.)] "));
    let is_list = NUMBER.find_iter(text).nth(1).is_some();
    if is_list { NUMBER.replace_all(text, "").into_owned() } else { text.into() }
}

/// A sign goes next to its digits, a unit gets a space before it, and an hour loses its leading zero. A price
/// gets two decimals.
fn with_plain_amounts(text: &str) -> String {
    static RULES: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
        [
            (fixed(r"(^|[\s(:=|'])-([A-Z]{0,2}[$€£¥₹]|[A-Z]{3} )([0-9])"), "$1$2-$3"),
            (fixed(r"(?-u:\b)([0-9]+)([%°€]|[a-zA-Z]{1,4}(?-u:\b))"), "$1 $2"),
            (fixed(r"(^|[^0-9:])0([0-9]:[0-9]{2})"), "$1$2"),
            (fixed(r"([$€£¥₹]-?[0-9]+\.[0-9])(?-u:\b)"), "${1}0"),
        ]
    });
    RULES.iter().fold(text.to_owned(), |text, (pattern, plain)| pattern.replace_all(&text, *plain).into_owned())
}

fn with_plain_numbers(text: &str) -> String {
    static SPACED: LazyLock<Regex> =
        LazyLock::new(|| fixed(r"(^|[^0-9A-Za-z.,:/-]|(?:^|[^0-9])[.,:/-])([1-9][0-9]{0,2}(?:[ '][0-9]{3})+)(?-u:\b)"));
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| fixed(r"[0-9]+(?:[.,][0-9]+)+"));
    let text = SPACED.replace_all(text, |found: &Captures| found[1].to_owned() + &found[2].replace([' ', '\''], ""));
    let plain = NUMBER.replace_all(&text, |found: &Captures| {
        let span = found.get_match().range();
        let next_cell = text[span.end..].strip_prefix(',').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
        let is_in_csv = found[0].contains(',') && (text[..span.start].ends_with([',', '[']) || next_cell);
        plain_number(&found[0]).filter(|_| !is_in_csv).unwrap_or_else(|| found[0].to_owned())
    });
    plain.into_owned()
}

/// None for what is not one number, such as a version. `1.250` stays as it is, since it may be either of two.
fn plain_number(written: &str) -> Option<String> {
    static FORMS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        [
            r"^([1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3})(?:\.([0-9]+))?$",
            r"^([1-9][0-9]{0,2}(?:\.[0-9]{3})+),([0-9]+)$",
            r"^([1-9][0-9]{0,2}(?:\.[0-9]{3}){2,})$",
            r"^([0-9]+),([0-9]{1,2})$",
            r"^([0-9]+)\.([0-9]+)$",
        ]
        .map(fixed)
    });
    let parts = FORMS.iter().find_map(|form| form.captures(written))?;
    let (whole, fraction) = (parts[1].replace([',', '.'], ""), parts.get(2).map_or("", |digits| digits.as_str()));
    if fraction.len() == 3 && whole.len() <= 3 && !whole.starts_with('0') {
        return None;
    }
    let is_whole = fraction.chars().all(|digit| digit == '0');
    Some(if is_whole { whole } else { format!("{whole}.{fraction}") })
}

/// `12.50` as `12.5`, but `1.2.30` and `1.250` as they are.
pub fn without_trailing_zeros(text: &str) -> Cow<'_, str> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| fixed(r"[0-9]+(?:\.[0-9]+)*\.[0-9]*0(?-u:\b)(?:\.[0-9]+)*"));
    NUMBER.replace_all(text, |found: &Captures| match plain_number(&found[0]) {
        Some(number) if number.contains('.') => number.trim_end_matches('0').to_owned(),
        _ => found[0].to_owned(),
    })
}

/// A hyphen between words counts as a space.
fn with_single_spaces(text: &str) -> String {
    static HYPHENATED: LazyLock<Regex> = LazyLock::new(|| fixed(r"\p{L}+(?:-\p{L}+)+"));
    let text = HYPHENATED.replace_all(text, |found: &Captures| found[0].replace('-', " "));
    text.split_ascii_whitespace().collect::<Vec<_>>().join(" ")
}

/// By way of capitals, so that `ß` meets `SS`.
fn in_one_case(text: &str) -> String {
    text.to_uppercase().chars().flat_map(char::to_lowercase).collect()
}
