//! From a file or an object to a checked `Suite`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::conform::Conformer;
use super::format::{Eval, Execute, Isolation, Suite};
use super::mistake::Mistake;
use super::rows::Expansion;
use super::spec::{Dispatcher, ServerSpec};
use super::tree::{Kind, Node, Problem, on_large_stack};
use super::{other_formats, rows, validate};
use crate::record::{Fault, Result};
use crate::support::files::{self, MEGABYTE};

pub(super) const MAX_FILE_BYTES: u64 = 32 * MEGABYTE;
const MAX_WARNINGS: usize = 20;

pub struct Loaded {
    pub suite: Suite,
    pub warnings: Vec<String>,
    /// The files of its rows.
    pub inputs: Vec<PathBuf>,
}

/// The JSON Schema of a suite. Draft 7 is the one that editors know best.
pub fn schema() -> &'static Value {
    static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
        let settings = SchemaSettings::draft07().with(|settings| settings.definitions_path = "/$defs".into());
        settings.into_generator().into_root_schema_for::<Suite>().to_value()
    });
    &SCHEMA
}

/// Reads a YAML or JSON suite. `shown` is its path as the user gave it, and `folders` are where its rows may be.
pub fn from_file(path: &Path, shown: &str, folders: &[PathBuf]) -> Result<Loaded> {
    let source = files::read_text(path, MAX_FILE_BYTES)?;
    match on_large_stack(|| read(&Node::parse(&source)?, &source, shown, folders)) {
        Some(loaded) => loaded.map_err(|problem| fault(shown, &problem)),
        None => Err(Fault::suite(format!("Cannot read {shown}."))),
    }
}

/// Reads the config that JavaScript exported or passed.
pub fn from_object(config: Value, shown: &str, folders: &[PathBuf]) -> Result<Loaded> {
    read(&config.into(), "", shown, folders).map_err(|problem| fault(shown, &problem))
}

/// Reads one of a suite's keys, such as the `model` that a `grade` call was given.
pub fn part<T: DeserializeOwned>(key: &str, value: Value) -> Result<Option<T>> {
    // The usual forms need no schema, which takes a moment to build.
    let is_usual = value.is_null() || value.is_string() || value.get("$model").is_some();
    let value = if is_usual { value } else { conformed_part(key, value)? };
    serde_json::from_value(value).map_err(|error| Fault::suite(format!("`{key}` cannot be used: {error}.")))
}

/// Reads the value of `--dispatcher`.
pub fn dispatcher(written: &str) -> Result<Dispatcher> {
    let refusal = |why: &str| Fault::suite(format!("--dispatcher cannot be used: {why}"));
    let tree = on_large_stack(|| Node::parse(written)).ok_or_else(|| refusal("it cannot be read."))?;
    let value = tree.map_err(|problem| refusal(&problem.message))?.to_value();
    let server =
        part::<ServerSpec>("server", json!({ "dispatcher": value })).map_err(|fault| refusal(&fault.message))?;
    server.and_then(|server| server.dispatcher().cloned()).ok_or_else(|| refusal("it is empty."))
}

fn conformed_part(key: &str, value: Value) -> Result<Value> {
    let tree = Node::from(json!({ key: value, "evals": [] }));
    let mut suite = Conformer::new(schema(), "").suite(&tree).map_err(|problem| Fault::suite(problem.message))?;
    Ok(suite[key].take())
}

