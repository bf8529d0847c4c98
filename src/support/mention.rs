//! Whether a text mentions something, as a reader would say: whatever its case, typography or digit grouping.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// One way in which two texts may differ and say the same.
struct Step {
    name: &'static str,
    apply: fn(&str) -> String,
}

/// Numbers are read before white space is joined, since a line break groups no digits.
const STEPS: [Step; 7] = [
    Step { name: "look-alike spaces", apply: with_plain_spaces },
    Step { name: "width", apply: with_plain_width },
    Step { name: "look-alike quotes or dashes", apply: with_plain_marks },
    Step { name: "Markdown", apply: without_emphasis },
    Step { name: "how a number is written", apply: with_plain_numbers },
    Step { name: "spacing", apply: with_single_spaces },
    Step { name: "case", apply: in_one_case },
];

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

    /// A number counts only whole, and a word only from its start: `mugs` mentions `mug`, and `inactive` no `active`.
    pub fn mentions(&self, wanted: &Self) -> bool {
        let (text, wanted) = (&self.0, &wanted.0);
        let mut from = 0;
        while let Some(start) = text.get(from..).and_then(|rest| rest.find(wanted)).map(|at| from + at) {
            if starts_apart(&text[..start], wanted) && ends_apart(wanted, &text[start + wanted.len()..]) {
                return true;
            }
            from = text.ceil_char_boundary(start + 1).max(start + 1);
        }
        false
    }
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

fn is_digit(letter: char) -> bool {
    letter.is_ascii_digit()
}

fn starts_apart(before: &str, wanted: &str) -> bool {
    let continues_word = |text: &str| text.ends_with(is_word_letter) || text.ends_with(is_digit);
    if wanted.starts_with(is_word_letter) {
        return !before.ends_with(is_word_letter);
    }
    if wanted.starts_with('-') {
        return !continues_word(before);
    }
    if !wanted.trim_start_matches(CURRENCIES).starts_with(is_digit) {
        return true;
    }
    // A hyphen after a word or a number, as in `A-7` and `3-5`, is no sign.
    let is_negative = before.trim_end_matches(CURRENCIES).strip_suffix('-').is_some_and(|rest| !continues_word(rest));
    let is_fraction = before.strip_suffix('.').is_some_and(|rest| !rest.ends_with(is_word_letter));
    !is_negative && !(wanted.starts_with(is_digit) && (continues_word(before) || is_fraction))
}

const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];

