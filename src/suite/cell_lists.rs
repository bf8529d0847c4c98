//! Cells that hold a list of texts, which stands for a check on each.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::cell;
use super::cell_structure::structure;
use super::format::{Expectations, OneOrMany, Row, TextCheck};
use super::template::{ROW, cell_of, only_column};
use crate::support::pattern::fixed;
use crate::support::text;

const LIST_MARKS: [char; 8] = [',', ';', '"', '\'', '“', '”', '‘', '’'];

pub fn is_empty(cell: &Value) -> bool {
    cell::as_text(cell).trim().is_empty()
}

/// None for a cell that is no list. The error follows the cell's name.
pub fn items(cell: &Value) -> Result<Option<Vec<Value>>, String> {
    let text = match cell {
        Value::Array(items) => return Ok(Some(items.clone())),
        Value::String(text) => text.trim(),
        _ => return Ok(None),
    };
    let is_like_list = text.strip_prefix('[').is_some_and(|rest| {
        let is_closed = rest.find(']') == rest.len().checked_sub(1);
        rest.trim_start().starts_with(LIST_MARKS) || (is_closed && rest.contains(LIST_MARKS))
    });
    match structure(text) {
        Some(Value::Array(items)) => Ok(Some(items)),
        // Read as text, it would be a guard that nothing breaks.
        _ if is_like_list => Err(format!(
            "({}) looks like a list, and cannot be read as one. Write it as [\"a\", \"b\"], with straight quotes. If it \
             is one text, make it the only item",
            text::excerpt(text, 60)
        )),
        _ => Ok(None),
    }
}

/// `a;b` is two tools under `expected_tools`. As one forbidden text, it would be a guard that nothing breaks.
fn forbidden_texts(cell: &Value) -> Result<Option<Vec<Value>>, String> {
    static SEPARATED: LazyLock<Regex> = LazyLock::new(|| fixed(r"^\w[\w .@-]*(?:(?:[,;|]|\r?\n) *\w[\w .@-]*)+$"));
    static DIGIT_GROUP: LazyLock<Regex> = LazyLock::new(|| fixed(r"(?-u:\b)([0-9]{1,3})(?:,[0-9]{2,3})+(?-u:\b)"));
    match cell.as_str().map(str::trim).filter(|text| SEPARATED.is_match(&DIGIT_GROUP.replace_all(text, "$1"))) {
        Some(text) => Err(format!(
            r#"({}) may be one text or several. Write it as ["a", "b"] or as ["a;b"]"#,
            text::excerpt(text, 60)
        )),
        None => items(cell),
    }
}

/// `[1,2]` and `[a,b]` are patterns.
fn patterns(cell: &Value) -> Result<Option<Vec<Value>>, String> {
    let is_quoted = |text: &str| text.trim_start_matches(['[', ' ']).starts_with(['"', '\'', '“', '‘']);
    match cell.as_str().map(str::trim) {
        Some(text)
            if text != "[]"
                && !(is_quoted(text) && text.trim_end_matches([']', ' ']).ends_with(['"', '\'', '”', '’'])) =>
        {
            Ok(None)
        }
        _ => items(cell),
    }
}

type ReadItems = fn(&Value) -> Result<Option<Vec<Value>>, String>;

fn lists_of(check: &mut TextCheck) -> [(&mut OneOrMany<String>, ReadItems); 5] {
    let TextCheck { contains, not_contains, mentions, not_mentions, matches, .. } = check;
    [
        (contains, items),
        (not_contains, forbidden_texts),
        (mentions, items),
        (not_mentions, forbidden_texts),
        (matches, patterns),
    ]
}

/// Gives whether a check was left out, since its cell was empty.
pub fn expand(expected: &mut Expectations, row: &mut Row) -> Result<bool, String> {
    let mut has_lost = false;
    if expected.success_criteria.iter().any(|criterion| only_column(criterion).is_some()) {
        has_lost |= expand_texts(&mut expected.success_criteria, items, row)?;
    }
    for check in [&mut expected.output, &mut expected.tool_output] {
        has_lost |= expand_check(check, row)?;
    }
    Ok(has_lost)
}

pub fn has_cell(check: &TextCheck) -> bool {
    check.texts().any(|text| only_column(text).is_some())
}