fn read(tree: &Node, source: &str, shown: &str, folders: &[PathBuf]) -> Result<Loaded, Problem> {
    if !matches!(tree.kind, Kind::Map(_)) {
        let message = "this is not a suite. It needs `evals:`, a list of evals with a `name` and a `prompt`.".into();
        return Err(Problem { line: 0, message });
    }
    other_formats::refuse(tree)?;
    let mut conformer = Conformer::new(schema(), source);
    // By way of text, since serde cannot hold a number of over 64 bits from a `Value` while it tries an enum's forms.
    let mut suite: Suite = serde_json::from_str(&conformer.suite(tree)?.to_string())
        .map_err(|error| Problem { line: 0, message: format!("this is not a suite: {error}.") })?;
    let placed = |mistake: Mistake| Problem { line: tree.line_of(&mistake.path), message: mistake.message };
    let Expansion { places, files: inputs, warnings } =
        validate::suite(&suite).and_then(|()| rows::expand(&mut suite, folders)).map_err(placed)?;
    validate::suite_pass_rate(&suite).map_err(placed)?;
    for eval in &mut suite.evals {
        eval.expects_form = eval.settings.elicitation.is_some();
        eval.has_own_min_score = eval.settings.min_score.is_some();
    }
    suite.has_shared_eval = suite
        .evals
        .iter()
        .any(|eval| eval.isolation == Some(Isolation::Shared) || suite.execute_of(eval) == Execute::None);
    let mut warnings: Vec<_> = conformer.warnings.into_iter().chain(warnings.into_iter().map(placed)).collect();
    warnings.truncate(MAX_WARNINGS);
    for (index, message) in number_namesakes(&mut suite.evals).into_iter().take(MAX_WARNINGS) {
        warnings.push(Problem { line: tree.line_of(&format!("evals.{}.name", places[index])), message });
    }
    Ok(Loaded { suite, inputs, warnings: warnings.iter().map(|problem| located(shown, problem)).collect() })
}

/// Reports, baselines and recordings know an eval by its name. Gives the place of each renamed eval, and a notice.
fn number_namesakes(evals: &mut [Eval]) -> Vec<(usize, String)> {
    let written: HashSet<String> = evals.iter().map(|eval| eval.name.clone()).collect();
    let mut last_numbers = HashMap::<String, usize>::new();
    let mut notices = Vec::new();
    for (index, eval) in evals.iter_mut().enumerate() {
        let number = last_numbers.entry(eval.name.clone()).or_default();
        *number += 1;
        if *number == 1 {
            continue;
        }
        while written.contains(&format!("{} ({number})", eval.name)) {
            *number += 1;
        }
        let numbered = format!("{} ({number})", eval.name);
        let notice = format!("an earlier eval is named \"{}\" too, so this one runs as \"{numbered}\".", eval.name);
        notices.push((index, notice));
        eval.name = numbered;
    }
    notices
}

fn located(shown: &str, Problem { line, message }: &Problem) -> String {
    if *line == 0 { format!("{shown}: {message}") } else { format!("{shown}:{line}: {message}") }
}

fn fault(shown: &str, problem: &Problem) -> Fault {
    Fault::suite(located(shown, problem))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_shipped_schema_is_current() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("suite.schema.json");
        let current = format!("{:#}\n", schema());
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            std::fs::write(&path, &current).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == current, "run `UPDATE_SNAPSHOTS=1 cargo test schema`");
    }

    fn any_yaml() -> impl Strategy<Value = Value> {
        let keys = "name|prompt|turns|call|tool|args|output|contains|equals|limits|calls|setup|run|expected_tools|any_of|\
                    min_score|trials|server|command|judge|matches|verify";
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            (-2.0..9.0).prop_map(Value::from),
            "[a1( ]{0,2}".prop_map(Value::from)
        ];
        leaf.prop_recursive(4, 24, 3, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::vec((keys, inner), 0..3).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_refusal_has_a_line(extra in any_yaml()) {
            let mut eval = serde_json::json!({ "name": "a", "prompt": "b" });
            eval.as_object_mut().unwrap().extend(extra.as_object().cloned().unwrap_or_default());
            let source = format!("{:#}", serde_json::json!({ "evals": [eval] }));
            if let Err(problem) = read(&Node::parse(&source).unwrap(), &source, "evals.json", &[]) {
                prop_assert!(problem.line > 0, "{}", problem.message);
            }
        }
    }
}
