//! Finds cells that would not be used as they were meant. A guard with one passes whatever happens.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::catch_all::matches_any_text;
use super::format::Eval;
use super::template::{ROW, Variables, columns_in, is_name, is_one_cell, paths_in};
use crate::support::{pattern, text};

/// With the dot left out, which ordinary text has too.
const PATTERN_MARKS: [char; 10] = ['|', '\\', '^', '$', '*', '+', '?', '(', '[', '{'];

/// Each text in `value`, with the keys that lead to it.
fn texts<'a>(value: &'a Value, keys: &[&'a str]) -> Vec<(Vec<&'a str>, &'a str)> {
    match value {
        Value::String(text) => vec![(keys.to_vec(), text)],
        Value::Array(items) => items.iter().flat_map(|item| texts(item, keys)).collect(),
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, field)| texts(field, &[keys, &[key.as_str()]].concat())).collect()
        }
        _ => Vec::new(),
    }
}

/// `{{item}}` and `{{vars.item}}` are how other tools name a cell. Here they would be sent as they are.
pub fn refuse_bare_columns(written: &Value, columns: &IndexSet<&str>) -> Result<(), String> {
    let texts = texts(written, &[]);
    let saved = texts.iter().filter(|(keys, _)| keys.last() == Some(&"save")).map(|(_, name)| *name);
    let filled: Vec<_> = saved.chain(["workspace", "trial"]).collect();
    for (before, path) in texts.iter().flat_map(|(_, text)| paths_in(text)) {
        let (first, rest) = path.split_once(['.', '[']).unwrap_or((path, ""));
        if filled.contains(&first) || path.starts_with(&format!("{ROW}.")) || before.ends_with('\\') {
            continue;
        }
        let inner = if is_name(first) { rest.trim_matches(['"', '\'', ']']) } else { "" };
        let names = [path, first, inner].map(str::to_lowercase);
        if let Some(column) = columns.iter().find(|column| !column.is_empty() && names.contains(&column.to_lowercase()))
        {
            return Err(format!(
                "`{{{{{path}}}}}` would never be filled. Write `{{{{row.{column}}}}}` for the cell. If it is meant as \
                 text, rename that column."
            ));
        }
    }
    Ok(())
}

/// Each `matches` that holds a cell, and whether it forbids a call.
pub fn patterns_with_cells(written: &Value) -> Vec<(&str, bool)> {
    // A tool may have an argument of that name.
    let is_pattern = |keys: &[&str]| {
        keys.ends_with(&["matches"]) && !keys.ends_with(&["args", "matches"]) && !matches!(keys[0], "call" | "stubs")
    };
    let patterns =
        texts(written, &[]).into_iter().filter(|(keys, text)| is_pattern(keys) && !columns_in(text).is_empty());
    patterns.map(|(keys, text)| (text, keys.contains(&"forbidden_tools"))).collect()
}

/// `eval` was made of a row, and `shared` has the checks from the top of its suite.
pub fn check_patterns(eval: &Eval, shared: &Value) -> Result<(), String> {
    let mut variables = Variables::default();
    variables.set_row(eval.row.clone());
    for (template, forbids) in patterns_with_cells(&json!([eval, shared])) {
        for column in columns_in(template) {
            let cell = variables.text(&format!("{{{{{ROW}.{column}}}}}")).map_err(|fault| fault.message)?;
            let problem = if is_one_cell(template) {
                problem_of_pattern(&cell)
            } else {
                let why =
                    "looks like a pattern, but within a longer one it is plain text. Put the whole pattern in the cell";
                (forbids && cell.contains(PATTERN_MARKS)).then(|| why.into())
            };
            if let Some(problem) = problem {
                return Err(format!(
                    "under `matches`, the cell `{column}` (\"{}\") {problem}.",
                    text::excerpt(&cell, 60)
                ));
            }
        }
    }
    Ok(())
}

fn problem_of_pattern(cell: &str) -> Option<String> {
    if serde_json::from_str::<Vec<String>>(cell).is_ok() {
        return Some("is a list, and one pattern is needed. Write `a|b` for either of two".into());
    }
    match pattern::compile(cell) {
        Ok(regex) => matches_any_text(&regex).then(|| "matches any text. Make it ask for some".into()),
        Err(error) => Some(format!("is not a valid regular expression ({error}). Escape special characters with `\\`")),
    }
}
