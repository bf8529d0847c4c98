//! Reads the file that `rows` names: CSV or TSV as a spreadsheet saves it, JSONL, JSON or YAML.

use std::collections::HashSet;
use std::path::Path;

use csv::{ReaderBuilder, StringRecord, Trim};
use regex::bytes::Regex;
use serde_json::Value;

use super::format::Row;
use super::tree::{Kind, Node, on_large_stack};
use crate::support::files::{self, MEGABYTE};
use crate::support::text;

pub const MAX_EVALS: usize = 100_000;
/// A cell takes about a hundred times more memory than its shortest text.
const MAX_CELLS: usize = 3_000_000;
const MAX_BYTES: u64 = 256 * MEGABYTE;
const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// A title and notes may stand above the header.
const MAX_LINES_TO_HEADER: usize = 30;
const MAX_BYTES_TO_HEADER: usize = MEGABYTE as usize;

/// A row, and where it stands: its line or, in a list, its number.
pub struct Numbered {
    pub number: u64,
    pub row: Row,
}

/// `used` are the columns that the eval names, and `room` is the most rows. The error follows the file's name.
pub fn read(path: &Path, used: &[String], room: usize) -> Result<Vec<Numbered>, String> {
    let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if !["csv", "tsv", "txt", "jsonl", "ndjson", "json", "yaml", "yml"].contains(&ending.as_str()) {
        return Err("is no .csv, .tsv, .jsonl, .json or .yaml file. Save a spreadsheet as CSV UTF-8.".into());
    }
    let source = files::read_text(path, MAX_BYTES).map_err(|fault| format!("cannot be used. {fault}"))?;
    match ending.as_str() {
        "jsonl" | "ndjson" | "json" => rows_in(json_values(&source)?, used, room),
        "yaml" | "yml" => rows_in(vec![yaml_value(&source)?], used, room),
        _ => delimited_rows(&source, used, room),
    }
}

pub fn too_large() -> String {
    format!("is too large: a suite may have {MAX_EVALS} evals, and a file of rows {MAX_CELLS} cells. Split it.")
}

fn json_values(source: &str) -> Result<Vec<Value>, String> {
    // A list is parsed whole, so its values are counted first. Strings are matched so as to pass over them.
    let marks = Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"|[,\[{]"#).expect("a fixed pattern");
    if marks.find_iter(source.as_bytes()).filter(|mark| mark.len() == 1).nth(MAX_CELLS).is_some() {
        return Err(too_large());
    }
    let values = serde_json::Deserializer::from_str(source).into_iter();
    values.map(|value| value.map_err(|error| format!("is not JSON: {error}."))).collect()
}

fn yaml_value(source: &str) -> Result<Value, String> {
    fn as_spelt(node: &Node, source: &str) -> Value {
        match &node.kind {
            Kind::Scalar(_) => node.as_spelt(source),
            Kind::List(items) => items.iter().map(|item| as_spelt(item, source)).collect(),
            Kind::Map(fields) => {
                fields.iter().map(|field| (field.key.clone(), as_spelt(&field.value, source))).collect()
            }
        }
    }
    let parsed = on_large_stack(|| Node::parse(source).map(|tree| as_spelt(&tree, source))).ok_or("cannot be read.")?;
    parsed.map_err(|problem| format!("(line {}) {}", problem.line, problem.message))
}

/// The items of a map's lists, as in `{ "testCases": [rows] }` and `{ "get_stock": [prompts] }`. Each gets its list's
/// name as `key`, and one that is no map is the column `value`.
fn rows_in_lists(lists: Row, used: &[String]) -> Result<Vec<Value>, String> {
    let names = text::excerpt(&lists.keys().cloned().collect::<Vec<_>>().join(", "), 200);
    let mut rows = Vec::new();
    for (key, list) in lists {
        let Value::Array(items) = list else { continue };
        let as_row = |item| if let Value::Object(row) = item { row } else { Row::from_iter([("value".into(), item)]) };
        let mut items: Vec<_> = items.into_iter().map(as_row).collect();
        // Beside the rows there may be other lists, such as the tools.
        let has_column = |column: &String| column == "key" || items.iter().any(|row| has(row, column));
        if used.iter().all(has_column) {
            for row in &mut items {
                row.entry("key").or_insert_with(|| key.as_str().into());
            }
            rows.extend(items.into_iter().map(Value::from));
        }
    }
    if rows.is_empty() {
        return Err(format!(
            "is one map, of {names}, and neither it nor a list in it has all the columns {}. For a map of lists of \
             texts, write {{{{row.key}}}} for a list's name and {{{{row.value}}}} for its item.",
            used.join(", ")
        ));
    }
    Ok(rows)
}

fn has(row: &Row, path: &str) -> bool {
    row.contains_key(path) || path.split(['.', '[']).next().is_some_and(|column| row.contains_key(column))
}

/// A list of maps, maps one after another, or one map of lists.
fn rows_in(mut values: Vec<Value>, used: &[String], room: usize) -> Result<Vec<Numbered>, String> {
    if let [Value::Object(only)] = &mut values[..]
        && only.values().any(Value::is_array)
        && !used.iter().all(|column| has(only, column))
    {
        values = rows_in_lists(std::mem::take(only), used)?;
    }
    let mut rows = Vec::new();
    for value in values {
        let items = if let Value::Array(items) = value { items } else { vec![value] };
        for item in items {
            if rows.len() == room {
                return Err(too_large());
            }
            let number = rows.len() as u64 + 1;
            let Value::Object(row) = item else {
                return Err(format!("has no object as row {number}. Write each row as {{ \"column\": value }}."));
            };
            rows.push(Numbered { number, row });
        }
    }
    Ok(rows)
}