pub fn expand_check(check: &mut Option<TextCheck>, row: &mut Row) -> Result<bool, String> {
    let mut has_lost = false;
    for (texts, read) in check.iter_mut().flat_map(lists_of) {
        has_lost |= expand_texts(texts, read, row)?;
    }
    check.take_if(|check| check.is_empty());
    Ok(has_lost)
}

fn expand_texts(texts: &mut OneOrMany<String>, read: ReadItems, row: &mut Row) -> Result<bool, String> {
    let mut expanded = Vec::new();
    for text in texts.iter() {
        let Some((column, cell)) = only_column(text).and_then(|column| Some((column, cell_of(row, column)?))) else {
            expanded.push(text.clone());
            continue;
        };
        // Within a cell of JSON, a text is known to be one.
        let is_inner_text = cell.is_string() && !row.contains_key(column);
        let items = if is_inner_text { None } else { read(cell).map_err(|problem| in_cell(column, &problem))? };
        let Some(items) = items else {
            expanded.extend((!is_empty(cell)).then(|| text.clone()));
            continue;
        };
        let filled = items.iter().enumerate().filter(|(_, item)| !is_empty(item));
        expanded.extend(filled.map(|(at, _)| format!("{{{{{ROW}.{column}.{at}}}}}")));
        if let Some(cell) = row.get_mut(column) {
            *cell = items.into();
        }
    }
    let has_lost = expanded.len() < texts.len();
    *texts = OneOrMany::Many(expanded);
    Ok(has_lost)
}

/// For a check at the top of a suite, which every eval shares as it is written.
pub fn refuse_lists(check: &TextCheck, row: &Row) -> Result<(), String> {
    for (texts, read) in lists_of(&mut check.clone()) {
        for column in texts.iter().filter_map(|text| only_column(text)) {
            if cell_of(row, column).is_some_and(|cell| read(cell) != Ok(None)) {
                return Err(in_cell(column, "is a list. Move its check from the top of the suite into the eval"));
            }
        }
    }
    Ok(())
}

pub fn in_cell(column: &str, problem: &str) -> String {
    format!("the cell `{column}` {problem}.")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_a_list_as_json_or_python_spell_it() {
        for (text, list) in [
            (r#" ["a", 2] "#, Some(json!(["a", 2]))),
            (
                r#"['it\'s', "it's", 'say "hi"', 'None', None, True]"#,
                Some(json!(["it's", "it's", "say \"hi\"", "None", null, true])),
            ),
            (r"['a\xa0b\\x']", Some(json!(["a\u{a0}b\\x"]))),
            ("('a', 'b')", Some(json!(["a", "b"]))),
            ("('a',)", Some(json!(["a"]))),
            ("{'a', 'b'}", Some(json!(["a", "b"]))),
            ("(12, 13)", Some(json!([12, 13]))),
            ("[('a',), '(b)']", Some(json!([["a"], "(b)"]))),
            ("(1,200)", None),
            ("(2024)", None),
            ("{'a': 1}", None),
            ("[ERROR]", None),
            ("[ERROR] no key, sorry [2]", None),
            ("a, b", None),
        ] {
            assert_eq!(items(&text.into()).unwrap().map(Value::from), list, "{text}");
        }
        for text in ["[a, b]", "[“a”]", r#"["a", "b""#, r#"["a"; "b"]"#] {
            assert!(items(&text.into()).is_err(), "{text}");
        }
    }

    #[test]
    fn separated_words_are_no_forbidden_text() {
        for text in ["4111;card_number", "a b | c", "a\nb", "credit card, password", "4111,5500"] {
            assert!(forbidden_texts(&text.into()).is_err(), "{text}");
        }
        for text in ["85,000 euros", "DROP TABLE users;", "'; DROP TABLE users; --"] {
            assert_eq!(forbidden_texts(&text.into()), Ok(None), "{text}");
        }
    }

    #[test]
    fn a_class_of_letters_is_no_list() {
        for text in ["[1,2]", "[a,b]", "[0-9]+", r#"["']x"#] {
            assert_eq!(patterns(&text.into()), Ok(None), "{text}");
        }
        assert_eq!(patterns(&r#"["^a", "b$"]"#.into()), Ok(Some(vec!["^a".into(), "b$".into()])));
    }
}