/// A unit may follow a number, but `12ab34` is an id.
fn ends_apart(wanted: &str, after: &str) -> bool {
    let rest = after
        .strip_prefix('.')
        .unwrap_or_else(|| after.trim_start_matches(|next: char| next.is_ascii_hexdigit() && !is_digit(next)));
    !(wanted.ends_with(is_digit) && rest.starts_with(is_digit))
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
    super::text::composed(&plain).into_owned()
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
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\([*_`$#|\[\]])").expect("a fixed pattern"));
    static MARKS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\*+|_+|`+|~~").expect("a fixed pattern"));
    let text = ESCAPE.replace_all(text, "$1");
    let plain = MARKS.replace_all(&text, |found: &Captures| {
        let span = found.get_match().range();
        let joins = if found[0].starts_with('_') { char::is_alphanumeric } else { is_digit };
        let is_kept = text[..span.start].ends_with(joins) && text[span.end..].starts_with(joins);
        if is_kept { found[0].to_owned() } else { String::new() }
    });
    plain.into_owned()
}

fn with_plain_numbers(text: &str) -> String {
    static SPACED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(^|[^0-9.,:/-]|(?:^|[^0-9])[.,:/-])([1-9][0-9]{0,2}(?:[ '][0-9]{3})+)(?-u:\b)")
            .expect("a fixed pattern")
    });
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[0-9]+(?:[.,][0-9]+)+").expect("a fixed pattern"));
    let text = SPACED.replace_all(text, |found: &Captures| found[1].to_owned() + &found[2].replace([' ', '\''], ""));
    let plain = NUMBER.replace_all(&text, |found: &Captures| {
        let span = found.get_match().range();
        let next_cell = text[span.end..].strip_prefix(',').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
        let is_in_csv = found[0].contains(',') && (text[..span.start].ends_with(',') || next_cell);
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
        .map(|form| Regex::new(form).expect("a fixed pattern"))
    });
    let parts = FORMS.iter().find_map(|form| form.captures(written))?;
    let (whole, fraction) = (parts[1].replace([',', '.'], ""), parts.get(2).map_or("", |digits| digits.as_str()));
    if fraction.len() == 3 && whole.len() <= 3 && !whole.starts_with('0') {
        return None;
    }
    Some(match fraction.trim_end_matches('0') {
        "" => whole,
        fraction => format!("{whole}.{fraction}"),
    })
}

fn with_single_spaces(text: &str) -> String {
    text.split_ascii_whitespace().collect::<Vec<_>>().join(" ")
}

/// By way of capitals, so that `ß` meets `SS`.
fn in_one_case(text: &str) -> String {
    text.to_uppercase().chars().flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn mentions(text: &str, wanted: &str) -> bool {
        Plain::of(text).mentions(&Plain::of(wanted))
    }

    #[test]
    fn finds_what_a_reader_would() {
        for (text, wanted) in [
            ("It pays $125,000.", "125000"),
            ("It pays **$125,000.00** a year", "$125000"),
            ("125\u{202f}000 €", "125,000"),
            ("CHF 125’000", "125000"),
            ("₹1,25,000", "125000"),
            ("1.250.000", "1250000"),
            ("1.250,50 €", "1250.5"),
            ("12,50 €", "12.5"),
            ("在庫は１２個です", "12"),
            ("12\u{202f}kg", "12 kg"),
            ("12kg", "12"),
            ("I can’t", "I CAN'T"),
            ("a **data**\n_engineer_", "Data Engineer"),
            ("user\\_id", "user_id"),
            ("STRASSE", "Straße"),
            ("two mugs", "mug"),
            ("3–5 days", "5"),
            ("−5 °C", "-5"),
            ("1, 2, 300", "2"),
            ("Bob,30,125", "125"),
            ("12\n345", "12"),
            ("2024-01-15 100 items", "100"),
            ("112 and 12", "12"),
        ] {
            assert!(mentions(text, wanted), "{text} mentions {wanted}");
        }
    }

    #[test]
    fn finds_no_piece_of_a_number_or_end_of_a_word() {
        for (text, wanted) in [
            ("$1,125,000", "125000"),
            ("1250000", "125000"),
            ("125,000", "125"),
            ("125 000", "125"),
            ("125.000", "125"),
            ("1.250 kg", "1250"),
            ("12.5", "12"),
            ("12,50 €", "12"),
            ("0.12", "12"),
            ("is -5", "5"),
            ("-$5", "5"),
            ("-$5", "$5"),
            ("3-5", "-5"),
            ("a12f", "12"),
            ("12ab34", "12"),
            ("2*3", "23"),
            ("10²", "102"),
            ("1.2.3", "1.2"),
            ("inactive", "active"),
            ("userid", "user_id"),
        ] {
            assert!(!mentions(text, wanted), "{text} does not mention {wanted}");
        }
    }

    #[test]
    fn names_how_two_texts_differ() {
        assert_eq!(differences("$125,000", "125000"), ["how a number is written"]);
        assert_eq!(differences("i can’t", "I can't"), ["look-alike quotes or dashes", "case"]);
        assert!(differences("13", "12").is_empty());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_grouped_number_mentions_itself_alone(number in 0u32..20_000_000, cut in 1u32..8, mark in "[, '\u{a0}]") {
            let digits = number.to_string();
            let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
            let text = format!("It is **{}**.", groups.join(&mark));
            prop_assert!(mentions(&text, &digits));
            for piece in [number / 10u32.pow(cut), number % 10u32.pow(cut)] {
                prop_assert_eq!(mentions(&text, &piece.to_string()), piece == number);
            }
        }

        #[test]
        fn no_text_panics(text in "\\PC{0,20}", wanted in "\\PC{0,2}") {
            prop_assert!(mentions(&text, &text) || is_blank(&text));
            differences(&text, &wanted);
        }
    }
}
