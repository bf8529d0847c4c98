//! Makes one eval of each row. Cells stay apart from the eval's text until it runs, so none is read as a placeholder.

use std::collections::HashMap;
use std::path::PathBuf;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::cell_tools::CellReader;
use super::format::{Eval, OneOrMany, Row, Rows, Skip, Stub, Suite};
use super::mistake::Mistake;
use super::table::{self, MAX_EVALS, Numbered};
use super::template::{Variables, columns_in};
use super::{cell, cell_lists, cell_use, validate};
use crate::record::digest;
use crate::support::text;

const MAX_LABEL_CHARS: usize = 60;
/// With the words that spreadsheets in other languages save for false.
const NOT_SKIPPED: [&str; 13] =
    ["", "-", "0", "0.0", "f", "false", "n", "no", "off", "falsch", "falso", "faux", "onwaar"];

/// What a spreadsheet calls the row that sums the others up.
const TOTALS: [&str; 9] = ["total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "合計", "合计"];

#[derive(Default)]
pub struct Expansion {
    /// Each eval's place in the file.
    pub places: Vec<usize>,
    pub files: Vec<PathBuf>,
    pub warnings: Vec<Mistake>,
}

/// `folders` are where a file of rows is looked for, in turn.
pub fn expand(suite: &mut Suite, folders: &[PathBuf]) -> Result<Expansion, Mistake> {
    let shared = json!([
        suite.defaults,
        suite.common.expectations(),
        suite.common.setup,
        suite.common.verify,
        suite.common.cleanup,
        suite.before_all.iter().map(|step| json!({ "save": step.save })).collect::<Value>(),
        { "stubs": suite.common.stubs },
    ]);
    let mut expansion = Expansion::default();
    for (place, mut eval) in std::mem::take(&mut suite.evals).into_iter().enumerate() {
        match eval.rows.take() {
            None => suite.evals.push(eval),
            Some(rows) => {
                let mistake =
                    |problem| Mistake::new(format!("evals.{place}.rows"), format!("in \"{}\", {problem}", eval.name));
                let (evals, warning) =
                    evals_of(suite, &eval, rows, &shared, folders, &mut expansion.files).map_err(mistake)?;
                expansion.warnings.extend(warning.map(mistake));
                suite.evals.extend(evals);
            }
        }
        expansion.places.resize(suite.evals.len(), place);
    }
    if suite.evals.len() > MAX_EVALS {
        return Err(Mistake::new("evals", format!("a suite may have {MAX_EVALS} evals. Split it.")));
    }
    suite.evals.iter_mut().map(|eval| &mut eval.tags).chain([&mut suite.tags]).for_each(split_tags);
    Ok(expansion)
}

/// One text may hold several tags, as `slow, destructive` and `["slow", "destructive"]` do.
fn split_tags(tags: &mut OneOrMany<String>) {
    let parts = tags.iter().flat_map(|text| text.split([',', ';', '|', '\n']));
    let words = parts.map(|part| part.trim_matches(|letter: char| letter.is_whitespace() || "[]\"'".contains(letter)));
    *tags = OneOrMany::Many(words.filter(|word| !word.is_empty()).map(str::to_owned).collect());
}

/// A key that is left out is an empty cell, so a slip in one would drop that row's check.
fn refuse_misspelt_key(row: &Row, needed: &[String]) -> Result<(), String> {
    for column in needed.iter().filter(|column| !row.contains_key(*column)) {
        let unused = row.keys().filter(|key| !needed.contains(*key)).map(String::as_str);
        if let Some(key) = text::nearest(column, unused) {
            return Err(format!("it has `{key}` and no `{column}`. Correct the key, or add an empty `{column}`."));
        }
    }
    Ok(())
}

/// With a warning, if there is one.
fn evals_of(
    suite: &Suite,
    template: &Eval,
    rows: Rows,
    shared: &Value,
    folders: &[PathBuf],
    files: &mut Vec<PathBuf>,
) -> Result<(Vec<Eval>, Option<String>), String> {
    let room = MAX_EVALS.saturating_sub(suite.evals.len());
    let written = json!([template, template.tags, template.skip, shared]);
    refuse_cells_in_commands(&written)?;
    let used = used_columns(written.clone());
    let (source, rows) = match rows {
        Rows::List(rows) => ("`rows`".into(), (1..).zip(rows).map(|(number, row)| Numbered { number, row }).collect()),
        Rows::File(name) => {
            let path = folders.iter().map(|folder| folder.join(&name)).find(|path| path.exists());
            let path =
                path.ok_or_else(|| format!("{name} does not exist. Its path starts from the suite's folder."))?;
            let rows = table::read(&path, &used, room).map_err(|problem| format!("{name} {problem}"))?;
            files.push(path);
            (name, rows)
        }
    };
    if rows.is_empty() {
        return Err(format!("{source} has no row, so nothing would be tested. Add one, below a header if it is CSV."));
    }
    if rows.len() > room {
        return Err(format!("{source} {}", table::too_large()));
    }
    let known: IndexSet<_> = rows.iter().flat_map(|each| each.row.keys()).map(String::as_str).collect();
    cell_use::refuse_bare_columns(&written, &known)?;
    let needed = needed_columns(&used, &known).map_err(|problem| format!("{source} {problem}"))?;
    let has_patterns = !cell_use::patterns_with_cells(&written).is_empty();
    let warning = rows.last().filter(|last| is_totals(&last.row)).map(|last| {
        format!(
            "row {} of {source} looks like a row of totals, and runs as an eval. If it is one, remove it.",
            last.number
        )
    });

    let mut evals = Vec::with_capacity(rows.len());
    let mut numbers = HashMap::with_capacity(rows.len());
    for Numbered { number, mut row } in rows {
        let in_row = |problem| format!("row {number} of {source}: {problem}");
        refuse_misspelt_key(&row, &needed).map_err(in_row)?;
        for column in &needed {
            row.entry(column).or_insert_with(|| "".into());
        }
        let eval = eval_of(suite, template, row, &needed).map_err(in_row)?;
        if has_patterns && eval.skip_reason().is_none() {
            cell_use::check_patterns(&eval, shared).map_err(in_row)?;
        }
        // A number would go to another row as soon as one is put in above, and take the baseline with it.
        if let Some(earlier) = numbers.insert(eval.name.clone(), number) {
            return Err(format!(
                "rows {earlier} and {number} of {source} both make the name \"{}\". Remove one, or put a column that tells \
                 them apart into `name`.",
                text::excerpt(&eval.name, 100)
            ));
        }
        evals.push(eval);
    }
    Ok((evals, warning))
}

fn is_totals(row: &Row) -> bool {
    let first = row.values().find(|cell| !cell_lists::is_empty(cell)).and_then(Value::as_str);
    first.is_some_and(|text| TOTALS.contains(&text.trim_end_matches([':', ' ']).to_lowercase().as_str()))
}

fn used_columns(mut written: Value) -> Vec<String> {
    let mut columns = IndexSet::new();
    text::edit_strings(&mut written, &mut |text| columns.extend(columns_in(text).into_iter().map(str::to_owned)));
    columns.into_iter().collect()
}

/// Steps get their values through variables, but a server's settings are filled in as text.
fn refuse_cells_in_commands(written: &Value) -> Result<(), String> {
    let servers = [&written[0], &written[3][0]].map(|settings| &settings["server"]["auth"]["command"]);
    if servers.iter().filter_map(|command| command.as_str()).any(|command| !columns_in(command).is_empty()) {
        return Err("a cell cannot stand in `auth.command`, where a shell would run it. Use `headers`.".into());
    }
    Ok(())
}

/// The columns behind the paths that the eval uses. A row of JSON may lack one that another has.
fn needed_columns(used: &[String], known: &IndexSet<&str>) -> Result<Vec<String>, String> {
    let mut needed = IndexSet::new();
    for path in used {
        let first_part = path.split(['.', '[']).next().unwrap_or_default();
        let Some(column) = known.get(path.as_str()).or(known.get(first_part)) else {
            let way_out = match text::nearest(path, known.iter().copied()) {
                Some(meant) => format!("Did you mean `{meant}`?"),
                None => format!("It has {}.", text::excerpt(&Vec::from_iter(known.iter().copied()).join(", "), 200)),
            };
            return Err(format!("has no column `{path}`. {way_out}"));
        };
        needed.insert((*column).to_owned());
    }
    Ok(needed.into_iter().collect())
}

/// Fills in now only what is not filled in as the eval runs.
fn eval_of(suite: &Suite, template: &Eval, mut row: Row, needed: &[String]) -> Result<Eval, String> {
    let mut eval = template.clone();
    let mut variables = Variables::default();
    variables.set_row(Some(row.clone()));
    let failure = std::cell::RefCell::new(None);
    let fill = |text: &mut String| match variables.text(text) {
        Ok(filled) => *text = filled,
        Err(fault) => *failure.borrow_mut() = Some(fault.message),
    };

    fill(&mut eval.name);
    if columns_in(&template.name).is_empty() {
        eval.name = format!("{} ({})", eval.name, label(&row, needed));
    }
    fill(&mut eval.description);
    eval.tags.iter_mut().for_each(fill);
    if let Some(Skip::Reason(reason)) = &mut eval.skip {
        fill(reason);
        if NOT_SKIPPED.contains(&reason.trim().to_lowercase().as_str()) {
            eval.skip = None;
        }
    }
    let steps = eval.setup.iter_mut().chain(&mut eval.verify).chain(&mut eval.cleanup);
    let of_call = eval.call.iter_mut().flat_map(|call| [&mut call.tool, &mut call.prompt]);
    steps.map(|step| &mut step.tool).chain(of_call).flatten().for_each(fill);
    if let Some(problem) = failure.into_inner() {
        return Err(problem);
    }
    if eval.name.trim().is_empty() {
        return Err("its name is blank. Fill the cell in.".into());
    }
    let mut reader = CellReader::new(&row, &variables);
    let filled = put_in_tools(&mut eval, &mut reader);
    let CellReader { new_cells, has_read, .. } = reader;
    let has_lost_check = filled.and_then(|()| put_in_lists(suite, &mut eval, &mut row));
    if eval.skip_reason().is_none() && (has_lost_check? || has_read) {
        validate::eval(suite, &eval).map_err(|mistake| mistake.message)?;
    }
    // A column that nothing reads, such as a note, must not make it another eval. Code may read any.
    let has_code = has_code(suite, &eval);
    eval.row =
        Some(row.into_iter().filter(|(column, _)| has_code || needed.contains(column)).chain(new_cells).collect());
    Ok(eval)
}

fn put_in_tools(eval: &mut Eval, reader: &mut CellReader) -> Result<(), String> {
    for expected in eval.expectations_mut() {
        expected
            .expected_tools
            .iter_mut()
            .chain([&mut expected.forbidden_tools])
            .try_for_each(|each| reader.patterns(each))?;
    }
    let steps = eval.setup.iter_mut().chain(&mut eval.verify).chain(&mut eval.cleanup);
    let mut sent = steps.map(|step| &mut step.args).chain(eval.call.iter_mut().map(|call| &mut call.args));
    sent.try_for_each(|arguments| reader.arguments(arguments))?;
    let mut answers = eval.stubs.values_mut().flat_map(Stub::answers_mut);
    answers.try_for_each(|answer| reader.optional_arguments(&mut answer.when))
}

/// Gives whether a check was left out, since its cell was empty.
fn put_in_lists(suite: &Suite, eval: &mut Eval, row: &mut Row) -> Result<bool, String> {
    let of_steps = suite.common.setup.iter().chain(&suite.common.verify).flat_map(|step| &step.output);
    of_steps.chain(&suite.common.tool_output).try_for_each(|check| cell_lists::refuse_lists(check, row))?;
    let mut has_lost = false;
    for expected in eval.expectations_mut() {
        has_lost |= cell_lists::expand(expected, row)?;
    }
    let steps = eval.setup.iter_mut().chain(&mut eval.verify).chain(&mut eval.cleanup);
    for step in steps.filter(|step| step.output.as_ref().is_some_and(cell_lists::has_cell)) {
        has_lost |= cell_lists::expand_check(&mut step.output, row)?;
    }
    Ok(has_lost)
}

fn has_code(suite: &Suite, eval: &Eval) -> bool {
    let has_stub_function =
        eval.stubs.values().chain(suite.common.stubs.values()).any(|stub| matches!(stub, Stub::Function(_)));
    let has_check = !(eval.check.is_empty() && suite.common.check.is_empty());
    has_check || has_stub_function || eval.verify.iter().any(|step| step.run.is_some())
}

/// Stands for a row by its own cells, so that it does not depend on the other rows.
fn label(row: &Row, needed: &[String]) -> String {
    let cells = row.iter().filter(|(column, _)| needed.is_empty() || needed.contains(column));
    let whole = cells.map(|(_, cell)| cell::as_text(cell)).collect::<Vec<_>>().join(", ");
    let shown = text::excerpt(&whole, MAX_LABEL_CHARS);
    if shown == whole { shown } else { format!("{shown} {}", &digest(&whole)[..8]) }
}
