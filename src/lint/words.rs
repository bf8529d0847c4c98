//! Reduces a name or a description to its words, with one word for common synonyms.

use crate::support::text::split_camel_case;

/// The first of each group stands for the others.
pub const SYNONYMS: [&[&str]; 6] = [
    &["get", "fetch", "read", "retrieve", "load"],
    &["search", "find", "lookup", "query"],
    &["create", "add", "new", "make", "insert"],
    &["delete", "remove", "erase"],
    &["update", "edit", "modify", "change"],
    &["run", "execute", "exec"],
];
const FILLERS: [&str; 3] = ["a", "an", "the"];
/// An ending of a plural or a verb, and what it replaced.
const ENDINGS: [(&str, &str); 6] = [("", ""), ("s", ""), ("es", ""), ("ies", "y"), ("ing", ""), ("ing", "e")];

pub fn words(text: &str) -> Vec<String> {
    plain_words(text).iter().filter(|word| !FILLERS.contains(&word.as_str())).map(|word| canonical_word(word)).collect()
}

/// In lower case, and otherwise as they are.
pub fn plain_words(text: &str) -> Vec<String> {
    let lower_case = split_camel_case(text).to_lowercase();
    let all = lower_case.split(|letter: char| !letter.is_alphanumeric());
    all.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// The words of which this may be a form.
pub fn base_forms(word: &str) -> impl Iterator<Item = String> {
    ENDINGS.iter().filter_map(|(ending, replaced)| Some(format!("{}{replaced}", word.strip_suffix(ending)?)))
}

pub fn canonical_word(word: &str) -> String {
    match SYNONYMS.iter().find(|group| group.contains(&word)) {
        Some(group) => group[0].into(),
        None => word.into(),
    }
}