fn records(source: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .delimiter(separator)
        .from_reader(source.as_bytes());
    // The text is UTF-8 and rows may have any length, so no record is an error.
    reader.into_records().map_while(Result::ok)
}

/// The header is the row near the top that has the most of the `used` columns, and then the most cells.
fn find_header(source: &str, used: &[String]) -> Option<(u8, usize)> {
    let top = &source[..source.floor_char_boundary(MAX_BYTES_TO_HEADER)];
    let mut candidates = Vec::new();
    for separator in SEPARATORS {
        for (place, record) in records(top, separator).take(MAX_LINES_TO_HEADER).enumerate() {
            let named = used.iter().filter(|column| record.iter().any(|cell| names(cell, column))).count();
            let near = used.iter().filter(|column| text::nearest(column, record.iter()).is_some()).count();
            candidates.push(((named, near, filled(&record).min(2)), (separator, place)));
        }
    }
    candidates
        .into_iter()
        .rev()
        .max_by_key(|(rank, (_, place))| (*rank, std::cmp::Reverse(*place)))
        .map(|(_, found)| found)
}

fn filled(record: &StringRecord) -> usize {
    record.iter().filter(|cell| !cell.is_empty()).count()
}

/// A spreadsheet's user does not mind the case of a title.
fn names(title: &str, column: &str) -> bool {
    text::composed(title).to_lowercase() == text::composed(column).to_lowercase()
}

fn delimited_rows(source: &str, used: &[String], room: usize) -> Result<Vec<Numbered>, String> {
    let source = format!("{}\n", source.replace("\r\n", "\n").replace('\r', "\n").trim_end_matches('\u{1a}'));
    // Excel's hint at the separator would pass for a header of two cells.
    let source = if source.starts_with("sep=") { &source[source.find('\n').unwrap_or(0)..] } else { &source };
    let (separator, header_place) = find_header(source, used).unwrap_or((b',', 0));
    // A record is read whole, before its cells can be counted.
    if source.lines().any(|line| line.len() > MAX_CELLS && line.matches(char::from(separator)).count() > MAX_CELLS) {
        return Err(too_large());
    }
    let mut rest = records(source, separator).skip(header_place);
    let header = rest.next().unwrap_or_default();
    let header_start = header.position().map_or(0, |position| position.byte() as usize);
    refuse_stray_quote(source, header_start, separator)?;
    if header.as_slice().len() + header.len() > MAX_BYTES_TO_HEADER {
        return Err("has a header of over 1 MB. Start it with a line of column names.".into());
    }
    let columns = columns_of(&header, used)?;
    let room = room.min(MAX_CELLS / columns.iter().filter(|column| !column.is_empty()).count().max(1));
    let mut rows = Vec::new();
    for record in rest {
        let line = record.position().map_or(0, csv::Position::line);
        if filled(&record) == 0 || record == header || (record.len() == 1 && &record[0] == "```") {
            continue;
        }
        if record.iter().skip(columns.len()).any(|cell| !cell.is_empty()) {
            let separator = char::from(separator).escape_default();
            return Err(format!(
                "has more cells in line {line} than its header has. Put double quotes around a cell that holds `{separator}`."
            ));
        }
        if rows.len() == room {
            return Err(too_large());
        }
        let cells = record.iter().chain(std::iter::repeat(""));
        let named = columns.iter().zip(cells).filter(|(column, _)| !column.is_empty());
        rows.push(Numbered {
            number: line,
            row: named.map(|(column, cell)| (column.clone(), plain(cell).into())).collect(),
        });
    }
    Ok(rows)
}

/// The CSV reader takes a quoted cell up to the next quote wherever that is, and so would join rows or drop quotes.
fn refuse_stray_quote(source: &str, start: usize, separator: u8) -> Result<(), String> {
    let ends = format!(r"\x{separator:02x}\n");
    let cell = format!(r#""(?:[^"]|"")*" *|[^"{ends}][^{ends}]*|"#);
    let sound_cells = Regex::new(&format!(r"(?-u)\A(?:(?:{cell})[{ends}])*")).expect("a fixed pattern");
    let (above, table) = source.as_bytes().split_at(start);
    let end = above.len() + sound_cells.find(table).map_or(0, |found| found.end());
    if end == source.len() {
        return Ok(());
    }
    let line = source[..end].matches('\n').count() + 1;
    Err(format!(
        "opens a quote in line {line} that is never closed at the end of its cell. Put quotes around the whole cell, and \
         write a quote inside it as \"\"."
    ))
}

/// Each title as the eval spells it.
fn columns_of(header: &StringRecord, used: &[String]) -> Result<Vec<String>, String> {
    let mut columns = Vec::new();
    let mut seen = HashSet::new();
    for title in header {
        let alike = used.iter().find(|column| *column == title).or(used.iter().find(|column| names(title, column)));
        let column = alike.map_or(title, String::as_str);
        if !column.is_empty() && !seen.insert(column) {
            return Err(format!("has two columns named `{}`. Rename one.", text::excerpt(column, 60)));
        }
        columns.push(column.to_owned());
    }
    Ok(columns)
}

/// `="007"` is how a CSV file keeps Excel from dropping the zeros.
fn plain(cell: &str) -> &str {
    cell.strip_prefix("=\"")
        .and_then(|rest| rest.strip_suffix('"'))
        .filter(|inner| !inner.contains('"'))
        .unwrap_or(cell)
}
